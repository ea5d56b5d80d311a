"""Slopes at an equilibrium, by the implicit function theorem.

At x = F(x, θ), an output g(x, θ) has the slope g_θ + wᵀ F_θ, where (I − F_x)ᵀ w = g_x.
"""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playjax.analysis.games.game import Game, feedback_of, population_of
from playjax.dp import Model
from playjax.dp.bellman import prepare
from playjax.dp.model import with_numbers
from playjax.errors import InputError

_TOLERANCE = 1e-10
_MOST_PRODUCTS = 300


def value_and_slopes(
    game: Game, output: Callable[[Model], Array], point: Mapping[str, Any]
) -> tuple[Array, dict[str, Any]]:
    """The game's model is at its equilibrium, and `point` holds the parameters that vary."""
    from scipy.sparse.linalg import LinearOperator, gmres

    def model_at(state: Array, numbers: dict[str, Any]) -> Model:
        return with_numbers(game.model, numbers | game.by_name(state))

    def respond(state: Array, numbers: dict[str, Any]) -> Array:
        model = model_at(state, numbers)
        given = feedback_of(model, population_of(prepare(model, game.rule, None, fields_per_age=2)))
        return jnp.hstack([jnp.ravel(given[name]).astype(state.dtype) for name in game.shapes])

    at = jnp.asarray(game.start), dict(point)
    value, (on_state, direct) = jax.value_and_grad(lambda *x: output(model_at(*x)), (0, 1))(*at)
    pull_back = jax.vjp(respond, *at)[1]
    size = len(game.start)
    system = LinearOperator((size, size), lambda w: w - np.asarray(pull_back(w)[0]), dtype=float)
    options = {"rtol": _TOLERANCE, "restart": min(size, _MOST_PRODUCTS), "maxiter": 2}
    weights, has_failed = gmres(system, np.asarray(on_state), **options)
    if has_failed or not np.isfinite(weights).all():
        raise InputError(
            "This equilibrium has no slope. It may be about to vanish, or feedback may have no "
            "finite derivative there. Raise the temperature, or compare equilibria in a sweep."
        )
    return value, jax.tree.map(jnp.add, direct, pull_back(weights)[1])
