"""`read_observations`: from a table of field data to rows of activity by age."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from playjax.analysis.observations import (
    ages,
    behaviours,
    boris,
    boris_events,
    budgets,
    identity,
    logs,
)
from playjax.analysis.observations.amounts import find_amount
from playjax.analysis.observations.animals import AnimalTable
from playjax.analysis.observations.births import read_age_unit, read_ages_from_dates
from playjax.analysis.observations.boris_budgets import read_time_budget
from playjax.analysis.observations.columns import (
    AGE,
    AMOUNT,
    ANIMAL,
    BEHAVIOUR,
    BORN,
    DATE,
    GROUP,
    MISSING,
    ROLES,
    TOTAL,
    UNUSED,
    rank_header,
    read_roles,
)
from playjax.analysis.observations.covariates import claim_covariates, read_covariate
from playjax.analysis.observations.field_table import FieldTable, show_runs
from playjax.analysis.observations.observations_result import Observations
from playjax.analysis.observations.sessions import require_filled_in
from playjax.analysis.observations.words import mentions, show_names
from playjax.errors import InputError, unknown_name
from playjax.io.dates import read_date_style
from playjax.io.table_reader import TextTable, frame_to_table, read_table

FORMS = (*budgets.FORMS, logs.SCANS)
USUAL_ACTIVITIES = ("play", "forage", "rest")

_ROLES_SOUGHT = (AGE, DATE, TOTAL, BEHAVIOUR, AMOUNT)
_LISTED = ", which playjax data --json lists"


def read_observations(
    source: Any,
    *,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    form: str | None = None,
    age_classes: Mapping[str, Any] | None = None,
    codes: Mapping[str, str | Sequence[str]] | None = None,
    activities: Sequence[str] | str = USUAL_ACTIVITIES,
    covariates: Sequence[str | int] | str | None = (),
    find_animals: bool = True,
    animals: Any = None,
    age_unit: str | None = None,
    date_order: str | None = None,
    date_system: int | str | None = None,
    sheet: str | None = None,
    animals_sheet: str | None = None,
    decimal: str | None = None,
) -> Observations:
    """Read field data on activity by age.

    These columns are found by their headers:

    - `age`: `age`, with or without a unit; else `days`, `weeks`, `months` or `years`; else `age
      class`, `class` or `stage`. Never `year`, which may be a date.
    - `date`: `date`, `observation date`, or `year`, `month` and `day`.
    - `born`: `born`, `birth date`, `dob` and the like.
    - `total`: `total`, `scans`, `samples`, `n`, `observation time` and the like.
    - `play`: `play`, with words of measure such as `count`, `seconds`, `total` or `%`. A rival with
      other values, such as `pl` beside `n_play`, gets a question.
    - `behaviour`: `behaviour`, `behavior`, `activity` or `state`.
    - `amount`, beside a behaviour: `count`, `n`, `frequency` or `duration`. One that is constant
      within sessions may be their length, and gets a question.
    - `session`: what tells apart the watches at one age, each with its own total. Animals always
      do; a date or a session's number does if the totals show it.
    - `animal`: `animal`, `individual`, `focal`, `subject`, `participant`, `id`, `name` and the
      like; else `actor`, `identity`, `bird_id` and the like. Never a column of yes and no. Two that
      sort the rows differently get a question.

    What an activity's column holds is read from its header and its values:

    - With `%`, `percent`, `proportion` or a unit of time in its header, or `%` in its cells, it
      holds what that says.
    - Yes and no are scans. Beside a total they get a question, as do 1 and 0 unless they are a few
      counts of scans.
    - Whole numbers are counts; or durations, if a header speaks of time or the totals are
      fractional.
    - Fractions from 0 to 1 are proportions. If they could be hours or minutes of the total, they
      get a question.
    - Fractions above 1 are durations. If they could be percentages, they get a question.

    Animals are told apart thus:

    - `Oda` and `ODA` are one animal, as are `7`, `07` and `7.0`.
    - A row with a blank, or a placeholder such as `?`, `unknown` or `No focal subject`, is taken as
      independent. It is an error if half the cells are blank. With a table of `animals`, a blank
      drops the row.
    - Numbers that mostly recur in each `group` or `troop` are different animals, named as in `7
      (north)`, with a notice. Making the troop `unused` rules that out.
    - Any other name under two troops, herds, sites or the like gets a question, since the animal
      may have moved.
    - With no column of animals, a notice names any unused ones in which labels repeat.

    Dates may be numbers, Excel's dates, or have the month's name in English, French, German,
    Spanish, Portuguese, Italian or Dutch. A year of two digits is the latest such year, up to next
    year. The time of day is ignored. A month is 30.4375 days, and a year 365.25.

    Args:
        source: A CSV, TSV or xlsx file; a DataFrame; or a dict of columns.
        columns: Headers by role, where they are not plain: `age`, `date`, `born`, `total`, an
            activity, `behaviour`, `amount`, `group`, `animal`, `session`, `missing` or `unused`.
            Several for the total or an activity are added up.
        form: What an activity's column holds: `"counts"`, `"durations"`, `"proportions"` or
            `"percentages"`. Or `"scans"`, if each row is one scan.
        age_classes: For each class an age, `(from, to)`, or `None` to leave it out.
        codes: The behaviours that count as each activity, as `"missing"` or as `"other"`.
        activities: What to read. The first is required. The others are read if they are present
            and pass the same checks.
        covariates: The headers of columns of numbers to keep, for a fit's `covariates`.
        find_animals: Whether to look for the animals' column by its header, if none is named.
        animals: A table with a row for each animal, of any kind that `source` can be. It can give
            the date of birth, the group, the age or a covariate.
        age_unit: For ages from dates, `"days"` (the default), `"weeks"`, `"months"` or `"years"`.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, if the dates could be read in several orders.
        date_system: 1904, if serial numbers count from that year and the file does not say so.
        sheet: The worksheet, if several would do.
        animals_sheet: The same, for `animals`.
        decimal: The decimal mark, if it is ambiguous.
    """
    names = [activities] if isinstance(activities, str) else list(dict.fromkeys(activities))
    if not names or set(names) & {*ROLES, behaviours.OTHER}:
        raise InputError(f"Name one activity or more, and call none of them {show_names(ROLES)}.")
    if form is not None and (form := str(form).strip().lower()) not in FORMS:
        raise unknown_name("form", form, FORMS)
    stated, classes = read_roles(columns or {}, names), ages.read_classes(age_classes or {})
    meanings = behaviours.read_codes(codes or {}, names)
    unit = read_age_unit("days" if age_unit is None else age_unit)
    style = read_date_style(date_order, date_system, is_strict=animals is None)

    # An animal's own columns must not lead the search to the sheet of animals.
    own = {r: h for r, h in stated.items() if animals is None or r not in (BORN, GROUP, ANIMAL)}
    table = _load_table(source, own, [*names, *_ROLES_SOUGHT], sheet, decimal)
    if export := boris.export_kind(table):
        table = boris.prepare(table)
    listed = _load_animals(animals, table, stated, animals_sheet, decimal)
    field = FieldTable(table, listed.left_over if listed else stated, names)
    if listed:
        listed.join(field)

    kept = claim_covariates(field, covariates, listed)
    ages.find_age(field, classes, listed, has_unit=age_unit is not None)
    by_event = _has_a_row_for_each_event(field, names[0], bool(meanings), export)
    export = export if by_event else None
    if by_event:
        meanings = _find_event_columns(field, names, meanings, form, export)
        names = [name for name in names if name in meanings.values()]
    elif (found := budgets.find_budget_columns(field, names))[:1] == names[:1]:
        names = found
    else:
        fault = f"It has no column for {names[0]}, which --column {names[0]}=HEADER would name."
        field.faults.append(behaviours.ask_for_behaviours(field, fault, names[0], {}))
    if field.faults:
        raise field.error(*field.faults)

    ages.drop_rows_of_no_animal(field, classes)
    if export:
        boris.drop_rows_without_subject(field)
    if by_event:
        session = [boris.text_under(field, "Observation id"), boris.subjects(field)]
        when = field.columns.used.get(AGE) or field.columns.used[DATE]
        require_filled_in(field, when[0], session if export else [])
    if listed:
        field.drop_missing(ANIMAL)
        listed.require_each_once(field)
    ages.drop_rows_without_age(field, classes)
    for role in (GROUP, *([] if by_event else [TOTAL] * (form != logs.SCANS) + names[:1])):
        field.drop_missing(role)
    _require_rows(field, field.table.cells)
    is_dated = DATE in field.columns.used
    if is_dated:
        keys = read_ages_from_dates(field, listed, style, unit).to_frame(AGE)
        _require_rows(field, keys)
    else:
        keys = ages.read_ages(field, classes)
    if find_animals and ANIMAL not in field.columns.used:
        identity.find_animal_column(field)
    if GROUP in field.columns.used:
        keys[GROUP] = field.labels(field.columns.used[GROUP][0])
    if ANIMAL in field.columns.used:
        keys[ANIMAL] = identity.read_animals(field, may_split=find_animals and not listed)
    keys = keys.assign(**{name: read_covariate(field, n) for name, n in kept.items()})

    has_total = TOTAL in field.columns.used and field.columns.header(TOTAL).lower() == TOTAL
    is_told = bool(form) or TOTAL in stated or has_total
    if by_event:
        amounts, form, counted = _read_by_event(field, keys, names, meanings, form, export)
    else:
        for name in names:
            with field.checking(name):
                budgets.require_no_rival(field, name)
        if form == logs.SCANS or (not form and budgets.is_one_zero(field, names[0])):
            amounts, form, counted = budgets.read_one_zero(field, names), logs.SCANS, True
        else:
            amounts, form, counted = budgets.read_budgets(field, names, form)
    rows, names = keys.join(amounts, how="inner"), [k for k in names if k not in field.unread]
    if form not in budgets.FORMS:
        rows = rows.groupby(list(keys), as_index=False).sum()
        rows = rows[rows[TOTAL] > 1e-9]
        rows[names] = rows[names].clip(0, rows[TOTAL], axis=0)  # sums of seconds have rounded
    _require_rows(field, rows)
    if ANIMAL in rows:
        rows[ANIMAL] = rows[ANIMAL].mask(identity.is_unnamed(rows[ANIMAL]))
    elif find_animals and not export:
        identity.suggest_animal_column(field)
    if not is_told and (rows[names[0]] == rows[TOTAL]).all():
        raise field.error(
            f"Every row is all {names[0]}, so the time without it seems to be missing. Name the "
            "column of all the time observed with --column total=HEADER; or, if blanks mean none, "
            "write 0 in them."
        )

    for name, why in field.unread.items():
        field.columns.used.pop(name, None)
        field.notices.append(f"{name} is not read. {why}")
    used = {role: field.columns.header(role) for role in field.columns.used if role != UNUSED}
    if listed and BORN in listed.columns.used:
        used.setdefault(BORN, listed.columns.header(BORN))
    return Observations(
        rows[[AGE, TOTAL, *names, *keys.columns.drop(AGE)]].reset_index(drop=True),
        field.table.source,
        form,
        counted,
        used,
        field.columns.unused(),
        {a: [code for code in meanings if meanings[code] == a] for a in names if by_event},
        field.dropped,
        (*dict.fromkeys(field.notices), *_dropped_notices(field)),
        unit if is_dated else None,
        tuple(kept),
        field.unread,
    )


def _load_table(
    source: Any,
    stated: Mapping[str, Sequence[str]],
    roles: Sequence[str],
    sheet: str | None,
    decimal: str | None,
) -> TextTable:
    """The table under the headers that suit the most of these roles."""
    if isinstance(source, Mapping):
        try:
            source = pd.DataFrame(source)
        except ValueError as error:
            raise InputError(f"The columns do not make a table: {error}.") from None
    if isinstance(source, pd.DataFrame):
        return frame_to_table(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError("Give a table as a file's path, a DataFrame or a dict of columns.")
    named = {header.casefold() for headers in stated.values() for header in headers}

    def recognise(header: str) -> str | None:
        role = next((role for role in roles if rank_header(header, role) is not None), None)
        # A date stands in for an age, so a table of ages and dates alone is not taken for data.
        return header.casefold() if header.casefold() in named else AGE if role == DATE else role

    path = Path(source).expanduser()
    return read_table(path, recognise, named=named, sheet=sheet, decimal=decimal)


def _load_animals(
    source: Any,
    observed: TextTable,
    stated: Mapping[str, Sequence[str]],
    sheet: str | None,
    decimal: str | None,
) -> AnimalTable | None:
    if source is None:
        if sheet is not None or len(stated.get(ANIMAL, [])) > 1:
            raise InputError(
                "--animals-sheet, and a second column for animal, are for a table of animals. Give "
                "it with --animals FILE."
            )
        return None
    own = {role: stated[role] for role in (ANIMAL, BORN, GROUP) if role in stated}
    try:
        table = _load_table(source, own, [ANIMAL, BORN], sheet, decimal)
    except InputError as error:
        raise InputError(str(error).replace(" --sheet", " --animals-sheet")) from None
    if not isinstance(source, str | os.PathLike):
        table = dataclasses.replace(table, source="the table of animals")
    return AnimalTable(table, observed, stated)


def _has_a_row_for_each_event(
    field: FieldTable, activity: str, has_codes: bool, export: str | None
) -> bool:
    columns = field.columns
    if activity in columns.stated:
        if BEHAVIOUR in columns.stated or has_codes:
            raise InputError(f"Give either a column for {activity} or its behaviours, not both.")
        return False
    if BEHAVIOUR in columns.stated or has_codes or export:
        return True
    found = columns.candidates(BEHAVIOUR)
    if not (found and columns.candidates(activity)):
        return bool(found)
    return any(mentions(code, activity) for code in field.table.text(found[0]).unique())


def _find_event_columns(
    field: FieldTable,
    activities: Sequence[str],
    codes: Mapping[str, str],
    form: str | None,
    export: str | None,
) -> dict[str, str]:
    """Find the behaviours and their amounts. Returns what each behaviour means."""
    if form and (form != logs.SCANS or export == boris.TIME_BUDGET):
        raise InputError(f"--form {form} does not suit this table of behaviours. Leave it out.")
    if export:
        boris.find_columns(field, export)
    elif not form:
        find_amount(field)
    meanings = behaviours.interpret_codes(field, activities, codes)
    if export in (boris.AGGREGATED, boris.TABULAR):
        for name in (k for k in activities if k == activities[0] or k in meanings.values()):
            rows = behaviours.rows_with(field, meanings, name)
            boris_events.check_types(field, name, rows, are_scans=bool(form))
    return meanings


def _read_by_event(
    field: FieldTable,
    keys: pd.DataFrame,
    activities: Sequence[str],
    meanings: Mapping[str, str],
    form: str | None,
    export: str | None,
) -> tuple[pd.DataFrame, str, bool]:
    """Each row's part of the total and of each activity; the form; and whether those are counts."""
    if not export:
        return logs.read_events(field, keys, activities, meanings, form)
    doing = {name: behaviours.rows_with(field, meanings, name) for name in activities}
    unseen = behaviours.rows_with(field, meanings, MISSING)
    if form:
        return boris_events.read_scans(field, keys, doing, unseen), logs.SCANS, True
    if export == boris.TIME_BUDGET:
        return read_time_budget(field, keys, doing, unseen), boris.BORIS, False
    return boris_events.read_states(field, keys, doing, unseen, export), boris.BORIS, False


def _require_rows(field: FieldTable, rows: pd.DataFrame) -> None:
    if rows.empty:
        why = " ".join(_dropped_notices(field)) or "Every total is zero."
        raise InputError(f"{field.table.source} has no rows that can be used. {why}")


def _dropped_notices(field: FieldTable) -> list[str]:
    return [
        f"Dropped row{'s' * (len(rows) > 1)} {show_runs(rows, _LISTED)}: {reason}."
        for reason, rows in field.dropped.items()
    ]
