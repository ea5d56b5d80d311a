import collections
import sys

import pytest
from numpy.testing import assert_allclose

import playjax as pj
from playjax.dp import bellman, scenario


@pytest.fixture
def calls(monkeypatch):
    """How often a model has been planned, and its numbers checked."""
    counts = collections.Counter()

    def count(name):
        function = getattr(bellman, name)
        for module in (module for module in (bellman, scenario) if hasattr(module, name)):
            monkeypatch.setattr(module, name, lambda *a: counts.update([name]) or function(*a))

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


def test_the_causes_add_up_to_no_payoff(small_life):
    assert list(small_life.no_payoff) == ["predated", "starved", "hopeless"]
    by_cause = small_life.no_payoff.to_dataarray().sum("variable")
    assert_allclose(by_cause, small_life.budget["no_payoff"], atol=1e-15)


def test_a_hopeless_cohort_chooses_nothing_and_says_so(small):
    life = pj.run(small(y_z=0, w_z=0))
    assert life.lifetime == {"forage": 0, "play": 0, "rest": 0, "no_payoff": 1}
    assert life.bounds["play"] == (0, 0) and life.fate["hopeless"] == 1
    assert life.conditional_budget["play"].isnull().all()
    assert "No animal can reach a payoff" in repr(life)


def test_smooth_choice_does_not_hide_that_timing_is_open(small):
    life = pj.run(small("3a", x_start=20), temperature=0.01)
    assert life.tie_share < 0.01 and "timing of play open" in life.notices[0]


def test_underflow_is_not_passed_off_as_hopelessness(small):
    assert not pj.run(small(y_z=1e-20, w_z=0, x_start=30, x_crit=5)).notices
    with pytest.warns(RuntimeWarning, match="too small for float64"):
        life = pj.run(small(y_z=1e-60, w_z=0))
    assert life.value == 0 and "too small" in life.notices[0]


def test_a_loose_tolerance_reports_what_it_costs(small):
    life = pj.run(small(), pj.SplitTies(0.1))
    reached = 1 - sum(life.fate.values())
    assert reached < 0.99 * life.value and f"payoff is {reached:.6g}" in life.notices[0]


def test_a_large_run_finds_its_values_again_when_they_are_asked_for(small, small_life, monkeypatch):
    monkeypatch.setitem(vars(sys.modules[pj.run.__module__]), "_MOST_VALUES_KEPT", 0)
    life = pj.run(small("3b"))
    assert life._solution.next_values is None
    assert life.budget.equals(small_life.budget) and life.values.equals(small_life.values)
