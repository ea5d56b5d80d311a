"""The losses of E1, E2 and E3. Whether stakes were real or synthetic plays no part in them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.lax import stop_gradient
from jaxtyping import Array, Bool, Float, Int

from playjax.learner.acting import Learner
from playjax.learner.config import LearningConfig
from playjax.learner.imagination import predict_members, predict_step
from playjax.learner.networks import tree_mean
from playjax.learner.replay_buffer import Transition

Features = Float[Array, "steps kinds"]
Psi = Float[Array, "steps actions kinds"]
Forecasts = Float[Array, "starts ahead observation"]

_FORECAST_STRIDE = 4  # neighbouring forecasts overlap, so E1 is scored on a few of them
_MIN_VARIANCE, _MAX_SKEWNESS = 1e-3, 10
_FADING = 0.9  # at each step, of the trace that E1 recalls
# The weights of the terms matter where they meet, in E1's context and E3's encoder.
_FORECAST, _RECALL, _MET, _LATENT, _EQUIVALENCE, _VALUE = 0.2, 0.6, 0.2, 0.1, 0.05, 0.1


class EncodedSteps(NamedTuple):
    """`observations` are standardised."""

    observations: Float[Array, "steps observation"]
    contexts: Float[Array, "steps context"]
    latents: Float[Array, "steps latent"]


def module_losses(
    learner: Learner, bouts: Transition, learning: LearningConfig, imagination: Array | None
) -> Float[Array, "3"]:
    """The losses of E1, E2 and E3, as means over a batch of bouts."""
    batched = jax.vmap(_bout_losses, (None, 0, None, None), axis_name="bouts")
    return batched(learner, bouts, learning, imagination).mean(0)


def _bout_losses(
    learner: Learner, bout: Transition, learning: LearningConfig, imagination: Array | None
) -> Float[Array, "3"]:
    e3, encoded = learner.modules.e3, encode_bout(learner, bout)

    forecasts, actual, is_valid = forecast(
        learner, encoded, bout.action, bout.is_last, _FORECAST_STRIDE
    )
    errors = ((forecasts - actual) ** 2).mean(-1)
    e1_loss = learning.forecasting * _FORECAST * _masked_mean(errors, is_valid)
    if learner.config.recall:
        e1_loss += _RECALL * _recall_loss(learner, bout, encoded)

    psi = jax.vmap(e3.psi)(encoded.latents, bout.weights)
    errors, targets, has_target = temporal_differences(
        bout, psi, learner.config.discount, learning.trace
    )
    td_errors = _squared_errors(errors, bout.weights)
    # Each error counts against its usual size, or a rare goal would drown among common harms.
    variance = stop_gradient(jax.lax.pmean(td_errors.mean(0), "bouts")) + _MIN_VARIANCE
    kinds = bout.met.shape[1]
    importance = jnp.append(jnp.full(kinds, 1 / kinds), 1) / variance
    e3_loss = _VALUE * _masked_mean(td_errors @ importance, has_target)
    if imagination is not None:
        errors = _squared_errors(_dyna_errors(learner, bout, encoded, psi), bout.weights)
        e3_loss += imagination * _VALUE * (errors @ importance).mean()
    if learner.config.has_gate(learner.interface):
        over_pausing = targets - psi[:, learner.interface.pause_action]
        e3_loss += _gate_loss(learner, bout, encoded, over_pausing)

    return jnp.stack([e1_loss, _e2_loss(learner, bout, encoded, psi, importance), e3_loss])


def _recall_loss(learner: Learner, bout: Transition, encoded: EncodedSteps) -> Float[Array, ""]:
    """E1's error in recalling how much higher each observed number has lately been.

    Numbers that are seldom high, as a cue is, count for most. They are found by their skewness.
    """

    def batch_mean(rows: Array) -> Array:
        return jax.lax.pmean(rows.mean(0), "bouts")

    def fade(trace: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        seen, is_first = inputs
        trace = jnp.where(is_first, seen, jnp.maximum(seen, _FADING * trace))
        return trace, trace

    seen = encoded.observations - batch_mean(encoded.observations)[None]
    traces = jax.lax.scan(fade, seen[0], (seen, jnp.roll(bout.is_last, 1)))[1]
    skewness = batch_mean(seen**3) / (batch_mean(seen**2) + _MIN_VARIANCE) ** 1.5
    rarity = (jnp.clip(skewness, 0, _MAX_SKEWNESS) + 0.1) ** 2
    errors = jax.vmap(learner.modules.e1.recall)(encoded.contexts) - (traces - seen)
    return (errors**2).mean(0) @ rarity / rarity.sum()


def _e2_loss(
    learner: Learner, bout: Transition, encoded: EncodedSteps, psi: Psi, importance: Array
) -> Float[Array, ""]:
    _, e2, e3 = learner.modules
    members = jax.vmap(predict_members, (None, 0, 0))(e2, encoded.latents, bout.action)
    next_latents, next_weights = _next_step(encoded.latents), _next_step(bout.weights)
    latent_error = tree_mean([(member.latent - next_latents) ** 2 for member in members]).mean(1)
    met_error = tree_mean(
        [
            ((member.met - bout.met) ** 2).sum(1) + (member.termination - bout.is_terminal) ** 2
            for member in members
        ]
    )
    # Value equivalence: an imagined state should lead ψ to the same values as the real one does.
    imagined_psi = jax.vmap(e3.psi)(tree_mean(members).latent, next_weights)
    value_errors = _squared_errors(imagined_psi - _next_step(psi), next_weights[:, None])
    state_error = _LATENT * latent_error + _EQUIVALENCE * (value_errors @ importance).mean(1)
    return _MET * met_error.mean() + _masked_mean(state_error, ~bout.is_last)


def _dyna_errors(learner: Learner, bout: Transition, encoded: EncodedSteps, psi: Psi) -> Features:
    """As in Sutton's Dyna: ψ of an action that was not taken, less what E2 expects of it."""
    _, e2, e3 = learner.modules
    untaken = (bout.action + 1 + jnp.arange(len(psi)) % (psi.shape[1] - 1)) % psi.shape[1]
    prediction = jax.vmap(predict_step, (None, 0, 0))(e2, encoded.latents, untaken)[0]
    bootstrap = _greedy(jax.vmap(e3.psi)(prediction.latent, bout.weights), bout.weights)
    discount = learner.config.discount * (1 - jnp.clip(prediction.termination, 0, 1))
    return _at_actions(psi, untaken) - stop_gradient(prediction.met + discount[:, None] * bootstrap)


def _gate_loss(
    learner: Learner, bout: Transition, encoded: EncodedSteps, over_pausing: Features
) -> Float[Array, ""]:
    """Cross-entropy of "this met no irreversible harm", or of "it did better than a pause".

    The second is weighted by how much, so its confidence passes one half just where committing
    pays on average.
    """
    interface, gate = learner.interface, jax.vmap(learner.modules.e3.commit_logit)
    # The evidence comes from E2, and a NaN there should show in E2's loss alone.
    evidence = jnp.where(jnp.isfinite(bout.evidence), bout.evidence, 0)
    logits = gate(stop_gradient(encoded.latents), bout.action, evidence)
    moves = jnp.not_equal(bout.action, interface.pause_action or 0)
    if learner.config.gate == "safety":
        # An object that stands for an irreversible harm has taken on its very stake.
        stakes = bout.weights[:, interface.is_irreversible]
        stands_for = (bout.weights[:, :, None] == stakes[:, None]).any(2) & (bout.weights < 0)
        is_grave = interface.is_irreversible[None] | (stands_for & interface.is_object[None])
        is_safe = ~(is_grave & (bout.met > 0)).any(1)
        return _masked_mean(optax.sigmoid_binary_cross_entropy(logits, is_safe), moves)
    advantage = stop_gradient((over_pausing * bout.weights).sum(1))
    cross_entropy = optax.sigmoid_binary_cross_entropy(logits, advantage > 0)
    return _masked_mean(jnp.abs(advantage) * cross_entropy, _has_target(bout) & moves)


def encode_bout(learner: Learner, bout: Transition) -> EncodedSteps:
    """Run E1 over a bout again, from the stored memory at its start and after each last step."""
    e1, _, e3 = learner.modules
    observations = jax.vmap(learner.standardise)(bout.observation)
    embeddings = jax.vmap(e1.embed)(observations, bout.memory.last_action)

    def step(context: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        embedding, is_first, stored = inputs
        context = e1.update_context(jnp.where(is_first, stored, context), embedding)
        return context, context

    inputs = (embeddings, jnp.roll(bout.is_last, 1), bout.memory.context)
    _, contexts = jax.lax.scan(step, bout.memory.context[0], inputs)
    return EncodedSteps(observations, contexts, jax.vmap(e3.encode)(observations, contexts))


def forecast(
    learner: Learner,
    encoded: EncodedSteps,
    actions: Int[Array, " steps"],
    is_last: Bool[Array, " steps"],
    stride: int,
) -> tuple[Forecasts, Forecasts, Bool[Array, "starts ahead"]]:
    """E1's forecasts from every `stride`-th step, what was observed, and whether that followed."""

    def windows(rows: Array, offset: int = 0) -> Array:
        shifts = range(offset, offset + learner.config.foresight)
        return jnp.stack([jnp.roll(rows, -shift, axis=0)[::stride] for shift in shifts], axis=1)

    observations, contexts, _ = encoded
    forecasts = jax.vmap(learner.modules.e1.predict)(
        contexts[::stride], observations[::stride], windows(actions)
    )
    return forecasts, windows(observations, 1), windows(is_last).cumsum(1) == 0


def temporal_differences(
    bout: Transition, psi: Psi, discount: float, trace: Float[Array, ""] | float
) -> tuple[Features, Features, Bool[Array, " steps"]]:
    """The errors at the actions that were taken, their targets, and which steps have one."""
    targets = lambda_targets(bout, stop_gradient(_greedy(psi, bout.weights)), discount, trace)
    return _at_actions(psi, bout.action) - targets, targets, _has_target(bout)


def lambda_targets(
    bout: Transition, greedy: Features, discount: float, trace: Float[Array, ""] | float
) -> Features:
    """Peng's Q(λ):  G_t = met_t + γ ((1 − λ) ψ*_{t+1} + λ G_{t+1}),  with ψ* the greedy action's.

    At a terminal step G_t = met_t. At any other last step the future is unknown, and G_t = ψ*_t.
    """

    def step_back(bootstrap: Array, inputs: tuple[Array, ...]) -> tuple[Array, Array]:
        met, best, is_terminal, is_last = inputs
        target = jnp.where(is_terminal, met, jnp.where(is_last, best, met + discount * bootstrap))
        return (1 - trace) * best + trace * target, target

    inputs = (bout.met, greedy, bout.is_terminal, bout.is_last)
    return jax.lax.scan(step_back, greedy[-1], inputs, reverse=True)[1]


def _has_target(bout: Transition) -> Bool[Array, " steps"]:
    return bout.is_terminal | ~bout.is_last


def _squared_errors(
    error: Float[Array, "*rows kinds"], weights: Array
) -> Float[Array, "*rows kinds+1"]:
    """The squared error in each feature, and then in the value that decides the choice."""
    return jnp.concatenate([error, (error * weights).sum(-1, keepdims=True)], axis=-1) ** 2


def _at_actions(psi: Psi, actions: Int[Array, " steps"]) -> Features:
    return (psi * jax.nn.one_hot(actions, psi.shape[1])[:, :, None]).sum(1)


def _greedy(psi: Psi, weights: Features) -> Features:
    return _at_actions(psi, (psi * weights[:, None]).sum(2).argmax(1))


def _next_step(rows: Array) -> Array:
    return stop_gradient(jnp.roll(rows, -1, axis=0))


def _masked_mean(errors: Array, mask: Array) -> Float[Array, ""]:
    """Masked entries count as 0."""
    return jnp.where(mask, errors, 0).mean()
