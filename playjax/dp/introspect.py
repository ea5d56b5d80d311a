"""What a trace of a model shows: how smoothly each parameter acts, and a fingerprint."""

import enum
import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from playjax.dp.actions import Action
from playjax.dp.array_parameters import Entry
from playjax.dp.events import Form
from playjax.dp.grid import Grid, positions
from playjax.dp.model import Model, with_numbers
from playjax.dp.parameters import declarations
from playjax.dp.traced import TracedModel, trace_model

_GOLDEN = (math.sqrt(5) - 1) / 2


def _ancestors(program: Any, outputs: Iterable[Any]) -> set[int]:
    """The identities of the variables of a jaxpr from which these outputs are worked out."""
    needed = set(map(id, outputs))
    for equation in reversed(program.eqns):
        if needed.intersection(map(id, equation.outvars)):
            needed.update(map(id, equation.invars))
    return needed


class ParameterKind(enum.Enum):
    UNUSED = "the model does not read it"
    SMOOTH = "it has a derivative"
    ON_GRID = "it lies on a grid point, where its derivative is one-sided"
    THRESHOLD = "it acts only in steps"


class Smoothness(NamedTuple):
    """`step` is the change that moves the model by one grid point, where that is what matters."""

    kind: ParameterKind
    step: float = 0.0


def classify_parameters(model: Model, grid: Grid, names: Iterable[str]) -> dict[str, Smoothness]:
    """For numbers, and for entries such as `"food[2]"`. An array is traced once for all of its."""
    by_parameter: dict[str, list[Entry]] = {}
    for entry in (entries := list(map(Entry.read, names))):
        by_parameter.setdefault(entry.name, []).append(entry)
    kinds: dict[Entry, Smoothness] = {}
    for name, own in by_parameter.items():
        found = _classify(model, grid, name, [entry.position for entry in own])
        kinds |= dict(zip(own, found, strict=True))
    return {str(entry): kinds[entry] for entry in entries}


def _classify(model: Model, grid: Grid, name: str, at: list[tuple[int, ...]]) -> list[Smoothness]:
    value = np.asarray(getattr(model, name), np.float64)

    def describe(numbers: Any) -> list[Array]:
        return _all_numbers(with_numbers(model, {name: numbers}), grid.dtype)

    def moves(numbers: Any, t: Any = 0) -> list[Array]:
        return _moves(with_numbers(model, {name: numbers}), grid, t)

    is_read, is_compared = _trace_argument(describe, value)
    if not is_read:
        return [Smoothness(ParameterKind.UNUSED)] * len(at)
    low, high = declarations(type(model))[name].ends
    is_wide = isinstance(high, str) or isinstance(low, str) or high - low > 1
    are_whole = [is_wide and value[position].is_integer() for position in at]
    if not _trace_argument(lambda tangent: jax.jvp(describe, (value,), (tangent,))[1], value)[0]:
        finest = min(1, *(a.spacing for a in grid.axes))
        return [Smoothness(ParameterKind.THRESHOLD, 1 if whole else finest) for whole in are_whole]
    steps = np.zeros(len(at))
    if _trace_argument(moves, value)[0]:
        steps = _steps_on_grid(moves, value, at, model.T)
    steps = np.where(steps, steps, np.multiply(are_whole, is_compared))
    return [
        Smoothness(ParameterKind.ON_GRID if step else ParameterKind.SMOOTH, step)
        for step in steps.tolist()
    ]


def _steps_on_grid(
    moves: Callable[..., list[Array]], value: np.ndarray, at: list[tuple[int, ...]], horizon: int
) -> np.ndarray:
    """For each entry, the change that moves the model by one cell; 0 if it is between points."""
    flat = np.arange(value.size).reshape(value.shape)

    @jax.jit
    def measure(indices: Array) -> tuple[Array, Array]:
        ages = _first_ages(moves, value, horizon) if value.ndim else jnp.zeros(1, int)

        def of_entry(index: Array) -> tuple[Array, Array]:
            tangent = jnp.asarray(flat == index, value.dtype)
            return _cells_per_unit(lambda numbers: moves(numbers, ages[index]), value, tangent)

        return lax.map(of_entry, indices)

    rates, off_grid = map(np.asarray, measure(np.array([flat[position] for position in at])))
    return np.divide(1, rates, out=np.zeros(len(at)), where=(rates > 0) & ~off_grid)


def _first_ages(moves: Callable[..., list[Array]], value: np.ndarray, horizon: int) -> Array:
    """For each entry, the first age at which it moves anything, or else 0."""

    def total(numbers: Array, t: Array) -> Array:
        # Uneven weights keep opposite moves from cancelling.
        cells = jnp.concatenate([part.ravel() for part in moves(numbers, t)])
        return jnp.sum(cells * _weight(jnp.arange(cells.size)))

    def step(ages: Array, t: Array) -> tuple[Array, None]:
        return jnp.where(jax.grad(total)(jnp.asarray(value), t).ravel() != 0, t, ages), None

    return lax.scan(step, jnp.zeros(value.size, int), jnp.arange(horizon), reverse=True)[0]


def _all_numbers(model: Model, dtype: np.dtype) -> list[Array]:
    traced, t = trace_model(model, dtype), jnp.zeros((), int)
    parts = [*traced.stacked(t).numbers(), traced.terminal(), traced.discount(t)]
    return [jnp.asarray(part, dtype) for part in parts + jax.tree.leaves(traced.start())]


def _moves(model: Model, grid: Grid, t: Any) -> list[Array]:
    """Where every change leads at age t, and where the start is, in cells."""
    traced = trace_model(model, grid.dtype)
    axes, start, cells = dict(grid.declared), traced.start(), []
    blocks = traced.stacked(t).blocks
    for event in (event for block in blocks for event in block.events):
        for name, change in event.changes.items():
            here = grid.living().indices(grid.names.index(name))[None, None, None]
            cells.append(axes[name].moved(here, jnp.asarray(change)))
    cells += [axes[k].locate(jnp.asarray(at)) for block in blocks for k, at in block.born.items()]
    if isinstance(start, Mapping):
        cells += [axes[name].locate(start[name]) for name in start]
    return cells


def _cells_per_unit(
    moves: Callable[[Any], list[Array]], value: np.ndarray, tangent: Array
) -> tuple[Array, Array]:
    """The most cells moved for a unit of the parameter, and whether any such move is fractional."""
    pairs = list(zip(*jax.jvp(moves, (value,), (tangent,)), strict=True))
    fractional = [jnp.any((rate != 0) & (jnp.abs(at - at.round()) > 1e-9)) for at, rate in pairs]
    return jnp.stack([jnp.abs(rate).max() for _, rate in pairs]).max(), jnp.stack(fractional).any()


def _trace_argument(function: Callable[[Any], Any], value: np.ndarray) -> tuple[bool, bool]:
    """Whether the argument reaches a result, and whether it does so through a comparison."""
    program = jax.make_jaxpr(function)(value).jaxpr
    needed, reached = _ancestors(program, program.outvars), {id(program.invars[0])}
    is_compared = False
    for equation in program.eqns:
        if reached.intersection(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
            results = (v.aval.dtype.kind for v in equation.outvars if id(v) in needed)
            is_compared |= any(kind in "biu" for kind in results)
    return id(program.invars[0]) in needed, is_compared


def fingerprint(model: Model, grid: Grid) -> dict[str, float]:
    """A weighted sum over states and ages for each part of the description, by its name."""
    sums = _weighted_sums(trace_model(model, grid.dtype))
    return {part: float(total) for part, total in sums.items()}


@eqx.filter_jit
def _weighted_sums(model: TracedModel) -> dict[str, Array]:
    grid = model.grid

    def digest(parts: list[Any]) -> Array:
        return sum((_digest(part, grid, n) for n, part in enumerate(parts)), jnp.zeros(()))

    def of_action(action: Action) -> Array:
        """Its numbers and the axes that they change count by their places, outcome by outcome."""
        total = digest([action.survival, action.reward, action.allowed]) + bool(action.ends)
        place, moved = 3, []
        for event in action.events:
            for chance, change in event.outcomes:
                count, columns = 1, [chance, *change.values()]
                if event.form is Form.LISTED:
                    total += sum(_digest(x, grid, place + n) for n, x in enumerate(columns))
                else:
                    count, by_row = len(chance), jax.vmap(_digest, (0, None, 0))
                    places = place + len(columns) * np.arange(count)
                    total += sum(by_row(x, grid, places + n).sum() for n, x in enumerate(columns))
                place += count * len(columns)
                moved += [grid.names.index(axis) for axis in change] * count
        birth = [] if action.offspring is None else [action.offspring, *action.born.values()]
        others = [*action.record.values(), *birth]
        total += sum(_digest(x, grid, place + n) for n, x in enumerate(others))
        return total + jnp.sum(np.arcsinh(moved) * _weight(0) * _weight(np.arange(len(moved))))

    def of_option(t: Array, index: Array) -> dict[str, Array]:
        actions, cues = model.as_written(t, *divmod(index, model.options.cue_count))
        sums = {f"the action {name!r}": of_action(action) for name, action in actions.items()}
        for (name, _), chances in zip(model.options.cues, cues, strict=True):
            sums[f"the cue {name!r}"] = digest([chances])
        return {part: total * (_weight(index) / _weight(0)) for part, total in sums.items()}

    def at_age(t: Array) -> dict[str, Array]:
        indices = jnp.arange(max(model.options.sizes) * model.options.cue_count, dtype=jnp.int32)
        sums = lax.map(functools.partial(of_option, t), indices)
        sums["the discounting"] = digest([model.discount(t)])
        return {part: total.sum() * _weight(t) for part, total in sums.items()}

    by_age = lax.map(at_age, jnp.arange(model.T, dtype=jnp.int32))
    return {part: totals.sum() for part, totals in by_age.items()} | {
        "the terminal payoff": digest([model.terminal()]),
        "the start": digest(jax.tree.leaves(model.start())),
    }


def _digest(part: Any, grid: Grid, position: Any) -> Array:
    """Large numbers count by their logarithms, so that one cannot hide a change in another."""
    field = jnp.nan_to_num(jnp.asarray(part, grid.dtype), nan=0, posinf=0, neginf=0)
    index = sum((d + 1) ** 0.5 * positions(field.shape, d) for d in range(field.ndim))
    return jnp.sum(jnp.arcsinh(field) * _weight(index)) * _weight(position)


def _weight(index: Any) -> Array:
    return 2 + jnp.cos(_GOLDEN * jnp.asarray(index, float))
