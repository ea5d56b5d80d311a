"""What a round in each mode may change, and what it must leave alone."""

import equinox as eqx
import jax
import jax.random as jr
import numpy as np
import pytest

from playjax.learner.config_reader import configure
from playjax.learner.demonstration import record_bout
from playjax.learner.play_frame import LEARNER
from playjax.learner.rollout import tree_index
from playjax.learner.schedule import Mode

pytestmark = pytest.mark.slow

NORMAL, SIMULATION, PLAY, REPLAY = Mode
STEPS_IN_ROUND = 32 * 16


@pytest.fixture(scope="module")
def experienced(rounds):
    """A learner that has played, and has been really hurt."""
    state, metrics = rounds([PLAY, NORMAL, NORMAL])
    assert metrics.real_harm.sum() > 0 and state.learner.residue.any()
    return state


def test_simulation_leaves_weights_optimiser_world_and_residue_bit_identical(
    rounds, experienced, same_bits
):
    after, metrics = rounds([SIMULATION] * 3, experienced, first=3)
    assert same_bits(after._replace(plan=None), experienced._replace(plan=None))
    assert metrics.imagined_gain.all() and not metrics.real_steps.any()


def test_felt_damage_reaches_the_weights_only_where_it_can_end_an_episode(rounds, same_bits):
    """In a first round, calibration has yet to learn anything from the damage."""

    def weights(mode, frailty, thorn):
        world = {"world.frailty": frailty, "world.thorn": thorn}
        return rounds([mode], **world)[0].learner.modules

    assert same_bits(weights(NORMAL, 0, 0.2), weights(NORMAL, 0, 2))
    mild, harsh = weights(NORMAL, 0.5, 0.2), weights(NORMAL, 0.5, 2)
    assert not any(map(same_bits, mild, harsh))
    assert same_bits(weights(PLAY, 0.5, 2), weights(PLAY, 0, 2))


def test_damage_ends_episodes_at_the_stated_hazard_and_play_only_by_its_leak(rounds):
    world = {"world.frailty": 0.5, "world.thorn": 2, "world.nettle": 0, "world.hunger": 0}
    for mode, leak, felt in ((NORMAL, 0, 2), (PLAY, 0.25, 0.5)):
        bouts = rounds([mode] * 8, leak=leak, **world)[0].replay_buffer.bouts
        on_thorns = bouts.met[..., 2] > 0
        assert on_thorns.sum() > 200 and not bouts.is_terminal[~on_thorns].any()
        assert not bouts.memory.context[:, :, 0].any()  # episodes keep in step with bouts
        expected = 1 - np.exp(-0.5 * felt)
        assert bouts.is_terminal[on_thorns].mean() == pytest.approx(expected, abs=0.08)


def test_play_changes_every_module_and_nothing_real(rounds, experienced, same_bits):
    after, metrics = rounds([PLAY] * 2, experienced, first=3)
    for new, old in zip(
        *map(jax.tree.leaves, (after.learner.modules, experienced.learner.modules)), strict=True
    ):
        assert not same_bits(new, old)
    assert not metrics.real_harm.any() and not metrics.intake.any()
    assert (metrics.play_steps == STEPS_IN_ROUND).all()
    assert same_bits(after.learner.residue, experienced.learner.residue)
    assert same_bits(after.learner.calibration, experienced.learner.calibration)
    assert same_bits(after.streams.real, experienced.streams.real)
    assert not same_bits(after.streams.playground, experienced.streams.playground)


def test_replay_learns_and_takes_no_step_in_the_world(rounds, experienced, same_bits):
    after, metrics = rounds([REPLAY] * 2, experienced, first=3)
    assert not any(map(same_bits, after.learner.modules, experienced.learner.modules))
    assert not (metrics.real_steps + metrics.play_steps).any()
    assert same_bits(
        (after.streams, after.replay_buffer), (experienced.streams, experienced.replay_buffer)
    )
    assert same_bits(after.learner.calibration, experienced.learner.calibration)
    assert same_bits(after.learner.residue, experienced.learner.residue)
    assert same_bits(
        after, rounds([REPLAY] * 2, experienced, first=3, world={"slip": 1, "thorn": 9})[0]
    )


def test_stored_steps_keep_their_origin(experienced):
    tags = np.asarray(experienced.replay_buffer.bouts.is_play[0, :96])
    assert tags[:32].all() and not tags[32:].any()


def test_real_life_teaches_the_true_stakes(rounds):
    state, metrics = rounds([NORMAL] * 8, world={"thorn": 2.5, "root": 0.4})
    calibration, met = (
        state.learner.calibration,
        np.asarray(state.replay_buffer.bouts.met[0]).sum((0, 1)),
    )
    np.testing.assert_allclose(calibration.benefit[0], [2, 0.4, 0, 0, 0], atol=0.01)
    np.testing.assert_allclose(calibration.damage[0], [0, 0, 2.5, 0.3, 0.1], atol=0.01)
    assert metrics.real_harm.sum() == pytest.approx(met @ [0, 0, 2.5, 0.3, 0.1], rel=1e-5)
    assert metrics.intake.sum() == pytest.approx(met @ [2, 0.4, 0, 0, 0], rel=1e-5)
    # Nearly every step of a beginner's is a random one, to which it is committed.
    np.testing.assert_allclose(state.learner.residue[0], met * [0, 0, 1, 1, 1], rtol=0.02)


def test_hidden_severities_change_nothing_until_they_are_felt(rounds, same_bits):
    worlds = [{}, {"thorn": 0.01, "nettle": 9, "berry": 0.2}]
    unfelt = [rounds([PLAY, REPLAY, SIMULATION, PLAY], world=world)[0] for world in worlds]
    assert same_bits(*unfelt)
    # Calibration follows a round, so the first real round's actions are still the same.
    first = [rounds([NORMAL], unfelt[0], first=4, world=world)[0] for world in worlds]
    assert same_bits(*(state.replay_buffer for state in first))
    felt = [
        rounds([NORMAL], state, first=5, world=world)[0]
        for state, world in zip(first, worlds, strict=True)
    ]
    assert not same_bits(*(state.replay_buffer.bouts.action for state in felt))


def test_leaked_harm_is_counted_and_leaves_residue_but_no_calibration(
    rounds, experienced, same_bits
):
    (_, some), (after, more) = (
        rounds([PLAY], experienced, first=3, leak=leak) for leak in (0.25, 0.5)
    )
    assert more.real_harm[0] == pytest.approx(2 * some.real_harm[0]) and some.real_harm[0] > 0
    assert (after.learner.residue > experienced.learner.residue).any()
    assert same_bits(after.learner.calibration, experienced.learner.calibration)


def test_the_energy_that_play_costs_is_paid_in_real_life(rounds, experienced):
    def after_play(cost):
        played, _ = rounds([PLAY] * 2, experienced, first=3, cost=cost)
        np.testing.assert_allclose(played.streams.fatigue, 32 * cost, rtol=1e-5)
        after, metrics = rounds([NORMAL] * 4, played, first=5, cost=cost)
        np.testing.assert_allclose(after.streams.fatigue, 32 * cost % 1, atol=1e-4)
        return metrics.real_harm.sum()

    assert after_play(0) < after_play(0.3) < after_play(2)


def test_mismatch_changes_only_play(rounds, experienced, same_bits):
    for mode in (NORMAL, PLAY):
        states = [rounds([mode], experienced, first=3, mismatch=amount)[0] for amount in (0, 0.5)]
        assert same_bits(*states) == (mode == NORMAL)


def test_lost_signals_leave_the_learner_exposed_until_its_patience_ends(rounds, experienced):
    def exposed(**settings):
        return rounds([PLAY] * 4, experienced, first=3, collapse=0.1, **settings)[
            1
        ].exposed_steps.sum()

    assert exposed() == 0
    assert 0 < exposed(signal_loss=0.3, patience=2) < exposed(signal_loss=0.3, patience=0) / 4
    assert (
        exposed(signal_loss=0.3, patience=0, exit_on_harm=True)
        < exposed(signal_loss=0.3, patience=0) / 2
    )


def test_a_caregiver_alone_can_make_the_stakes_synthetic(rounds, experienced):
    for caregiver in (False, True):
        after, metrics = rounds([PLAY], experienced, first=3, signal_loss=1, caregiver=caregiver)
        assert metrics.play_steps[0] == STEPS_IN_ROUND * caregiver
        # A learner that never hears of the frame takes its painless thorns for real.
        assert (after.learner.calibration.damage[0, 2] < 1.1) == caregiver


def test_the_very_next_action_after_a_noticed_collapse_uses_real_signals(experienced, small_run):
    setup = configure(small_run, dict(collapse=0.1, signal_loss=0.3)).setup
    learner = jax.device_put(tree_index(experienced.learner, 0))
    noticed = would_differ = 0

    @jax.jit
    def action_under(stakes, step):
        latent = learner.encode(step.transition.memory, step.transition.observation)[1]
        return learner.choose(
            latent, stakes, learner.config.depth, step.transition.observation
        ).action

    for seed in range(48):
        steps = jax.device_get(record_bout(jr.key(seed), setup, learner, True))
        believes = steps.frame.believes[:, LEARNER]
        for time in (1 + np.flatnonzero(believes[:-1] & ~believes[1:])).tolist():
            last, step = (tree_index(steps, at) for at in (time - 1, time))
            drive = 1 - float(step.world_state.energy) / 10
            np.testing.assert_allclose(
                step.stakes.z_goal, drive * learner.calibration.benefit, rtol=1e-6
            )
            np.testing.assert_array_equal(step.stakes.z_harm, learner.calibration.damage)
            assert not step.frame.is_synthetic
            assert step.transition.action == action_under(learner.real_stakes(drive), step)
            noticed += 1
            would_differ += step.transition.action != action_under(last.stakes, step)
    assert noticed > 25 and would_differ > 3


def test_a_frozen_modules_loss_does_not_reach_the_others(rounds, experienced, same_bits):
    e1, e2, e3 = experienced.learner.modules
    doubled = jax.tree.map(lambda weight: 2 * weight, e2)
    states = [
        experienced,
        eqx.tree_at(lambda state: state.learner.modules.e2, experienced, doubled),
    ]
    one, two = (
        rounds([REPLAY], state, first=3, frozen="E2")[0].learner.modules for state in states
    )
    assert same_bits((one.e1, one.e3), (two.e1, two.e3))
    assert not same_bits((one.e1, one.e3), (e1, e3))


@pytest.mark.parametrize("module", range(3))
def test_a_frozen_module_alone_stays_as_it_was(rounds, experienced, same_bits, module):
    after, _ = rounds([PLAY, NORMAL, REPLAY], experienced, first=3, frozen=f"E{module + 1}")
    unchanged = list(map(same_bits, after.learner.modules, experienced.learner.modules))
    assert unchanged == [index == module for index in range(3)]
