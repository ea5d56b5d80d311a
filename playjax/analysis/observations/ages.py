"""Each row's age, from a number or from the age that the user gives for its class."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from playjax.analysis.observations import words as w
from playjax.analysis.observations.reading import Reading, listed
from playjax.analysis.observations.roles import AGE, AGE_CLASS, UNIT_ALONE, fit_to_role
from playjax.dp.parameters import read_number
from playjax.errors import InputError
from playjax.io.cells import is_missing, tidied
from playjax.io.numerals import looks_numeric
from playjax.io.table_reader import first_row

AGE_FROM, AGE_TO = "age_from", "age_to"

Classes = dict[str, tuple[float, float]]

_MOST_SUMMARY_ROWS = 3  # at the foot of a table
_SUMMARY_LABELS = {"total", "totals", "sum", "mean", "average", "all", "grand total"}


def read_classes(given: Any) -> Classes:
    """Each class's first and last age, by its name in lower case. NaN leaves a class out."""
    if not isinstance(given, Mapping):
        raise InputError("age_classes should give ages by class, as in {'infant': (0, 12)}.")
    classes = {}
    for name, ages in given.items():
        key = tidied(str(name)).casefold()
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


def find_age(reading: Reading, classes: Classes) -> None:
    columns = reading.columns
    if not ((classes and columns.find(AGE, AGE_CLASS)) or columns.find(AGE)):
        vague = [h for h in reading.table.header.values() if w.words(h) & w.AGE_WORDS - {"d", "in"}]
        doubt = f" ({listed(vague)} could be a date)" if vague else ""
        reading.lacks.append(f"It has no age column{doubt}. Name one with --column age=HEADER.")
    elif AGE not in columns.stated and fit_to_role(columns.header(AGE), AGE) == UNIT_ALONE:
        reading.notices.append(
            f"{columns.header(AGE)!r} is read as the age. If it is not, use --column age=HEADER."
        )


def drop_rows_without_age(reading: Reading, classes: Classes) -> None:
    reading.drop_missing(AGE)
    names = _folded(reading)
    summaries = _SUMMARY_LABELS - classes.keys()
    reading.drop(names.isin(summaries), "it sums up other rows")
    headers = {reading.table.header[reading.columns.used[AGE][0]].casefold()} - classes.keys()
    reading.drop(names.isin(headers), "it repeats the headers")
    labels = reading.table.text(next(iter(reading.table.header))).map(str.casefold)
    is_summary = labels.isin(summaries - {"all"})
    if not is_summary.iloc[:-_MOST_SUMMARY_ROWS].any():
        reading.drop(is_summary, "it sums up other rows")
    left_out = [name for name, (first, _) in classes.items() if math.isnan(first)]
    reading.drop(names.isin(left_out), "its age class is left out")


def read_ages(reading: Reading, classes: Classes) -> pd.DataFrame:
    """The column `age`; and `age_from` and `age_to`, if some class covers a span of ages."""
    [column] = reading.columns.used[AGE]
    names = _folded(reading)
    is_class = fit_to_role(reading.table.header[column], AGE) == AGE_CLASS
    unknown, plain = ~names.isin(list(classes)), pd.Series(dtype=float)
    if not is_class and any(map(looks_numeric, names[unknown].unique())):
        plain = reading.table.only(unknown).numbers(column)
        reading.refuse_negative(plain, column)
    elif unknown.any():
        lacking = reading.labels(column)[unknown].unique()
        raise InputError(
            f"{reading.table.where(first_row(unknown), column)}: these age classes have no ages: "
            f"{listed(lacking)}. Give each its own with --age-class CLASS=AGE or CLASS=FROM:TO, "
            "or leave it out with CLASS=NA."
        )
    ends = (names.map({k: span[i] for k, span in classes.items()}).astype(float) for i in (0, 1))
    first, last = (end.fillna(plain) for end in ends)
    spans = {AGE_FROM: first, AGE_TO: last} if (last > first).any() else {}
    return pd.DataFrame({AGE: (first + last) / 2} | spans, dtype=float)


def _folded(reading: Reading) -> pd.Series:
    return reading.table.text(reading.columns.used[AGE][0]).map(str.casefold)
