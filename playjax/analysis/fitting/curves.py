"""Solving a model for its conditional budgets by age, at positions along the free ranges."""

import functools
import math
import threading
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playjax.analysis.fitting.free_parameters import TEMPERATURE
from playjax.analysis.sweeps.devices import BatchedFunction, find_hardware
from playjax.analysis.sweeps.ranges import Range
from playjax.dp import Model, Smooth
from playjax.dp.adjoint import conditional_budget
from playjax.dp.bellman import prepare
from playjax.dp.memory import available_memory, bytes_needed
from playjax.dp.model import with_numbers
from playjax.dp.scenario import Scenario
from playjax.dp.traced import trace_model
from playjax.parallel import Workers, cores

Positions = Float[np.ndarray, "points names"]
Curves = Float[np.ndarray, "points T activities"]

_LEAST_BUDGET = 1e-12  # keeps the logit finite
_HIGH_TEMPERATURE, _JACOBIANS_SAMPLED = 0.05, 4
_STEP, _ROUNDING = 1e-6, 1e-12  # along a range, and in a budget
_SOLVES_IN_A_BATCH, _THREADS_FOR_A_BATCH, _SOLVES_IN_A_LOOP = 64, 16, 32
_MOST_NUMBERS_KEPT = 20_000_000


class LinearCurve(NamedTuple):
    """Curves by age, linearised in their logits, which keeps them from 0 to 1."""

    logit: Float[np.ndarray | Array, "*worlds T activities"]
    jacobian: Float[np.ndarray | Array, "*worlds T activities names"]


class _Program:
    """All that a solve is compiled for. It serves again for an equal model.

    Equal fields are not enough, since the code or the globals that a model reads may have changed.
    Amounts that are not fitted stay concrete, which keeps their fast path.
    """

    def __init__(
        self, model: Model, ranges: Mapping[str, Range], activities: Sequence[str], lived: Any
    ) -> None:
        self.model, self.traced = model, trace_model(model, np.dtype(np.float64))
        self.ranges, self.activities, self.lived = list(ranges.items()), activities, sorted(lived)

    def __hash__(self) -> int:
        return hash(type(self.model))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Program) and bool(eqx.tree_equal(vars(self), vars(other)))

    def curves(self, positions: Any, temperature: Any) -> Float[Array, "T activities"]:
        """Zero where none has a choice, and NaN if a value is out of range."""
        values = {name: _value_at(span, positions[n]) for n, (name, span) in enumerate(self.ranges)}
        rule = Smooth(values.pop(TEMPERATURE, temperature))
        shared = {name: value for name, value in values.items() if name not in self.lived}
        scenario = Scenario(with_numbers(self.model, shared) if self.lived else None)
        problem = scenario.prepare(with_numbers(self.model, values), rule, None, 1).problem()
        actions = np.array(list(map(problem.plan.action_index, self.activities)))
        return conditional_budget(problem)[:, actions]


class CurveSolver:
    """Solves the model once at each point that is asked for, by the machinery of sweeps.

    Worker threads may share it. On an accelerator, the points of all of them go through one `vmap`.
    """

    def __init__(
        self,
        model: Model,
        ranges: Mapping[str, Range],
        temperature: float,
        activities: Sequence[str],
        lived: Collection[str],
        devices: Any = None,
    ) -> None:
        fields, self.hardware = 1 + bool(lived), find_hardware(devices)
        plan = prepare(model, Smooth(temperature), None, fields_per_age=fields).plan
        for activity in activities:
            plan.action_index(activity)  # raises if there is no such action
        room = max(available_memory() / 2 / bytes_needed(plan, fields), 1)
        self._on_cores = not self.hardware.vectorised
        self._batch_size = (
            _SOLVES_IN_A_LOOP if self._on_cores else int(min(_SOLVES_IN_A_BATCH, room))
        )
        self.workers = Workers(int(min(cores(), room)) if self._on_cores else _THREADS_FOR_A_BATCH)
        self._shape, self._temperature = (model.T, len(activities)), temperature
        self._program, self._owner = (
            _Program(model, ranges, activities, lived),
            threading.get_ident(),
        )
        self._curves: dict[bytes, np.ndarray] = {}

    def solve(self, points: Positions, temperature: float | None = None) -> Curves:
        self.workers.raise_if_stopped()
        rows = np.column_stack([points, np.full(len(points), temperature or self._temperature)])
        keys = [row.tobytes() for row in rows]
        found = {key: self._curves.get(key) for key in keys}
        new = {key: row for key, row in zip(keys, rows, strict=True) if found[key] is None}
        if new:
            solved = dict(zip(new, self._solve_rows(np.array(list(new.values()))), strict=True))
            if len(self._curves) * math.prod(self._shape) > _MOST_NUMBERS_KEPT:
                self._curves = {}
            self._curves.update(solved)
            found |= solved
        return np.array([found[key] for key in keys]).reshape(len(keys), *self._shape)

    def constant(self, points: Positions) -> LinearCurve:
        """The curves as `linearise` gives them, but with no slope."""
        curves = self.solve(points)
        return LinearCurve(_logit(curves), np.zeros((*curves.shape, points.shape[1])))

    def linearise(self, points: Positions) -> LinearCurve:
        curves, jacobians = self._differences(points)
        curves = np.clip(curves, _LEAST_BUDGET, 1 - _LEAST_BUDGET)
        return LinearCurve(_logit(curves), jacobians / (curves * (1 - curves))[..., None])

    def sample_jacobians(self) -> list[Float[np.ndarray, "entries names"]]:
        """The curves' Jacobian at a few points, at a temperature too high for it to be level."""
        count, high = len(self._program.ranges), max(self._temperature, _HIGH_TEMPERATURE)
        points = np.random.default_rng(0).uniform(0.2, 0.8, (_JACOBIANS_SAMPLED, count))
        return [each.reshape(-1, count) for each in self._differences(points, high)[1]]

    def _differences(self, points: Positions, temperature: float | None = None) -> tuple[Any, Any]:
        """The curves and their Jacobians.

        A difference takes a quarter of forward mode's time, and compiles nothing more. It only
        guides a step, which a solve then checks.
        """
        (count, names), steps = points.shape, np.where(points > 0.5, -_STEP, _STEP)
        moved = points[:, None] + steps[:, None] * np.eye(1 + names, names, -1)
        curves = self.solve(moved.reshape(count * (1 + names), names), temperature)
        curves = np.moveaxis(curves.reshape(count, 1 + names, *self._shape), 1, -1)
        rises = np.nan_to_num(curves[..., 1:] - curves[..., :1])
        return curves[..., 0], np.where(np.abs(rises) > _ROUNDING, rises, 0) / steps[:, None, None]

    def _solve_rows(self, rows: np.ndarray) -> np.ndarray:
        if threading.get_ident() != self._owner:
            together = not self._on_cores
            return (
                self.workers.call_together(self._solve_all, rows) if together else self._run(rows)
            )
        threads = min(self.hardware.workers, self.workers.count)
        count = threads * math.ceil(len(rows) / self._batched.capacity / threads)
        parts = np.array_split(rows, min(count, len(rows)))
        return np.concatenate(Workers(threads).map(self._run, parts))

    def _solve_all(self, requests: list[np.ndarray]) -> list[np.ndarray]:
        return np.split(self._run(np.concatenate(requests)), np.cumsum([*map(len, requests)])[:-1])

    def _run(self, rows: np.ndarray) -> np.ndarray:
        return self._batched(rows, len(rows))

    @functools.cached_property
    def _batched(self) -> BatchedFunction:
        row = np.zeros(len(self._program.ranges) + 1)
        return BatchedFunction(
            self.hardware, _curves_of_row, (self._program,), row, self._batch_size
        )


def _value_at(span: Range, position: Float[Array, ""]) -> Float[Array, ""]:
    """`Range.at` for a traced position. Rounding must not carry a value out of its range."""
    if span.scale == "log":
        value = span.low * jnp.exp(position * math.log(span.high / span.low))
    else:
        value = span.low + (span.high - span.low) * position
    return jnp.clip(value, span.low, span.high)


def _logit(curves: np.ndarray) -> np.ndarray:
    curves = np.clip(curves, _LEAST_BUDGET, 1 - _LEAST_BUDGET)
    return np.log(curves / (1 - curves))


def _curves_of_row(program: _Program, row: Any) -> Array:
    return program.curves(row[:-1], row[-1])
