"""The points of a sweep, and the labels that they give its result."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from playjax.analysis.sweeps.ranges import read_names, read_values
from playjax.dp import Model
from playjax.dp.model import settings, show_setting, with_fields
from playjax.dp.parameters import declarations, read_value
from playjax.errors import InputError, unknown_name
from playjax.io.cells import looks_numeric
from playjax.io.sweep_file import POINT, VARIED
from playjax.io.table_reader import TextTable, read_table

GRID, POINTS, ONE_AT_A_TIME = KINDS = ("grid", "points", "one_at_a_time")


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
        return ", ".join(f"{k} = {show_setting(v)}" for k, v in self.point(number).items())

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
        for varied, values in self.values.items():
            if varied == name:
                parts.append(values)
            elif is_text:
                parts.append(np.full(len(values), show_setting(settings(model)[name]), object))
            elif values.dtype == object:
                parts.append(np.array([_number(model, {varied: text}, name) for text in values]))
            else:
                # As a column, a value that follows these differs in shape from a table by age.
                value = getattr(with_fields(model, {varied: values[:, None]}), name)
                is_number = value is not None and np.ndim(value) != 1
                parts.append(np.broadcast_to(np.ravel(value) if is_number else np.nan, len(values)))
        return np.concatenate(parts)


def read_design(model: Model, vary: Any, kind: str | None) -> Design:
    is_table = isinstance(vary, pd.DataFrame | Sequence) and not isinstance(vary, str)
    kind = (POINTS if is_table else GRID) if kind is None else str(kind).replace("-", "_")
    if kind not in KINDS:
        raise unknown_name("design", kind, KINDS)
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
    values = {name: read_values(model, name, given) for name, given in vary.items()}
    if kind == POINTS and len({len(column) for column in values.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in values.items())
        raise InputError(f"Points need as many values of each parameter, but {lengths}.")
    return Design(kind, values)


def _number(model: Model, change: Mapping[str, Any], name: str) -> float:
    try:
        value = getattr(model.replace(**change), name)
    except InputError:
        value = getattr(model, name)  # the point is invalid, and is reported as such
    return value if isinstance(value, int | float) else np.nan


def read_points(
    path: Path, family: type[Model], *, sheet: str | None = None, decimal: str | None = None
) -> dict[str, np.ndarray]:
    """Each column's values by parameter. A header's case matters only to tell two apart."""
    declared = declarations(family)

    def parameter(header: str) -> str | None:
        alike = [name for name in declared if name.lower() == header.lower()]
        return header if header in declared else alike[0] if len(alike) == 1 else None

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
            read_value(name, cell, declarations(family))
        except InputError as error:
            raise InputError(f"{table.where(row, column)}: {error}") from None  # type: ignore[arg-type]
    numbers = table.only(is_number).numbers(column)
    return (numbers if is_number.all() else text.mask(is_number, numbers)).to_numpy()
