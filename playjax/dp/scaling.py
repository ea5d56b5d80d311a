"""Keeping a field near 1 with exact powers of two, so that a long horizon cannot underflow it."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

# Finding the peak costs a pass, and values seldom fall by 300 powers of ten in this many periods.
_PERIODS_BETWEEN_LOOKS = 16


def headroom(peak: Float[Array, ""]) -> Int[Array, ""]:
    """How many times `peak` can double and stay under 1."""
    _, exponent = jnp.frexp(lax.stop_gradient(peak))
    return jnp.maximum(-exponent, 0).astype(jnp.int32)


def occasional_headroom(field: Float[Array, "..."], t: Int[Array, ""]) -> Int[Array, ""]:
    def look() -> Array:
        return headroom(jnp.abs(field).max())

    due = t % _PERIODS_BETWEEN_LOOKS == 0
    # On a GPU a branch would cost more than the pass does.
    return lax.platform_dependent(
        cpu=lambda: lax.cond(due, look, lambda: jnp.int32(0)), default=look
    )


def power_of_two(exponent: Int[Array, "*shape"], dtype: np.dtype) -> Float[Array, "*shape"]:
    """Built from its bits, because `exp2` rounds. It is zero if too small, and never infinite."""
    limits = jnp.finfo(dtype)
    biased = jnp.clip(exponent + limits.maxexp - 1, 0, 2 * limits.maxexp - 2).astype(
        f"int{limits.bits}"
    )
    return lax.bitcast_convert_type(biased << limits.nmant, dtype)
