"""Columns of numbers, such as rainfall, that are kept beside each row for a fit."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from playjax.analysis.observations.ages import AGE_FROM, AGE_TO
from playjax.analysis.observations.animals import AnimalTable
from playjax.analysis.observations.columns import COVARIATE, ROLES
from playjax.analysis.observations.field_table import FieldTable, show_runs
from playjax.errors import InputError
from playjax.io.cells import clean_text, looks_numeric

# A fit's table of rows has these columns too.
_TAKEN = (AGE_FROM, AGE_TO, "activity", "observed", "fitted", "residual")


def claim_covariates(
    field: FieldTable, headers: Any, animals: AnimalTable | None
) -> dict[str, int]:
    """Each one's column, which no other role will now be given."""
    columns = {}
    if isinstance(headers, str) or not isinstance(headers, Iterable):
        headers = [] if headers is None else [headers]
    for name in dict.fromkeys(map(str, headers)):
        if name.casefold() in (*ROLES, *field.activities, *_TAKEN):
            raise InputError(f"A covariate cannot be called {name}. Copy it to another header.")
        role, header = COVARIATE + name, clean_text(name)
        if animals and animals.columns.matching(header) and not field.columns.matching(header):
            animals.columns.used[role] = [animals.columns.look_up(header)]
            animals.lend(field, role)
        columns[name] = field.columns.look_up(header)
        field.columns.used[role] = [columns[name]]
    return columns


def read_covariate(field: FieldTable, column: int) -> pd.Series:
    text, header = field.table.text(column), field.table.header[column]

    def refuse(rows: pd.Series, fault: str, remedy: str) -> None:
        if rows.any():
            where = f"row{'s' * bool(rows.sum() > 1)} {show_runs(rows.index[rows].tolist())}"
            raise InputError(
                f"In {field.table.source}, the covariate {header!r} is {fault} in {where}. {remedy}"
            )

    refuse(text == "", "missing", "Fill it in, or remove those rows.")
    is_number = text.map({cell: looks_numeric(cell) for cell in text.unique()}).astype(bool)
    refuse(~is_number, "text", "Give it numbers; or for categories, use groups and separate.")
    return field.table.numbers(column)
