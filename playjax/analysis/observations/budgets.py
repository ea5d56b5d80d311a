"""Tables with a column for each activity: counts, durations or shares, out of a total."""

from collections.abc import Sequence

import pandas as pd

from playjax.analysis.observations import words as w
from playjax.analysis.observations.reading import Reading, listed
from playjax.analysis.observations.roles import TOTAL
from playjax.errors import InputError
from playjax.io.numerals import looks_numeric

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
        found = columns.candidates(activity)
        if len(found) == 1 and any(map(looks_numeric, reading.table.text(found[0]).unique())):
            columns.find(activity)
    columns.find(TOTAL)
    reading.forget_row_numbers(TOTAL)
    kinds = [header for header in columns.unused() if w.mentions(header, main)]
    if kinds and main in columns.used and main not in columns.stated:
        reading.notices.append(
            f"{columns.header(main)!r} is read as {main}, without {listed(kinds)}. To add "
            f"columns up, give --column {main}=HEADER for each."
        )
    return [activity for activity in activities if activity in columns.used]


def is_one_zero(reading: Reading, activity: str) -> bool:
    """Whether each row is one scan, which marks the activity with 1 or 0."""
    if TOTAL in reading.columns.used or _said(reading, activity) & (
        w.TIME | w.PERCENT | w.PROPORTION
    ):
        return False
    return bool(reading.summed(activity).isin([0, 1]).all())


def read_budgets(
    reading: Reading, activities: Sequence[str], given_form: str | None
) -> tuple[pd.DataFrame, str, bool]:
    """The total and each activity in its unit; the form; and whether the total counts scans."""
    used, main = reading.columns.used, activities[0]
    if TOTAL in used:
        reading.drop(
            (reading.summed(TOTAL) == 0) & (reading.summed(main) == 0), "its total is zero"
        )
    total = reading.summed(TOTAL) if TOTAL in used else pd.Series(1.0, reading.table.cells.index)
    if not given_form:
        _require_like_units(reading, main)
    form = given_form or _stated_form(reading, main) or _likeliest_form(reading, main, total)
    if TOTAL not in used and form not in _WHOLE_IN and not is_one_zero(reading, main):
        raise _no_total(reading)

    rows = {TOTAL: total, main: _in_unit_of_total(reading, main, form, total)}
    for activity in activities[1:]:
        own_form = _form_beside(reading, activity, main, form)
        rows[activity] = _in_unit_of_total(reading, activity, own_form, total)
    if form == COUNTS:
        remedy = "this is not a whole count. If these are times, use --form durations."
        for role in (role for role in (TOTAL, main) if role in used):
            reading.refuse(rows[role] % 1 > 0, used[role][0], lambda _: remedy)
    is_sample = TOTAL in used and not _is_timed(reading, TOTAL) and _is_whole(total)
    is_sample = is_sample and not total.isin(_WHOLE_IN.values()).all()
    return pd.DataFrame(rows), form, bool(form == COUNTS or (form in _WHOLE_IN and is_sample))


def _said(reading: Reading, role: str) -> set[str]:
    if role not in reading.columns.used:
        return set()
    return w.words(reading.columns.header(role), "" if role == TOTAL else role)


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
    return DURATIONS if reading.seconds_in(reading.columns.used[activity][0], activity) else None


def _is_timed(reading: Reading, role: str) -> bool:
    on_the_clock = map(reading.is_on_the_clock, reading.columns.used.get(role, []))
    return bool(_said(reading, role) & w.TIME) or any(on_the_clock)


def _require_like_units(reading: Reading, activity: str) -> None:
    def kind(role: str) -> str:
        said = _said(reading, role)
        return "time" if _is_timed(reading, role) else "counts" if said & w.COUNT else ""

    header, said = reading.columns.header(activity), _said(reading, activity)
    if len({w.SECONDS_IN[word] for word in said & w.SECONDS_IN.keys()}) > 1:
        raise InputError(f"In {reading.table.source}, {header!r} is a rate. Give the time itself.")
    # "Time in play" beside a count of scans is usually a share.
    is_share = said & (w.PERCENT | w.PROPORTION) or (
        kind(activity) == "time" and not _stated_form(reading, activity)
    )
    if not is_share and {kind(activity), kind(TOTAL)} == {"time", "counts"}:
        raise InputError(
            f"In {reading.table.source}, {header!r} holds {kind(activity)}, but the total holds "
            f"{kind(TOTAL)}. If they are in one unit after all, use --form counts or durations."
        )


def _are_fractions(values: pd.Series) -> bool:
    return not _is_whole(values) and values.max() <= 1


def _form_beside(reading: Reading, activity: str, main: str, form: str) -> str:
    """A second activity has the form of the first, unless its header or its values deny it."""
    stated, values = _stated_form(reading, activity), reading.summed(activity)
    if stated:
        return form if stated == _stated_form(reading, main) else stated
    if form == COUNTS and _are_fractions(values):
        return PROPORTIONS
    return COUNTS if form == PROPORTIONS and values.max() > 1 and _is_whole(values) else form


def _likeliest_form(reading: Reading, activity: str, total: pd.Series) -> str:
    values = reading.summed(activity)
    header, said = reading.columns.header(activity), _said(reading, TOTAL)
    has_total = TOTAL in reading.columns.used
    is_timed = _is_timed(reading, TOTAL) or _is_timed(reading, activity)

    def ambiguous(why: str, *forms: str) -> InputError:
        options = " or ".join(f"--form {form}" for form in forms)
        return InputError(
            f"In {reading.table.source}, column {header!r} {why}. Say which: {options}."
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
    if values.max() <= 100:
        if said & w.COUNT or (values > total).any():
            why = "has fractions above 1, so it could be percentages or times"
            raise ambiguous(why, PERCENTAGES, DURATIONS)
        reading.notices.append(
            f"{header!r} has fractions above 1, so it is read as durations. If it holds "
            "percentages, use --form percentages."
        )
    return DURATIONS


def _in_unit_of_total(reading: Reading, activity: str, form: str, total: pd.Series) -> pd.Series:
    columns = reading.columns.used[activity]
    parts = []
    for column in columns:
        if form in _WHOLE_IN:
            numbers, is_divided = reading.quantities(column), _has_percent_sign(reading, column)
            parts.append(numbers.where(is_divided, numbers / _WHOLE_IN[form]) * total)
        else:
            parts.append(reading.in_unit_of_total(column, activity))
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
