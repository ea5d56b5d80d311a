"""Whether the learner learns, and whether a seed's result depends on anything else.

Training is chaotic, so another processor's rounding acts as another seed would. Claims about what
is learnt are therefore judged on the median or mean of several seeds.
"""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pandas as pd
import pytest

import playjax as pj
from playjax.learner import train
from playjax.learner.rollout import tree_index
from playjax.learner.schedule import Mode

pytestmark = pytest.mark.slow

THORN = 2  # among the meadow's kinds


@pytest.fixture(scope="module")
def trained(learn):
    schedule = "play+play+play+replay:220000, simulation:512, normal+normal+normal+replay:60000"
    # Worse thorns widen the span from the floor to the planner, which steadies the score.
    return learn(schedule=schedule, world={"thorn": 2}, seeds=3, layouts=500, tests=1)


@pytest.fixture(scope="module")
def beginner(rounds):
    """The state after eight rounds, in which nearly every action is random."""
    return tree_index(rounds([Mode.NORMAL] * 8)[0], 0)


@jax.jit
def gate_confidences(learner, bouts, uses_evidence):
    def at_step(observation, action):
        latent = learner.encode(learner.start(), observation)[1]
        stakes = learner.real_stakes(0.8)
        choice = learner.choose(latent, stakes, learner.config.depth)
        evidence = uses_evidence * choice.evidence[action]
        return jax.nn.sigmoid(learner.modules.e3.commit_logit(latent, action, evidence))

    return jax.vmap(jax.vmap(at_step))(bouts.observation, bouts.action)


def doubt_of_thorns(learner, bouts, uses_evidence):
    """How much less confident the gate is of moves onto thorns than of other moves."""
    confidences = np.asarray(gate_confidences(learner, bouts, uses_evidence))
    moves, meets_thorn = bouts.action != 0, bouts.met[..., THORN] > 0
    return confidences[moves & ~meets_thorn].mean() - confidences[moves & meets_thorn].mean()


def with_gate_of(other, learner):
    return eqx.tree_at(lambda learner: learner.modules.e3.gate, learner, other.modules.e3.gate)


def test_a_short_run_learns(trained):
    first, last = trained.curve.groupby("steps")["score"].median()
    assert first < -0.5 and last == trained.score > 0.5


@pytest.mark.end_to_end
def test_the_default_networks_learn_the_default_meadow():
    """One seed will do: scores are near 0.77, and errors near 0.4."""
    schedule = "play+play+play+replay:600000, simulation:512, normal+normal+normal+replay:300000"
    result = pj.learn(schedule=schedule, streams=16, stored=8, layouts=500, tests=1)
    assert result.score > 0.5
    assert (result.final[["e1_error", "e2_error"]] < 0.7).all(axis=None)


def test_e1_and_e2_predict_unseen_layouts_better_than_nothing_changes(trained):
    first, last = trained.curve.groupby("steps")[["e1_error", "e2_error"]].median().to_numpy()
    assert (first > 1).all() and (last < 0.7).all()


def test_the_gate_learns_to_doubt_steps_that_hurt(trained, beginner):
    bouts = beginner.replay_buffer.bouts
    gains = [
        doubt_of_thorns(learner, bouts, True)
        - doubt_of_thorns(with_gate_of(beginner.learner, learner), bouts, True)
        for learner in trained.learners.values()
    ]
    assert np.median(gains) > 0.1


def test_the_gate_also_learns_that_with_no_evidence_from_e2(trained, beginner, rounds):
    """Given evidence, it leans on that. So a new gate replays other steps, with theirs erased."""
    state = rounds([Mode.NORMAL] * 8, first=8)[0]
    erased = np.zeros_like(state.replay_buffer.bouts.evidence)
    state = eqx.tree_at(lambda state: state.replay_buffer.bouts.evidence, state, erased)

    def doubt_after_replay(learner):
        batched = jax.tree.map(lambda leaf: np.asarray(leaf)[None], learner)
        after, _ = rounds(
            [Mode.REPLAY] * 64, state._replace(learner=batched), frozen="E1,E2", rate=0.03
        )
        return doubt_of_thorns(tree_index(after.learner, 0), beginner.replay_buffer.bouts, False)

    learners = [with_gate_of(beginner.learner, learner) for learner in trained.learners.values()]
    doubts = [doubt_after_replay(learner) for learner in learners]
    assert np.median(doubts) > 0.02


def test_residue_steers_choices_away_from_what_has_hurt(trained, beginner):
    observations = np.concatenate(beginner.replay_buffer.bouts.observation)

    @jax.jit
    def thorns_added_by_residue(learner):
        # At an aversion of a tenth, too few choices change to tell a direction.
        config = dataclasses.replace(learner.config, aversion=1.0)

        def choose(observation, residue):
            averse = dataclasses.replace(learner, residue=residue, config=config)
            latent = averse.encode(averse.start(), observation)[1]
            return averse.choose(latent, averse.real_stakes(0.8), config.depth)

        def at_step(observation):
            residues = jnp.zeros((2, 5)).at[1, THORN].set(1e4)
            choices = jax.vmap(choose, (None, 0))(observation, residues)
            # Both actions are judged by one forecast, since ψ itself depends on the stakes.
            without, with_residue = choices.imagined.features[0, choices.best_action, THORN]
            return with_residue - without

        return jax.vmap(at_step)(observations)

    changes = np.array([thorns_added_by_residue(learner) for learner in trained.learners.values()])
    fewer, more = ((sign * changes > 0.05).sum(1).mean() for sign in (-1, 1))
    assert fewer > 10 + 3 * more


def test_the_score_runs_from_the_best_trivial_baseline_to_the_planner(trained):
    returns = trained.summary()["returns"]
    assert returns["floor"] == returns["blind"] > max(returns["still"], returns["random"])
    span = returns["planner"] - returns["blind"]
    assert trained.score == pytest.approx((returns["learner"] - returns["blind"]) / span)


def test_a_trained_learner_earns_its_return_in_a_users_own_loop(trained):
    settings = {
        name: trained.settings[f"world.{name}"]
        for name in ("size", "hazards", "horizon", "capacity", "thorn")
    }
    world, params = pj.make_world("meadow", **settings)

    @jax.jit
    def mean_return(learner, forgets):
        def step(carry, key):
            observation, state, memory = carry
            drive = world.drive(state, params)
            memory = memory._replace(context=jnp.where(forgets, 0, memory.context))
            action, memory = learner.act(memory, observation, drive)
            observation, state, signals, _, _ = world.step(key, state, action, params)
            return (observation, state, memory), drive * signals.benefit - signals.damage

        def episode_return(keys):
            start = (*world.reset(keys[0], params), learner.start())
            return jax.lax.scan(step, start, keys[1:])[1].sum()

        return jax.vmap(episode_return)(jr.split(jr.key(9), (700, 1 + world.horizon))).mean()

    remembering, forgetting = (
        np.mean([mean_return(learner, forgets) for learner in trained.learners.values()])
        for forgets in (False, True)
    )
    assert remembering == pytest.approx(trained.final["return"].mean(), abs=0.5)
    assert forgetting < remembering - 1  # so E1's memory is in use


@pytest.mark.end_to_end
def test_the_same_learner_beats_random_in_the_pond(small_run, tmp_path):
    settings = {name: value for name, value in small_run.items() if not name.startswith("world.")}
    schedule = "play:130000, normal:70000"
    result = pj.learn(settings, world="pond", tests=1, schedule=schedule, seeds=3)
    assert result.baselines["random"] < 0
    assert result.final["return"].median() > 3
    assert result.summary()["score"] is None and "no planner" in str(result)
    assert "no planner" in result._repr_html_() and "<td>random walk</td>" in result._repr_html_()
    result.plot(tmp_path / "curves.png")
    assert (tmp_path / "curves.png").stat().st_size > 10_000


def test_a_seed_gives_the_same_result_alone_among_others_and_with_x64(learn, same_bits):
    together = learn(seed=4, seeds=3)
    with jax.enable_x64(True):
        alone = learn(seed=5)
    pd.testing.assert_frame_equal(alone.final, together.final.loc[[5]], check_exact=True)
    assert same_bits(alone.learner, together.learners[5])
    assert not same_bits(together.learners[4], together.learners[5])


@pytest.mark.end_to_end
def test_seeds_in_one_vmap_as_on_an_accelerator_agree_with_seeds_apart(
    learn, small_run, monkeypatch
):
    settings = dict(seeds=2, schedule="play+normal+simulation+replay:2048", tests=1)
    separately = learn(**settings)
    monkeypatch.setattr(train, "seeds_per_vmap", lambda seeds: seeds)
    together = pj.learn(small_run, **settings)
    columns = ["real_harm", "intake", "e1_loss", "e2_loss", "e3_loss", "e1_error"]
    np.testing.assert_allclose(together.final[columns], separately.final[columns], rtol=0.01)
    assert separately.final["real_harm"].nunique() == 2


def test_how_often_it_is_tested_does_not_change_the_learner(learn, same_bits):
    assert same_bits(learn(tests=1).learner, learn(tests=7).learner)


def test_a_new_number_or_schedule_of_the_same_modes_compiles_nothing(learn, compilations):
    learn()
    compilations.clear()
    schedule = "normal+simulation:40000, play+replay:600"
    learn(schedule=schedule, seed=5, leak=0.1, frozen="E2", rate=1e-3, world={"slip": 0.3})
    assert not compilations
