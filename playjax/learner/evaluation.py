"""Testing a learner on unseen layouts, in normal mode and with learning off."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from playjax.accelerator import exact_products, quick_jit
from playjax.learner.acting import Learner, Memory
from playjax.learner.imagination import predict_step
from playjax.learner.losses import EncodedSteps, forecast
from playjax.learner.stakes import Stakes
from playjax.learner.worlds.environment import Environment, Signals, real_return

# From (memory, observation, drive, key) to (action, memory, extras).
Policy = Callable[[Any, Array, Array, PRNGKeyArray], tuple[Array, Any, Any]]
PLANNER = "planner"

_MAX_BATCH, _MAX_NUMBERS_IN_BATCH = 125, 4_000_000  # bound the layouts that are tested at once
_TEST, _TRAINING = 0, 1
_LAYOUT, _DYNAMICS, _FATE = 0, 1, 2
_MIN_SPAN = 1e-3  # of the planner's return, below which the floor is as good


class EpisodeRecord(NamedTuple):
    """Signals and rewards are 0 once it has ended. `extras` are the policy's own."""

    rewards: Float[Array, " steps"]
    is_running: Bool[Array, " steps"]
    signals: Signals
    extras: Any


def training_key(seed: Any) -> PRNGKeyArray:
    """Training and test layouts descend from different branches of the tree of keys."""
    return jr.fold_in(jr.key(_TRAINING, impl="threefry2x32"), seed)


def layout_key(test_seed: Any, number: Any) -> PRNGKeyArray:
    return jr.fold_in(jr.fold_in(jr.key(_TEST, impl="threefry2x32"), test_seed), number)


def measure_learner(
    env: Environment, learner: Learner, test_seed: int, layouts: int
) -> dict[str, float]:
    """The learner's mean returns, with and without rollouts, and its `error_rates`."""
    sums = layout_means(map_layouts(_evaluate_batch, env, learner, test_seed, layouts))
    return {name: sums[name] for name in ("return", "return_without_rollouts")} | error_rates(sums)


def baseline_returns(env: Environment, test_seed: int, layouts: int) -> dict[str, float]:
    """The mean returns of the trivial policies, and of any that the world plans itself."""
    return layout_means(map_layouts(_baselines_batch, env, None, test_seed, layouts))


def floor_return(baselines: dict[str, float]) -> float:
    return max(value for name, value in baselines.items() if name != PLANNER)


def normalised_score(achieved: Any, baselines: dict[str, float]) -> Any:
    """0 at the best trivial baseline and 1 at the planner; NaN if nothing lies between them."""
    top, floor = baselines.get(PLANNER, np.nan), floor_return(baselines)
    return (achieved - floor) / (top - floor if top - floor > _MIN_SPAN * abs(top) else np.nan)


def score_notices(score: float, baselines: dict[str, float]) -> list[str]:
    if PLANNER not in baselines:
        return ["This world has no planner, so there is no score. Compare the returns."]
    is_missing = bool(np.isnan(score))
    return ["A trivial baseline does as well as the planner, so there is no score."] * is_missing


def run_episode(key: PRNGKeyArray, env: Environment, policy: Policy, memory: Any) -> EpisodeRecord:
    def step(carry: tuple[Any, ...], inputs: tuple[Array, Array]) -> tuple[Any, EpisodeRecord]:
        (observation, state, memory, is_running), (keys, fate) = carry, inputs
        drive = env.drive(state)
        action, memory, extras = policy(memory, observation, drive, keys[0])
        observation, state, signals, is_terminal = env.step(keys[1], state, action)
        is_terminal |= env.ends_episode(signals.damage, fate)
        signals = jax.tree.map(lambda signal: jnp.where(is_running, signal, 0), signals)
        reward = jnp.where(is_running, real_return(signals, drive), 0)
        record = EpisodeRecord(reward, is_running, signals, extras)
        return (observation, state, memory, is_running & ~is_terminal), record

    keys = jr.split(jr.fold_in(key, _DYNAMICS), (env.horizon, 2))
    fates = jr.uniform(jr.fold_in(key, _FATE), (env.horizon,))
    return jax.lax.scan(step, (*_reset(env, key), memory, True), (keys, fates))[1]


def evaluate_episode(
    key: PRNGKeyArray,
    env: Environment,
    learner: Learner,
    stakes_at: Callable[[Array], Stakes],
    depth: int,
) -> tuple[EpisodeRecord, dict[str, Array]]:
    """An episode under the stakes that each drive gives, and the sums that `error_rates` takes."""

    def policy(memory: Memory, observation: Array, drive: Array, _: Any) -> tuple[Any, ...]:
        context, latent = learner.encode(memory, observation)
        choice = learner.choose(latent, stakes_at(drive), depth, observation)
        encoded = EncodedSteps(learner.standardise(observation), context, latent)
        return choice.action, Memory(context, choice.action), (encoded, choice)

    episode = run_episode(key, env, policy, learner.start())
    encoded, choice = episode.extras
    observations, _, latents = encoded
    has_next = jnp.append(episode.is_running[1:], False)
    sums = {
        "return": episode.rewards.sum(),
        "steps": episode.is_running.sum(),
        "commits": (choice.commits & episode.is_running).sum(),
    }
    if (e2 := learner.modules.e2) is None:
        return episode, sums
    forecasts, actual, is_valid = forecast(learner, encoded, choice.action, ~has_next, stride=1)
    imagined = jax.vmap(predict_step, (None, 0, 0))(e2, latents, choice.action)[0].latent
    next_latents = jnp.roll(latents, -1, axis=0)

    def squared_error(predicted: Array, actual: Array, mask: Array) -> Float[Array, ""]:
        return ((predicted - actual) ** 2).sum(-1).sum(where=mask)

    return episode, sums | {
        "e1_squared_error": squared_error(forecasts, actual, is_valid),
        "observation_change": squared_error(observations[:, None], actual, is_valid),
        "e2_squared_error": squared_error(imagined, next_latents, has_next),
        "latent_change": squared_error(latents, next_latents, has_next),
    }


def error_rates(sums: dict[str, float]) -> dict[str, float]:
    """The gate's commit rate, and errors as shares of those of "nothing changes"."""

    def ratio(part: str, whole: str) -> float:
        return sums[part] / sums[whole] if sums.get(whole) else np.nan

    return {
        "commit_rate": ratio("commits", "steps"),
        "e1_error": ratio("e1_squared_error", "observation_change"),
        "e2_error": ratio("e2_squared_error", "latent_change"),
    }


def map_layouts(
    measure: Callable[..., Any], env: Environment, subject: Any, test_seed: int, count: int
) -> dict[str, np.ndarray]:
    """What `measure(env, subject, keys)` gives for each unseen layout, a batch at a time."""
    numbers_in_episode = env.horizon * env.interface.observation_size
    size = max(1, min(_MAX_BATCH, _MAX_NUMBERS_IN_BATCH // numbers_in_episode))
    batches = [
        jax.device_get(measure(env, subject, _layout_keys(np.uint32(test_seed), numbers)))
        for numbers in np.arange(-(-count // size) * size, dtype=np.int32).reshape(-1, size)
    ]
    return {name: np.concatenate([batch[name] for batch in batches])[:count] for name in batches[0]}


def layout_means(by_layout: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: float(values.mean(dtype=float)) for name, values in by_layout.items()}


_layout_keys = jax.jit(jax.vmap(layout_key, (None, 0)))


def _reset(env: Environment, key: PRNGKeyArray) -> tuple[Any, Any]:
    return env.reset(jr.fold_in(key, _LAYOUT))


@quick_jit
@exact_products()
def _baselines_batch(env: Environment, _: None, keys: Array) -> dict[str, Array]:
    num_actions, pause = env.interface.num_actions, env.interface.pause_action

    def trivial_return(key: PRNGKeyArray, is_random: Array) -> Float[Array, ""]:
        def policy(memory: None, _: Array, __: Array, key: PRNGKeyArray) -> tuple[Array, Any, Any]:
            return jnp.where(is_random, jr.randint(key, (), 0, num_actions), pause or 0), None, None

        return run_episode(key, env, policy, None).rewards.sum()

    over_layouts = jax.vmap(trivial_return, (0, None))
    random, still = jax.vmap(over_layouts, (None, 0))(keys, jnp.array([True, False]))
    returns = {"random": random} | ({} if pause is None else {"still": still})
    if plan := getattr(env.world, "planned_returns", None):
        states = jax.vmap(lambda key: _reset(env, key)[1])(keys)
        returns |= jax.lax.map(lambda state: plan(state, env.params), states)
    return returns


@quick_jit
@exact_products()
def _evaluate_batch(env: Environment, learner: Learner, keys: Array) -> dict[str, Array]:
    def on_layout(key: PRNGKeyArray) -> dict[str, Array]:
        def test(depth: int) -> dict[str, Array]:
            return evaluate_episode(key, env, learner, learner.real_stakes, depth)[1]

        sums = test(learner.config.depth)
        rolls_out = learner.config.depth and not learner.config.is_baseline
        return sums | {"return_without_rollouts": (test(0) if rolls_out else sums)["return"]}

    return jax.vmap(on_layout)(keys)
