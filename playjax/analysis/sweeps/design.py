"""The points of a sweep: reading them, labelling them, and grouping those that are allowed."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from playjax.analysis.sweeps.array_column import ArrayColumn
from playjax.analysis.sweeps.ranges import breaks_a_sum, read_names, read_values
from playjax.dp import Model
from playjax.dp.array_parameters import Entry
from playjax.dp.expressions import read_value
from playjax.dp.model import (
    canonical,
    chain_of,
    check_parameters,
    derives_fields,
    own_checks,
    parameter_values,
    read_name,
    replace_unchecked,
    value_of,
    with_fields,
)
from playjax.dp.parameters import declarations, read_number
from playjax.dp.scenario import WHERE_IT_EVOLVED, where_it_evolved
from playjax.dp.settings import settings, show_setting
from playjax.errors import InputError, InvalidPoint, require_known, unknown_name
from playjax.io.cells import looks_numeric
from playjax.io.sweep_file import POINT, VARIED
from playjax.io.table_reader import TextTable, read_table
from playjax.user_code import wrap_value_errors

GRID, POINTS, ONE_AT_A_TIME = KINDS = ("grid", "points", "one_at_a_time")

_MOST_VALUES_SHOWN = 24
_NUMBERS_CHECKED_AT_ONCE = 4_000_000


@dataclasses.dataclass(frozen=True)
class Design:
    """Each parameter's values, and how they combine into points numbered from 0."""

    kind: str
    values: dict[str, np.ndarray]

    @property
    def shape(self) -> tuple[int, ...]:
        lengths = [len(values) for values in self.values.values()]
        if self.kind == GRID:
            return tuple(lengths)
        return (lengths[0] if self.kind == POINTS else sum(lengths),)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def dimensions(self) -> tuple[str, ...]:
        return tuple(self.values) if self.kind == GRID else (POINT,)

    def blocks(self) -> Iterator[pd.DataFrame]:
        """Tables of points that set the same parameters, indexed by the points' numbers."""
        if self.kind == GRID:
            mesh = np.meshgrid(*self.values.values(), indexing="ij", copy=False)
            yield pd.DataFrame({k: v.ravel() for k, v in zip(self.values, mesh, strict=True)})
        elif self.kind == POINTS:
            yield pd.DataFrame(self.values)
        else:
            first = 0
            for name, values in self.values.items():
                yield pd.DataFrame({name: values}, range(first, first := first + len(values)))

    def point(self, number: int) -> dict[str, Any]:
        if self.kind == GRID:
            indices = np.unravel_index(number, self.shape)
            return {k: v[i] for (k, v), i in zip(self.values.items(), indices, strict=True)}
        if self.kind == POINTS:
            return {name: values[number] for name, values in self.values.items()}
        for name, values in self.values.items():
            if number < len(values):
                return {name: values[number]}
            number -= len(values)
        raise IndexError(number)

    def describe(self, number: int) -> str:
        shown = [f"{k} = {show_setting(v)}" for k, v in self.point(number).items()]
        return ", ".join(shown[:_MOST_VALUES_SHOWN]) + ", …" * (len(shown) > _MOST_VALUES_SHOWN)

    def coordinates(self, model: Model) -> dict[str, xr.Variable]:
        if self.kind != ONE_AT_A_TIME:
            dimensions = {name: name if self.kind == GRID else POINT for name in self.values}
            return {name: xr.Variable(dimensions[name], self.values[name]) for name in self.values}
        lengths = [len(values) for values in self.values.values()]
        varied = np.repeat(np.array(list(self.values), object), lengths)
        columns = {VARIED: varied} | {name: self._column(model, name) for name in self.values}
        return {name: xr.Variable(POINT, column) for name, column in columns.items()}

    def _column(self, model: Model, name: str) -> np.ndarray:
        """What `name` is at every point, though it varies at few: NaN where it is not a number."""
        is_text, parts = self.values[name].dtype == object, []
        parameter, usual = Entry.read(name).name, value_of(model, name)
        chain, is_number = chain_of(model, parameter), isinstance(usual, int | float)
        for varied, values in self.values.items():
            if varied == name:
                parts.append(values)
            elif is_text:
                parts.append(np.full(len(values), show_setting(settings(model)[name]), object))
            elif values.dtype == object:
                parts.append(np.array([_number(model, {varied: text}, name) for text in values]))
            elif varied in chain:
                parts.append(getattr(with_fields(model, {varied: values}), parameter))
            else:
                parts.append(np.full(len(values), usual if is_number else np.nan))
        return np.concatenate(parts)


def read_design(model: Model, vary: Any, kind: str | None) -> Design:
    is_table = isinstance(vary, pd.DataFrame | Sequence) and not isinstance(vary, str)
    kind = (POINTS if is_table else GRID) if kind is None else str(kind).replace("-", "_")
    require_known("design", [kind], KINDS)
    if isinstance(vary, pd.DataFrame):
        vary = {name: vary[name] for name in read_names(vary.columns)}
    elif is_table and all(isinstance(row, Mapping) for row in vary):
        if any(row.keys() != vary[0].keys() for row in vary):
            raise InputError("The points set different parameters. Give each point the same ones.")
        vary = {name: [row[name] for row in vary] for name in (vary[0] if vary else ())}
    if not isinstance(vary, Mapping) or not vary:
        raise InputError(
            "There is nothing to vary. Give values by name, as in {'s_p': [0.3, 0.5]}."
        )
    names = read_names(str(Entry.read(name)) for name in vary)
    values = {k: read_values(model, k, v) for k, v in zip(names, vary.values(), strict=True)}
    if kind == POINTS and len({len(column) for column in values.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in values.items())
        raise InputError(f"Points need as many values of each parameter, but {lengths}.")
    return Design(kind, values)


def _number(model: Model, change: Mapping[str, Any], name: str) -> float:
    try:
        read_name(changed := model.replace(**change), name)
        value = value_of(changed, name)
    except InputError:
        value = value_of(model, name)  # the point is invalid, and is reported as such
    return value if isinstance(value, int | float) else np.nan


def read_points(
    path: Path, family: type[Model], *, sheet: str | None = None, decimal: str | None = None
) -> dict[str, np.ndarray]:
    """Each column's values by parameter. A header's case matters only to tell two apart."""
    declared = declarations(family)

    def parameter(header: str) -> str | None:
        try:
            given, position = Entry.read(header)
        except InputError:
            return None
        alike = [name for name in declared if name.lower() == given.lower()]
        alike = [given] if given in declared else alike
        return str(Entry(alike[0], position)) if len(alike) == 1 else None

    table = read_table(path, parameter, sheet=sheet, decimal=decimal)
    names = {}
    for column, header in table.header.items():
        if (name := parameter(header)) is None:
            error = unknown_name("parameter", header, declared)
            raise InputError(f"{table.where(table.header_row)}: {error}")
        names[column] = name
    read_names(names.values())
    return {name: _read_column(table, column, name, family) for column, name in names.items()}


def _read_column(table: TextTable, column: int, name: str, family: type[Model]) -> np.ndarray:
    text = table.text(column)
    is_number = text.map({cell: looks_numeric(cell) for cell in text.unique()})
    for row, cell in text[~is_number].drop_duplicates().items():
        try:
            if not cell:
                raise InputError("The value is missing. Give every point a value for each column.")
            if name in declarations(family):
                read_value(name, cell, declarations(family))
            else:
                read_number(name, cell)
        except InputError as error:
            raise InputError(f"{table.where(row, column)}: {error}") from None  # type: ignore[arg-type]
    numbers = table.only(is_number).numbers(column)
    return (numbers if is_number.all() else text.mask(is_number, numbers)).to_numpy()


class PointGroup(NamedTuple):
    """Points that one compiled program can solve.

    Attributes:
        points: Their numbers in the design.
        model: The first of them, without links.
        columns: Each parameter that differs among them, those that follow another included.
        evolved: The worlds that the animals at these points evolved in, if those are others.
    """

    points: np.ndarray
    model: Model
    columns: dict[str, np.ndarray | ArrayColumn]
    evolved: Any = None


class InvalidPoints:
    """The points that are not allowed, and why."""

    def __init__(self, design: Design, skip: bool) -> None:
        self.design, self.skip = design, skip
        self.reasons: dict[int, str] = {}

    def add(self, points: Any, error: InputError) -> None:
        self.reasons |= dict.fromkeys(np.atleast_1d(points).tolist(), str(error))

    def raise_first(self) -> None:
        """Raise if there are any, unless they are to be skipped and some point remains."""
        if self.reasons and not (self.skip and len(self.reasons) < self.design.count):
            first = min(self.reasons)
            fault = f"At {self.design.describe(first)}: {self.reasons[first]}"
            if breaks_a_sum(self.design.values, fault):
                remedy = "Give whole arrays, or vary entries side by side with the design points."
                raise InvalidPoint(fault, f"An entry moves alone. {remedy}")
            remedy = "To leave out such points, use --skip-invalid, or skip_invalid=True."
            raise InvalidPoint(fault, remedy if len(self.reasons) < self.design.count else "")


def find_groups(
    model: Model, design: Design, invalid: InvalidPoints, evolved_in: Any = None
) -> list[PointGroup]:
    groups = []
    for structure, numbers in _split_by_structure(model, design):
        try:
            group = _valid_group(model, structure, numbers, invalid)
            if group and isinstance(evolved_in, Model):
                group = group._replace(evolved=PointGroup(group.points, canonical(evolved_in), {}))
            elif group and evolved_in is not None:
                group = _with_evolved(
                    model, structure, numbers.loc[group.points], evolved_in, invalid
                )
        except InputError as error:
            invalid.add(numbers.index, error)
            continue
        groups += [group] if group else []
    return groups


def _with_evolved(
    model: Model,
    structure: Mapping[str, Any],
    numbers: pd.DataFrame,
    changes: Mapping[str, Any],
    invalid: InvalidPoints,
) -> PointGroup | None:
    """The points at which both worlds are valid. The other is each point's own, with `changes`."""

    def is_kept(name: str) -> bool:
        return name not in changes and Entry.read(name).name not in changes

    kept = {name: value for name, value in structure.items() if is_kept(name)}
    theirs = InvalidPoints(invalid.design, skip=True)
    with where_it_evolved():
        varied = numbers[[name for name in numbers.columns if is_kept(name)]]
        evolved = _valid_group(model, kept | dict(changes), varied, theirs)
    for point, reason in theirs.reasons.items():
        invalid.add(point, InputError(f"{WHERE_IT_EVOLVED}: {reason}"))
    group = evolved and _valid_group(model, structure, numbers.loc[evolved.points], invalid)
    return group and group._replace(evolved=evolved)


def _split_by_structure(
    model: Model, design: Design
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The sizes and words of each group, and a table of its numbers."""
    for block in _joined_by_array(model, design):
        keys = [k for k in block.columns if block[k].dtype != float or derives_fields(type(model))]
        if not keys:
            yield {}, block
            continue
        for key, part in block.groupby(keys, sort=False):
            yield dict(zip(keys, key, strict=True)), part.drop(columns=keys)


def _joined_by_array(model: Model, design: Design) -> Iterator[pd.DataFrame]:
    """The design's blocks, with one for all entries of an array that vary one at a time."""
    by_array: dict[str, list[pd.Series]] = {}
    for block in design.blocks():
        name, position = Entry.read(block.columns[0])
        if position and design.kind == ONE_AT_A_TIME and not derives_fields(type(model)):
            by_array.setdefault(name, []).append(block.iloc[:, 0])
        else:
            yield block
    for parts in by_array.values():
        names, lengths = [str(part.name) for part in parts], list(map(len, parts))
        table = np.tile([value_of(model, name) for name in names], (sum(lengths), 1))
        table[np.arange(len(table)), np.repeat(range(len(parts)), lengths)] = np.concatenate(parts)
        yield pd.DataFrame(table, np.concatenate([part.index for part in parts]), names)


def _valid_group(
    model: Model, structure: Mapping[str, Any], numbers: pd.DataFrame, invalid: InvalidPoints
) -> PointGroup | None:
    points = numbers.index.to_numpy()
    given = {name: numbers[name].to_numpy() for name in numbers.columns}
    if not given:
        return PointGroup(points, canonical(model.replace(**structure)), {})
    base = replace_unchecked(
        model, {**structure, **{name: column[0] for name, column in given.items()}}
    )

    varied = _by_parameter(base, given)

    def model_at(index: Any) -> Model:
        return with_fields(base, {name: column[index] for name, column in varied.items()})

    columns = _with_followers(base, varied)
    valid = _are_in_range(base, columns, len(points))
    checks = own_checks(type(model))
    for index in range(len(points)) if checks else np.flatnonzero(~valid):
        try:
            with wrap_value_errors():
                for check in checks if valid[index] else [check_parameters]:
                    check(model_at(index))
        except InputError as error:
            valid[index] = False
            invalid.add(points[index], error)
            if not invalid.skip:
                return None
    if not valid.any():
        return None
    columns = {name: column.take(np.flatnonzero(valid)) for name, column in columns.items()}
    return PointGroup(points[valid], canonical(model_at(int(valid.argmax()))), columns)


def _by_parameter(base: Model, given: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The given columns, with those for an array's entries gathered into one."""
    columns: dict[str, Any] = {}
    by_array: dict[str, dict[tuple[int, ...], np.ndarray]] = {}
    for key, column in given.items():
        name, position = Entry.read(key)
        if position:
            by_array.setdefault(name, {})[position] = column
        else:
            columns[name] = column
    return columns | {k: ArrayColumn.of(vars(base)[k], v) for k, v in by_array.items()}


def _with_followers(base: Model, varied: Mapping[str, Any]) -> dict[str, Any]:
    """A column for each parameter that varies or follows one that does, as the engine takes it."""
    columns = {}
    for name, value in parameter_values(base).items():
        source = chain_of(base, name)[-1]
        if isinstance(column := varied.get(source), ArrayColumn):
            entries = getattr(with_fields(base, {source: column.entries}), name)
            columns[name] = column.carried_to(value, entries)
        elif column is not None:
            columns[name] = getattr(with_fields(base, {source: column}), name)
    return columns


def _are_in_range(base: Model, columns: Mapping[str, Any], count: int) -> np.ndarray:
    fixed, valid = parameter_values(base), np.ones(count, bool)
    step = max(_NUMBERS_CHECKED_AT_ONCE // max(map(np.size, fixed.values())), 1)
    for rows in (slice(first, first + step) for first in range(0, count, step)):
        # A row for each point, and a column for each age or entry.
        current = fixed | {k: v[rows].reshape(len(valid[rows]), -1) for k, v in columns.items()}
        for name, declared in declarations(type(base)).items():
            if declared.rank:
                by_point = current[name].reshape(-1, fixed[name].size).T
                valid[rows] &= declared.holds(by_point, current).all(axis=0)
            else:
                valid[rows] &= np.atleast_2d(declared.holds(current[name], current)).all(axis=1)
    return valid
