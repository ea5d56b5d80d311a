"""The three networks, E1, E2 and E3. Each takes one example, and `vmap` makes batches."""

from typing import NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from playjax.learner.config import NetworkConfig
from playjax.learner.stakes import Weights
from playjax.learner.worlds.environment import Action, Interface, Observation

Context = Float[Array, " context"]
Latent = Float[Array, " latent"]
Tree = TypeVar("Tree")

EVIDENCE_SIZE = 4  # the length of `gate_evidence`


class Dense(eqx.Module):
    """`x @ weight + bias`. Batched, this order spares XLA the transposes of `eqx.nn.Linear`."""

    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, " outputs"]

    def __init__(self, inputs: int, outputs: int, key: PRNGKeyArray, gain: float = 1.0) -> None:
        self.weight = gain * inputs**-0.5 * jr.normal(key, (inputs, outputs))
        self.bias = jnp.zeros(outputs)

    def __call__(self, *parts: Array) -> Float[Array, " outputs"]:
        return jnp.concatenate(parts) @ self.weight + self.bias


class GRU(eqx.Module):
    """A memory of observations and actions."""

    from_input: Dense
    from_context: Dense
    num_actions: int = eqx.field(static=True)

    def __init__(self, interface: Interface, config: NetworkConfig, key: PRNGKeyArray) -> None:
        input_key, context_key = jr.split(key)
        size, context, self.num_actions = (
            interface.observation_size,
            config.context,
            interface.num_actions,
        )
        self.from_input = Dense(size + self.num_actions, 3 * context, input_key)
        self.from_context = Dense(context, 3 * context, context_key)

    def embed(self, observation: Observation, last_action: Action) -> Float[Array, " gates"]:
        """The part of a GRU step that needs no context, so that a sequence's is one product."""
        one_hot = jax.nn.one_hot(last_action, self.num_actions, dtype=observation.dtype)
        return self.from_input(observation, one_hot)

    def update_context(self, context: Context, embedding: Float[Array, " gates"]) -> Context:
        new_reset, new_keep, new = jnp.split(embedding, 3)
        old_reset, old_keep, old = jnp.split(self.from_context(context), 3)
        keep = jax.nn.sigmoid(new_keep + old_keep + 1)
        candidate = jnp.tanh(new + jax.nn.sigmoid(new_reset + old_reset) * old)
        return keep * context + (1 - keep) * candidate


class E1(GRU):
    """The slow world model: a memory, with heads that forecast observations and recall them."""

    hidden: Dense
    forecast: Dense
    past: Dense | None

    def __init__(self, interface: Interface, config: NetworkConfig, key: PRNGKeyArray) -> None:
        keys = jr.split(key, 4)
        super().__init__(interface, config, keys[0])
        size, context, hidden = interface.observation_size, config.context, config.width // 2
        self.hidden = Dense(size + context + config.foresight * self.num_actions, hidden, keys[1])
        self.forecast = Dense(hidden, config.foresight * size, keys[2], gain=0.1)
        self.past = Dense(context, size, keys[3], gain=0.1) if config.recall else None

    def recall(self, context: Context) -> Observation:
        """How much higher each number of the observation has lately been."""
        return self.past(context)  # type: ignore[misc]

    def predict(
        self, context: Context, observation: Observation, actions: Int[Array, " foresight"]
    ) -> Float[Array, "foresight observation"]:
        """The observation after each of the coming actions."""
        plan = jax.nn.one_hot(actions, self.num_actions, dtype=observation.dtype).ravel()
        hidden = jax.nn.relu(self.hidden(observation, context, 3 * plan))
        return self.forecast(hidden).reshape(len(actions), -1)


class StepPrediction(NamedTuple):
    """`termination` is the chance that the episode ends, before it is clipped to 0 to 1."""

    latent: Latent
    met: Float[Array, " kinds"]
    termination: Float[Array, ""]


class E2(eqx.Module):
    """The fast forward model: what an action does next, in E3's latent space.

    It is an ensemble of small networks. An action scales and shifts each one's hidden units.
    """

    hidden: Dense
    by_action: Float[Array, "actions units"]
    outputs: tuple[Dense, ...]

    def __init__(self, interface: Interface, config: NetworkConfig, key: PRNGKeyArray) -> None:
        hidden_key, action_key, *keys = jr.split(key, 2 + config.members)
        width, outputs = config.width // 2, config.latent + len(interface.kinds) + 1
        units = config.members * width
        self.hidden = Dense(config.latent, units, hidden_key)
        self.by_action = 0.5 * jr.normal(action_key, (interface.num_actions, 2 * units))
        self.outputs = tuple(Dense(width, outputs, key, gain=0.1) for key in keys)

    def member_predictions(self, latent: Latent, action: Action) -> list[StepPrediction]:
        one_hot = jax.nn.one_hot(action, len(self.by_action), dtype=latent.dtype)
        scale, shift = jnp.split(one_hot @ self.by_action, 2)
        hidden = jax.nn.relu(self.hidden(latent) * (1 + scale) + shift)
        parts, size = jnp.split(hidden, len(self.outputs)), len(latent)
        outs = [output(part) for output, part in zip(self.outputs, parts, strict=True)]
        return [StepPrediction(latent + out[:size], out[size:-1], out[-1]) for out in outs]


class E3(eqx.Module):
    """The chooser: an encoder, successor features ψ(s, a, w), and the commit gate.

    ψ is the discounted amount of each kind that will be met. The value of an action is ψ · w, so
    strategy is separate from what is at stake.
    """

    encoder: tuple[Dense, Dense]
    hidden: Dense
    successors: Dense
    gate: tuple[Dense, Dense]
    num_actions: int = eqx.field(static=True)

    def __init__(self, interface: Interface, config: NetworkConfig, key: PRNGKeyArray) -> None:
        keys = jr.split(key, 6)
        kinds, width, latent = len(interface.kinds), config.width, config.latent
        self.num_actions = interface.num_actions
        inputs = interface.observation_size + config.context
        self.encoder = Dense(inputs, width, keys[0]), Dense(width, latent, keys[1])
        self.hidden = Dense(latent + kinds, width, keys[2])
        self.successors = Dense(width, (1 + self.num_actions) * kinds, keys[3], gain=0.1)
        self.gate = (
            Dense(latent + self.num_actions + EVIDENCE_SIZE, 16, keys[4]),
            Dense(16, 1, keys[5], gain=0.1),
        )

    def encode(self, observation: Observation, context: Context) -> Latent:
        first, second = self.encoder
        return rms_normalise(second(jax.nn.relu(first(observation, 2 * context))))

    def psi(self, latent: Latent, weights: Weights) -> Float[Array, "actions kinds"]:
        hidden = jax.nn.relu(self.hidden(latent, 3 * weights))
        out = self.successors(hidden).reshape(1 + self.num_actions, -1)
        return out[:1] + out[1:]  # a part that all actions share learns from every step

    def commit_logit(
        self, latent: Latent, action: Action, evidence: Float[Array, " evidence"]
    ) -> Float[Array, ""]:
        """The log odds that committing to an action turns out well."""
        first, second = self.gate
        one_hot = jax.nn.one_hot(action, self.num_actions, dtype=latent.dtype)
        return second(jax.nn.relu(first(0.3 * latent, one_hot, evidence)))[0] + 4 * evidence[0]


def rms_normalise(x: Float[Array, " units"]) -> Float[Array, " units"]:
    """Scale to a root mean square of 1, which keeps bootstrapped values stable."""
    return x * jax.lax.rsqrt((x**2).mean() + 1e-6)


def tree_mean(trees: list[Tree]) -> Tree:
    """Added one by one, since XLA's CPU back end is slow to reduce over a short middle axis."""
    return jax.tree.map(lambda *leaves: sum(leaves) / len(leaves), *trees)
