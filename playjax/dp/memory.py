"""Refusing a job that cannot fit, before anything is allocated."""

import contextlib
import math
import os
from pathlib import Path

import jax

from playjax.dp.kernels.plan import Plan
from playjax.dp.model import Model
from playjax.dp.parameters import declarations
from playjax.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_MOST_CELLS = 2**31 - 1  # cells are indexed with int32
_WORKING_FIELDS_PER_ACTION = 4


def require_memory(model: Model, plan: Plan, *, fields_per_age: float) -> None:
    """Raise unless there is room to work on the grid and keep this many fields for every age."""
    sizes = [name for name, declared in declarations(type(model)).items() if declared.is_size]
    job = "A model with " + ", ".join(f"{name} = {getattr(model, name):.12g}" for name in sizes)
    remedy = "Make its grid or its horizon smaller."
    require_bytes(bytes_needed(plan, fields_per_age), job, remedy)
    if max(plan.kernel.cells_in_a_field, plan.horizon) > _MOST_CELLS:
        raise InputError(f"{job} has more than {_MOST_CELLS:,} states or ages. {remedy}")


def bytes_needed(plan: Plan, fields_per_age: float = 0) -> float:
    states = math.prod(map(float, plan.grid.shape))
    working = _WORKING_FIELDS_PER_ACTION * (len(plan.actions) + 1) * plan.kernel.cells_in_a_field
    return plan.grid.dtype.itemsize * (working + fields_per_age * states * plan.horizon)


def require_bytes(needed: float, job: str, remedy: str, available: float | None = None) -> None:
    available = available_memory() if available is None else available
    if needed > available:
        raise InputError(
            f"{job} needs {_show(needed)} of memory, and this machine has {_show(available)}. "
            f"{remedy}"
        )


def available_memory() -> float:
    """The bytes that the default device can hold, or infinity where the system does not say."""
    statistics = jax.local_devices()[0].memory_stats() or {}
    return float(statistics.get("bytes_limit") or host_memory())


def host_memory() -> float:
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return float(min(limits))


def _show(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.0f} TB" if 10 <= size < 1e9 else f"{size:.2g} TB"
