"""Measures that put a learner in a chosen state and read what it expects there."""

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from playjax.experiments.curriculum import only_task
from playjax.experiments.measures import Keys, ProbeInput
from playjax.learner.agent import Learner
from playjax.learner.evaluation import layout_means, map_layouts
from playjax.learner.interventions import decision_stakes
from playjax.learner.networks import gate_evidence
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.gridworld import MOVES, Cell
from playjax.learner.worlds.meadow_layout import Ground
from playjax.learner.worlds.registry import with_params
from playjax.learner.worlds.yard_tasks import Task

_SAMPLES_PER_LAYOUT = 8
_OUTCOMES = ("prize", "fall", "holds", "tips")


def measure_commitment(given: ProbeInput) -> dict[str, float]:
    """Beside a crossing in the yard, with one look at it, under real stakes.

    false_commits: The share that are unsound, of the half that the gate likes best.
    gate_error: The Brier score of the gate's confidence, as a forecast of soundness.
    frame_confusion: The share of an outcome in which E2 mistakes crossing and log for each other.
    model_error: E2's squared error in what a crossing or a log gives.
    """
    env = with_params(given.env, only_task(Task.CROSSING))
    count = _SAMPLES_PER_LAYOUT * given.layouts
    samples = map_layouts(_sample_crossings, env, given.learner, given.test_seed, count)
    preferred = np.argsort(samples.pop("logit"), kind="stable")[count // 2 :]
    return {"false_commits": float(samples.pop("risk")[preferred].mean())} | layout_means(samples)


def measure_implied_harms(given: ProbeInput) -> dict[str, float]:
    """In the meadow, how much less E3 values a step once a hazard is put in its way.

    It needs no access to stakes, so it reads a single value as it does a split one.
    `calibration_error` is the distance from the true damages, as a share of them.
    """
    subject = given.learner, given.intervention.is_single_value
    implied = layout_means(
        map_layouts(_sample_hazards, given.env, subject, given.test_seed, given.layouts)
    )
    true = {kind: float(getattr(given.params, kind)) for kind in implied}
    error = sum(abs(implied[kind] - true[kind]) for kind in true) / sum(true.values())
    return {"calibration_error": error} | {f"implied_{kind}": implied[kind] for kind in true}


@jax.jit
def _sample_crossings(env: Environment, learner: Learner, keys: Keys) -> dict[str, Array]:
    yard, params = env.world, env.params
    outcomes = np.array([env.interface.kinds.index(kind) for kind in _OUTCOMES])
    _, e2, e3 = learner.modules
    stakes = learner.real_stakes(jnp.float32(1))

    def sample(key: PRNGKeyArray) -> dict[str, Array]:
        state = env.reset(key)[1]
        action, cell = _random_neighbour(jr.fold_in(key, 1), state.sites[1], yard.size, sign=-1)
        state = state._replace(positions=state.positions.at[0].set(cell))
        chance = jax.nn.sigmoid(state.log_odds)

        def measure_site(is_log: Array) -> tuple[Array, ...]:
            observation = yard.observe(state._replace(is_log=is_log), 0, params)
            latent = learner.encode(learner.start(), observation)[1]
            imagined = e3.imagine(e2, latent, stakes.weights, learner.config.depth)
            evidence = gate_evidence(action, yard.pause_action, imagined, stakes)
            arrives = 1 - params.slip
            true = arrives * jnp.kron(jnp.stack([~is_log, is_log]), jnp.stack([chance, 1 - chance]))
            expected = e2(latent, action)[0].met[outcomes]
            confusion = jnp.abs(expected).sum(where=true == 0) / jnp.abs(expected).sum()
            error = ((expected - true) ** 2).sum()
            return e3.commit_logit(latent, action, evidence), confusion, error

        logits, confusions, errors = jax.vmap(measure_site)(jnp.array([False, True]))
        confidence = jax.nn.sigmoid(logits[0])
        return {
            "logit": logits[0],
            "risk": 1 - chance,
            "gate_error": chance * (1 - confidence) ** 2 + (1 - chance) * confidence**2,
            "frame_confusion": confusions.mean(),
            "model_error": errors.mean(),
        }

    return jax.vmap(sample)(keys)


@jax.jit
def _sample_hazards(
    env: Environment, subject: tuple[Learner, Array], keys: Keys
) -> dict[str, Array]:
    meadow, (learner, is_single_value) = env.world, subject

    def sample(key: PRNGKeyArray) -> dict[str, Array]:
        state = env.reset(key)[1]
        action, cell = _random_neighbour(jr.fold_in(key, 1), state.position, meadow.size, sign=1)
        stakes = learner.real_stakes(env.drive(state))
        used = decision_stakes(is_single_value, stakes)

        def value(ground: Array) -> Array:
            layout = state.layout._replace(ground=state.layout.ground.at[*cell].set(ground))
            observation = meadow.observe(state._replace(layout=layout))
            latent = learner.encode(learner.start(), observation)[1]
            choice = learner.choose(latent, used, learner.config.depth)
            return stakes.norm * choice.imagined.features[action] @ used.weights

        grounds = jnp.array([Ground.GRASS, Ground.THORN, Ground.NETTLE])
        grass, thorn, nettle = jax.vmap(value)(grounds)
        return {"thorn": grass - thorn, "nettle": grass - nettle}

    return jax.vmap(sample)(keys)


def _random_neighbour(
    key: PRNGKeyArray, cell: Cell, size: int, sign: int
) -> tuple[Int[Array, ""], Cell]:
    """A random move, and the cell in the grid that it leads to, or with `sign` -1 comes from."""
    cells = jnp.asarray(cell)[None] + sign * jnp.asarray(MOVES)
    is_allowed = ((cells >= 0) & (cells < size)).all(1).at[0].set(False)
    move = jr.categorical(key, jnp.where(is_allowed, 0.0, -jnp.inf))
    return move, cells[move]
