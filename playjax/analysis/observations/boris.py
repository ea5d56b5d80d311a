"""BORIS's export of aggregated events."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd

from playjax.analysis.observations.columns import AMOUNT, TOTAL
from playjax.analysis.observations.field_table import FieldTable
from playjax.io.cells import looks_numeric

_BORIS_HEADERS = ("Observation id", "Behavior type", "Duration (s)")
_LENGTH_HEADERS = ("Total length", "Total duration", "Media duration (s)", "Coding duration")
_NO_SUBJECT = ("no focal subject", "")


def is_boris(field: FieldTable) -> bool:
    return all(field.columns.with_headers(header) for header in _BORIS_HEADERS)


def find_durations(field: FieldTable) -> None:
    field.columns.used.setdefault(AMOUNT, field.columns.with_headers("Duration (s)")[:1])
    # BORIS writes three decimals and never groups thousands, so 1.125 is not ambiguous.
    has_commas = field.text(AMOUNT).str.contains(",").any()
    mark = field.table.decimal or ("," if has_commas else ".")
    field.table = dataclasses.replace(field.table, decimal=mark)
    if _is_point(field).all():
        field.faults.append("It has only point events, which take no time. Export state events.")


def read_states(
    field: FieldTable,
    keys: pd.DataFrame,
    by_activity: Mapping[str, pd.Series],
    out_of_sight: pd.Series,
) -> pd.DataFrame:
    """Each row's seconds of each activity, and an observation's length once for each subject.

    Args:
        by_activity: For each activity, its rows.
        out_of_sight: The rows whose time is taken out of the total.
    """
    columns = field.columns
    session = keys.assign(observation=field.table.text(columns.with_headers("Observation id")[0]))
    unpaired = field.text(AMOUNT).str.upper() == "UNPAIRED"
    field.drop(unpaired, "its state was never stopped")
    session = session[~unpaired]
    for column in columns.with_headers("Subject")[:1]:
        named = ~field.labels(column).str.casefold().isin(_NO_SUBJECT)
        session["subject"] = field.labels(column).where(named, "")
        has_subjects = named.groupby(session["observation"]).transform("any")
        field.drop(~named & has_subjects, "it has no subject, and its observation has some")
    session = session.loc[field.table.cells.index]
    seconds = field.sum_columns(AMOUNT)
    is_timed = ~_is_point(field) & seconds.notna()

    def time_in(chosen: pd.Series) -> pd.Series:
        return _remove_overlaps(field, session, seconds.where(is_timed & chosen[session.index], 0))

    rows = pd.DataFrame({name: time_in(chosen) for name, chosen in by_activity.items()})
    length, away = _lengths(field), time_in(out_of_sight)
    length = length.fillna(length.groupby(session["observation"]).transform("first"))
    known, total = length.notna(), pd.Series(0.0, session.index)
    if known.any():
        parts = rows.add(away, axis=0)[known]
        total[known] = field.count_total_once(session[known], length[known], parts) - away[known]
    if not known.all():
        total[~known] = time_in(~out_of_sight)[~known]
        field.notices.append("Where an observation has no length, its total is the time coded.")
    # These rows add no time, but they have shown that their subjects were observed.
    field.drop(_is_point(field), "it is a point event, which takes no time")
    field.drop(~is_timed, "it has no duration")
    return rows.assign(**{TOTAL: total})


def _is_point(field: FieldTable) -> pd.Series:
    return field.table.text(field.columns.with_headers("Behavior type")[0]).str.upper() == "POINT"


def _lengths(field: FieldTable) -> pd.Series:
    """For each row, the first length that is a number. Several media give a list, which is not."""
    columns, length = field.columns, pd.Series(np.nan, field.table.cells.index)
    if TOTAL in columns.stated:
        unit = field.time_unit(columns.used[TOTAL][0]) or 1
        return unit * field.sum_columns(TOTAL)
    for column in columns.with_headers(*_LENGTH_HEADERS):
        if (fills := length.isna() & field.table.text(column).map(looks_numeric)).any():
            length[fills] = field.table.only(fills).numbers(column)
            columns.used.setdefault(TOTAL, []).append(column)
    return length


def _remove_overlaps(field: FieldTable, session: pd.DataFrame, seconds: pd.Series) -> pd.Series:
    """Each event's seconds, less any that an earlier event of the same session has covered."""
    starts = field.columns.with_headers("Start (s)")
    if not starts or not all(map(looks_numeric, field.table.text(starts[0]).unique())):
        return seconds
    start = field.table.numbers(starts[0])[seconds > 0].sort_values(kind="stable")
    stop, by = start + seconds[start.index], [session[key][start.index] for key in session]
    covered = (stop.groupby(by).cummax().groupby(by).shift() - start).fillna(0)
    overlap = covered.where(covered > 1e-6, 0).reindex(seconds.index, fill_value=0)
    if overlap.any():
        field.notices.append("States that overlap are counted once.")
    return seconds - np.minimum(overlap, seconds)
