"""Tables with a column for each activity: counts, durations or shares, out of a total."""

from collections.abc import Sequence

import pandas as pd

from playjax.analysis.field import words as w
from playjax.analysis.field.reading import Reading
from playjax.analysis.field.roles import TOTAL
from playjax.errors import InputError

COUNTS, DURATIONS, PROPORTIONS, PERCENTAGES = FORMS = (
    "counts",
    "durations",
    "proportions",
    "percentages",
)
_WHOLE_IN = {PROPORTIONS: 1, PERCENTAGES: 100}


def find_budget_columns(reading: Reading, activities: Sequence[str]) -> list[str]:
    """The activities that have columns. The first must, and the others may."""
    columns, (main, *others) = reading.columns, activities
    if not columns.find(main):
        reading.lacks.append(
            f"It has no column for {main}. Name one with --column {main}=HEADER; or, for a row "
            "for each scan, --column behaviour=HEADER."
        )
    for activity in others:
        if len(columns.candidates(activity)) == 1:
            columns.find(activity)
    columns.find(TOTAL)
    return [activity for activity in activities if activity in columns.used]


def is_one_zero(reading: Reading, activity: str) -> bool:
    """Whether each row is one scan, which marks the activity with 1 or 0."""
    used = reading.columns.used
    if TOTAL in used or _said(reading, activity) & (w.TIME | w.PERCENT | w.PROPORTION):
        return False
    return all(set(reading.table.text(n).unique()) <= {"0", "1"} for n in used[activity])


def read_budgets(
    reading: Reading, activities: Sequence[str], form: str | None
) -> tuple[pd.DataFrame, str, bool]:
    """The total and each activity in its unit; the form; and whether the total counts scans."""
    used, main = reading.columns.used, activities[0]
    if TOTAL in used:
        total = sum(reading.quantities(column) for column in used[TOTAL])
        amounts = sum(reading.quantities(column) for column in used[main])
        reading.drop((total == 0) & (amounts == 0), "its total is zero")  # type: ignore[arg-type]
    index = reading.table.cells.index
    total = _sum(reading, TOTAL) if TOTAL in used else pd.Series(1.0, index)
    given = {activity: _sum(reading, activity) for activity in activities}
    stated = {activity: _stated_form(reading, activity) for activity in activities}
    unstated = pd.concat([given[a] for a in activities if not stated[a] or a == main])
    if form and TOTAL not in used and form not in _WHOLE_IN and not is_one_zero(reading, main):
        raise _no_total(reading)
    forms = {main: form or stated[main] or _likeliest_form(reading, main, unstated, total)}
    forms |= {activity: stated[activity] or forms[main] for activity in activities[1:]}
    if TOTAL not in used and forms[main] not in _WHOLE_IN and not is_one_zero(reading, main):
        raise _no_total(reading)

    rows = {TOTAL: total}
    for activity in activities:
        rows[activity] = _in_unit_of_total(reading, activity, forms[activity], total)
    if forms[main] == COUNTS:
        remedy = "this is not a whole count. If these are times, use --form durations."
        for role in (role for role in (TOTAL, main) if role in used):
            reading.refuse(rows[role] % 1 > 0, used[role][0], lambda _: remedy)
    is_sample = TOTAL in used and not _said(reading, TOTAL) & w.TIME and _is_whole(total)
    is_sample = is_sample and not total.isin(_WHOLE_IN.values()).all()
    counted = forms[main] == COUNTS or (forms[main] in _WHOLE_IN and is_sample)
    return pd.DataFrame(rows), forms[main], bool(counted)


def _said(reading: Reading, role: str) -> set[str]:
    if role not in reading.columns.used:
        return set()
    return w.words(reading.columns.header(role), "" if role == TOTAL else role)


def _sum(reading: Reading, role: str) -> pd.Series:
    first, *others = map(reading.quantities, reading.columns.used[role])
    return sum(others, first)


def _is_whole(numbers: pd.Series) -> bool:
    return not (numbers % 1 > 0).any()


def _has_percent_sign(reading: Reading, column: int) -> pd.Series:
    text = reading.table.text(column)
    return text.isin([cell for cell in text.unique() if cell.endswith("%")])


def _stated_form(reading: Reading, activity: str) -> str | None:
    said = _said(reading, activity)
    signed = (_has_percent_sign(reading, n).any() for n in reading.columns.used[activity])
    if said & w.PERCENT or any(signed):
        return PERCENTAGES
    if said & w.PROPORTION:
        return PROPORTIONS
    return DURATIONS if w.seconds_in(said) else None


def _likeliest_form(reading: Reading, activity: str, values: pd.Series, total: pd.Series) -> str:
    header, said = reading.columns.header(activity), _said(reading, TOTAL)
    has_total, is_timed = TOTAL in reading.columns.used, (said | _said(reading, activity)) & w.TIME

    def ambiguous(why: str, *forms: str) -> InputError:
        options = " or ".join(f"--form {form}" for form in forms)
        return InputError(
            f"In {reading.table.path}, column {header!r} {why}. Say which: {options}."
        )

    if _is_whole(values):
        return DURATIONS if is_timed or not _is_whole(total) else COUNTS
    if values.max() <= 1:
        if not _is_whole(total):
            why = "runs from 0 to 1 beside fractional totals, so it could be shares or times"
            raise ambiguous(why, PROPORTIONS, DURATIONS)
        reading.notices.append(
            f"{header!r} runs from 0 to 1, so it is read as proportions"
            f"{' of the total' * has_total}. If it is not, say what it is with --form."
        )
        return PROPORTIONS
    if not has_total:
        raise _no_total(reading)
    if not is_timed and _is_whole(total) and values.max() <= 100:
        if said & w.COUNT or (values > total.loc[values.index].to_numpy()).any():
            why = "has fractions above 1, so it could be percentages or times"
            raise ambiguous(why, PERCENTAGES, DURATIONS)
        reading.notices.append(
            f"{header!r} has fractions above 1, so it is read as durations. If it holds "
            "percentages, use --form percentages."
        )
    return DURATIONS


def _in_unit_of_total(reading: Reading, activity: str, form: str, total: pd.Series) -> pd.Series:
    columns = reading.columns.used[activity]
    unit = w.seconds_in(_said(reading, TOTAL))
    parts = []
    for column in columns:
        header, numbers = reading.table.header[column], reading.quantities(column)
        own_unit = w.seconds_in(w.words(header, activity))
        if form in _WHOLE_IN:
            is_share = _has_percent_sign(reading, column)  # those are already divided
            numbers = numbers.where(is_share, numbers / _WHOLE_IN[form]) * total
        elif unit and own_unit and unit != own_unit:
            numbers = numbers * own_unit / unit
            reading.notices.append(f"{header!r} is converted to the unit of the total.")
        parts.append(numbers)
    amount = sum(parts[1:], parts[0])

    def excess(row: int) -> str:
        cell = " + ".join(reading.table.text(column)[row] for column in columns)
        whole = f"{_WHOLE_IN[form]}" if form in _WHOLE_IN else f"the total, {total[row]:.12g}"
        return (
            f"{activity} is {cell}, which is more than {whole}. Mend it; or, if these are not "
            f"{form}, say what they are with --form."
        )

    reading.refuse(amount > total * (1 + 1e-9), columns[0], excess)
    return amount.clip(upper=total)


def _no_total(reading: Reading) -> InputError:
    return reading.columns.refusal(
        [
            "It has no column for the total of scans or of time. Name one with --column "
            "total=HEADER, or several to add them up. Shares need none: use --form proportions or "
            "--form percentages."
        ]
    )
