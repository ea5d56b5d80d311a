"""Each row's age, from a number or from the age that the user gives for its class."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from playjax.analysis.observations.columns import (
    AGE,
    AGE_CLASS,
    AGE_WORDS,
    UNIT_ALONE,
    rank_header,
    show_names,
    split_words,
)
from playjax.analysis.observations.field_table import FieldTable
from playjax.dp.parameters import read_number
from playjax.errors import InputError
from playjax.io.cells import clean_text, is_missing, looks_numeric
from playjax.io.table_reader import first_row

AGE_FROM, AGE_TO = "age_from", "age_to"

AgeClassRanges = dict[str, tuple[float, float]]

_MOST_SUMMARY_ROWS = 3  # at the foot of a table
_SUMMARY_LABELS = {"total", "totals", "sum", "mean", "average", "all", "grand total"}


def read_classes(given: Any) -> AgeClassRanges:
    """Each class's first and last age, by its name in lower case. NaN leaves a class out."""
    if not isinstance(given, Mapping):
        raise InputError("age_classes should give ages by class, as in {'infant': (0, 12)}.")
    classes = {}
    for name, ages in given.items():
        key = clean_text(str(name)).casefold()
        if key in classes:
            raise InputError(f"The age class {name!r} is given twice. Give it once.")
        if ages is None or (isinstance(ages, str) and is_missing(ages.strip())):
            classes[key] = (math.nan, math.nan)
            continue
        parts = ages.split(":") if isinstance(ages, str) else ages
        parts = parts if isinstance(parts, list | tuple) else [parts]
        ends = [float(read_number(f"the age of the class {name!r}", part)) for part in parts]
        if len(ends) not in (1, 2) or not 0 <= ends[0] <= ends[-1] < math.inf:
            raise InputError(
                f"The age class {name!r} cannot be {ages!r}. Give an age, or FROM:TO, 0 or more."
            )
        classes[key] = (ends[0], ends[-1])
    return classes


def find_age(field: FieldTable, classes: AgeClassRanges) -> None:
    columns = field.columns
    if not ((classes and columns.assign(AGE, AGE_CLASS)) or columns.assign(AGE)):
        vague = [h for h in field.table.header.values() if split_words(h) & AGE_WORDS - {"d", "in"}]
        hint = f" ({show_names(vague)} could be a date)" if vague else ""
        field.faults.append(f"It has no age column{hint}. Name one with --column age=HEADER.")
    elif AGE not in columns.stated and rank_header(columns.header(AGE), AGE) == UNIT_ALONE:
        field.notices.append(
            f"{columns.header(AGE)!r} is read as the age. If it is not, use --column age=HEADER."
        )


def drop_rows_without_age(field: FieldTable, classes: AgeClassRanges) -> None:
    field.drop_missing(AGE)
    names = field.text(AGE).map(str.casefold)
    summaries = _SUMMARY_LABELS - classes.keys()
    field.drop(names.isin(summaries), "it sums up other rows")
    headers = {field.columns.header(AGE).casefold()} - classes.keys()
    field.drop(names.isin(headers), "it repeats the headers")
    labels = field.table.text(next(iter(field.table.header))).map(str.casefold)
    is_summary = labels.isin(summaries - {"all"})
    if not is_summary.iloc[:-_MOST_SUMMARY_ROWS].any():
        field.drop(is_summary, "it sums up other rows")
    left_out = [name for name, (first, _) in classes.items() if math.isnan(first)]
    field.drop(names.isin(left_out), "its age class is left out")


def read_ages(field: FieldTable, classes: AgeClassRanges) -> pd.DataFrame:
    """The column `age`; and `age_from` and `age_to`, if some class covers a span of ages."""
    [column] = field.columns.used[AGE]
    names = field.text(AGE).map(str.casefold)
    is_class = rank_header(field.table.header[column], AGE) == AGE_CLASS
    unknown, numbers = ~names.isin(list(classes)), pd.Series(dtype=float)
    if not is_class and any(map(looks_numeric, names[unknown].unique())):
        numbers = field.table.only(unknown).numbers(column)
        field.refuse_negative(numbers, column)
    elif unknown.any():
        lacking = field.labels(column)[unknown].unique()
        raise InputError(
            f"{field.table.where(first_row(unknown), column)}: these age classes have no ages: "
            f"{show_names(lacking)}. Give each its own with --age-class CLASS=AGE or "
            "CLASS=FROM:TO, or leave it out with CLASS=NA."
        )

    def ages_at(end: int) -> pd.Series:
        by_class = {name: ends[end] for name, ends in classes.items()}
        return names.map(by_class).astype(float).fillna(numbers)

    first, last = ages_at(0), ages_at(1)
    spans = {AGE_FROM: first, AGE_TO: last} if (last > first).any() else {}
    return pd.DataFrame({AGE: (first + last) / 2} | spans, dtype=float)
