"""Tables with a behaviour column: a row for each scan, bout or event."""

from collections.abc import Mapping, Sequence

import pandas as pd

from playjax.analysis.observations import sight
from playjax.analysis.observations.amounts import are_timed, require_no_amount, require_own_amounts
from playjax.analysis.observations.behaviours import rows_with, rows_without_behaviour
from playjax.analysis.observations.columns import (
    AMOUNT,
    BEHAVIOUR,
    MISSING,
    TOTAL,
)
from playjax.analysis.observations.field_table import FieldTable
from playjax.analysis.observations.sessions import find_total, has_totals, totals_in_sight

SCANS, BOUTS = "scans", "bouts"


def read_events(
    field: FieldTable,
    keys: pd.DataFrame,
    activities: Sequence[str],
    meanings: Mapping[str, str],
    form: str | None,
) -> tuple[pd.DataFrame, str, bool]:
    """Each row's part of the total and of each activity; the form; and whether those are counts.

    Args:
        keys: Each row's age, and its group and animal if there are any.
    """
    columns, used = field.columns, field.columns.used
    is_flagged = sight.find_sight_columns(field, AMOUNT not in used)
    is_blank = rows_without_behaviour(field) & ~is_flagged
    field.drop(is_blank, f"{columns.header(BEHAVIOUR)!r} is missing")
    if AMOUNT in used and has_totals(field):
        remedy = "this is missing, and the total would count it as none. Fill it in."
        is_empty = field.text(AMOUNT) == ""
        for name in activities:
            is_needed = rows_with(field, meanings, name) | rows_with(field, meanings, MISSING)
            with field.checking(name):
                field.refuse(is_needed & is_empty, used[AMOUNT][0], lambda _: remedy)
    field.drop_missing(AMOUNT)
    if not form and not field.table.cells.empty:
        check = require_own_amounts if AMOUNT in used else require_no_amount
        check(field, keys.loc[field.table.cells.index])
    if AMOUNT in used:
        find_total(field, keys.loc[field.table.cells.index], are_timed(field))
    field.drop_missing(TOTAL)
    kept = field.table.cells.index
    amount = field.in_unit_of_total(used[AMOUNT][0]) if AMOUNT in used else pd.Series(1.0, kept)
    is_timed = AMOUNT in used and are_timed(field)
    doing = pd.DataFrame({name: rows_with(field, meanings, name) for name in activities})
    unseen = is_flagged[kept] | (rows_with(field, meanings, MISSING) & ~doing.any(axis=1))
    rows = doing.mul(amount.where(~unseen, 0), axis=0).assign(**{TOTAL: amount.where(~unseen, 0)})
    if TOTAL in used:
        rows[TOTAL] = totals_in_sight(field, keys.loc[kept], rows[list(activities)], amount, unseen)
    field.drop(unseen, "it is out of sight")
    return rows, BOUTS if is_timed else SCANS, not is_timed
