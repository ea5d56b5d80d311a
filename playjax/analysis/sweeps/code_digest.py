"""Digests of a model's traced methods, which show an edit that changes only some points."""

import hashlib
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np

from playjax._version import __version__
from playjax.analysis.sweeps.jobs import GroupSolver
from playjax.dp.traced import RULE, TracedModel
from playjax.tracing import constant_bytes

SOFTWARE = f"playjax {__version__}, JAX {jax.__version__}"  # other software gives other digests

_METHODS = ("actions", "discounting", "terminal", "start")


def code_digests(solvers: Sequence[GroupSolver]) -> dict[str, dict[str, str]]:
    """By each group's first point, and then by method.

    A method that is the same at every point has none, since its numbers at any one tell all.
    """
    digests = {}
    for solver in solvers:
        model, group = solver.problem.model, solver.group
        digests[str(group.points[0])] = {
            name: _digest(model, name)
            for name in _METHODS
            if len(solvers) > 1 or model.parameters_in(name) & group.columns.keys()
        }
        # No numbers of these are kept, so they always have one.
        if RULE in model.methods:
            digests[str(group.points[0])][RULE] = _digest(model, RULE)
        for name in _METHODS if solver.evolved else ():
            assert solver.evolved
            digest = _digest(solver.evolved.problem.model, name)
            digests[str(group.points[0])][f"{name}, where it evolved,"] = digest
    return digests


def _digest(model: TracedModel, name: str) -> str:
    def numbers(model: TracedModel, *indices: Any) -> list[Any]:
        leaves = jax.tree.leaves(model.run(name, *indices))
        return [leaf for leaf in leaves if eqx.is_array_like(leaf)]

    # With unused arguments dropped, reading one parameter would look like reading another.
    traced = jax.jit(numbers, keep_unused=True).trace(model, *[np.int32(0)] * 3)
    text = traced.lower(lowering_platforms=("cpu",)).as_text()
    if "_callback" in text:  # it calls Python as it runs, by an address that is never the same
        return "untraced"
    digest = hashlib.sha256(f"{model.T}\n{text}".encode())
    for constant in model.methods[name].constants:
        digest.update(np.asarray(constant).tobytes())
    digest.update(b"".join(constant_bytes(traced.jaxpr)))
    return digest.hexdigest()[:16]
