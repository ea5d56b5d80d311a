"""Tables with a behaviour column: a row for each scan, bout or event."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from playjax.analysis.observations import boris
from playjax.analysis.observations import words as w
from playjax.analysis.observations.reading import Reading, listed
from playjax.analysis.observations.roles import AMOUNT, BEHAVIOUR, TOTAL
from playjax.analysis.observations.watches import once_for_each
from playjax.errors import InputError, unknown_name
from playjax.io.cells import tidied
from playjax.io.numerals import looks_numeric

SCANS, BOUTS, BORIS = "scans", "bouts", "BORIS"
MISSING, OTHER = "missing", "other"

_MEASURE_HINTS = w.PERCENT | w.PROPORTION | {"total", "number", "duration", "end", "stop", "s"}
_MEASURE_HINTS |= {"sec", "secs", "seconds", "mins", "minutes"}
_UNSEEN = {"oos", "out of sight", "out of view", "not visible", "not seen", "unknown", "absent"}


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
        raise InputError(
            f"In {reading.table.source}, {listed([code])} is not among {listed(codes)}."
        )
    guessed = [activity for activity in activities if activity not in stated.values()]
    meanings = {code: stated.get(code.casefold()) or _guess(code, guessed) for code in codes}
    others = [code for code in codes if meanings[code] == OTHER and code.casefold() not in stated]
    if unsure := [code for code in others if main in guessed and w.mentions(code, main)]:
        reading.lacks.append(
            f"It is not clear whether these count as {main}: {listed(unsure)}. Name all that do "
            f"with --code {main}=CODE."
        )
    elif main not in meanings.values():
        reading.lacks.append(
            f"No behaviour in {reading.table.header[column]!r} is {main}; they are "
            f"{listed(codes) or 'all missing'}. Name those that are with --code {main}=CODE."
        )
    if unseen := [code for code in others if code.casefold() in _UNSEEN]:
        reading.notices.append(
            f"The total includes {listed(unseen)}. To leave such rows out, use --code missing=CODE."
        )
    return meanings


def find_amount(reading: Reading, form: str | None) -> None:
    """Settle whether a row is one scan, or has a count or a duration of its own."""
    columns, table = reading.columns, reading.table
    if boris.is_boris(reading):
        return boris.find_durations(reading)
    if form == SCANS:
        return None
    columns.find(AMOUNT)
    reading.forget_row_numbers(AMOUNT)
    if AMOUNT in columns.used:
        if columns.candidates(TOTAL, 0):
            columns.find(TOTAL, 0)
        return None
    if any(
        {"START", "STOP"} <= set(table.text(n).unique())
        for n in columns.titled("Status", "Behavior type")
    ):
        reading.lacks.append("It has a row for each start and stop. Export aggregated events.")
    hinted = [
        header
        for column, header in table.header.items()
        if header in columns.unused()
        and (said := w.words(header)) & _MEASURE_HINTS
        and said <= _MEASURE_HINTS | w.TIME | {"of", "in"}
        and any(map(looks_numeric, table.text(column).unique()))
    ]
    if hinted:
        reading.lacks.append(
            f"{listed(hinted)} could be how much of a behaviour there was. Name such a column with "
            "--column amount=HEADER, or use --form scans if each row is one scan."
        )
    return None


def read_events(
    reading: Reading, keys: pd.DataFrame, activities: Sequence[str], meanings: Mapping[str, str]
) -> tuple[pd.DataFrame, str, bool]:
    """Each row's part of the total and of each activity; the form; and whether those are counts.

    Args:
        keys: Each row's age, and its group and animal if there are any.
    """
    columns = reading.columns
    folded = {code.casefold(): meaning for code, meaning in meanings.items()}
    codes = reading.table.text(columns.used[BEHAVIOUR][0])
    meaning = codes.map({code: folded.get(code.casefold(), OTHER) for code in codes.unique()})
    if boris.is_boris(reading):
        doing = {name: meaning == name for name in activities}
        return boris.read_states(reading, keys, doing, meaning == MISSING), BORIS, False
    reading.drop(codes == "", f"{columns.header(BEHAVIOUR)!r} is missing")
    reading.drop(meaning == MISSING, "its behaviour is marked as missing")
    reading.drop_missing(AMOUNT)
    reading.drop_missing(TOTAL)
    kept = reading.table.cells.index
    amount, is_timed = pd.Series(1.0, kept), False
    for column in columns.used.get(AMOUNT, []):
        amount, said = reading.in_unit_of_total(column), w.words(columns.header(AMOUNT))
        is_timed = bool(said & (w.TIME | w.PERCENT | w.PROPORTION) or (amount % 1 > 0).any())
        is_timed |= reading.is_on_the_clock(column)
    rows = pd.DataFrame({TOTAL: amount} | {a: amount.where(meaning == a, 0) for a in activities})
    if TOTAL in columns.used:
        rows[TOTAL] = once_for_each(
            reading, keys.loc[kept], reading.summed(TOTAL), rows[list(activities)]
        )
        reading.notices.append(
            f"{columns.header(TOTAL)!r} is counted once for each {' and '.join(keys.columns)}. If "
            "several watches share those, tell them apart with --column animal=HEADER."
        )
    return rows, BOUTS if is_timed else SCANS, not is_timed


def _guess(code: str, activities: Sequence[str]) -> str:
    return next((a for a in activities if w.words(code, a) - w.KINDS == {a}), OTHER)
