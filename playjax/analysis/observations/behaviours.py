"""What the codes in a table's behaviour columns mean."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from playjax.analysis.observations import sight
from playjax.analysis.observations.columns import BEHAVIOUR, MISSING
from playjax.analysis.observations.field_table import FieldTable
from playjax.analysis.observations.words import (
    SUBTYPE_WORDS,
    mentions,
    name_key,
    run_together,
    show_names,
    split_words,
)
from playjax.errors import InputError, unknown_name
from playjax.io.cells import clean_text

OTHER = "other"

# A column with one of these in its header tells of another animal or moment, or is free text.
_ELSEWHERE = re.compile(
    "partner|neighbo|nearest|^nn|mother|recipient|receiver|prev|next|before|after|note|comment|"
    "remark|descript|context|observationid"
)
_OF_SIGHT = re.compile("visib|sight|view|behav|activ|channel|status")
_MOST_CODES = 500  # a column with more is not one of behaviours


def read_codes(given: Any, activities: Sequence[str]) -> dict[str, str]:
    """What each stated code means, by the code in lower case."""
    if not isinstance(given, Mapping):
        raise InputError("codes should give behaviours by activity, as in {'play': ['SP', 'OP']}.")
    known, meanings = {name.casefold(): name for name in (*activities, MISSING, OTHER)}, {}
    for name, codes in given.items():
        if (meaning := known.get(str(name).strip().casefold())) is None:
            raise unknown_name("activity", name, known.values())
        for code in codes if isinstance(codes, list | tuple | set) else [codes]:
            if (key := name_key(clean_text(str(code)))) in meanings:
                raise InputError(f"The code {code!r} is given twice. Give it one meaning.")
            meanings[key] = meaning
    return meanings


def interpret_codes(
    field: FieldTable, activities: Sequence[str], stated: Mapping[str, str]
) -> dict[str, str]:
    """What each behaviour in the table means: an activity, `missing` or `other`."""
    columns, main = field.columns, activities[0]
    if not columns.assign(BEHAVIOUR):
        field.faults.append(ask_for_behaviours(field, "It has no behaviour column.", main, stated))
        return {}
    spelling: dict[str, str] = {}
    for code in (c for n in columns.used[BEHAVIOUR] for c in field.table.text(n).unique() if c):
        spelling.setdefault(name_key(code), code)
    codes = list(spelling.values())
    meanings = {code: _meaning(code, activities, stated) for code in codes}
    if _ask_about_other_columns(field, meanings, main, stated):
        return meanings
    for code in stated.keys() - spelling.keys():
        raise InputError(f"In {field.table.source}, {code!r} is not among {show_names(codes)}.")
    others = [code for code in codes if meanings[code] == OTHER and name_key(code) not in stated]
    doubts = {
        name: f"It is not clear whether these count as {name}: {show_names(unsure)}. Name all "
        f"that do with --code {name}=CODE."
        for name in activities
        if name not in stated.values() and (unsure := [c for c in others if mentions(c, name)])
    }
    field.unread |= {k: doubts[k] for k in activities[1:] if k in doubts and k in meanings.values()}
    if main in doubts:
        field.faults.append(doubts[main])
    elif main not in meanings.values():
        field.faults.append(
            f"No behaviour in {columns.header(BEHAVIOUR)!r} is {main}; they are "
            f"{show_names(codes) or 'all missing'}. Name those that are with --code {main}=CODE."
        )
    if MISSING not in stated.values() and (
        unsure := list(filter(sight.may_be_out_of_sight, others))
    ):
        field.faults.append(
            f"It is not clear whether the animal was in sight during {show_names(unsure)}. Leave "
            "such time out with --code missing=CODE, or keep it with --code other=CODE."
        )
    return meanings


def rows_with(field: FieldTable, meanings: Mapping[str, str], meaning: str) -> pd.Series:
    """The rows in which any behaviour column has a code with this meaning."""
    codes = {name_key(code) for code in meanings if meanings[code] == meaning}
    found = pd.Series(False, field.table.cells.index)
    for text in map(field.table.text, field.columns.used.get(BEHAVIOUR, [])):
        found |= text.isin([code for code in text.unique() if name_key(code) in codes])
    return found


def rows_without_behaviour(field: FieldTable) -> pd.Series:
    texts = [field.table.text(column) == "" for column in field.columns.used[BEHAVIOUR]]
    return pd.concat(texts, axis=1).all(axis=1)


def ask_for_behaviours(
    field: FieldTable, fault: str, activity: str, stated: Mapping[str, str]
) -> str:
    """A fault, with the free columns that hold the activity as a code."""
    free = field.columns.free()
    holders = [free[n] for n in free if _holding(field, n, [activity], stated).any()]
    hint = f" The code for {activity} is in {show_names(holders)}." * bool(holders)
    return f"{fault}{hint} Name each column of behaviours with --column behaviour=HEADER."


def _meaning(code: str, activities: Sequence[str], stated: Mapping[str, str]) -> str:
    if meaning := stated.get(name_key(code)):
        return meaning
    for activity in activities:
        is_guessed = activity not in stated.values()
        if is_guessed and split_words(code, activity) - SUBTYPE_WORDS == {activity}:
            return activity
    return MISSING if sight.is_out_of_sight(code) else OTHER


def _holding(
    field: FieldTable, column: int, wanted: Sequence[str], stated: Mapping[str, str]
) -> pd.Series:
    """The rows in which a free column has a code for the first of `wanted`, or means another."""
    text = field.table.text(column)
    codes = text.unique() if len(field.table.cells[column].cat.categories) <= _MOST_CODES else []
    found = [code for code in codes if _meaning(code, wanted[:1], stated) in wanted]
    # A code such as 1 or "p" turns up in any column by chance.
    return text.isin([code for code in found if sum(map(str.isalpha, code)) > 1])


def _ask_about_other_columns(
    field: FieldTable, meanings: Mapping[str, str], activity: str, stated: Mapping[str, str]
) -> bool:
    """Ask if a free column has the activity, or time out of sight, where those in use do not."""
    columns = field.columns

    def stem(header: str) -> str:
        return re.sub(r"\d+", "", run_together(header))

    stems = {stem(field.table.header[column]) for column in columns.used[BEHAVIOUR]}
    is_blank = rows_without_behaviour(field)
    is_known = rows_with(field, meanings, activity) | rows_with(field, meanings, MISSING)
    holders = []
    for column, header in columns.free().items():
        if _ELSEWHERE.search(run_together(header)):
            continue
        rows = _holding(field, column, [activity], stated)
        if _OF_SIGHT.search(stem(header)) or stem(header) in stems:
            rows |= _holding(field, column, [activity, MISSING], stated) & ~is_blank
        # To name a column, or the codes within a category, is to choose. A numbered sequel differs.
        is_itemised = activity in stated.values() and "categor" in stem(header)
        if (BEHAVIOUR in columns.stated or is_itemised) and stem(header) not in stems:
            rows &= is_blank
        holders += [header] * bool((rows & ~is_known).any())
    if holders:
        field.faults.append(
            f"Some rows have {activity}, or are out of sight, in {show_names(holders)} and not in "
            f"{columns.header(BEHAVIOUR)!r}. Give --column behaviour=HEADER for every column of "
            "this animal's behaviour, and --column unused=HEADER for any other."
        )
    return bool(holders)
