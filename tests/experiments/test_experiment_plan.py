import pytest

import playjax as pj
from playjax.experiments.claims import SHIPPED
from playjax.experiments.experiment_plan import plan_experiment

PLAY, HALF = pj.Phase(2048, "play"), pj.Phase(1024, "play")


def plan_beside_play(*life, **arguments):
    declared = pj.Experiment("mine", {"a": life, "b": [PLAY]}, **arguments)
    return plan_experiment(declared, None, False, {})


def test_a_setting_that_phases_override_is_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="'play', .* set their own softening"):
        plan_experiment(SHIPPED["harm"], None, False, {"softening": 0.3})


def test_a_shared_beginning_is_counted_once():
    arms = {"a": [PLAY, PLAY], "b": [PLAY, PLAY.replace(leak=0.5)]}
    plan = plan_experiment(pj.Experiment("mine", arms), None, False, {})
    assert (plan.count_rounds(["a"]), plan.count_rounds(["a", "b"])) == (4, 6)


def test_a_quick_life_of_many_turns_is_short_and_meets_every_phase():
    life = [PLAY, PLAY.replace(leak=0.5)] * 100 + [PLAY.replace(leak=1)]
    full, quick = (plan_experiment(pj.Experiment("", {"a": life}), 1, x, {}) for x in (False, True))
    assert full.longest_life / 40 <= quick.longest_life < full.longest_life / 20
    assert [*dict.fromkeys(quick.arms["a"])] == [0, 1, 2] and quick.arms["a"][-1] == 2


@pytest.mark.parametrize(
    "life, message",
    [
        (["pretend"], "need the yard"),
        ([PLAY, PLAY], "'a' has 4,096 steps and 'b' has 2,048"),
        ([PLAY.replace(modes="replay")], "replays before anything"),
        ([HALF, HALF.replace(algorithm="plain")], "changes its algorithm in mid-life"),
        ([PLAY.replace(algorithm="plain", caution=2)], "A baseline has no caution"),
        ([PLAY.replace(risk=1)], "risk would do nothing"),
        ([PLAY.replace(width=8)], "no setting of a phase 'width'"),
        ([PLAY.replace(world={"size": 9})], "no setting of a phase 'world.size'"),
        ([PLAY.replace(stakes={"thorns": 1})], "Did you mean 'thorn'"),
    ],
)
def test_bad_arms_are_refused(life, message):
    with pytest.raises(pj.InputError, match=message):
        plan_beside_play(*life)


def test_a_trial_must_keep_the_learners_observations():
    with pytest.raises(pj.InputError, match="changes the world's observations"):
        plan_beside_play(PLAY, trials={"door": {"door": True}})
