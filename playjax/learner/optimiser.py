"""The default optimiser: Adam, with each weight matrix's step made nearly orthogonal."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 3
_ADAM_RMS = 0.2  # the usual root mean square of Adam's step, so that one rate suits both


def _orthogonalise(step: Float[Array, "*shape"], _: Any = None) -> Float[Array, "*shape"]:
    """With every singular value brought towards 1, rare features move as fast as common ones."""
    if step.ndim != 2:
        return step
    is_tall = step.shape[0] > step.shape[1]
    x = (step.T if is_tall else step) / (jnp.linalg.norm(step) + 1e-12)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return _ADAM_RMS * max(step.shape) ** 0.5 * (x.T if is_tall else x)


# On one flat vector, Adam is a few kernels to compile and not a few for each array.
_DEFAULT = optax.chain(
    optax.flatten(
        optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99, nesterov=True))
    ),
    optax.stateless_with_tree_map(_orthogonalise),
)


def init_optimiser(own: optax.GradientTransformation | None, module: Any) -> Any:
    return None if module is None else (own or _DEFAULT).init(module)


def gradient_step(
    own: optax.GradientTransformation | None, module: Any, state: Any, gradient: Any, rate: Any
) -> tuple[Any, Any]:
    """The module and its optimiser's state after one step. A user's optimiser has its own rate."""
    if module is None:
        return None, None
    updates, state = (own or _DEFAULT).update(gradient, state, module)
    if own is None:
        updates = jax.tree.map(lambda direction: -rate * direction, updates)
    return optax.apply_updates(module, updates), state
