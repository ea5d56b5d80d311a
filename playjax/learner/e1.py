"""E1, the slow world model: it keeps context, and predicts what will be sensed."""

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from playjax.learner.layers import Dense
from playjax.learner.settings import Anatomy
from playjax.learner.worlds.environment import Interface

Context = Float[Array, " context"]
Senses = Float[Array, " senses"]
NO_ACTION = -1


class E1(eqx.Module):
    """A GRU over senses and actions, and a head that looks `foresight` steps ahead."""

    from_senses: Dense
    from_context: Dense
    hidden: Dense
    forecast: Dense
    actions: int = eqx.field(static=True)
    foresight: int = eqx.field(static=True)

    def __init__(self, interface: Interface, anatomy: Anatomy, key: PRNGKeyArray) -> None:
        keys = jr.split(key, 4)
        senses, context, hidden = interface.senses, anatomy.context, anatomy.width // 2
        self.actions, self.foresight = interface.actions, anatomy.foresight
        self.from_senses = Dense(senses + self.actions, 3 * context, keys[0])
        self.from_context = Dense(context, 3 * context, keys[1])
        self.hidden = Dense(senses + context + self.foresight * self.actions, hidden, keys[2])
        self.forecast = Dense(hidden, self.foresight * senses, keys[3], gain=0.1)

    def perceive(self, senses: Senses, last_action: Int[Array, ""]) -> Float[Array, " gates"]:
        """The part of a GRU step that needs no context, so that a sequence's is one product."""
        return self.from_senses(
            senses, jax.nn.one_hot(last_action, self.actions, dtype=senses.dtype)
        )

    def remember(self, context: Context, percept: Float[Array, " gates"]) -> Context:
        new_reset, new_keep, new = jnp.split(percept, 3)
        old_reset, old_keep, old = jnp.split(self.from_context(context), 3)
        keep = jax.nn.sigmoid(new_keep + old_keep + 1)
        candidate = jnp.tanh(new + jax.nn.sigmoid(new_reset + old_reset) * old)
        return keep * context + (1 - keep) * candidate

    def predict(
        self, context: Context, senses: Senses, actions: Int[Array, " foresight"]
    ) -> Float[Array, "foresight senses"]:
        """What will be sensed after each of the coming actions."""
        plan = jax.nn.one_hot(actions, self.actions, dtype=senses.dtype).ravel()
        hidden = jax.nn.relu(self.hidden(senses, context, 3 * plan))
        return self.forecast(hidden).reshape(self.foresight, -1)
