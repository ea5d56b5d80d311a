"""Which column plays which role, judged by the words of its header."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from playjax.errors import InputError, unknown_name
from playjax.io.cells import clean_text
from playjax.io.table_reader import TextTable

ROLES = ("age", "total", "behaviour", "amount", "group", "animal")
AGE, TOTAL, BEHAVIOUR, AMOUNT, GROUP, ANIMAL = ROLES
_ROLE_SYNONYMS = {"behavior": BEHAVIOUR, "duration": AMOUNT, "count": AMOUNT, "id": ANIMAL}

# How well a header fits the role of age. The least is the best.
_AGE_ALONE, _AGE_WITH_UNIT, UNIT_ALONE, AGE_CLASS = range(4)

_SECONDS_IN = (
    dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1)
    | dict.fromkeys(["min", "mins", "minute", "minutes"], 60)
    | dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600)
)
TIME_WORDS = {*_SECONDS_IN, "time", "duration", "dur", "length"}
COUNT_WORDS = {"n", "num", "number", "count", "counts", "freq", "frequency"}
COUNT_WORDS |= {"scans", "samples", "records"}
PERCENT_WORDS = {"%", "percent", "percentage", "pct", "perc"}
SHARE_WORDS = PERCENT_WORDS | {"prop", "proportion", "fraction", "frac", "share"}
SUBTYPE_WORDS = {"social", "solitary", "object", "locomotor"}
_AGE_UNITS = {"days", "weeks", "months", "years"}
AGE_WORDS = _AGE_UNITS | {"day", "week", "month", "year", "mid", "in"}
AGE_WORDS |= {"d", "wk", "wks", "mo", "mos", "y", "yr", "yrs"}
_CLASS_WORDS = {"class", "stage", "category", "cat", "group"}
_BEHAVIOUR_WORDS = {"behaviour", "behavior", "behav", "activity", "act", "state"}
_EFFORT_WORDS = {"obs", "observed", "observation", "observations"}
_EFFORT_WORDS |= {"effort", "focal", "scan", "sample"}
_MEASURE_WORDS = TIME_WORDS | COUNT_WORDS | _EFFORT_WORDS
_MEASURE_WORDS |= {"total", "tot", "all", "sum", "of", "in", "spent"}
_NEGATIONS = {"no", "non", "not"}
_KNOWN_WORDS = _MEASURE_WORDS | SHARE_WORDS | SUBTYPE_WORDS | AGE_WORDS | _CLASS_WORDS
_KNOWN_WORDS |= _BEHAVIOUR_WORDS | {"age", "code"}

_LONGEST_COMPOUND = 40


class ColumnRoles:
    """A table's columns by role: those that the user states, and those found by their headers."""

    def __init__(self, table: TextTable, stated: Mapping[str, Sequence[str]]) -> None:
        self.table, self.stated = table, set(stated)
        self.used = {role: list(map(self._look_up, headers)) for role, headers in stated.items()}
        taken = [column for role, some in self.used.items() for column in some if role != ANIMAL]
        # One part of a total may also be an activity.
        parts = self.used[TOTAL] if len(self.used.get(TOTAL, [])) > 1 else []
        for column in taken:
            if taken.count(column) > 1 + (column in parts) or parts.count(column) > 1:
                raise InputError(f"{table.header[column]!r} is given two roles. Give it one.")

    def candidates(self, role: str, rank: int | None = None) -> list[int]:
        """The free columns of this rank for a role; by default, of the best."""
        taken = [n for r, some in self.used.items() for n in some if r != TOTAL or len(some) == 1]
        ranks = {n: rank_header(h, role) for n, h in self.table.header.items() if n not in taken}
        if rank is None:
            rank = min((r for r in ranks.values() if r is not None), default=-1)
        return [n for n in ranks if ranks[n] == rank]

    def assign(self, role: str, rank: int | None = None) -> list[int]:
        """Give a role its one candidate, unless it has columns. Returns its columns."""
        if role not in self.used and (found := self.candidates(role, rank)):
            if len(found) > 1:
                self._look_up(self.table.header[found[0]])  # a repeated header has its own message
                rivals = " or ".join(repr(self.table.header[n]) for n in found)
                both = " Give it for each to add them up." if role not in ROLES else ""
                raise InputError(
                    f"In {self.table.source}, the column for {role} could be {rivals}. Choose with "
                    f"--column {role}=HEADER.{both}"
                )
            self.used[role] = found
        return self.used.get(role, [])

    def with_headers(self, *headers: str) -> list[int]:
        present = self.table.header.items()
        return [n for wanted in headers for n, h in present if h.casefold() == wanted.casefold()]

    def header(self, role: str) -> str:
        return " + ".join(self.table.header[n] for n in self.used[role])

    def unused(self) -> list[str]:
        taken = {n for some in self.used.values() for n in some}
        return [header for n, header in self.table.header.items() if n not in taken]

    def _look_up(self, header: str) -> int:
        exact = [n for n, name in self.table.header.items() if name == header]
        found = exact or self.with_headers(header)
        if not found:
            error = unknown_name("column", header, self.table.header.values())
            raise InputError(f"In {self.table.source}: {error}")
        if len(found) > 1:
            raise InputError(f"{self.table.source} has two columns called {header!r}. Rename one.")
        return found[0]


def read_roles(columns: Any, activities: Sequence[str]) -> dict[str, list[str]]:
    """The headers that the user has given for each role. Several are summed."""
    if not isinstance(columns, Mapping):
        raise InputError("columns should give headers by role, as in {'age': 'MONTHS'}.")
    known = {role.casefold(): role for role in (*ROLES, *activities)}
    stated: dict[str, list[str]] = {}
    for given, headers in columns.items():
        key = str(given).strip().casefold()
        if not (role := known.get(key) or _ROLE_SYNONYMS.get(key)):
            raise unknown_name("role for a column", given, known.values())
        listed = headers if isinstance(headers, list | tuple) else [headers]
        stated.setdefault(role, []).extend(clean_text(str(header)) for header in listed)
        if len(stated[role]) != 1 and role not in (TOTAL, *activities):
            raise InputError(f"The role {role} takes one column. Name one.")
    return stated


def rank_header(header: str, role: str) -> int | None:
    """How well a header fits a role, with 0 the best; `None` if it may mean something else."""
    if role not in ROLES:
        words = split_words(header, role)
        rest = words - {role}
        if role not in words or rest - _MEASURE_WORDS - SHARE_WORDS - SUBTYPE_WORDS:
            return None
        return bool(rest) + bool(rest & SHARE_WORDS) + 3 * bool(rest & SUBTYPE_WORDS)
    words = split_words(header)
    if not words:
        return None
    if role == AGE:
        return _rank_as_age(words)
    if role == TOTAL and words <= _MEASURE_WORDS:
        if words & {"total", "tot", "scans", "samples"}:
            return 0
        is_effort = words & _EFFORT_WORDS and words & (TIME_WORDS | COUNT_WORDS)
        if is_effort or words & {"observations", "effort"}:
            return 1
        return 2 if words & {"n", "duration"} else None
    if role == BEHAVIOUR and words & _BEHAVIOUR_WORDS and words <= _BEHAVIOUR_WORDS | {"code"}:
        return int(not words & {"behaviour", "behavior"})
    amount_words = (COUNT_WORDS | TIME_WORDS | {"in", "of"}) - {"time", "number", "num"}
    if role == AMOUNT and words <= amount_words:
        # A unit alone, as in "minutes", is as likely to be the time of day.
        return 0 if words & (COUNT_WORDS | {"duration", "dur"}) else None
    return None


def split_words(text: str, activity: str = "") -> set[str]:
    """The words of `text`, with known ones told apart even when run together, as in OBSTIMESECS.

    Any form of `activity`, such as "playing", comes back as `activity` itself.
    """
    stem = "".join(_tokens(activity))
    forms = {stem, f"{stem}s", f"{stem.removesuffix('e')}ing"} if stem else set()
    if stem and "".join(_tokens(text)) == stem:
        return {activity}
    known = frozenset(word for word in _KNOWN_WORDS | forms if len(word) > 1)
    found = (word for token in _tokens(text) for word in _split_compound(token, known) or [token])
    return {activity if word in forms else word for word in found}


def mentions(text: str, activity: str) -> bool:
    """Whether `text` may be a kind of the activity, as "playfight" may and "non-play" may not."""
    words = split_words(text, activity)
    is_negated = words & _NEGATIONS and words <= {activity, *_NEGATIONS}
    return not is_negated and any(word.startswith(activity) for word in words)


def time_units(words: set[str]) -> set[int]:
    """The units of time among these words, in seconds."""
    return {_SECONDS_IN[word] for word in words & _SECONDS_IN.keys()}


def show_names(names: Iterable[str], most: int = 20) -> str:
    names = list(names)
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def _rank_as_age(words: set[str]) -> int | None:
    if "age" in words and words - {"age"} <= AGE_WORDS:
        return _AGE_ALONE if len(words) == 1 else _AGE_WITH_UNIT
    # The singular, as in "year", is as likely to be a date.
    if len(words) == 1 and words <= _AGE_UNITS:
        return UNIT_ALONE
    is_class = words - {"age"} <= _CLASS_WORDS and ("age" in words or words <= {"class", "stage"})
    return AGE_CLASS if is_class else None


def _tokens(text: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(r"%|[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", plain).casefold())


@functools.lru_cache(4096)
def _split_compound(token: str, known: frozenset[str]) -> list[str] | None:
    if token in known:
        return [token]
    if len(token) <= _LONGEST_COMPOUND:
        for cut in reversed(range(1, len(token))):
            if token[:cut] in known and (rest := _split_compound(token[cut:], known)):
                return [token[:cut], *rest]
    return None
