import contextlib

import pytest

from playjax.analysis.sweeps.jobs import Job
from playjax.analysis.sweeps.results import Results


@pytest.fixture
def interrupt():
    """Press Ctrl-C once some chunks have finished."""

    @contextlib.contextmanager
    def interrupted(after):
        add, chunks = Results.add, []

        def add_or_stop(results, chunk):
            if len(chunks) == after:
                raise KeyboardInterrupt
            chunks.append(add(results, chunk))

        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Results, "add", add_or_stop)
            yield

    return interrupted


@pytest.fixture
def solves(monkeypatch):
    """A list that gets the number of solves in each chunk."""
    counts, solve = [], Job._solve

    def counted(job, solver, rows):
        counts.append(len(rows))
        return solve(job, solver, rows)

    monkeypatch.setattr(Job, "_solve", counted)
    return counts
