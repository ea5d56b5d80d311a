import contextlib

import pytest

from playjax.analysis.sweeps.jobs import GroupSolver
from playjax.analysis.sweeps.sweep import SweepResults


@pytest.fixture
def interrupt():
    """Press Ctrl-C once some chunks have finished."""

    @contextlib.contextmanager
    def interrupted(after):
        add, chunks = SweepResults.add, []

        def add_or_stop(results, chunk):
            if len(chunks) == after:
                raise KeyboardInterrupt
            chunks.append(add(results, chunk))

        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(SweepResults, "add", add_or_stop)
            yield

    return interrupted


@pytest.fixture
def solves(monkeypatch):
    """A list that gets the number of solves in each chunk."""
    counts, solve = [], GroupSolver._solve

    def counted(solver, compiled, rows):
        counts.append(len(rows))
        return solve(solver, compiled, rows)

    monkeypatch.setattr(GroupSolver, "_solve", counted)
    return counts
