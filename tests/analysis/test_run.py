import collections

import pytest

import playjax as pj
from playjax.dp import bellman


@pytest.fixture
def calls(monkeypatch):
    """How often a model has been planned, and its numbers checked."""
    counts = collections.Counter()

    def count(name):
        function = getattr(bellman, name)
        monkeypatch.setattr(bellman, name, lambda *a: counts.update([name]) or function(*a))

    count("make_plan")
    count("check_numbers")
    return counts


@pytest.mark.parametrize(
    "call",
    [pj.run, lambda model: pj.run(model, temperature=0.01), pj.play_bounds, pj.stationary],
    ids=["run", "smooth run", "bounds", "stationary"],
)
def test_a_call_validates_and_plans_once(call, small, calls):
    call(small())
    assert calls == {"make_plan": 1, "check_numbers": 1}
