"""Whether to arrange work for a CPU or for an accelerator."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import jax

from playjax.errors import InputError


def default_device() -> Any:
    device = jax.default_device.value
    return jax.local_devices(backend=device)[0] if isinstance(device, str | None) else device


def is_accelerator(device: Any = None) -> bool:
    """Of this device, or the default one. `PLAYJAX_PLATFORM` gives the answer for any device."""
    platform = os.environ.get("PLAYJAX_PLATFORM", "").strip().lower()
    if platform not in ("", "cpu", "gpu"):
        raise InputError(f"PLAYJAX_PLATFORM is {platform!r}. Set it to cpu or gpu, or unset it.")
    return (platform or (device or default_device()).platform) != "cpu"


def quick_jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.jit` for a large program of small matrices, which is not to be called under another.

    On a CPU, LLVM's first level compiles it in half the time, and it runs no slower.
    """
    usual = jax.jit(function, **options)
    quick = jax.jit(function, compiler_options={"xla_backend_optimization_level": 1}, **options)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return (quick if default_device().platform == "cpu" else usual)(*arguments)

    return call


@contextlib.contextmanager
def exact_products() -> Iterator[None]:
    """Trace matrix products at full precision, unless the user has asked JAX for another.

    By default a GPU multiplies float32 matrices with ten bits of each mantissa.
    """
    with jax.default_matmul_precision(jax.default_matmul_precision.value or "highest"):
        yield
