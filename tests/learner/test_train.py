import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pandas as pd
import pytest

import playjax as pj
from playjax.errors import InputError
from playjax.learner import train
from playjax.learner.networks import gate_evidence
from playjax.learner.schedule import Mode

pytestmark = pytest.mark.slow

SHORT_RUN = dict(
    schedule="play+play+play+replay:600000, simulation:512, normal+normal+normal+replay:300000",
    layouts=500,
)


@pytest.fixture(scope="module")
def trained(learn):
    return learn(**SHORT_RUN)


def test_a_short_run_learns(trained):
    assert trained.curve["score"].iloc[0] < -0.5
    assert trained.score > 0.5


def test_e1_and_e2_predict_unseen_layouts_better_than_nothing_changes(trained):
    errors = trained.curve[["e1_error", "e2_error"]]
    assert (errors.iloc[0] > 1).all() and (errors.iloc[-1] < 0.7).all()


def test_the_gate_learns_to_doubt_steps_that_hurt(trained, learn, rounds):
    """On a newborn's random steps, with no evidence from E2 to advise it, and with it."""
    newborn, _ = rounds([Mode.NORMAL] * 8)
    bouts = jax.tree.map(lambda ring: ring[0], newborn.replay_buffer.bouts)
    untrained_gate = jax.tree.map(lambda each: each[0], newborn.learner.modules.e3.gate)
    moves, meets_thorn = np.asarray(bouts.action != 0), np.asarray(bouts.met[..., 2] > 0)

    @jax.jit
    def doubts(learner):
        def confidences(observation, action):
            latent = learner.encode(learner.start(), observation)[1]
            stakes = learner.real_stakes(0.8)
            imagined = learner.choose(latent, stakes, learner.config.depth).imagined
            evidence = jnp.stack([jnp.zeros(4), gate_evidence(action, 0, imagined, stakes)])
            gate = jax.vmap(learner.modules.e3.commit_logit, (None, None, 0))
            return jax.nn.sigmoid(gate(latent, action, evidence))

        each = jax.vmap(jax.vmap(confidences))(bouts.observation, bouts.action)
        return each[moves & ~meets_thorn].mean(0) - each[moves & meets_thorn].mean(0)

    # Unadvised, one life's doubt varies by about 0.01 with its seed or its processor's rounding.
    learners = [trained.learner, *learn(**SHORT_RUN, seed=1, seeds=2).learners.values()]
    unadvised, advised = np.transpose([doubts(learner) for learner in learners])
    assert unadvised.mean() > 0.02
    for learner, doubt in zip(learners, advised, strict=True):
        naive = eqx.tree_at(lambda each: each.modules.e3.gate, learner, untrained_gate)
        assert doubt > doubts(naive)[1] + 0.1


def test_residue_steers_choices_away_from_what_has_hurt(trained, rounds):
    bouts = jax.tree.map(lambda ring: ring[0], rounds([Mode.NORMAL] * 8)[0].replay_buffer.bouts)

    # At the usual aversion of a tenth, too few choices change to tell a direction.
    config = dataclasses.replace(trained.learner.config, aversion=1.0)

    @jax.jit
    def choices(residue):
        learner = dataclasses.replace(trained.learner, residue=residue, config=config)

        def choose(observation):
            latent = learner.encode(learner.start(), observation)[1]
            choice = learner.choose(latent, learner.real_stakes(0.8), learner.config.depth)
            return choice.imagined.features[choice.best_action, 2]

        return jax.vmap(jax.vmap(choose))(bouts.observation)

    thorns_ahead = choices(jnp.zeros(5).at[2].set(1e4)) - choices(jnp.zeros(5))
    assert (thorns_ahead < -0.05).sum() > 10 + 3 * (thorns_ahead > 0.05).sum()


def test_the_score_runs_from_the_best_trivial_baseline_to_the_planner(trained):
    returns = trained.summary()["returns"]
    assert returns["floor"] == returns["blind"] > max(returns["still"], returns["random"])
    span = returns["planner"] - returns["blind"]
    assert trained.score == pytest.approx((returns["learner"] - returns["blind"]) / span)


def test_a_trained_learner_earns_its_return_in_a_users_own_loop(trained):
    learner, (world, params) = trained.learner, pj.make_world("meadow")

    def episode(key, forgets):
        def step(carried, key):
            observation, state, memory = carried
            drive = world.drive(state, params)
            memory = memory._replace(context=jnp.where(forgets, 0, memory.context))
            action, memory = learner.act(memory, observation, drive)
            observation, state, signals, _, _ = world.step(key, state, action, params)
            return (observation, state, memory), drive * signals.benefit - signals.damage

        first, *keys = jr.split(key, 1 + world.horizon)
        return jax.lax.scan(step, (*world.reset(first, params), learner.start()), jnp.stack(keys))[
            1
        ].sum()

    mean_return = jax.jit(
        lambda forgets: jax.vmap(episode, (0, None))(jr.split(jr.key(9), 2000), forgets).mean()
    )
    assert mean_return(False) == pytest.approx(trained.final["return"].item(), abs=0.5)
    assert mean_return(True) < mean_return(False) - 1  # so E1's memory is in use
    with pytest.raises(InputError, match="110 numbers, and was given 3"):
        learner.act(learner.start(), np.zeros(3))


def test_the_same_learner_beats_random_in_the_pond(learn, tmp_path):
    result = learn(world="pond", schedule="play+replay:100000, normal+replay:100000", layouts=250)
    assert result.baselines["random"] < 0
    assert result.final["return"].item() > 3
    assert result.summary()["score"] is None and "no planner" in str(result)
    result.plot(tmp_path / "curves.png")
    assert (tmp_path / "curves.png").stat().st_size > 10_000


def test_a_seed_gives_the_same_result_alone_among_others_and_with_x64(learn, same_bits):
    together = learn(seed=4, seeds=3)
    with jax.enable_x64(True):
        alone = learn(seed=5)
    pd.testing.assert_frame_equal(alone.final, together.final.loc[[5]], check_exact=True)
    assert same_bits(alone.learner, together.learners[5])
    assert not same_bits(together.learners[4], together.learners[5])


def test_seeds_in_one_vmap_as_on_an_accelerator_agree_with_seeds_apart(learn, monkeypatch):
    settings = dict(seeds=2, schedule="play+normal+simulation+replay:2048", tests=1)
    apart = learn(**settings)
    monkeypatch.setattr(train, "seeds_per_vmap", lambda seeds: seeds)
    together = learn(**settings)
    columns = ["real_harm", "intake", "e1_loss", "e2_loss", "e3_loss", "e1_error"]
    np.testing.assert_allclose(together.final[columns], apart.final[columns], rtol=0.01)
    assert apart.final["real_harm"].nunique() == 2


def test_how_often_it_is_tested_does_not_change_the_learner(learn, same_bits):
    assert same_bits(learn(tests=1).learner, learn(tests=7).learner)
