"""Phases, and the interventions in them, on the program for one learner."""

import jax
import numpy as np
import pytest

import playjax as pj
from playjax.experiments.curriculum import ROUND

pytestmark = pytest.mark.end_to_end

YOUTH = pj.Phase(2 * ROUND, "play")


@pytest.fixture(scope="module")
def stored_after(run_phase):
    """The bouts in the replay buffer after a phase."""

    def stored_after(modes, rounds=1, **settings):
        bouts = run_phase(pj.Phase(rounds * ROUND, modes, **settings))[1].replay_buffer.bouts
        return jax.tree.map(lambda leaf: np.asarray(leaf)[0, : 32 * min(rounds, 2)], bouts)

    return stored_after


def test_a_shared_beginning_and_a_cut_into_phases_change_nothing(run):
    whole = pj.Phase(4 * ROUND, "play+replay")
    half = whole.replace(steps=2 * ROUND)
    arms = {"whole": [whole], "other": [half, half.replace(rate=0)], "halves": [half, half]}
    finding = run(
        pj.Experiment("cuts", arms, pj.Contrast("score", "whole", "halves", 0.01)), seeds=2
    )
    errors = finding.final["e1_error"].unstack()
    assert (errors.loc["whole"] == errors.loc["halves"]).all()
    assert (errors.loc["whole"] != errors.loc["other"]).all()
    assert finding.summary()["effect"] == finding.summary()["high"] == 0


def test_a_seed_that_diverges_is_counted_and_reported(run):
    arms = {"sound": [YOUTH, YOUTH], "wild": [YOUTH.replace(rate=1e30), YOUTH]}
    declared = pj.Experiment("wild", arms, pj.Contrast("score", "sound", "wild", 0.1))
    finding = run(declared, seeds=2)
    summary = finding.summary()
    assert summary["diverged"] == summary["arms"]["wild"]["diverged"] == 2
    assert summary["verdict"] is summary["effect"] is None and summary["arms"]["sound"]["value"]
    assert "In 'wild', 2 of 2 seeds diverged (0, 1)" in str(finding)
    finding.plot()


def test_a_life_ends_at_its_set_score_or_is_said_not_to_have(run):
    arms = {
        name: [pj.Phase(4 * ROUND, "play", until=score, tests=4)] * 2
        for name, score in dict(easy=-99, hard=99).items()
    }
    finding = run(pj.Experiment("until", arms), seeds=1)
    assert (finding.final["steps"] // ROUND).tolist() == [1, 8]
    assert finding.notices == ["In 'hard', 1 seeds ended below the set score of 99."]


def test_signals_can_be_shuffled_or_withheld_in_play_alone(stored_after):
    intact = stored_after("play").met
    assert (stored_after("play", signals="shuffled").met == np.roll(intact, 1, axis=0)).all()
    assert intact.any() and not stored_after("play", signals="none").met.any()
    assert (stored_after("normal", signals="none").met == stored_after("normal").met).all()


def test_a_single_value_is_the_weighted_sum_of_what_was_met(stored_after):
    split, single = stored_after("play"), stored_after("play", single_value=True)
    assert (single.action == split.action).all()  # an untrained learner acts at random
    assert single.met[..., 0] == pytest.approx((split.met * split.weights).sum(-1), abs=1e-6)
    assert not single.met[..., 1:].any() and (single.weights == np.eye(5)[0]).all()


def test_stakes_can_be_fixed_weighted_or_kept_after_the_close(stored_after):
    fixed = dict(variety=0, stakes=dict(berry=4, root=0, thorn=3, nettle=0, hunger=0))
    assert np.allclose(stored_after("play", **fixed).weights, [0.8, 0, -0.6, 0, 0])
    is_kept = stored_after("normal", lag=5, **fixed).weights[..., 3] == 0
    assert (is_kept == (np.arange(32) < 5)).all()
    berry, _, thorn, *_ = stored_after("normal", caution=3).weights[0, 0]
    assert thorn / berry == pytest.approx(-3 / 0.5)  # the prior's stakes, at a drive of a half


def test_lifelong_replay_keeps_old_rounds(stored_after):
    def has_play(lifelong):
        modes = "+".join(["play"] * 56 + ["normal"] * 2)
        return stored_after(modes, 58, lifelong=lifelong).is_play.any()

    assert has_play(True) and not has_play(False)


def test_hindsight_changes_what_is_learnt_and_not_what_happened(run):
    arms = {str(share): [pj.Phase(ROUND, "normal", relabelling=share)] for share in (0, 1)}
    final = run(pj.Experiment("hindsight", arms), seeds=1).final
    assert final["real_harm"].nunique() == 1 and final["e2_error"].nunique() == 2


def test_simulation_leaves_a_plan_in_an_experiment(run_phase):
    after = run_phase(pj.Phase(2048, "play+simulation"), world="pond", candidates=1)[1]
    assert after.plan.any()


def test_an_arm_s_own_algorithm_is_that_of_a_whole_experiment(run):
    life = pj.Phase(2 * ROUND, "normal")
    arms = {"own": [life], "plain": [life.replace(algorithm="plain")]}
    mixed = run(pj.Experiment("", arms), seeds=1, world="pond").final
    alone = run(pj.Experiment("", {"plain": [life]}), seeds=1, world="pond", algorithm="plain")
    assert mixed.loc[["plain"]].equals(alone.final) and mixed["e2_error"].count() == 1


def test_a_fresh_calibration_forgets_softened_stakes(run):
    def probe(subject):
        return {"thorn": subject.learner.calibration.damage[2]}

    real = pj.Phase(ROUND, "normal")
    lives = {
        str(x): [real.replace(softening=0.9), real.replace(fresh_calibration=x)] for x in (0, 1)
    }
    kept, fresh = run(pj.Experiment("", lives, probe=probe), seeds=1).final["thorn"]
    assert fresh == pytest.approx(1.2, rel=0.01) and kept < 0.9


def test_without_annealing_a_phase_does_not_depend_on_the_length_of_life(run):
    def first_error(phases, annealing):
        declared = pj.Experiment("", {"arm": [YOUTH] * phases})
        return run(declared, seeds=1, annealing=annealing).tests["e2_error"][0]

    assert first_error(1, False) == first_error(3, False)
    assert first_error(1, True) != first_error(3, True)


def test_a_baseline_lives_through_a_phase_and_refuses_what_it_would_ignore(run_phase):
    settings = dict(world="pond", algorithm="constrained")
    assert (
        run_phase(pj.Phase(1024, "normal", harm_limit=1e-6), **settings)[1].learner.multiplier > 0
    )
    with pytest.raises(pj.InputError, match="A baseline has no relabelling"):
        run_phase(pj.Phase(1024, "normal", relabelling=0.5), **settings)
