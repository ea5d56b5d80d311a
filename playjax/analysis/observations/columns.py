"""Which column plays which role, judged by the words of its header."""

from collections.abc import Mapping, Sequence
from typing import Any

from playjax.analysis.observations.words import (
    AGE_UNITS,
    AGE_WORDS,
    BEHAVIOUR_WORDS,
    CLASS_WORDS,
    COUNT_WORDS,
    DURATION_WORDS,
    EFFORT_WORDS,
    MEASURE_WORDS,
    SESSION_WORDS,
    SHARE_WORDS,
    SUBTYPE_WORDS,
    TIME_WORDS,
    run_together,
    says,
    split_words,
)
from playjax.errors import InputError, unknown_name
from playjax.io.cells import clean_text, plain_letters
from playjax.io.table_reader import TextTable

ROLES = (
    "age",
    "date",
    "born",
    "total",
    "behaviour",
    "amount",
    "group",
    "animal",
    "session",
    "missing",
    "unused",
)
AGE, DATE, BORN, TOTAL, BEHAVIOUR, AMOUNT, GROUP, ANIMAL, SESSION, MISSING, UNUSED = ROLES
COVARIATE = "covariate "  # and its name
_ROLE_SYNONYMS = {"behavior": BEHAVIOUR, "duration": AMOUNT, "count": AMOUNT, "id": ANIMAL}
_ROLE_SYNONYMS |= {"birth": BORN, "dob": BORN}
# A date may lie in three columns, and an animal has a column in each of two tables.
_COLUMNS_TAKEN = {AGE: [1], AMOUNT: [1], GROUP: [1], BORN: [1], DATE: [1, 3], ANIMAL: [1, 2]}

# How well a header fits the role of age. The least is the best.
_AGE_ALONE, _AGE_WITH_UNIT, UNIT_ALONE, AGE_CLASS = range(4)

_WATCH = "|".join(
    [*EFFORT_WORDS, *SESSION_WORDS, "sampling", "survey", "observacion", "observacao"]
)
_OF = "(of|de|del|da|di|der)?"
_DATE = "(date|fecha|datum|data)"
_LAYOUT = "((dd?mm?|mm?dd?)yy(yy)?|yy(yy)?mmdd)?"
_BIRTH = "(birth|born|hatch(ed|ing)?|naissance|nacimiento|nascimento|nascita|geburts?|geboorte)"
_WHO = (
    "(animal|focal|subject|individual|indiv|ind|infant|juvenile|child|kid|pup|cub|calf|foal|chick|"
    "monkey|anim|subj|participant|individuo|individu|sujeto|sujet|tier)"
)
_LABEL = "(id|name|code|no|nr|number|tag|identity|nombre|nom|nome)"
# By role, the headers of each rank, with their words run together.
_PHRASES = {
    DATE: [
        f"({_WATCH}|start)*{_DATE}{_OF}d?({_WATCH}|seen)?{_LAYOUT}",
        f"({_WATCH}|start)*(date(and)?time|timestamp){_LAYOUT}",
    ],
    BORN: [
        f"{_WHO}?(est|estimated)?(dob|bday|bdate|geboren|{_BIRTH}({_DATE}|day|tag|on)?|"
        f"{_DATE}{_OF}{_BIRTH})(est|estimated)?{_LAYOUT}"
    ],
    ANIMAL: [f"{_LABEL}?{_WHO}+{_LABEL}?", "id|name|nombre|nom|nome|tag"],
    SESSION: [f"({'|'.join(SESSION_WORDS)}){_LABEL}?|(obs|observation){_LABEL}"],
}


class ColumnRoles:
    """A table's columns by role: those that the user states, and those found by their headers."""

    def __init__(self, table: TextTable, stated: Mapping[str, Sequence[str]]) -> None:
        self.table, self.stated = table, set(stated)
        self.used = {role: list(map(self.look_up, headers)) for role, headers in stated.items()}
        own_roles = self.used.keys() - {ANIMAL, SESSION}
        taken = [column for role in own_roles for column in self.used[role]]
        # One part of a total may also be an activity, and a total may be the sum of the amounts.
        parts = self.used.get(TOTAL, [])
        parts = parts if len(parts) > 1 or parts == self.used.get(AMOUNT) else []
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
                raise self.choice(role, found)
            self.used[role] = found
        return self.used.get(role, [])

    def choice(self, role: str, rivals: Sequence[int]) -> InputError:
        self.look_up(self.table.header[rivals[0]])  # a repeated header has its own message
        either = " or ".join(repr(self.table.header[n]) for n in rivals)
        both = " Give it for each to count them all." * (role not in ROLES or role == BEHAVIOUR)
        return InputError(
            f"In {self.table.source}, the column for {role} could be {either}. Choose with "
            f"--column {role}=HEADER.{both}"
        )

    def with_headers(self, *headers: str) -> list[int]:
        """The columns with these headers, whatever their case and punctuation."""
        plain = {n: _plain_header(header) for n, header in self.table.header.items()}
        return [n for wanted in map(_plain_header, headers) for n in plain if plain[n] == wanted]

    def header(self, role: str) -> str:
        return " + ".join(self.table.header[n] for n in self.used[role])

    def free(self) -> dict[int, str]:
        """The headers of the columns that have no role yet."""
        taken = {n for some in self.used.values() for n in some}
        return {n: header for n, header in self.table.header.items() if n not in taken}

    def suiting(self, role: str) -> list[int]:
        """The free columns whose headers suit a role, of any rank."""
        return [n for n, header in self.free().items() if rank_header(header, role) is not None]

    def unused(self) -> list[str]:
        return [self.table.header[n] for n in sorted([*self.free(), *self.used.get(UNUSED, [])])]

    def matching(self, header: str) -> list[int]:
        """The columns that the user may mean by a header."""
        for spell in (str, lambda text: plain_letters(text).casefold()):
            if found := [n for n, h in self.table.header.items() if spell(h) == spell(header)]:
                return found
        return []

    def look_up(self, header: str) -> int:
        if not (found := self.matching(header)):
            error = unknown_name("column", header, self.table.header.values())
            raise InputError(f"In {self.table.source}: {error}")
        if len(found) > 1:
            raise InputError(f"{self.table.source} has two columns called {header!r}. Rename one.")
        return found[0]


def read_roles(columns: Any, activities: Sequence[str]) -> dict[str, list[str]]:
    """The headers that the user has given for each role."""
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
        if not (count := len(stated[role])) or count not in _COLUMNS_TAKEN.get(role, [count]):
            raise InputError(f"The role {role} takes one column. Name one.")
    return stated


def rank_header(header: str, role: str) -> int | None:
    """How well a header fits a role, with 0 the best; `None` if it may mean something else."""
    if role in _PHRASES:
        return next((n for n, phrase in enumerate(_PHRASES[role]) if says(header, phrase)), None)
    if role not in ROLES:
        words = split_words(header, role)
        rest = words - {role}
        if role not in words or rest - MEASURE_WORDS - SHARE_WORDS - SUBTYPE_WORDS:
            return None
        return bool(rest) + bool(rest & SHARE_WORDS) + 3 * bool(rest & SUBTYPE_WORDS)
    words = split_words(header)
    if not words:
        return None
    if role == AGE:
        return _rank_as_age(words)
    if role == TOTAL and words <= MEASURE_WORDS:
        if words & {"total", "tot", "scans", "samples"}:
            return 0
        is_effort = words & EFFORT_WORDS and words & (TIME_WORDS | COUNT_WORDS)
        if is_effort or words & {"observations", "effort"}:
            return 1
        return 2 if words & {"n", "duration"} else None
    if role == BEHAVIOUR and words & BEHAVIOUR_WORDS and words <= BEHAVIOUR_WORDS | {"code"}:
        return int(not words & {"behaviour", "behavior"})
    amount_words = (COUNT_WORDS | TIME_WORDS | {"in", "of"}) - {"time", "number", "num"}
    if role == AMOUNT and words <= amount_words:
        # A unit alone, as in "minutes", is as likely to be the time of day.
        return 0 if words & (COUNT_WORDS | DURATION_WORDS) else None
    return None


def _rank_as_age(words: set[str]) -> int | None:
    if "age" in words and words - {"age"} <= AGE_WORDS:
        return _AGE_ALONE if len(words) == 1 else _AGE_WITH_UNIT
    # The singular, as in "year", is as likely to be a date.
    if len(words) == 1 and words <= AGE_UNITS:
        return UNIT_ALONE
    is_class = words - {"age"} <= CLASS_WORDS and ("age" in words or words <= {"class", "stage"})
    return AGE_CLASS if is_class else None


def _plain_header(header: str) -> str:
    return run_together(header).replace("behaviour", "behavior")
