"""Keeping a field near 1 with exact powers of two, so that a long horizon cannot underflow it."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

# Finding the peak costs a pass, and values seldom fall by 270 powers of ten in this many periods.
_PERIODS_BETWEEN_LOOKS = 16
_CELLS_IN_A_GLANCE = 29


def headroom(peak: Float[Array, ""]) -> Int[Array, ""]:
    """How many times `peak` can double and stay under 1."""
    _, exponent = jnp.frexp(lax.stop_gradient(peak))
    return jnp.maximum(-exponent, 0).astype(jnp.int32)


def occasional_headroom(field: Float[Array, "..."], t: Int[Array, ""]) -> Int[Array, ""]:
    """The field's headroom now and then, if it may have grown small; and otherwise zero."""

    def look() -> Array:
        return headroom(jnp.abs(field).max())

    def skip() -> Array:
        return jnp.int32(0)

    def glance() -> Array:
        sample = field.ravel()[:: max(field.size // _CELLS_IN_A_GLANCE, 1)]
        return lax.cond(jnp.abs(sample).max() > jnp.finfo(field.dtype).tiny ** 0.1, skip, look)

    due = t % _PERIODS_BETWEEN_LOOKS == 0
    # On a GPU a branch would cost more than the pass does.
    return lax.platform_dependent(cpu=lambda: lax.cond(due, glance, skip), default=look)


def value_and_logarithm(scaled: Float[Array, ""], exponent: Int[Array, ""]) -> tuple[Array, Array]:
    """scaled · 2^exponent, and its logarithm, which does not underflow."""
    size = jnp.log(jnp.where(scaled > 0, scaled, 1)) + exponent.astype(scaled.dtype) * math.log(2)
    logarithm = jnp.where(scaled > 0, size, jnp.where(scaled == 0, -jnp.inf, jnp.nan))
    return scaled * power_of_two(exponent, scaled.dtype), logarithm


def power_of_two(exponent: Int[Array, "*shape"], dtype: np.dtype) -> Float[Array, "*shape"]:
    """Built from its bits, because `exp2` rounds. It is zero if too small, and never infinite."""
    limits = jnp.finfo(dtype)
    biased = jnp.clip(exponent + limits.maxexp - 1, 0, 2 * limits.maxexp - 2).astype(
        f"int{limits.bits}"
    )
    return lax.bitcast_convert_type(biased << limits.nmant, dtype)


def rough_reciprocal(size: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The power of two that takes a positive number to between 1 and 2. It has no derivative."""
    limits = jnp.finfo(size.dtype)
    biased = lax.bitcast_convert_type(lax.stop_gradient(size), f"int{limits.bits}") >> limits.nmant
    return lax.bitcast_convert_type((2 * limits.maxexp - 2 - biased) << limits.nmant, size.dtype)
