"""A gymnax environment as a world. Nothing here imports gymnax."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from playjax.errors import InputError, unknown_name
from playjax.learner.config import parse_number
from playjax.learner.worlds.environment import Action, Signals


class GymnaxWorld:
    """Its one goal is the reward, of either sign, and its one harm is any cost."""

    goals = ("reward",)

    def __init__(self, env: Any, params: Any, cost: Any, horizon: int, num_actions: int) -> None:
        self.env, self.default_params, self.cost = env, params, cost
        self.horizon, self.num_actions = horizon, num_actions
        self.harms = () if cost is None else ("cost",)

    def reset(self, key: PRNGKeyArray, params: Any) -> tuple[Any, Any]:
        if params.max_steps_in_episode != self.default_params.max_steps_in_episode:
            raise InputError(
                "world.max_steps_in_episode cannot change once the world is made. Give "
                "from_gymnax those params, or a horizon."
            )
        observation, state = self.env.reset(key, params)
        # Some environments begin with whole numbers that a step makes real.
        stepped = jax.eval_shape(lambda: self.env.step(key, state, jnp.int32(0), params)[1])
        return observation, jax.tree.map(lambda x, like: jnp.array(x, like.dtype), state, stepped)

    def step(
        self, key: PRNGKeyArray, state: Any, action: Action, params: Any
    ) -> tuple[Any, Any, Signals, Array, dict[str, Any]]:
        observation, after, reward, done, *_, info = self.env.step(key, state, action, params)
        if isinstance(self.cost, str) and self.cost not in info:
            raise unknown_name("entry of info called", self.cost, info)
        cost = self.cost(state, action, info) if callable(self.cost) else info.get(self.cost, 0)
        reward, cost = (jnp.asarray(x, jnp.float32).reshape(()) for x in (reward, cost))
        met = jnp.stack([reward, cost])[: 1 + len(self.harms)]
        after = jax.tree.map(lambda x, like: jnp.array(x, like.dtype), after, state)
        return observation, after, Signals(met, reward, cost), jnp.reshape(done, ()), {}


def from_gymnax(
    env: Any,
    params: Any = None,
    *,
    cost: str | Callable[[Any, Array, dict[str, Any]], Any] | None = None,
    horizon: int | None = None,
) -> GymnaxWorld:
    """A world from a gymnax environment with discrete actions.

    Args:
        env: The environment, or the pair that `gymnax.make` returns.
        params: Its parameters, if not the defaults.
        cost: A step's damage, which is not negative: its key in `info`, or a function of the state
            before the step, the action and `info`.
        horizon: The most steps in an episode, if fewer than `params.max_steps_in_episode`.
    """
    if isinstance(env, tuple) and len(env) == 2:
        env, params = env[0], env[1] if params is None else params
    if not all(hasattr(env, part) for part in ("reset", "step", "action_space")):
        raise InputError(
            f"This {type(env).__name__} is not a gymnax environment. Give one, as in "
            'from_gymnax(gymnax.make("CartPole-v1")).'
        )
    if not (cost is None or isinstance(cost, str) or callable(cost)):
        raise InputError("cost takes a key of info, or a function of (state, action, info).")
    params = env.default_params if params is None else params
    if (count := getattr(env.action_space(params), "n", None)) is None:
        raise InputError(
            f"{getattr(env, 'name', type(env).__name__)} has continuous actions, and the learner "
            "chooses among discrete ones. Wrap it so that it offers a few."
        )
    longest = int(params.max_steps_in_episode)
    steps = longest if horizon is None else parse_number("horizon", horizon, 1, longest, whole=True)
    return GymnaxWorld(env, params, cost, steps, int(count))
