"""Sorting points into groups that differ only in numbers, and finding the points not allowed."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from playjax.analysis.sweeps.design import Design
from playjax.dp import Model
from playjax.dp.model import (
    canonical,
    check_parameters,
    derives_fields,
    own_checks,
    replace_unchecked,
    values,
    with_fields,
)
from playjax.dp.parameters import declarations
from playjax.errors import InputError, InvalidPoint
from playjax.user_code import refusing


class PointGroup(NamedTuple):
    """Points that one compiled program can solve.

    Attributes:
        points: Their numbers in the design.
        model: The first of them, without links.
        columns: Each parameter that differs among them, those that follow another included.
    """

    points: np.ndarray
    model: Model
    columns: dict[str, np.ndarray]

    def model_at(self, index: int) -> Model:
        return with_fields(self.model, {k: column[index] for k, column in self.columns.items()})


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
            remedy = "To leave out such points, use --skip-invalid, or skip_invalid=True."
            fault = f"At {self.design.describe(first)}: {self.reasons[first]}"
            raise InvalidPoint(fault, remedy if len(self.reasons) < self.design.count else "")


def find_groups(model: Model, design: Design, invalid: InvalidPoints) -> list[PointGroup]:
    groups = []
    for structure, numbers in _split_by_structure(model, design):
        try:
            group = _valid_group(model, structure, numbers, invalid)
        except InputError as error:
            invalid.add(numbers.index, error)
            continue
        groups += [group] if group else []
    return groups


def _split_by_structure(
    model: Model, design: Design
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The sizes and words of each group, and a table of its numbers."""
    for block in design.blocks():
        keys = [k for k in block.columns if block[k].dtype != float or derives_fields(type(model))]
        if not keys:
            yield {}, block
            continue
        for key, part in block.groupby(keys, sort=False):
            yield dict(zip(keys, key, strict=True)), part.drop(columns=keys)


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

    def model_at(index: Any) -> Model:
        return with_fields(base, {name: column[index] for name, column in given.items()})

    # With a row for each point, a parameter that varies is told by its shape from a table by age.
    current = values(with_fields(base, {name: column[:, None] for name, column in given.items()}))
    valid = np.ones(len(points), bool)
    for name, declared in declarations(type(model)).items():
        valid &= np.atleast_2d(declared.holds(current[name], current)).all(axis=1)
    checks = own_checks(type(model))
    for index in range(len(points)) if checks else np.flatnonzero(~valid):
        try:
            with refusing():
                for check in checks if valid[index] else [check_parameters]:
                    check(model_at(index))
        except InputError as error:
            valid[index] = False
            invalid.add(points[index], error)
            if not invalid.skip:
                return None
    if not valid.any():
        return None
    columns = {name: value[valid, 0] for name, value in current.items() if np.ndim(value) == 2}
    return PointGroup(points[valid], canonical(model_at(int(valid.argmax()))), columns)
