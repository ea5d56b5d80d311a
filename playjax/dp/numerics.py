"""Floating point: choosing a precision, and powers of two that keep a field from underflowing."""

import functools
import math
import operator
import warnings
from collections.abc import Iterable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, Float, Int, PRNGKeyArray

from playjax.errors import InputError, show_given

CAVEAT = (
    "In float32, actions within a millionth of each other count as tied. On the paper's models "
    "that moves lifetime play by up to 0.013, and play at one age by up to 0.5. Check in float64 "
    "what you will publish."
)


def read_precision(requested: Any) -> np.dtype:
    try:
        dtype = np.dtype(np.float64 if requested is None else requested)
    except (TypeError, SyntaxError, ValueError):
        dtype = np.dtype(object)
    if dtype not in (np.float32, np.float64):
        raise InputError(
            f"dtype = {show_given(requested)} is not allowed. Use 'float64' or 'float32'."
        )
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise InputError(
            "JAX is set to float32, which cannot resolve the small gaps between actions. Call "
            "jax.config.update('jax_enable_x64', True) first, or pass dtype='float32' to accept it."
        )
    return dtype


def warn_if_single(dtype: np.dtype, depth: int = 0) -> None:
    """The warning names the line that called this function's caller, or one `depth` further up."""
    if dtype == np.float32:
        warnings.warn(CAVEAT, UserWarning, stacklevel=3 + depth)


def cast(tree: Any, dtype: np.dtype) -> Any:
    def cast_leaf(leaf: Any) -> Any:
        needs_cast = eqx.is_inexact_array(leaf) and leaf.dtype != dtype
        return leaf.astype(dtype) if needs_cast else leaf

    return jax.tree.map(cast_leaf, tree)


def add_up(terms: Iterable[Array]) -> Array:
    """`sum`, without adding a zero first."""
    return functools.reduce(operator.add, terms)


def mean_or_nan(total: Array, weight: Array) -> Array:
    """total / weight; or NaN where there is no weight, which stays out of a gradient."""
    return jnp.where(weight > 0, total / jnp.where(weight > 0, weight, 1), jnp.nan)


def draw_index(key: PRNGKeyArray, weights: list[Array] | Array) -> Int[Array, " lives"]:
    """For each life, an index with a chance in proportion to its weight."""
    cumulative = jnp.cumsum(jnp.asarray(weights), 0)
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


def quotient(top: Array, bottom: Array) -> Array:
    """top / bottom. JAX's derivative of that squares `bottom`, which may underflow; this does not.

    It is a primitive, because in a scan JAX can drop a `custom_jvp` before a second derivative.
    """
    return _quotient.bind(*jnp.broadcast_arrays(top, bottom))


def _quotient_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    result, (on_top, on_bottom) = quotient(*primals), map(ad.instantiate_zeros, tangents)
    return result, quotient(on_top - result * on_bottom, primals[1])


def _batch(primitive: Primitive, axis: Any, operands: Any, dimensions: Any, **params: Any) -> Any:
    if all(dimension is None for dimension in dimensions):
        return primitive.bind(*operands, **params), None
    pairs = zip(operands, dimensions, strict=True)
    return primitive.bind(
        *(batching.bdim_at_front(*pair, axis.size) for pair in pairs), **params
    ), 0


def define_elementwise(name: str, function: Any) -> Primitive:
    """An operation on arrays of one shape, whose result is like its first operand."""
    primitive = Primitive(name)
    primitive.def_impl(function)
    primitive.def_abstract_eval(lambda first, *_, **__: first.update(weak_type=False))
    mlir.register_lowering(primitive, mlir.lower_fun(function, multiple_results=False))
    batching.fancy_primitive_batchers[primitive] = functools.partial(_batch, primitive)
    return primitive


_quotient = define_elementwise("playjax_quotient", lax.div)
ad.primitive_jvps[_quotient] = _quotient_jvp
ad.primitive_transposes[_quotient] = lambda cotangent, _, bottom: (
    quotient(ad.instantiate_zeros(cotangent), bottom),
    None,
)
