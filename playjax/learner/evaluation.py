"""Testing a learner on unseen layouts, in normal mode and with learning off."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from playjax.learner.agent import Learner, Memory
from playjax.learner.losses import Perceived, forecast
from playjax.learner.stakes import Stakes
from playjax.learner.worlds.environment import Habitat, Signals

Policy = Callable[[Any, Array, Array, PRNGKeyArray], tuple[Array, Any, Any]]
PLANNER = "planner"

_MOST_IN_BLOCK, _SENSES_IN_BLOCK = 125, 4_000_000  # bound the layouts that are tested at once
_TEST, _TRAINING = 0, 1
_LAYOUT, _LUCK = 0, 1
_LEAST_SPAN = 1e-3  # of the planner's return, below which the floor is as good


def training_key(seed: Any) -> PRNGKeyArray:
    """Training and test layouts descend from different branches of the tree of keys."""
    return jr.fold_in(jr.key(_TRAINING, impl="threefry2x32"), seed)


def layout_key(test_seed: Any, number: Any) -> PRNGKeyArray:
    return jr.fold_in(jr.fold_in(jr.key(_TEST, impl="threefry2x32"), test_seed), number)


class Episode(NamedTuple):
    """Signals and gains are 0 once it has ended. `notes` are the policy's own."""

    gains: Float[Array, " steps"]
    lived: Bool[Array, " steps"]
    signals: Signals
    notes: Any


def episode(key: PRNGKeyArray, habitat: Habitat, policy: Policy, memory: Any) -> Episode:
    """`policy` goes from (memory, observation, drive, key) to (action, memory, notes)."""

    def step(carried: tuple[Any, ...], keys: PRNGKeyArray) -> tuple[Any, Episode]:
        observation, state, memory, is_alive = carried
        drive = habitat.drive(state)
        action, memory, notes = policy(memory, observation, drive, keys[0])
        observation, state, signals, ends = habitat.step(keys[1], state, action)
        signals = jax.tree.map(lambda signal: jnp.where(is_alive, signal, 0), signals)
        gain = jnp.where(is_alive, drive * signals.benefit - signals.damage, 0)
        lived = Episode(gain, is_alive, signals, notes)
        return (observation, state, memory, is_alive & ~ends), lived

    keys = jr.split(jr.fold_in(key, _LUCK), (habitat.horizon, 2))
    return jax.lax.scan(step, (*_start(habitat, key), memory, True), keys)[1]


def trial(
    key: PRNGKeyArray,
    habitat: Habitat,
    learner: Learner,
    stakes_at: Callable[[Array], Stakes],
    depth: int,
) -> tuple[Episode, dict[str, Array]]:
    """An episode under the stakes that each drive gives, and the sums that `rates_of` takes.

    Its notes are what was perceived, the choice, and the drive.
    """

    def policy(memory: Memory, observation: Array, drive: Array, _: Any) -> tuple[Any, ...]:
        context, latent = learner.perceive(memory, observation)
        choice = learner.choose(latent, stakes_at(drive), depth)
        seen = Perceived(learner.standardised(observation), context, latent)
        return choice.action, Memory(context, choice.action), (seen, choice, drive)

    lived = episode(key, habitat, policy, learner.start())
    seen, choice, _ = lived.notes
    follows = jnp.append(lived.lived[1:], False)
    e1, e2, _ = learner.modules
    forecasts, truths, can_check = forecast(e1, seen, choice.action, ~follows, stride=1)
    imagined = jax.vmap(e2)(seen.latents, choice.action)[0].latent
    following = jnp.roll(seen.latents, -1, axis=0)
    return lived, {
        "return": lived.gains.sum(),
        "steps": lived.lived.sum(),
        "commits": (choice.commits & lived.lived).sum(),
        "e1_miss": ((forecasts - truths) ** 2).sum(-1).sum(where=can_check),
        "senses_change": ((seen.senses[:, None] - truths) ** 2).sum(-1).sum(where=can_check),
        "e2_miss": ((imagined - following) ** 2).sum(-1).sum(where=follows),
        "latent_change": ((seen.latents - following) ** 2).sum(-1).sum(where=follows),
    }


def rates_of(sums: dict[str, float]) -> dict[str, float]:
    """The gate's commit rate, and errors as shares of those of "nothing changes"."""

    def ratio(part: str, whole: str) -> float:
        return sums[part] / sums[whole] if sums[whole] else np.nan

    return {
        "commit_rate": ratio("commits", "steps"),
        "e1_error": ratio("e1_miss", "senses_change"),
        "e2_error": ratio("e2_miss", "latent_change"),
    }


def baselines(habitat: Habitat, test_seed: int, layouts: int) -> dict[str, float]:
    """The mean returns of the trivial policies, and of any that the world plans itself."""
    return means_of(on_layouts(_baselines, habitat, None, test_seed, layouts))


def examine(habitat: Habitat, learner: Learner, test_seed: int, layouts: int) -> dict[str, float]:
    sums = means_of(on_layouts(_examine, habitat, learner, test_seed, layouts))
    return {name: sums[name] for name in ("return", "return_without_rollouts")} | rates_of(sums)


def floor_of(returns: dict[str, float]) -> float:
    return max(value for name, value in returns.items() if name != PLANNER)


def score_of(achieved: Any, returns: dict[str, float]) -> Any:
    """0 at the best trivial baseline and 1 at the planner; NaN if nothing lies between them."""
    top, floor = returns.get(PLANNER, np.nan), floor_of(returns)
    return (achieved - floor) / (top - floor if top - floor > _LEAST_SPAN * abs(top) else np.nan)


def on_layouts(
    measure: Callable[..., Any], habitat: Habitat, subject: Any, test_seed: int, count: int
) -> dict[str, np.ndarray]:
    """What `measure(habitat, subject, keys)` gives for each unseen layout, a block at a time."""
    size = _block_size(habitat)
    blocks = [
        jax.device_get(measure(habitat, subject, _keys(np.uint32(test_seed), numbers)))
        for numbers in np.arange(-(-count // size) * size, dtype=np.int32).reshape(-1, size)
    ]
    return {name: np.concatenate([block[name] for block in blocks])[:count] for name in blocks[0]}


def means_of(by_layout: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: float(values.mean(dtype=float)) for name, values in by_layout.items()}


def _start(habitat: Habitat, key: PRNGKeyArray) -> tuple[Array, Any]:
    return habitat.reset(jr.fold_in(key, _LAYOUT))


def _block_size(habitat: Habitat) -> int:
    in_episode = habitat.horizon * habitat.interface.senses
    return max(1, min(_MOST_IN_BLOCK, _SENSES_IN_BLOCK // in_episode))


_keys = jax.jit(jax.vmap(layout_key, (None, 0)))


@jax.jit
def _baselines(habitat: Habitat, _: None, keys: PRNGKeyArray) -> dict[str, Array]:
    interface = habitat.interface

    def both(key: PRNGKeyArray, is_random: Array) -> Float[Array, ""]:
        def policy(memory: None, _: Array, __: Array, key: PRNGKeyArray) -> tuple[Array, Any, Any]:
            whim = jr.randint(key, (), 0, interface.actions)
            return jnp.where(is_random, whim, interface.pause or 0), None, None

        return episode(key, habitat, policy, None).gains.sum()

    random, still = jax.vmap(jax.vmap(both, (0, None)), (None, 0))(keys, jnp.array([True, False]))
    returns = {"random": random} | ({} if interface.pause is None else {"still": still})
    if plan := getattr(habitat.world, "planned_returns", None):
        states = jax.vmap(lambda key: _start(habitat, key)[1])(keys)
        returns |= jax.lax.map(lambda state: plan(state, habitat.params), states)
    return returns


@jax.jit
def _examine(habitat: Habitat, learner: Learner, keys: PRNGKeyArray) -> dict[str, Array]:
    def on_layout(key: PRNGKeyArray) -> dict[str, Array]:
        sums, plain = (
            trial(key, habitat, learner, learner.real_stakes, depth)[1]
            for depth in (learner.anatomy.depth, 0)
        )
        return sums | {"return_without_rollouts": plain["return"]}

    return jax.vmap(on_layout)(keys)
