"""Tables with a column for each activity: counts, durations or shares, out of a total."""

from collections.abc import Sequence

import pandas as pd

from playjax.analysis.observations.columns import (
    COUNT_WORDS,
    PERCENT_WORDS,
    SHARE_WORDS,
    TIME_WORDS,
    TOTAL,
    mentions,
    show_names,
    split_words,
    time_units,
)
from playjax.analysis.observations.field_table import FieldTable
from playjax.errors import InputError
from playjax.io.cells import looks_numeric

FORMS = ("counts", "durations", "proportions", "percentages")
COUNTS, DURATIONS, PROPORTIONS, PERCENTAGES = FORMS
_FULL_SHARE = {PROPORTIONS: 1, PERCENTAGES: 100}


def find_budget_columns(field: FieldTable, activities: Sequence[str]) -> list[str]:
    """The activities that have columns. The first must, and the others may."""
    columns, (main, *others) = field.columns, activities
    if not columns.assign(main):
        field.faults.append(
            f"It has no column for {main}. Name one with --column {main}=HEADER; or, for a row "
            "for each scan, --column behaviour=HEADER."
        )
    for activity in others:
        found = columns.candidates(activity)
        if len(found) == 1 and any(map(looks_numeric, field.table.text(found[0]).unique())):
            columns.assign(activity)
    columns.assign(TOTAL)
    field.ignore_row_numbers(TOTAL)
    kinds = [header for header in columns.unused() if mentions(header, main)]
    if kinds and main in columns.used and main not in columns.stated:
        field.notices.append(
            f"{columns.header(main)!r} is read as {main}, without {show_names(kinds)}. To add "
            f"columns up, give --column {main}=HEADER for each."
        )
    return [activity for activity in activities if activity in columns.used]


def is_one_zero(field: FieldTable, activity: str) -> bool:
    """Whether each row is one scan, which marks the activity with 1 or 0."""
    names_a_unit = _header_words(field, activity) & (TIME_WORDS | SHARE_WORDS)
    if TOTAL in field.columns.used or names_a_unit:
        return False
    return bool(field.sum_columns(activity).isin([0, 1]).all())


def read_budgets(
    field: FieldTable, activities: Sequence[str], given_form: str | None
) -> tuple[pd.DataFrame, str, bool]:
    """The total and each activity in its unit; the form; and whether the total counts scans."""
    used, main = field.columns.used, activities[0]
    if TOTAL in used:
        is_empty = (field.sum_columns(TOTAL) == 0) & (field.sum_columns(main) == 0)
        field.drop(is_empty, "its total is zero")
    total = field.sum_columns(TOTAL) if TOTAL in used else pd.Series(1.0, field.table.cells.index)
    if not given_form:
        _require_like_units(field, main)
    form = given_form or _stated_form(field, main) or _likeliest_form(field, main, total)
    if TOTAL not in used and form not in _FULL_SHARE and not is_one_zero(field, main):
        raise _no_total_error(field)

    rows = {TOTAL: total, main: _read_amount(field, main, form, total)}
    for activity in activities[1:]:
        own_form = _secondary_form(field, activity, main, form)
        rows[activity] = _read_amount(field, activity, own_form, total)
    if form == COUNTS:
        remedy = "this is not a whole count. If these are times, use --form durations."
        for role in (role for role in (TOTAL, main) if role in used):
            field.refuse(rows[role] % 1 > 0, used[role][0], lambda _: remedy)
    is_sample = TOTAL in used and not _measures_time(field, TOTAL) and _is_whole(total)
    is_sample = is_sample and not total.isin(_FULL_SHARE.values()).all()
    return pd.DataFrame(rows), form, bool(form == COUNTS or (form in _FULL_SHARE and is_sample))


def _header_words(field: FieldTable, role: str) -> set[str]:
    if role not in field.columns.used:
        return set()
    return split_words(field.columns.header(role), "" if role == TOTAL else role)


def _is_whole(numbers: pd.Series) -> bool:
    return not (numbers % 1 > 0).any()


def _has_percent_sign(field: FieldTable, column: int) -> pd.Series:
    text = field.table.text(column)
    return text.isin([cell for cell in text.unique() if cell.endswith("%")])


def _stated_form(field: FieldTable, activity: str) -> str | None:
    words = _header_words(field, activity)
    signed = (_has_percent_sign(field, n).any() for n in field.columns.used[activity])
    if words & PERCENT_WORDS or any(signed):
        return PERCENTAGES
    if words & SHARE_WORDS:
        return PROPORTIONS
    return DURATIONS if field.time_unit(field.columns.used[activity][0], activity) else None


def _measures_time(field: FieldTable, role: str) -> bool:
    clock_times = map(field.is_clock_time, field.columns.used.get(role, []))
    return bool(_header_words(field, role) & TIME_WORDS) or any(clock_times)


def _require_like_units(field: FieldTable, activity: str) -> None:
    def kind(role: str) -> str:
        if _measures_time(field, role):
            return "time"
        return "counts" if _header_words(field, role) & COUNT_WORDS else ""

    header, words = field.columns.header(activity), _header_words(field, activity)
    if len(time_units(words)) > 1:
        raise InputError(f"In {field.table.source}, {header!r} is a rate. Give the time itself.")
    # "Time in play" beside a count of scans is usually a share.
    is_vague_time = kind(activity) == "time" and not _stated_form(field, activity)
    is_share = words & SHARE_WORDS or is_vague_time
    if not is_share and {kind(activity), kind(TOTAL)} == {"time", "counts"}:
        raise InputError(
            f"In {field.table.source}, {header!r} holds {kind(activity)}, but the total holds "
            f"{kind(TOTAL)}. If they are in one unit after all, use --form counts or durations."
        )


def _secondary_form(field: FieldTable, activity: str, main: str, form: str) -> str:
    """A second activity has the form of the first, unless its header or its values deny it."""
    stated, values = _stated_form(field, activity), field.sum_columns(activity)
    if stated:
        return form if stated == _stated_form(field, main) else stated
    if form == COUNTS and not _is_whole(values) and values.max() <= 1:
        return PROPORTIONS
    return COUNTS if form == PROPORTIONS and values.max() > 1 and _is_whole(values) else form


def _likeliest_form(field: FieldTable, activity: str, total: pd.Series) -> str:
    values = field.sum_columns(activity)
    header, words = field.columns.header(activity), _header_words(field, TOTAL)
    has_total = TOTAL in field.columns.used
    is_timed = _measures_time(field, TOTAL) or _measures_time(field, activity)

    def ambiguous(why: str, *forms: str) -> InputError:
        options = " or ".join(f"--form {form}" for form in forms)
        return InputError(
            f"In {field.table.source}, column {header!r} {why}. Say which: {options}."
        )

    if _is_whole(values):
        return DURATIONS if is_timed or not _is_whole(total) else COUNTS
    if values.max() <= 1:
        if not _is_whole(total):
            why = "runs from 0 to 1 beside fractional totals, so it could be shares or times"
            raise ambiguous(why, PROPORTIONS, DURATIONS)
        field.notices.append(
            f"{header!r} runs from 0 to 1, so it is read as proportions"
            f"{' of the total' * has_total}. If it is not, say what it is with --form."
        )
        return PROPORTIONS
    if not has_total:
        raise _no_total_error(field)
    if values.max() <= 100:
        if words & COUNT_WORDS or (values > total).any():
            why = "has fractions above 1, so it could be percentages or times"
            raise ambiguous(why, PERCENTAGES, DURATIONS)
        field.notices.append(
            f"{header!r} has fractions above 1, so it is read as durations. If it holds "
            "percentages, use --form percentages."
        )
    return DURATIONS


def _read_amount(field: FieldTable, activity: str, form: str, total: pd.Series) -> pd.Series:
    columns = field.columns.used[activity]
    parts = []
    for column in columns:
        if form in _FULL_SHARE:
            numbers, is_divided = field.quantities(column), _has_percent_sign(field, column)
            parts.append(numbers.where(is_divided, numbers / _FULL_SHARE[form]) * total)
        else:
            parts.append(field.in_unit_of_total(column, activity))
    amount = sum(parts[1:], parts[0])

    def excess(row: int) -> str:
        cell = " + ".join(field.table.text(column)[row] for column in columns)
        whole = f"{_FULL_SHARE[form]}" if form in _FULL_SHARE else f"the total, {total[row]:.12g}"
        return (
            f"{activity} is {cell}, which is more than {whole}. Mend it; or, if these are not "
            f"{form}, say what they are with --form."
        )

    field.refuse(amount > total * (1 + 1e-9), columns[0], excess)
    return amount.clip(upper=total)


def _no_total_error(field: FieldTable) -> InputError:
    return field.error(
        "It has no column for the total of scans or of time. Name one with --column "
        "total=HEADER, or several to add them up. Shares need none: use --form proportions or "
        "--form percentages."
    )
