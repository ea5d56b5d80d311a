import pytest

import playjax as pj

from truth.simulated_learner import SPEEDS, SimulatedLearner, best_script, true_payoff

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def without_noise(run_simulated):
    return run_simulated(SimulatedLearner(noise=0), seeds=2)


def test_the_schedule_is_the_best_of_all_scripts(saved):
    best, summary = best_script(8), saved[0].summary()
    assert 0 < best.count("play") < 8
    for _, life in saved[0].stretches.query("schedule == 'solved'").groupby("seed"):
        assert tuple(life["activity"]) == best
    assert summary["switch_age"] == best.count("play")
    assert summary["predicted"] == pytest.approx(true_payoff(best), rel=0.02)
    for each in summary["schedules"].values():
        assert each["payoff"] == pytest.approx(each["predicted"], rel=0.03, abs=1e-3)


def test_the_fair_rival_is_the_best_of_all_scripts_without_play(saved):
    best, summary = best_script(8, ("real", "replay")), saved[0].summary()
    lives = saved[0].stretches.query("schedule == 'without play'").groupby("seed")["activity"]
    assert set(lives.agg(tuple)) == {best}
    lead = summary["schedules"]["without play"]["lead"]["effect"]
    assert lead == pytest.approx(true_payoff(best_script(8)) - true_payoff(best), rel=0.1)
    assert summary["play_pays"] == "yes" and str(saved[0]).startswith("Play pays")


@pytest.mark.parametrize("speed, answer", [(0.1, "yes"), (-1, "never plays")])
def test_a_gain_from_replay_is_not_put_down_to_play(run_simulated, monkeypatch, speed, answer):
    monkeypatch.setitem(SPEEDS, "replay", 0.6)
    monkeypatch.setitem(SPEEDS, "play", speed)
    summary = run_simulated(SimulatedLearner(noise=0), seeds=2).summary()
    lead = true_payoff(best_script(8)) - true_payoff(best_script(8, ("real", "replay")))
    assert summary["schedules"]["never"]["lead"]["low"] > lead + 0.05
    assert summary["schedules"]["without play"]["lead"]["effect"] == pytest.approx(lead, abs=0.005)
    assert summary["play_pays"] == answer


@pytest.mark.parametrize("danger, lifespan", [(0, 2), (1, 5), (4, 7)])
def test_the_map_agrees_with_enumeration(without_noise, danger, lifespan):
    with_play, without = (
        true_payoff(best_script(lifespan, allowed, danger), danger)
        for allowed in (SPEEDS, ("real", "replay"))
    )
    found = without_noise.map.sel(danger=danger, lifespan=lifespan).item()
    assert 1 + found == pytest.approx(with_play / without, rel=0.015)


def test_the_schedule_names_no_activity_where_all_is_lost(saved):
    schedule = saved[0].schedule
    assert (schedule.sel(energy=0) == "none").all()
    assert (schedule.sel(energy=30) != "none").all()


def test_the_model_is_an_ordinary_one(saved):
    scan = pj.sweep(saved[0].model, {"danger": [1.0, 2.0]}, outputs=["value"])["value"]
    assert scan[1] < scan[0] and scan[0] == pytest.approx(saved[0].summary()["predicted"])
