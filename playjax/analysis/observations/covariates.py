"""Columns of numbers, such as rainfall, that are kept beside each row for a fit."""

from collections.abc import Sequence

import pandas as pd

from playjax.analysis.observations.ages import AGE_FROM, AGE_TO
from playjax.analysis.observations.columns import ROLES
from playjax.analysis.observations.field_table import FieldTable, show_runs
from playjax.errors import InputError
from playjax.io.cells import clean_text, looks_numeric

# A fit's table of rows has these columns too.
_TAKEN = (AGE_FROM, AGE_TO, "activity", "observed", "fitted", "residual")


def claim_covariates(
    field: FieldTable, headers: Sequence[str] | str, activities: Sequence[str]
) -> dict[str, int]:
    """Each one's column, which no other role will now be given."""
    columns = {}
    for name in [headers] if isinstance(headers, str) else headers:
        if name.casefold() in (*ROLES, *activities, *_TAKEN):
            raise InputError(f"A covariate cannot be called {name}. Copy it to another header.")
        columns[name] = field.columns.look_up(clean_text(name))
        field.columns.used[f"covariate {name}"] = [columns[name]]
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
