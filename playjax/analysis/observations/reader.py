"""`read_observations`, and the `Observations` that it returns."""

import dataclasses
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from playjax.analysis.observations import ages, boris, budgets, events
from playjax.analysis.observations.columns import (
    AGE,
    ANIMAL,
    BEHAVIOUR,
    GROUP,
    ROLES,
    TOTAL,
    mentions,
    rank_header,
    read_roles,
    show_names,
)
from playjax.analysis.observations.field_table import FieldTable
from playjax.errors import InputError, unknown_name
from playjax.io.formats import OBSERVATIONS_SUMMARY
from playjax.io.table_reader import TextTable, frame_to_table, read_table

FORMS = (*budgets.FORMS, events.SCANS)
USUAL_ACTIVITIES = ("play", "forage", "rest")

_MOST_ROWS_SHOWN = 40
_MOST_RUNS_SHOWN = 50


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Observations:
    """Activity by age, as `read_observations` understood it.

    Attributes:
        rows: `age`, `total` and each activity in the unit of the total; also `group`, `animal`,
            `age_from` and `age_to`, if there are any.
        source: The file's name.
        form: How the activities were recorded.
        counted: Whether the total counts scans, and does not measure time.
        columns: The header of each role's column.
        unused: The other headers.
        codes: Which behaviours count as each activity.
        dropped: The numbers of the rows left out, by reason.
        notices: What was assumed, one line each.
    """

    rows: pd.DataFrame
    source: str
    form: str
    counted: bool
    columns: dict[str, str]
    unused: list[str]
    codes: dict[str, list[str]]
    dropped: dict[str, list[int]]
    notices: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        """The rows and how they were read, as `playjax data --json` prints them."""
        rows = self.rows.astype(object).where(self.rows.notna(), None).to_dict("records")
        dropped = sorted((row, why) for why, some in self.dropped.items() for row in some)
        copied = ("source", "form", "counted", "columns", "unused", "codes")
        return {
            "rows": rows,
            **{name: getattr(self, name) for name in copied},
            "dropped": [{"row": row, "reason": reason} for row, reason in dropped],
            "notices": list(self.notices),
            "format": OBSERVATIONS_SUMMARY.version,
        }

    def __repr__(self) -> str:
        lines = [f"{self.source}: {len(self.rows):,} rows, from {self.form}"]
        lines += [f"  {role} is the column {header!r}" for role, header in self.columns.items()]
        lines += [f"  {name} is coded {show_names(codes)}" for name, codes in self.codes.items()]
        lines += [f"  not used: {show_names(self.unused)}"] if self.unused else []
        table = self.rows.to_string(
            index=False, max_rows=_MOST_ROWS_SHOWN, float_format="{:.8g}".format, na_rep="NA"
        )
        notices = "\n".join(f"Notice: {notice}" for notice in self.notices)
        return "\n\n".join(filter(None, ["\n".join(lines), table, notices]))


def read_observations(
    source: Any,
    *,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    form: str | None = None,
    age_classes: Mapping[str, Any] | None = None,
    codes: Mapping[str, str | Sequence[str]] | None = None,
    activities: Sequence[str] | str = USUAL_ACTIVITIES,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Observations:
    """Read field data on activity by age.

    Args:
        source: A CSV, TSV or xlsx file; a DataFrame; or a dict of columns.
        columns: Headers by role, where they are not plain: `age`, `total`, an activity,
            `behaviour`, `amount`, `group` or `animal`. Several for one role are added up.
        form: What an activity's column holds: `"counts"`, `"durations"`, `"proportions"` or
            `"percentages"`. Or `"scans"`, if each row with a behaviour is one scan.
        age_classes: For each class an age, `(from, to)`, or `None` to leave it out.
        codes: The behaviours that count as each activity, or as `"missing"`.
        activities: What to read. The first is required, and the others are read if present.
        sheet: The worksheet, if several would do.
        decimal: The decimal mark, if it is ambiguous.
    """
    names = [activities] if isinstance(activities, str) else list(dict.fromkeys(activities))
    if not names or set(names) & {*ROLES, events.MISSING, events.OTHER}:
        raise InputError(f"Name one activity or more, and call none of them {show_names(ROLES)}.")
    if form is not None and (form := str(form).strip().lower()) not in FORMS:
        raise unknown_name("form", form, FORMS)
    stated, classes = read_roles(columns or {}, names), ages.read_classes(age_classes or {})
    meanings = events.read_codes(codes or {}, names)
    field = FieldTable(_load_table(source, stated, names, sheet, decimal), stated)

    ages.find_age(field, classes)
    by_event = _has_a_row_for_each_event(field, names[0], bool(meanings))
    if form and by_event != (form == events.SCANS):
        has = "behaviours" if by_event else f"a column for {names[0]}"
        raise InputError(f"--form {form} does not suit a table with {has}. Leave it out.")
    if by_event:
        meanings = events.interpret_codes(field, names, meanings)
        names = [name for name in names if name in meanings.values()]
        events.find_amount(field, form)
    else:
        names = budgets.find_budget_columns(field, names)
    if field.faults:
        raise field.error(*field.faults)

    ages.drop_rows_without_age(field, classes)
    for role in (GROUP, ANIMAL, *([] if by_event else [TOTAL, names[0]])):
        field.drop_missing(role)
    _require_rows(field, field.table.cells)
    keys = ages.read_ages(field, classes)
    for role in (GROUP, ANIMAL):
        if role in stated:
            keys[role] = field.labels(field.columns.used[role][0])
    is_tallied = by_event or (not form and budgets.is_one_zero(field, names[0]))
    if by_event:
        amounts, form, counted = events.read_events(field, keys, names, meanings)
    else:
        amounts, form, counted = budgets.read_budgets(field, names, form)
    rows = keys.join(amounts, how="inner")
    if is_tallied:
        form = form if by_event else events.SCANS
        rows = rows.groupby(list(keys), as_index=False).sum()
        rows = rows[rows[TOTAL] > 0]
    _require_rows(field, rows)

    if (rows[names[0]] == rows[TOTAL]).all():
        field.notices.append(
            f"Every row is all {names[0]}. Is the total all the time observed? Name its column "
            "with --column total=HEADER."
        )
    order = [AGE, TOTAL, *names, *keys.columns.drop(AGE)]
    return Observations(
        rows[order].reset_index(drop=True),
        field.table.source,
        form,
        counted,
        {role: field.columns.header(role) for role in field.columns.used},
        field.columns.unused(),
        {a: [code for code in meanings if meanings[code] == a] for a in names if by_event},
        field.dropped,
        (*dict.fromkeys(field.notices), *_dropped_notices(field)),
    )


def _load_table(
    source: Any,
    stated: Mapping[str, Sequence[str]],
    activities: Sequence[str],
    sheet: str | None,
    decimal: str | None,
) -> TextTable:
    if isinstance(source, Mapping):
        try:
            source = pd.DataFrame(source)
        except ValueError as error:
            raise InputError(f"The columns do not make a table: {error}.") from None
    if isinstance(source, pd.DataFrame):
        return frame_to_table(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "Give the observations as a file's path, a DataFrame or a dict of columns."
        )
    named = {header.casefold() for headers in stated.values() for header in headers}

    def recognise(header: str) -> str | None:
        roles = (role for role in (*activities, *ROLES) if rank_header(header, role) is not None)
        return header.casefold() if header.casefold() in named else next(roles, None)

    return read_table(Path(source).expanduser(), recognise, sheet=sheet, decimal=decimal)


def _has_a_row_for_each_event(field: FieldTable, activity: str, has_codes: bool) -> bool:
    columns = field.columns
    if activity in columns.stated:
        if BEHAVIOUR in columns.stated or has_codes:
            raise InputError(f"Give either a column for {activity} or its behaviours, not both.")
        return False
    if BEHAVIOUR in columns.stated or has_codes or boris.is_boris(field):
        return True
    behaviours = columns.candidates(BEHAVIOUR)
    if not (behaviours and columns.candidates(activity)):
        return bool(behaviours)
    return any(mentions(code, activity) for code in field.table.text(behaviours[0]).unique())


def _require_rows(field: FieldTable, rows: pd.DataFrame) -> None:
    if rows.empty:
        why = " ".join(_dropped_notices(field)) or "Every total is zero."
        raise InputError(f"{field.table.source} has no rows that can be used. {why}")


def _dropped_notices(field: FieldTable) -> list[str]:
    return [
        f"Dropped row{'s' * (len(rows) > 1)} {_show_runs(rows)}: {reason}."
        for reason, rows in field.dropped.items()
    ]


def _show_runs(rows: Sequence[int]) -> str:
    """Row numbers, as in "2 to 5, 9". Along a run, a number less its position is constant."""
    groups = itertools.groupby(enumerate(sorted(rows)), lambda pair: pair[1] - pair[0])
    runs = [[row for _, row in run] for _, run in itertools.islice(groups, _MOST_RUNS_SHOWN)]
    shown = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
    more = len(rows) - sum(map(len, runs))
    return f"{shown} and {more:,} more, which playjax data --json lists" if more else shown
