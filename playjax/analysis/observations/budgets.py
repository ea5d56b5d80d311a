"""Tables with a column for each activity: counts, durations or shares, out of a total."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from playjax.analysis.observations import sight
from playjax.analysis.observations.columns import COVARIATE, MISSING, ROLES, TOTAL, rank_header
from playjax.analysis.observations.field_table import FieldTable
from playjax.analysis.observations.words import (
    COUNT_WORDS,
    MEASURE_WORDS,
    PERCENT_WORDS,
    SHARE_WORDS,
    SUBTYPE_WORDS,
    TIME_WORDS,
    abbreviates,
    mentions,
    split_words,
    time_units,
)
from playjax.errors import InputError
from playjax.io.cells import looks_numeric

FORMS = ("counts", "durations", "proportions", "percentages")
COUNTS, DURATIONS, PROPORTIONS, PERCENTAGES = FORMS
_FULL_SHARE = {PROPORTIONS: 1, PERCENTAGES: 100}
# A header with one of these tells of an activity without saying how much there was.
_ABOUT_WORDS = {"partner", "partners", "bout", "bouts", "rate", "mean", "face", "faces", "p"}
_ABOUT_WORDS |= {"id", "player", "players", "playmate", "playmates", "playgroup", "group", "rank"}
_ABOUT_WORDS |= {"sd", "se", "ci", "lower", "upper", "log", "pred", "predicted", "fitted"}
_ROUNDING = 0.015  # of a whole, in the sum of its rounded parts
_MOST_ONES = 8  # among more ones than this, real counts would have a two
_LEAST_SHARE = 0.01  # fractions that add up to less of the total are not taken for times


def find_budget_columns(field: FieldTable, activities: Sequence[str]) -> list[str]:
    """The activities that have columns. The first must, and the others may."""
    columns, (main, *others) = field.columns, activities
    columns.assign(main)
    for activity in others:
        found = columns.candidates(activity)
        cells = (cell for column in found for cell in field.table.text(column).unique())
        if any(map(looks_numeric, cells)) or any(map(field.is_yes_or_no, found)):
            with field.checking(activity):
                columns.assign(activity)
    unseen = sight.find_sight_columns(
        field, not (TOTAL in columns.used or columns.candidates(TOTAL))
    )
    field.drop(unseen, "it is out of sight")
    columns.assign(TOTAL)
    field.ignore_row_numbers(TOTAL)
    return [activity for activity in activities if activity in columns.used]


def require_no_rival(field: FieldTable, activity: str) -> None:
    """Ask if another column could hold the activity, or more of it, and their values differ."""
    columns = field.columns
    if activity in columns.stated:
        return
    [column], own = columns.used[activity], _header_words(field, activity) - {activity}
    values, free = field.quantities(column), columns.free()
    total = field.sum_columns(TOTAL) if TOTAL in columns.used else 1
    # "n_play" may count anything to do with play.
    is_any_count = bool(own & COUNT_WORDS - {"scans", "samples", "records"})
    counts_partners = is_any_count and any("partner" in h.casefold() for h in free.values())

    def is_rival(header: str, other: pd.Series) -> bool:
        words = split_words(header, activity) - {activity}
        if not mentions(header, activity):
            is_share = not _is_whole(other) and bool(other.max() <= 1)
            is_bare_share = words & SHARE_WORDS and words <= SHARE_WORDS | MEASURE_WORDS
            may_be_named = is_bare_share or abbreviates(header, activity)
            return bool((is_any_count and may_be_named) or (counts_partners and is_share))
        if words <= MEASURE_WORDS | SHARE_WORDS:
            is_timed = words & TIME_WORDS and _measures_time(field, TOTAL)
            return bool(words & SHARE_WORDS or is_timed)
        if words & (_ABOUT_WORDS | SHARE_WORDS) or own & {"total", "tot", "all"}:
            return False
        return bool(own & SUBTYPE_WORDS or (other > values).any())

    def says_the_same(header: str, other: pd.Series) -> bool:
        if mentions(header, activity) and rank_header(header, activity) in (None, 4):
            return not other.any()  # another kind of the activity
        both = values.notna() & other.notna()
        forms = (values, values / total, values * total)
        scales = (1, 100, 0.01, 60, 1 / 60, 3600, 1 / 3600)
        rounding = (
            0.5 if _is_whole(other) and other.max() > 1 else 0.05 if other.max() > 1 else 0.005
        )
        return any(
            np.allclose(scale * form.fillna(0)[both], other[both], rtol=0.05, atol=rounding)
            for form in forms
            for scale in scales
        )

    rivals = [
        n
        for n, other in field.free_quantities().items()
        if is_rival(free[n], other) and not says_the_same(free[n], other)
    ]
    if rivals:
        raise columns.choice(activity, [column, *rivals])


def is_one_zero(field: FieldTable, activity: str) -> bool:
    """Whether each row is one scan, which marks the activity with 1 or 0."""
    names_a_unit = _header_words(field, activity) & (TIME_WORDS | SHARE_WORDS)
    if TOTAL in field.columns.used or names_a_unit:
        return False
    return bool(field.sum_columns(activity).isin([0, 1]).all())


def read_one_zero(field: FieldTable, activities: Sequence[str]) -> pd.DataFrame:
    """Each row as one sample, whatever its length."""
    field.columns.used.pop(TOTAL, None)
    blank = "this is empty, and a tally would count it as no. Write 0 or 1, or remove the row."
    remedy = "with --form scans, this must be 1 or 0, or yes or no. Mend it, or leave that out."
    for activity in activities:
        with field.checking(activity):
            for column in field.columns.used[activity]:
                field.refuse(field.quantities(column).isna(), column, lambda _: blank)
                field.refuse(~field.quantities(column).isin([0, 1]), column, lambda _: remedy)
    rows = {name: field.sum_columns(name).clip(upper=1) for name in activities}
    return pd.DataFrame({TOTAL: 1.0} | rows)


def read_budgets(
    field: FieldTable, activities: Sequence[str], given_form: str | None
) -> tuple[pd.DataFrame, str, bool]:
    """The total and each activity in its unit; the form; and whether the total counts scans."""
    used, main = field.columns.used, activities[0]
    if TOTAL in used:
        is_empty = (field.sum_columns(TOTAL) == 0) & (field.sum_columns(main) == 0)
        field.drop(is_empty, "its total is zero")
    total = field.sum_columns(TOTAL) if TOTAL in used else pd.Series(1.0, field.table.cells.index)
    for activity in activities:
        with field.checking(activity):
            _require_more_than_yes_or_no(field, activity, given_form)
            if not given_form:
                _require_like_units(field, activity)
    form = given_form or _stated_form(field, main) or _likeliest_form(field, main, total)
    if TOTAL not in used and form not in _FULL_SHARE and not is_one_zero(field, main):
        raise _no_total_error(field)

    rows = {TOTAL: total, main: _read_amount(field, main, form, total)}
    if form == COUNTS:
        for role in (role for role in (TOTAL, main) if role in used):
            _require_whole(field, role, rows[role])
    for activity in (name for name in activities[1:] if name not in field.unread):
        own_form = _secondary_form(field, activity, main, form)
        rows[activity] = _read_amount(field, activity, own_form, total)
        with field.checking(activity):
            if own_form == COUNTS:
                _require_whole(field, activity, rows[activity])
            elif own_form == DURATIONS and not given_form:
                _require_times(field, activity, main)
    is_sample = TOTAL in used and not _measures_time(field, TOTAL) and _is_whole(total)
    is_sample = is_sample and not total.isin(_FULL_SHARE.values()).all()
    if TOTAL in used or form in _FULL_SHARE:
        rows[TOTAL] = total - _read_time_unseen(field, main, form, total, rows[main])
    seen = rows[TOTAL] > 1e-9 * total
    field.drop(~seen, "it is out of sight")
    return (
        pd.DataFrame(rows)[seen],
        form,
        bool(form == COUNTS or (form in _FULL_SHARE and is_sample)),
    )


def _require_whole(field: FieldTable, role: str, counts: pd.Series) -> None:
    remedy = "this is not a whole count. If these are times, use --form durations."
    field.refuse(counts % 1 > 0, field.columns.used[role][0], lambda _: remedy)


def _require_times(field: FieldTable, activity: str, main: str) -> None:
    """Beside whole times, fractions from 0 to 1 may be shares."""
    if TOTAL not in field.columns.used:
        raise _no_total_error(field)
    values = field.sum_columns(activity)
    may_be_shares = values.max() <= 1 and not (_is_whole(values) or _stated_form(field, activity))
    if may_be_shares and _is_whole(field.sum_columns(main)):
        raise InputError(
            f"In {field.table.source}, column {field.columns.header(activity)!r} runs from 0 to 1. "
            "If these are shares, put 'share' in its header; if times, use --form durations."
        )


def _read_time_unseen(
    field: FieldTable, activity: str, form: str, total: pd.Series, amount: pd.Series
) -> pd.Series | float:
    """The part of the total that was out of sight."""
    if not (found := sight.time_out_of_sight(field)):
        return 0.0
    columns, is_stated = field.columns, MISSING in field.columns.stated
    flags, columns.used[MISSING] = columns.used.get(MISSING, []), found
    own_form = _secondary_form(field, MISSING, activity, form)
    parts = [_in_unit(field, column, MISSING, own_form, total).fillna(0) for column in found]
    unseen = sum(parts[1:], parts[0])
    is_too_much = amount + unseen > total * (1 + 1e-9)
    if is_stated:
        remedy = f"this and {activity} add up to more than the total. Mend it."
        field.refuse(is_too_much, found[0], lambda _: remedy)
    else:
        whole, raw = _FULL_SHARE.get(form, total), field.sum_columns(MISSING).fillna(0)
        within, beside = _shortfall(field, whole - raw), _shortfall(field, whole)
        if is_too_much.any() or beside < min(within, _ROUNDING):
            del columns.used[MISSING]
            return 0.0
        if within >= _ROUNDING:
            raise sight.is_it_in_the_total(field, found)
    columns.used[MISSING] = list(dict.fromkeys([*flags, *found]))
    return unseen


def _shortfall(field: FieldTable, whole: pd.Series | float) -> float:
    """How far the activities are from adding up to `whole`, as a share of it, in the worst row.

    They are those that are read, with or without the other columns of numbers.
    """
    used = field.columns.used
    read = sum(field.sum_columns(name).fillna(0) for name in field.activities if name in used)
    others = [
        numbers.fillna(0)
        for column, numbers in field.free_quantities().items()
        if all(rank_header(field.table.header[column], role) is None for role in ROLES)
    ]
    # A covariate may be one of the parts, as the time spent grooming is.
    kept = [field.quantities_if_any(used[role][0]) for role in used if role.startswith(COVARIATE)]
    with_kept = others + [numbers.fillna(0) for numbers in kept if numbers is not None]
    return min(
        float(np.max(abs(parts - whole) / np.maximum(whole, 1e-9)))
        for parts in (read, sum(others, read), sum(with_kept, read))
    )


def _require_more_than_yes_or_no(field: FieldTable, activity: str, form: str | None) -> None:
    """Beside a total, 1 may say only that the activity was seen at all."""
    used, values = field.columns.used, field.sum_columns(activity).dropna()
    if TOTAL not in used or (field.sum_columns(TOTAL) == 1).all():
        return
    is_words = any(map(field.is_yes_or_no, used[activity]))
    is_bare = not (form or _stated_form(field, activity)) and values.isin([0, 1]).all()
    is_of_scans = _header_words(field, TOTAL) & COUNT_WORDS
    is_few = values.sum() <= _MOST_ONES if is_of_scans else len(values) <= 3
    is_count = is_few or _header_words(field, activity) & COUNT_WORDS
    is_timed = _measures_time(field, TOTAL) or not _is_whole(field.sum_columns(TOTAL))
    if is_words or (is_bare and values.any() and (is_timed or not is_count)):
        other = f"; or, if 1 is an amount, --form {DURATIONS if is_timed else COUNTS}"
        raise InputError(
            f"In {field.table.source}, {field.columns.header(activity)!r} holds only "
            f"{'yes and no' if is_words else '1 and 0'}, which does not say how much of "
            f"{field.columns.header(TOTAL)!r} was {activity}. To count each row as one sample, "
            f"with {activity} or without, use --form scans{other * (not is_words)}."
        )


def _header_words(field: FieldTable, role: str) -> set[str]:
    if role not in field.columns.used:
        return set()
    return split_words(field.columns.header(role), "" if role in ROLES else role)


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
        if has_total and _shortfall(field, 100) < _ROUNDING <= _shortfall(field, total):
            why = "and the others add up to 100, so they could be percentages"
            raise ambiguous(why, PERCENTAGES, DURATIONS if is_timed else COUNTS)
        return DURATIONS if is_timed or not _is_whole(total) else COUNTS
    if has_total and _shortfall(field, total) < _ROUNDING and not (total == 1).all():
        return DURATIONS
    if values.max() <= 1:
        if has_total and _may_be_short_times(field, values, total):
            why = "runs from 0 to 1, so it could be shares of the total, or times"
            raise ambiguous(why, PROPORTIONS, DURATIONS)
        return PROPORTIONS
    if not has_total:
        raise _no_total_error(field)
    both_timed = _measures_time(field, activity) and not words & COUNT_WORDS
    if values.max() <= 100 and not (both_timed and (values <= total).all()):
        raise ambiguous(
            "has fractions above 1, so it could be percentages or times", PERCENTAGES, DURATIONS
        )
    return DURATIONS


def _may_be_short_times(field: FieldTable, values: pd.Series, total: pd.Series) -> bool:
    """Whether numbers from 0 to 1 could be hours or minutes, and not proportions."""
    if (total == 1).all() or _shortfall(field, 1) < _ROUNDING:
        return False
    if _measures_time(field, TOTAL) or not _is_whole(total):
        return field.time_unit(field.columns.used[TOTAL][0]) != 1
    is_of_scans = _header_words(field, TOTAL) & {*COUNT_WORDS, "observations"}
    return not is_of_scans and bool(values.sum() > _LEAST_SHARE * total.sum())


def _in_unit(
    field: FieldTable, column: int, activity: str, form: str, total: pd.Series
) -> pd.Series:
    if form not in _FULL_SHARE:
        return field.in_unit_of_total(column, activity)
    numbers, is_divided = field.quantities(column), _has_percent_sign(field, column)
    return numbers.where(is_divided, numbers / _FULL_SHARE[form]) * total


def _read_amount(field: FieldTable, activity: str, form: str, total: pd.Series) -> pd.Series:
    columns = field.columns.used[activity]
    parts = [_in_unit(field, column, activity, form, total) for column in columns]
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
