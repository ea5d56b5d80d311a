"""BORIS's aggregated and tabular events: states that take time, or points that are scans."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from playjax.analysis.observations import boris
from playjax.analysis.observations.columns import AMOUNT, BEHAVIOUR, TOTAL
from playjax.analysis.observations.field_table import FieldTable, number_rows
from playjax.analysis.observations.words import run_together
from playjax.errors import InputError
from playjax.io.cells import looks_numeric

# The first and the third are the media's. The others run from the first event to the last.
_LENGTH_HEADERS = (
    "Total length",
    "Total duration",
    "Media duration (s)",
    "Coding duration",
    "Observation duration",
)
_AGREEMENT = 1.05  # coding starts a little after the video, and stops a little before
_UNBROKEN = 0.9  # states that cover this share of their span are a record of all of it


def check_types(field: FieldTable, activity: str, rows: pd.Series, are_scans: bool) -> None:
    """Points are scans only if the user says so. `rows` are those of the activity."""
    is_point = _types(field) == "POINT"
    has_points, has_states = is_point[rows].any(), not is_point[rows].all()
    if are_scans and has_states and not has_points:
        fault = f"No point event is {activity}. Leave out --form scans."
    elif not are_scans and (is_point.all() or (has_points and not has_states)):
        fault = (
            f"It has only point events{f' of {activity}' * (not is_point.all())}, which take no "
            "time. If each is a scan, use --form scans; otherwise, export state events."
        )
    else:
        return
    if activity == field.activities[0]:
        field.faults.append(fault)
    else:
        field.unread.setdefault(activity, fault)


def read_scans(
    field: FieldTable, keys: pd.DataFrame, doing: Mapping[str, pd.Series], unseen: pd.Series
) -> pd.DataFrame:
    """A scan for each moment at which a subject has a point event."""
    field.drop(_types(field) != "POINT", "it is a state, and the scans are point events")
    session = boris.sessions(field, keys)
    time = _start_times(field)
    moment = time.rank(method="dense").fillna(-session.index.to_series() - 1)
    scan = number_rows(session, moment)
    rows = pd.DataFrame(doing).loc[session.index].groupby(scan).transform("any")
    unseen = unseen[session.index].groupby(scan).transform("any") & ~rows.any(axis=1)
    field.drop(unseen, "it is out of sight")
    return rows.assign(**{TOTAL: ~unseen}).mul(~scan.duplicated(), axis=0).astype(float)


def read_states(
    field: FieldTable,
    keys: pd.DataFrame,
    doing: Mapping[str, pd.Series],
    unseen: pd.Series,
    kind: str,
) -> pd.DataFrame:
    """Each row's seconds of each activity, and an observation's length once for each subject.

    Args:
        doing: For each activity, its rows.
        unseen: The rows whose time is taken out of the total.
    """
    session = boris.sessions(field, keys)
    start, unseen = _start_times(field), unseen[session.index]
    read = _pair_states if kind == boris.TABULAR else _read_durations
    seconds, is_point = read(field, session, start), _types(field) == "POINT"
    is_untimed = seconds.isna() & ~is_point
    for name, chosen in doing.items():
        with field.checking(name):
            boris.refuse_unpaired(field, is_untimed, chosen[session.index] | unseen)
    seconds = seconds.where(~is_point, 0).fillna(0)

    def time_in(chosen: pd.Series) -> pd.Series:
        return _remove_overlaps(session, start, seconds.where(chosen[session.index], 0))

    away = time_in(unseen)
    rows = pd.DataFrame({name: time_in(chosen | unseen) - away for name, chosen in doing.items()})
    is_other = ~(next(iter(doing.values()))[session.index] | unseen)
    length = _lengths(field, session, start, seconds, is_other)
    known, total = length.notna(), time_in(unseen | True) - away
    if known.any():
        parts = rows.add(away, axis=0)[known]
        total[known] = field.count_total_once(session[known], length[known], parts) - away[known]
    # These rows add no time, but they have shown that their subjects were observed.
    field.drop(is_point, "it is a point event, which takes no time")
    field.drop(is_untimed, "its state has no duration")
    return rows.assign(**{TOTAL: total})


def _types(field: FieldTable) -> pd.Series:
    types = boris.text_under(field, *boris.TYPE_HEADERS)
    return types.map({cell: run_together(cell).upper() for cell in types.unique()})


def _start_times(field: FieldTable) -> pd.Series:
    for column in field.columns.with_headers("Start (s)", "Time")[:1]:
        if field.is_clock_time(column):
            return field.quantities(column)
        if all(looks_numeric(cell) for cell in field.table.text(column).unique() if cell):
            return field.table.numbers(column)  # which an offset can make negative
        if column in field.columns.used[AMOUNT]:
            return field.quantities(column)
    return pd.Series(math.nan, field.table.cells.index)


def _read_durations(field: FieldTable, session: pd.DataFrame, start: pd.Series) -> pd.Series:
    paired = field.table.only(field.text(AMOUNT).str.upper() != "UNPAIRED")
    return (
        FieldTable(paired, {}, ()).quantities(field.columns.used[AMOUNT][0]).reindex(session.index)
    )


def _pair_states(field: FieldTable, session: pd.DataFrame, time: pd.Series) -> pd.Series:
    """The seconds from each start to its stop, and 0 at the stop. A broken state is NaN."""
    state = number_rows(session, field.name_keys(field.columns.used[BEHAVIOUR][0]))
    edges = pd.DataFrame({"state": state, "type": _types(field), "time": time}).sort_values("time")
    edges["turn"] = edges.groupby(["state", "type"]).cumcount()
    starts, stops = (edges[edges["type"] == edge] for edge in ("START", "STOP"))
    stop_time = starts.join(
        stops.set_index(["state", "turn"])["time"].rename("stop"), on=["state", "turn"]
    )
    seconds = (stop_time["stop"] - starts["time"]).reindex(session.index, fill_value=0)
    balance = edges["type"].map({"START": 1, "STOP": -1}).groupby(edges["state"]).transform("sum")
    is_broken = (balance != 0).reindex(session.index) | ~(seconds >= 0)
    return seconds.where(~is_broken.groupby(state).transform("any"))


def _lengths(
    field: FieldTable,
    session: pd.DataFrame,
    start: pd.Series,
    seconds: pd.Series,
    is_other: pd.Series,
) -> pd.Series:
    """The length of each row's observation, or NaN where the total is the time coded.

    Args:
        is_other: The rows in which the subject is seen to do something besides the activity.
    """
    columns, observation = field.columns, session["observation"]
    if boris.wants_time_coded(field):
        return pd.Series(math.nan, session.index)
    named = boris.named_length(field).groupby(observation).first()
    lengths = {
        n: boris.stated_length(field, n).groupby(observation).first()
        for n in columns.with_headers(*_LENGTH_HEADERS)
    }
    span = (start + seconds).groupby(observation).max() - start.groupby(observation).min()
    coded = _remove_overlaps(session[["observation"]], start, seconds).groupby(observation).sum()
    # If every moment gets a state, the states show what was watched. If only some do, they do not.
    is_continuous = seconds[is_other].any() and not coded.sum() < _UNBROKEN * span.sum()
    is_unbroken = ~(coded < _UNBROKEN * span) & bool(is_continuous)
    chosen = named.to_dict()
    for name in named.index[named.isna()]:
        given = {n: some[name] for n, some in lengths.items() if some[name] > 0}
        # A length that the events outlast is ruled out, unless no other is left.
        given = {n: v for n, v in given.items() if not span[name] > v * _AGREEMENT} or given
        values = [*given.values(), *[span[name]] * bool(is_unbroken[name] and span[name] > 0)]
        is_unknown = not given and coded[name] > 0 and not is_unbroken[name]
        if is_unknown or (given and max(given.values()) > min(values) * _AGREEMENT):
            raise _which_length(field, name, given, coded[name])
        for column, length in list(given.items())[:1]:
            chosen[name] = length
            columns.used[TOTAL] = list(dict.fromkeys([*columns.used.get(TOTAL, []), column]))
    length = observation.map(chosen).astype(float)
    return boris.named_length(field).fillna(length)


def _which_length(
    field: FieldTable, name: str, given: Mapping[int, float], coded: float
) -> InputError:
    header = field.table.header
    each = [f"{header[column]!r} gives {length:.12g} s" for column, length in given.items()]
    return InputError(
        f"In {field.table.source}, the length of the observation{f' {name!r}' * bool(name)} is not "
        f"clear: {', '.join(each) or 'no column gives it'}, and its states cover {coded:.12g} s. "
        "Name the column of the time that was watched with --column total=HEADER. To count only "
        f'the time that states cover, use --column "total={field.columns.header(AMOUNT)}".'
    )


def _remove_overlaps(session: pd.DataFrame, start: pd.Series, seconds: pd.Series) -> pd.Series:
    """Each event's seconds, less any that an earlier event of the same session has covered."""
    start = start[seconds > 0].dropna().sort_values(kind="stable")
    stop, by = start + seconds[start.index], [session[key][start.index] for key in session]
    covered = (stop.groupby(by).cummax().groupby(by).shift() - start).fillna(0)
    overlap = covered.where(covered > 1e-6, 0).reindex(seconds.index, fill_value=0)
    return seconds - np.minimum(overlap, seconds)
