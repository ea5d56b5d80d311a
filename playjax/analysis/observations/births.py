"""Ages from the date of each observation and the date of the animal's birth."""

import pandas as pd

from playjax.analysis.observations.animals import AnimalTable
from playjax.analysis.observations.columns import ANIMAL, BORN, DATE
from playjax.analysis.observations.field_table import FieldTable
from playjax.analysis.observations.identity import is_unnamed
from playjax.analysis.observations.words import show_names
from playjax.errors import unknown_name
from playjax.io.dates import DateStyle, read_dates, show_day
from playjax.io.table_reader import TextTable

DAYS_IN = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}


def read_age_unit(given: object) -> str:
    unit = str(given).strip().lower().removesuffix("s") + "s"
    if unit not in DAYS_IN:
        raise unknown_name("unit of age", given, DAYS_IN)
    return unit


def has_dates(field: FieldTable, animals: AnimalTable | None) -> bool:
    """Whether the usual headers of a date and of a birth are both there."""
    has_born = field.columns.candidates(BORN) or (animals and animals.columns.candidates(BORN))
    return bool(has_born and (field.columns.candidates(DATE) or _date_parts(field)))


def find_dates(field: FieldTable, animals: AnimalTable | None) -> None:
    columns = field.columns
    if not columns.assign(DATE) and (parts := _date_parts(field)):
        columns.used[DATE] = parts
    if DATE not in columns.used:
        field.faults.append(
            "It has no age, and no date of observation. Name one with --column age=HEADER or "
            "--column date=HEADER."
        )
    if not (animals and animals.wants_born):
        columns.assign(BORN)
    if animals and BORN not in columns.stated:
        animals.columns.assign(BORN)
    if BORN not in columns.used and not (animals and BORN in animals.columns.used):
        remedy = ", or give a table of animals with --animals FILE"
        if animals:
            remedy = f"; {animals.table.source} has {show_names(animals.table.header.values())}"
        field.faults.append(
            f"No date of birth is found. Name it with --column born=HEADER{remedy}."
        )


def read_ages_from_dates(
    field: FieldTable, animals: AnimalTable | None, style: DateStyle, unit: str
) -> pd.Series:
    """Whole days since birth, in `unit`. Rows of an animal whose birth is unknown are dropped."""
    used = field.columns.used
    table, column = field.table, used[DATE][0]
    if len(used[DATE]) > 1:
        table = _with_whole_date(field)
        column = max(table.header)
    seen, *births = read_dates(table, [column, *used.get(BORN, [])], style)
    if animals and BORN in animals.columns.used:
        births.append(animals.births(field, style))
    born, named = births[0].fillna(births[-1]), _animal_columns(field)
    names = field.labels(named[0]) if named else pd.Series("", born.index)

    def who(row: int) -> str:
        return repr(names[row]) if names[row] else "the animal"

    def refuse_other_birth(other: pd.Series, where: str) -> None:
        field.refuse(
            (born - other).abs() > 0,
            used[BORN][0],
            lambda row: (
                f"{who(row)} is born on {show_day(born[row])} here, and on "
                f"{show_day(other[row])} in {where}. Mend one."
            ),
        )

    if BORN in used and animals:
        refuse_other_birth(births[-1], animals.table.source)
    if BORN in used and ANIMAL in used:
        first = born.groupby(names).transform("first").mask(is_unnamed(names), born)
        refuse_other_birth(first, "an earlier row")
        born = first
    field.refuse(
        seen < born,
        used[DATE][0],
        lambda row: (
            f"{who(row)} is seen on {show_day(seen[row])}, before its birth on "
            f"{show_day(born[row])}. Mend one of the dates."
        ),
    )
    unborn = show_names(filter(None, names[born.isna()].unique()))
    field.drop(born.isna(), f"the date of birth is missing{f' for {unborn}' * bool(unborn)}")
    return ((seen - born) / DAYS_IN[unit]).dropna()


def _animal_columns(field: FieldTable) -> list[int]:
    return field.columns.used.get(ANIMAL) or field.columns.candidates(ANIMAL)


def _date_parts(field: FieldTable) -> list[int]:
    parts = field.columns.with_headers("year", "month", "day")
    return parts if len(parts) == 3 else []


def _with_whole_date(field: FieldTable) -> TextTable:
    """The table with a last column that joins those of the year, the month and the day."""
    parts = (
        field.table.text(n).str.replace(r"[.,]0*$", "", regex=True)
        for n in field.columns.used[DATE]
    )
    year, month, day = parts
    return field.table.with_column(
        f"{field.columns.header(DATE)} (yy/mm/dd)", year + "/" + month + "/" + day
    )
