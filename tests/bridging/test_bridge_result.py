import pytest

from playjax.bridging.bridge_result import whether_play_pays

from truth.simulated_learner import SimulatedLearner

pytestmark = pytest.mark.slow


def test_the_rivals_are_what_they_say_on_seeds_that_measured_nothing(saved):
    stretches, schedules = saved[0].stretches, saved[0].summary()["schedules"]
    seeds = stretches.groupby("schedule")["seed"].agg(set)
    assert seeds["solved"] == seeds["mixed"] and not seeds["solved"] & seeds["measuring"]
    assert set(stretches.query("age == 0")["activity"]) == {"real", "play"}
    assert [schedules[name]["play"] for name in ("never", "always")] == [0, 1]
    assert schedules["mixed"]["play"] == schedules["solved"]["play"]
    assert schedules["always"]["starved"] == 6 and schedules["mixed"]["lead"]["low"] > 0
    assert "No rate departed" in " ".join(str(saved[0]).split())
    assert "<td>without play</td>" in saved[0]._repr_html_()
    assert not saved[0].summary()["wins"] and "does not clearly beat switch" in str(saved[0])


@pytest.mark.parametrize(
    "over_solved_rival, over_never, answer",
    [(2, 2, "yes"), (0, 2, "unclear"), (2, 0, "unclear"), (-2, 2, "no"), (2, -2, "no")],
)
def test_play_pays_only_if_it_beats_both_lives_without_it(over_solved_rival, over_never, answer):
    leads = {"without play": over_solved_rival, "never": over_never}
    schedules = {name: {"lead": {"low": x - 1, "high": x + 1}} for name, x in leads.items()}
    assert whether_play_pays(schedules | {"solved": {"play": 0.2}}, is_quick=False) == answer


@pytest.mark.end_to_end
def test_a_failed_assumption_is_named_and_accounts_for_the_gap(run_simulated):
    bridge = run_simulated(SimulatedLearner(is_bored=True), danger=3)
    summary = bridge.summary()
    gap = summary["schedules"]["solved"]["payoff"] - summary["predicted"]
    assert gap < -0.05 * summary["predicted"]
    assert sum(each["effect"] for each in summary["surprises"]) == pytest.approx(gap)
    assert "That fails for what is learnt in play" in " ".join(str(bridge).split())


@pytest.mark.end_to_end
def test_a_payoff_too_small_to_hold_is_not_starvation(run_simulated):
    never = run_simulated(SimulatedLearner(noise=0), danger=1e4, seeds=2).summary()["schedules"][
        "never"
    ]
    assert (never["payoff"], never["starved"]) == (0, 0)
