"""The likelihood with the model's curves replaced by their tangents, maximised by Optax.

A solve takes far longer than the likelihood does, so each solve is used for a whole search.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float

from playjax.analysis.fitting.curves import Tangent
from playjax.analysis.fitting.likelihood import Sample, budget_at, log_chance, observed_share

_MOST_STEPS = 300
_GAIN_WORTH_A_STEP = 1e-7
_IDLE_STEPS_TO_STOP = 4
_INSIDE = 1e-3  # on a bound the transformation is level, so a search starts this far from it


class Surrogate(NamedTuple):
    """The likelihood near one place. It is exact wherever only the observation model differs.

    Attributes:
        centre: The unknowns at which the tangents were taken.
        tangents: One for each group.
        curve_places: For each group, the indices of the unknowns that shape its curve.
        setting_places: Likewise for the free time, the background and the overdispersion.
        setting_ends: The lows and the highs of those three.
    """

    sample: Sample
    centre: Any
    tangents: Tangent
    curve_places: Any
    setting_places: Any
    setting_ends: Any

    def settings(self, place: Array) -> Float[Array, "3 rows"]:
        low, high = self.setting_ends[:, None]
        return (low + (high - low) * place[self.setting_places])[self.sample.group].T

    def shares(self, place: Array) -> Float[Array, " rows"]:
        moves = (place - self.centre)[self.curve_places]
        logits = self.tangents.logit + jnp.einsum("gtk,gk->gt", self.tangents.slopes, moves)
        free_time, background, _ = self.settings(place)
        return observed_share(budget_at(jax.nn.sigmoid(logits), self.sample), free_time, background)

    def height(self, place: Array) -> Float[Array, ""]:
        terms = log_chance(self.sample, self.shares(place), self.settings(place)[2])
        return jnp.sum(self.sample.weight * terms)


@jax.jit
def maximise(surrogate: Surrogate, start: Array, low: Array, high: Array) -> tuple[Any, ...]:
    """The best place in a box, by L-BFGS; its log-likelihood; and whether the search settled."""

    def place(angle: Array) -> Array:  # unlike a logistic, this reaches the bounds
        return low + (high - low) * jnp.sin(angle) ** 2

    def loss(angle: Array) -> Array:
        return -surrogate.height(place(angle))

    solver, value_and_slope = optax.lbfgs(), optax.value_and_grad_from_state(loss)

    def step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        angle, inner, idle, count = state
        value, slope = value_and_slope(angle, state=inner)
        change, inner = solver.update(slope, inner, angle, value=value, grad=slope, value_fn=loss)
        gain = value - optax.tree.get(inner, "value")
        angle = jnp.where(gain > -_GAIN_WORTH_A_STEP, angle + change, angle)
        return angle, inner, jnp.where(gain > _GAIN_WORTH_A_STEP, 0, idle + 1), count + 1

    def goes_on(state: tuple[Any, ...]) -> Array:
        return (state[2] < _IDLE_STEPS_TO_STOP) & (state[3] < _MOST_STEPS)

    along = jnp.clip((start - low) / jnp.where(high > low, high - low, 1), 0, 1)
    angle = jnp.clip(jnp.arcsin(jnp.sqrt(along)), _INSIDE, jnp.pi / 2 - _INSIDE)
    angle, _, _, count = lax.while_loop(goes_on, step, (angle, solver.init(angle), 0, 0))
    return place(angle), -loss(angle), count < _MOST_STEPS


@jax.jit
def influence(surrogate: Surrogate, place: Array) -> Float[Array, "rows unknowns"]:
    """How each unknown moves each row's expected share, in standard deviations of that row."""
    share, (_, _, overdispersion) = surrogate.shares(place), surrogate.settings(place)
    n = surrogate.sample.trials
    precision = n / (share * (1 - share) * (1 + (n - 1) * overdispersion))
    scale = jnp.sqrt(surrogate.sample.weight * precision)
    return jax.jacfwd(surrogate.shares)(place) * scale[:, None]
