"""BORIS's export of aggregated events."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd

from playjax.analysis.observations.reading import Reading
from playjax.analysis.observations.roles import AMOUNT, TOTAL
from playjax.analysis.observations.watches import once_for_each
from playjax.io.numerals import looks_numeric

_MARKS = ("Observation id", "Behavior type", "Duration (s)")
_LENGTHS = ("Total length", "Total duration", "Media duration (s)", "Coding duration")
_NOBODY = ("no focal subject", "")


def is_boris(reading: Reading) -> bool:
    return all(reading.columns.titled(header) for header in _MARKS)


def find_durations(reading: Reading) -> None:
    reading.columns.used.setdefault(AMOUNT, reading.columns.titled("Duration (s)")[:1])
    # BORIS writes three decimals and never groups thousands, so 1.125 leaves no doubt.
    has_commas = reading.table.text(reading.columns.used[AMOUNT][0]).str.contains(",").any()
    mark = reading.table.decimal or ("," if has_commas else ".")
    reading.table = dataclasses.replace(reading.table, decimal=mark)
    if _is_point(reading).all():
        reading.lacks.append("It has only point events, which take no time. Export state events.")


def read_states(
    reading: Reading, keys: pd.DataFrame, doing: Mapping[str, pd.Series], unseen: pd.Series
) -> pd.DataFrame:
    """Each row's seconds of each activity, and an observation's length once for each subject.

    Args:
        doing: For each activity, its rows.
        unseen: The rows whose time is taken out of the total.
    """
    columns = reading.columns
    watch = keys.assign(observation=reading.table.text(columns.titled("Observation id")[0]))
    unpaired = reading.table.text(columns.used[AMOUNT][0]).str.upper() == "UNPAIRED"
    reading.drop(unpaired, "its state was never stopped")
    watch = watch[~unpaired]
    for column in columns.titled("Subject")[:1]:
        named = ~reading.labels(column).str.casefold().isin(_NOBODY)
        watch["subject"] = reading.labels(column).where(named, "")
        beside_others = named.groupby(watch["observation"]).transform("any")
        reading.drop(~named & beside_others, "it has no subject, and its observation has some")
    watch, seconds = (
        watch.loc[reading.table.cells.index],
        reading.quantities(columns.used[AMOUNT][0]),
    )
    is_timed = ~_is_point(reading) & seconds.notna()

    def time_in(chosen: pd.Series) -> pd.Series:
        return _without_overlaps(reading, watch, seconds.where(is_timed & chosen[watch.index], 0))

    rows = pd.DataFrame({name: time_in(chosen) for name, chosen in doing.items()})
    length, away = _lengths(reading), time_in(unseen)
    known, total = length.notna(), pd.Series(0.0, watch.index)
    if known.any():
        parts = rows.add(away, axis=0)[known]
        total[known] = once_for_each(reading, watch[known], length[known], parts) - away[known]
    if not known.all():
        total[~known] = time_in(~unseen)[~known]
        reading.notices.append("Where an observation has no length, its total is the time coded.")
    # These rows add no time, but they have shown that their subjects were watched.
    reading.drop(_is_point(reading), "it is a point event, which takes no time")
    reading.drop(~is_timed, "it has no duration")
    return rows.assign(**{TOTAL: total})


def _is_point(reading: Reading) -> pd.Series:
    return reading.table.text(reading.columns.titled("Behavior type")[0]).str.upper() == "POINT"


def _lengths(reading: Reading) -> pd.Series:
    """For each row, the first length that is a number. Several media give a list, which is not."""
    columns, length = reading.columns, pd.Series(np.nan, reading.table.cells.index)
    if TOTAL in columns.stated:
        unit = reading.seconds_in(columns.used[TOTAL][0]) or 1
        return unit * reading.summed(TOTAL)
    for column in columns.titled(*_LENGTHS):
        if (fills := length.isna() & reading.table.text(column).map(looks_numeric)).any():
            length[fills] = reading.table.only(fills).numbers(column)
            columns.used.setdefault(TOTAL, []).append(column)
    return length


def _without_overlaps(reading: Reading, watch: pd.DataFrame, seconds: pd.Series) -> pd.Series:
    """Each event's seconds, less any that an earlier event of the same watch has covered."""
    starts = reading.columns.titled("Start (s)")
    if not starts or not all(map(looks_numeric, reading.table.text(starts[0]).unique())):
        return seconds
    start = reading.table.numbers(starts[0])[seconds > 0].sort_values(kind="stable")
    stop, by = start + seconds[start.index], [watch[key][start.index] for key in watch]
    covered = (stop.groupby(by).cummax().groupby(by).shift() - start).fillna(0)
    overlap = covered.where(covered > 1e-6, 0).reindex(seconds.index, fill_value=0)
    if overlap.any():
        reading.notices.append("States that overlap are counted once.")
    return seconds - np.minimum(overlap, seconds)
