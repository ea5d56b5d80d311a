"""Tables with a behaviour column: a row for each scan or bout, and BORIS's aggregated export."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from playjax.analysis.field import words as w
from playjax.analysis.field.reading import Reading, listed
from playjax.analysis.field.roles import AGE, AMOUNT, BEHAVIOUR, TOTAL
from playjax.errors import InputError, unknown_name
from playjax.tables.numerals import looks_numeric
from playjax.tables.reading import first_row, tidied

SCANS, BOUTS, BORIS = "scans", "bouts", "BORIS"
MISSING, OTHER = "missing", "other"

_BORIS_MARKS = ("Observation id", "Behavior type", "Duration (s)")
_BORIS_LENGTHS = ("Total length", "Total duration", "Media duration (s)", "Coding duration")
_NOBODY = "no focal subject"
_NEGATIONS = {"no", "non", "not"}
_UNSEEN = {"oos", "out of sight", "out of view", "not visible", "not seen", "unknown", "absent"}


def is_boris(reading: Reading) -> bool:
    return all(reading.columns.titled(header) for header in _BORIS_MARKS)


def read_codes(given: Any, activities: Sequence[str]) -> dict[str, str]:
    """What each stated code means, by the code in lower case."""
    if not isinstance(given, Mapping):
        raise InputError("codes should give behaviours by activity, as in {'play': ['SP', 'OP']}.")
    known, meanings = {name.casefold(): name for name in (*activities, MISSING, OTHER)}, {}
    for name, codes in given.items():
        if (meaning := known.get(str(name).strip().casefold())) is None:
            raise unknown_name("activity", name, known.values())
        for code in codes if isinstance(codes, list | tuple | set) else [codes]:
            if (key := tidied(str(code)).casefold()) in meanings:
                raise InputError(f"The code {code!r} is given twice. Give it one meaning.")
            meanings[key] = meaning
    return meanings


def interpret(
    reading: Reading, activities: Sequence[str], stated: Mapping[str, str]
) -> dict[str, str]:
    """What each behaviour in the table means: an activity, `missing` or `other`."""
    columns, main = reading.columns, activities[0]
    if not columns.find(BEHAVIOUR):
        reading.lacks.append("It has no behaviour column. Name one with --column behaviour=HEADER.")
        return {}
    [column] = columns.used[BEHAVIOUR]
    codes = [code for code in reading.labels(column).unique() if code]
    for code in stated.keys() - {code.casefold() for code in codes}:
        raise InputError(f"In {reading.table.path}, {listed([code])} is not among {listed(codes)}.")
    guessed = [activity for activity in activities if activity not in stated.values()]
    meanings = {code: stated.get(code.casefold()) or _guess(code, guessed) for code in codes}
    others = [code for code in codes if meanings[code] == OTHER and code.casefold() not in stated]
    said = {code: w.words(code, main) for code in others if main in guessed}
    if unsure := [code for code in said if main in said[code] and not said[code] & _NEGATIONS]:
        reading.lacks.append(
            f"It is not clear whether these count as {main}: {listed(unsure)}. Name all that do "
            f"with --code {main}=CODE."
        )
    elif main not in meanings.values():
        reading.lacks.append(
            f"No behaviour in {reading.table.header[column]!r} is {main}; they are "
            f"{listed(codes)}. Name those that are with --code {main}=CODE."
        )
    if unseen := [code for code in others if code.casefold() in _UNSEEN]:
        reading.notices.append(
            f"The total includes {listed(unseen)}. To leave such rows out, use --code missing=CODE."
        )
    if is_boris(reading) and _is_point(reading).all():
        reading.lacks.append("It has only point events, which take no time. Export state events.")
    return meanings


def read_events(
    reading: Reading, keys: pd.DataFrame, activities: Sequence[str], meanings: Mapping[str, str]
) -> tuple[pd.DataFrame, str, bool]:
    """Each row's part of the total and of each activity; the form; and whether those are counts.

    Args:
        keys: Each row's age, and its group and animal if there are any.
    """
    columns, boris = reading.columns, is_boris(reading)
    if boris:
        columns.used.setdefault(AMOUNT, columns.titled("Duration (s)")[:1])
    elif TOTAL not in columns.stated:
        columns.find(AMOUNT)
    folded = {code.casefold(): meaning for code, meaning in meanings.items()}
    codes = reading.table.text(columns.used[BEHAVIOUR][0])
    meaning = codes.map({code: folded[code.casefold()] for code in codes.unique()})
    amount = pd.Series(1.0, codes.index)
    if AMOUNT in columns.used:
        amount = reading.quantities(columns.used[AMOUNT][0])
    if boris:
        rows = _boris_rows(reading, keys, activities, meaning, amount)
        return rows, BORIS, False
    reading.drop_missing(AMOUNT)
    reading.drop(meaning == MISSING, "its behaviour is marked as missing")
    kept = reading.table.cells.index
    rows = pd.DataFrame({TOTAL: amount} | {a: amount.where(meaning == a, 0) for a in activities})
    rows = rows.loc[kept]
    if TOTAL in columns.stated:
        rows[TOTAL] = _once_for_each(reading, keys.loc[kept], rows, activities)
    if AMOUNT not in columns.used:
        return rows, SCANS, True
    is_timed = w.words(columns.header(AMOUNT)) & w.TIME or (rows % 1 > 0).any(axis=None)
    return rows, BOUTS if is_timed else SCANS, not is_timed


def _guess(code: str, activities: Sequence[str]) -> str:
    return next((a for a in activities if w.words(code, a) - w.KINDS == {a}), OTHER)


def _is_point(reading: Reading) -> pd.Series:
    return reading.table.text(reading.columns.titled("Behavior type")[0]).str.upper() == "POINT"


def _boris_rows(
    reading: Reading,
    keys: pd.DataFrame,
    activities: Sequence[str],
    meaning: pd.Series,
    amount: pd.Series,
) -> pd.DataFrame:
    """The total is an observation's length, once for each subject that appears in it."""
    columns, table = reading.columns, reading.table
    watch = keys.assign(observation=table.text(columns.titled("Observation id")[0]))
    for column in columns.titled("Subject")[:1]:
        watch["subject"] = reading.labels(column)
        named = watch["subject"].str.casefold() != _NOBODY
        beside_others = named.groupby(watch["observation"]).transform("any")
        reading.drop(~named & beside_others, "it has no subject, and its observation has some")
    # A dropped event still shows that its subject was watched.
    watch = watch.loc[reading.table.cells.index]
    timed = ~_is_point(reading) & amount.loc[watch.index].notna()
    amount, meaning = amount.loc[watch.index].where(timed, 0), meaning.loc[watch.index]
    rows = pd.DataFrame(
        {name: _without_overlaps(reading, watch, amount, meaning == name) for name in activities}
    )
    lengths = [n for n in columns.titled(*_BORIS_LENGTHS) if _is_all_numbers(reading, n)]
    if TOTAL in columns.used or lengths:
        columns.used.setdefault(TOTAL, lengths[:1])
        unseen = _without_overlaps(reading, watch, amount, meaning == MISSING)
        total = _once_for_each(reading, watch, rows.assign(missing=unseen), activities) - unseen
    else:
        total = _without_overlaps(reading, watch, amount, meaning != MISSING)
        reading.notices.append(
            "No column gives an observation's length, so the total is the time coded."
        )
    reading.drop(_is_point(reading), "it is a point event, which takes no time")
    reading.drop(~timed, "it has no duration")
    return rows.assign(**{TOTAL: total})


def _is_all_numbers(reading: Reading, column: int) -> bool:
    return all(map(looks_numeric, reading.table.text(column).unique()))


def _without_overlaps(
    reading: Reading, watch: pd.DataFrame, amount: pd.Series, chosen: pd.Series
) -> pd.Series:
    """The chosen events' durations, less any time that an earlier one of them has covered."""
    amount, starts = amount.where(chosen, 0), reading.columns.titled("Start (s)")
    if not starts or not _is_all_numbers(reading, starts[0]):
        return amount
    start = reading.table.numbers(starts[0])[amount > 0].sort_values(kind="stable")
    stop, by = start + amount[start.index], [watch[key][start.index] for key in watch]
    covered = (stop.groupby(by).cummax().groupby(by).shift() - start).fillna(0)
    overlap = covered.where(covered > 1e-6, 0).reindex(amount.index, fill_value=0)
    if overlap.any() and (notice := "States that overlap are counted once.") not in reading.notices:
        reading.notices.append(notice)
    return amount - np.minimum(overlap, amount)


def _once_for_each(
    reading: Reading, watch: pd.DataFrame, rows: pd.DataFrame, activities: Sequence[str]
) -> pd.Series:
    """A total that every row of one watch repeats, kept on only the first of them."""
    [column, *others] = reading.columns.used[TOTAL]
    total = sum(map(reading.quantities, others), reading.quantities(column))
    by = [watch[key] for key in watch]
    first = total.groupby(by).transform("first")
    reading.refuse(
        total != first,
        column,
        lambda row: (
            f"the total is {total[row]:.12g}, and other rows of this {AGE} and observation "
            "give another. Make them agree."
        ),
    )
    unseen = rows.get(MISSING, 0)
    for activity in activities:
        summed = (rows[activity] + unseen).groupby(by).transform("sum")
        if (excess := summed > total * (1 + 1e-9) + 1e-3).any():
            row = first_row(excess)
            raise InputError(
                f"{reading.table.where(row, column)}: {activity} adds up to {summed[row]:.12g}, "
                f"which is more than the total, {total[row]:.12g}. Mend it."
            )
    return total.where(~watch.duplicated(), 0)
