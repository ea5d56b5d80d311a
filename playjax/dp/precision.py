"""float64 by default, and float32 for those who accept its caveat."""

import warnings
from typing import Any

import equinox as eqx
import jax
import numpy as np

from playjax.errors import InputError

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
        raise InputError(f"dtype = {requested!r} is not allowed. Use 'float64' or 'float32'.")
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise InputError(
            "JAX is set to float32, which cannot resolve the small gaps between actions. Call "
            "jax.config.update('jax_enable_x64', True) first, or pass dtype='float32' to accept it."
        )
    return dtype


def warn_if_single(dtype: np.dtype) -> None:
    """The warning names the line that called this function's caller."""
    if dtype == np.float32:
        warnings.warn(CAVEAT, UserWarning, stacklevel=3)


def cast(tree: Any, dtype: np.dtype) -> Any:
    def cast_leaf(leaf: Any) -> Any:
        needs_cast = eqx.is_inexact_array(leaf) and leaf.dtype != dtype
        return leaf.astype(dtype) if needs_cast else leaf

    return jax.tree.map(cast_leaf, tree)
