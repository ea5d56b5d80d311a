"""Tables with a behaviour column: a row for each scan, bout or event."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from playjax.analysis.observations import boris
from playjax.analysis.observations.columns import (
    AMOUNT,
    BEHAVIOUR,
    SHARE_WORDS,
    SUBTYPE_WORDS,
    TIME_WORDS,
    TOTAL,
    mentions,
    show_names,
    split_words,
)
from playjax.analysis.observations.field_table import FieldTable
from playjax.errors import InputError, unknown_name
from playjax.io.cells import clean_text, looks_numeric

SCANS, BOUTS, BORIS = "scans", "bouts", "BORIS"
MISSING, OTHER = "missing", "other"

_MEASURE_HINTS = SHARE_WORDS | {"total", "number", "duration", "end", "stop", "s"}
_MEASURE_HINTS |= {"sec", "secs", "seconds", "mins", "minutes"}
_OUT_OF_SIGHT = {"oos", "out of sight", "out of view", "not visible", "not seen"}
_OUT_OF_SIGHT |= {"unknown", "absent"}


def read_codes(given: Any, activities: Sequence[str]) -> dict[str, str]:
    """What each stated code means, by the code in lower case."""
    if not isinstance(given, Mapping):
        raise InputError("codes should give behaviours by activity, as in {'play': ['SP', 'OP']}.")
    known, meanings = {name.casefold(): name for name in (*activities, MISSING, OTHER)}, {}
    for name, codes in given.items():
        if (meaning := known.get(str(name).strip().casefold())) is None:
            raise unknown_name("activity", name, known.values())
        for code in codes if isinstance(codes, list | tuple | set) else [codes]:
            if (key := clean_text(str(code)).casefold()) in meanings:
                raise InputError(f"The code {code!r} is given twice. Give it one meaning.")
            meanings[key] = meaning
    return meanings


def interpret_codes(
    field: FieldTable, activities: Sequence[str], stated: Mapping[str, str]
) -> dict[str, str]:
    """What each behaviour in the table means: an activity, `missing` or `other`."""
    columns, main = field.columns, activities[0]
    if not columns.assign(BEHAVIOUR):
        field.faults.append("It has no behaviour column. Name one with --column behaviour=HEADER.")
        return {}
    [column] = columns.used[BEHAVIOUR]
    codes = [code for code in field.labels(column).unique() if code]
    for code in stated.keys() - {code.casefold() for code in codes}:
        raise InputError(f"In {field.table.source}, {code!r} is not among {show_names(codes)}.")
    guessed = [activity for activity in activities if activity not in stated.values()]
    meanings = {
        code: stated.get(code.casefold()) or _guess_meaning(code, guessed) for code in codes
    }
    others = [code for code in codes if meanings[code] == OTHER and code.casefold() not in stated]
    if unsure := [code for code in others if main in guessed and mentions(code, main)]:
        field.faults.append(
            f"It is not clear whether these count as {main}: {show_names(unsure)}. Name all "
            f"that do with --code {main}=CODE."
        )
    elif main not in meanings.values():
        field.faults.append(
            f"No behaviour in {field.table.header[column]!r} is {main}; they are "
            f"{show_names(codes) or 'all missing'}. Name those that are with --code {main}=CODE."
        )
    if out_of_sight := [code for code in others if code.casefold() in _OUT_OF_SIGHT]:
        field.notices.append(
            f"The total includes {show_names(out_of_sight)}. To leave such rows out, use "
            "--code missing=CODE."
        )
    return meanings


def find_amount(field: FieldTable, form: str | None) -> None:
    """Decide whether a row is one scan, or has a count or a duration of its own."""
    columns, table = field.columns, field.table
    if boris.is_boris(field):
        return boris.find_durations(field)
    if form == SCANS:
        return None
    columns.assign(AMOUNT)
    field.ignore_row_numbers(AMOUNT)
    if AMOUNT in columns.used:
        if columns.candidates(TOTAL, 0):
            columns.assign(TOTAL, 0)
        return None
    statuses = columns.with_headers("Status", "Behavior type")
    if any({"START", "STOP"} <= set(table.text(n).unique()) for n in statuses):
        field.faults.append("It has a row for each start and stop. Export aggregated events.")
    hinted = [
        header
        for column, header in table.header.items()
        if header in columns.unused()
        and (words := split_words(header)) & _MEASURE_HINTS
        and words <= _MEASURE_HINTS | TIME_WORDS | {"of", "in"}
        and any(map(looks_numeric, table.text(column).unique()))
    ]
    if hinted:
        field.faults.append(
            f"{show_names(hinted)} could be how much of a behaviour there was. Name such a "
            "column with --column amount=HEADER, or use --form scans if each row is one scan."
        )
    return None


def read_events(
    field: FieldTable, keys: pd.DataFrame, activities: Sequence[str], meanings: Mapping[str, str]
) -> tuple[pd.DataFrame, str, bool]:
    """Each row's part of the total and of each activity; the form; and whether those are counts.

    Args:
        keys: Each row's age, and its group and animal if there are any.
    """
    columns = field.columns
    folded = {code.casefold(): meaning for code, meaning in meanings.items()}
    codes = field.text(BEHAVIOUR)
    meaning = codes.map({code: folded.get(code.casefold(), OTHER) for code in codes.unique()})
    if boris.is_boris(field):
        by_activity = {name: meaning == name for name in activities}
        return boris.read_states(field, keys, by_activity, meaning == MISSING), BORIS, False
    field.drop(codes == "", f"{columns.header(BEHAVIOUR)!r} is missing")
    field.drop(meaning == MISSING, "its behaviour is marked as missing")
    field.drop_missing(AMOUNT)
    field.drop_missing(TOTAL)
    kept = field.table.cells.index
    amount, is_timed = pd.Series(1.0, kept), False
    for column in columns.used.get(AMOUNT, []):
        amount, words = field.in_unit_of_total(column), split_words(columns.header(AMOUNT))
        is_timed = bool(words & (TIME_WORDS | SHARE_WORDS) or (amount % 1 > 0).any())
        is_timed |= field.is_clock_time(column)
    rows = pd.DataFrame({TOTAL: amount} | {a: amount.where(meaning == a, 0) for a in activities})
    if TOTAL in columns.used:
        total = field.sum_columns(TOTAL)
        rows[TOTAL] = field.count_total_once(keys.loc[kept], total, rows[list(activities)])
        field.notices.append(
            f"{columns.header(TOTAL)!r} is counted once for each {' and '.join(keys.columns)}. If "
            "several watches share those, tell them apart with --column animal=HEADER."
        )
    return rows, BOUTS if is_timed else SCANS, not is_timed


def _guess_meaning(code: str, activities: Sequence[str]) -> str:
    return next((a for a in activities if split_words(code, a) - SUBTYPE_WORDS == {a}), OTHER)
