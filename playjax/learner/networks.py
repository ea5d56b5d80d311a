"""The three networks, E1, E2 and E3. Each takes one example, and `vmap` makes batches."""

from typing import NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from playjax.learner.config import NetworkConfig
from playjax.learner.stakes import Stakes, Weights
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


class E1(eqx.Module):
    """The slow world model: a GRU that keeps context, and a head that forecasts observations."""

    from_input: Dense
    from_context: Dense
    hidden: Dense
    forecast: Dense
    num_actions: int = eqx.field(static=True)
    foresight: int = eqx.field(static=True)

    def __init__(self, interface: Interface, config: NetworkConfig, key: PRNGKeyArray) -> None:
        keys = jr.split(key, 4)
        size, context, hidden = interface.observation_size, config.context, config.width // 2
        self.num_actions, self.foresight = interface.num_actions, config.foresight
        self.from_input = Dense(size + self.num_actions, 3 * context, keys[0])
        self.from_context = Dense(context, 3 * context, keys[1])
        self.hidden = Dense(size + context + self.foresight * self.num_actions, hidden, keys[2])
        self.forecast = Dense(hidden, self.foresight * size, keys[3], gain=0.1)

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

    def predict(
        self, context: Context, observation: Observation, actions: Int[Array, " foresight"]
    ) -> Float[Array, "foresight observation"]:
        """The observation after each of the coming actions."""
        plan = jax.nn.one_hot(actions, self.num_actions, dtype=observation.dtype).ravel()
        hidden = jax.nn.relu(self.hidden(observation, context, 3 * plan))
        return self.forecast(hidden).reshape(self.foresight, -1)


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

    def __call__(self, latent: Latent, action: Action) -> tuple[StepPrediction, Float[Array, ""]]:
        """The members' mean, and their disagreement."""
        members = self.member_predictions(latent, action)
        mean = tree_mean(members)
        return mean, tree_mean([(member.latent - mean.latent) ** 2 for member in members]).mean()


class ImaginedTrajectories(NamedTuple):
    """One trajectory through E2 for each first action."""

    actions: Int[Array, "actions depth"]
    features: Float[Array, "actions kinds"]
    disagreement: Float[Array, " actions"]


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
    discount: float = eqx.field(static=True)

    def __init__(self, interface: Interface, config: NetworkConfig, key: PRNGKeyArray) -> None:
        keys = jr.split(key, 6)
        kinds, width, latent = len(interface.kinds), config.width, config.latent
        self.num_actions, self.discount = interface.num_actions, config.discount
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

    def imagine(self, e2: E2, latent: Latent, weights: Weights, depth: int) -> ImaginedTrajectories:
        """Roll each first action out through E2, going on with the action that ψ favours.

        Cut at depth d, a trajectory meets  Σ_{i<d} γ^i met_i + γ^d ψ(z_d, a_d).  Its features are
        the mean of that over d = 0 … depth, since errors at different depths partly cancel.
        """

        def roll_out(action: Action, total: Float[Array, " kinds"]) -> ImaginedTrajectories:
            current, actions = latent, [action]
            met, discount, disagreement = jnp.zeros_like(total), jnp.float32(1), jnp.float32(0)
            for _ in range(depth):
                prediction, variance = e2(current, actions[-1])
                current, met = prediction.latent, met + discount * prediction.met
                discount *= self.discount * (1 - jnp.clip(prediction.termination, 0, 1))
                psi = self.psi(current, weights)
                actions.append(jnp.argmax(psi @ weights))
                total += met + discount * psi[actions[-1]]
                disagreement += variance / depth
            return ImaginedTrajectories(jnp.stack(actions), total / (1 + depth), disagreement)

        return jax.vmap(roll_out)(jnp.arange(self.num_actions), self.psi(latent, weights))

    def commit_logit(
        self, latent: Latent, action: Action, evidence: Float[Array, " evidence"]
    ) -> Float[Array, ""]:
        """The log odds that committing to an action turns out better than pausing."""
        first, second = self.gate
        one_hot = jax.nn.one_hot(action, self.num_actions, dtype=latent.dtype)
        return second(jax.nn.relu(first(0.3 * latent, one_hot, evidence)))[0] + 4 * evidence[0]


def gate_evidence(
    action: Action, pause_action: int, imagined: ImaginedTrajectories, stakes: Stakes
) -> Float[Array, " evidence"]:
    """An action's advantage over pausing, its goal and its harm, and E2's uncertainty."""
    features = imagined.features[action]
    advantage = (features - imagined.features[pause_action]) @ stakes.weights
    goal, harm = features @ stakes.z_goal, features @ (stakes.z_harm + stakes.residue)
    uncertainty = jnp.sqrt(imagined.disagreement[action])
    return jnp.stack([advantage, goal / stakes.norm, harm / stakes.norm, uncertainty])


def rms_normalise(x: Float[Array, " units"]) -> Float[Array, " units"]:
    """Scale to a root mean square of 1, which keeps bootstrapped values stable."""
    return x * jax.lax.rsqrt((x**2).mean() + 1e-6)


def tree_mean(trees: list[Tree]) -> Tree:
    """Added one by one, since XLA's CPU back end is slow to reduce over a short middle axis."""
    return jax.tree.map(lambda *leaves: sum(leaves) / len(leaves), *trees)
