"""Small numerical tools. Exact powers of two keep a field near 1, so that it cannot underflow."""

import functools
import math
import operator
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray


def add_up(terms: Iterable[Array]) -> Array:
    """`sum`, without adding a zero first."""
    return functools.reduce(operator.add, terms)


def draw_index(key: PRNGKeyArray, weights: list[Array]) -> Int[Array, " lives"]:
    """For each life, an index with a chance in proportion to its weight."""
    cumulative = jnp.cumsum(jnp.stack(weights), 0)
    point = jax.random.uniform(key, cumulative.shape[1:], cumulative.dtype) * cumulative[-1]
    return jnp.sum(cumulative[:-1] <= point[None], 0, dtype=jnp.int32)


def headroom(peak: Float[Array, ""]) -> Int[Array, ""]:
    """How many times `peak` can double and stay under 1."""
    _, exponent = jnp.frexp(lax.stop_gradient(peak))
    return jnp.maximum(-exponent, 0).astype(jnp.int32)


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
