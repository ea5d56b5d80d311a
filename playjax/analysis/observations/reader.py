"""`read_observations`, and the data that it gives."""

import dataclasses
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from playjax.analysis.observations import ages, boris, budgets, events
from playjax.analysis.observations.reading import Reading, listed
from playjax.analysis.observations.roles import (
    AGE,
    ANIMAL,
    BEHAVIOUR,
    GROUP,
    ROLES,
    TOTAL,
    fit_to_role,
    read_roles,
)
from playjax.analysis.observations.words import mentions
from playjax.errors import InputError, unknown_name
from playjax.io.table_reader import Table, read_table, table_from

FORMAT = 1
FORMS = (*budgets.FORMS, events.SCANS)
USUAL_ACTIVITIES = ("play", "forage", "rest")

_MOST_ROWS_SHOWN = 40
_MOST_STRETCHES_SHOWN = 50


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
        return {
            "rows": rows,
            **{k: getattr(self, k) for k in ("source", "form", "counted", "columns", "unused")},
            "codes": self.codes,
            "dropped": [{"row": row, "reason": reason} for row, reason in dropped],
            "notices": list(self.notices),
            "format": FORMAT,
        }

    def __repr__(self) -> str:
        lines = [f"{self.source}: {len(self.rows):,} rows, from {self.form}"]
        lines += [f"  {role} is the column {header!r}" for role, header in self.columns.items()]
        lines += [f"  {name} is coded {listed(codes)}" for name, codes in self.codes.items()]
        lines += [f"  not used: {listed(self.unused)}"] if self.unused else []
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
        decimal: The decimal mark, if it is in doubt.
    """
    names = [activities] if isinstance(activities, str) else list(dict.fromkeys(activities))
    if not names or set(names) & {*ROLES, events.MISSING, events.OTHER}:
        raise InputError(f"Name one activity or more, and call none of them {listed(ROLES)}.")
    if form is not None and (form := str(form).strip().lower()) not in FORMS:
        raise unknown_name("form", form, FORMS)
    stated, classes = read_roles(columns or {}, names), ages.read_classes(age_classes or {})
    meanings = events.read_codes(codes or {}, names)
    reading = Reading(_table(source, stated, names, sheet, decimal), stated)

    ages.find_age(reading, classes)
    by_event = _has_a_row_for_each_event(reading, names[0], bool(meanings))
    if form and by_event != (form == events.SCANS):
        has = "behaviours" if by_event else f"a column for {names[0]}"
        raise InputError(f"--form {form} does not suit a table with {has}. Leave it out.")
    if by_event:
        meanings = events.interpret(reading, names, meanings)
        names = [name for name in names if name in meanings.values()]
        events.find_amount(reading, form)
    else:
        names = budgets.find_budget_columns(reading, names)
    if reading.lacks:
        raise reading.columns.refusal(reading.lacks)

    ages.drop_rows_without_age(reading, classes)
    for role in (GROUP, ANIMAL, *([] if by_event else [TOTAL, names[0]])):
        reading.drop_missing(role)
    _require_rows(reading, reading.table.cells)
    keys = ages.read_ages(reading, classes)
    for role in (role for role in (GROUP, ANIMAL) if role in stated):
        keys[role] = reading.labels(reading.columns.used[role][0])
    is_tallied = by_event or (not form and budgets.is_one_zero(reading, names[0]))
    if by_event:
        amounts, form, counted = events.read_events(reading, keys, names, meanings)
    else:
        amounts, form, counted = budgets.read_budgets(reading, names, form)
    rows = keys.join(amounts, how="inner")
    if is_tallied:
        form = form if by_event else events.SCANS
        rows = rows.groupby(list(keys), as_index=False).sum()
        rows = rows[rows[TOTAL] > 0]
    _require_rows(reading, rows)

    if (rows[names[0]] == rows[TOTAL]).all():
        reading.notices.append(
            f"Every row is all {names[0]}. Is the total all the time observed? Name its column "
            "with --column total=HEADER."
        )
    order = [AGE, TOTAL, *names]
    return Observations(
        rows[[*order, *(name for name in keys if name != AGE)]].reset_index(drop=True),
        reading.table.source,
        form,
        counted,
        {role: reading.columns.header(role) for role in reading.columns.used},
        reading.columns.unused(),
        {a: [code for code in meanings if meanings[code] == a] for a in names if by_event},
        reading.dropped,
        (*dict.fromkeys(reading.notices), *_dropped_notices(reading)),
    )


def _table(
    source: Any,
    stated: Mapping[str, Sequence[str]],
    activities: Sequence[str],
    sheet: str | None,
    decimal: str | None,
) -> Table:
    if isinstance(source, Mapping):
        try:
            source = pd.DataFrame(source)
        except ValueError as error:
            raise InputError(f"The columns do not make a table: {error}.") from None
    if isinstance(source, pd.DataFrame):
        return table_from(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "Give the observations as a file's path, a DataFrame or a dict of columns."
        )
    named = {header.casefold() for headers in stated.values() for header in headers}

    def recognises(header: str) -> str | None:
        roles = (role for role in (*activities, *ROLES) if fit_to_role(header, role) is not None)
        return header.casefold() if header.casefold() in named else next(roles, None)

    return read_table(Path(source).expanduser(), recognises, sheet=sheet, decimal=decimal)


def _has_a_row_for_each_event(reading: Reading, activity: str, has_codes: bool) -> bool:
    columns = reading.columns
    if activity in columns.stated:
        if BEHAVIOUR in columns.stated or has_codes:
            raise InputError(f"Give either a column for {activity} or its behaviours, not both.")
        return False
    if BEHAVIOUR in columns.stated or has_codes or boris.is_boris(reading):
        return True
    behaviours = columns.candidates(BEHAVIOUR)
    if not (behaviours and columns.candidates(activity)):
        return bool(behaviours)
    return any(mentions(code, activity) for code in reading.table.text(behaviours[0]).unique())


def _require_rows(reading: Reading, rows: pd.DataFrame) -> None:
    if rows.empty:
        why = " ".join(_dropped_notices(reading)) or "Every total is zero."
        raise InputError(f"{reading.table.source} has no rows that can be used. {why}")


def _dropped_notices(reading: Reading) -> list[str]:
    return [
        f"Dropped row{'s' * (len(rows) > 1)} {_stretches(rows)}: {reason}."
        for reason, rows in reading.dropped.items()
    ]


def _stretches(rows: Sequence[int]) -> str:
    runs = itertools.groupby(enumerate(sorted(rows)), lambda pair: pair[1] - pair[0])
    ends = [[row for _, row in run] for _, run in itertools.islice(runs, _MOST_STRETCHES_SHOWN)]
    shown = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in ends)
    more = len(rows) - sum(map(len, ends))
    return f"{shown} and {more:,} more, which playjax data --json lists" if more else shown
