"""Which column plays which role."""

from collections.abc import Mapping, Sequence
from typing import Any

from playjax.analysis.observations import words as w
from playjax.errors import InputError, unknown_name
from playjax.io.cells import tidied
from playjax.io.table_reader import Table

AGE, TOTAL, BEHAVIOUR, AMOUNT, GROUP, ANIMAL = ROLES = (
    "age",
    "total",
    "behaviour",
    "amount",
    "group",
    "animal",
)
_SPELLINGS = {"behavior": BEHAVIOUR, "duration": AMOUNT, "count": AMOUNT, "id": ANIMAL}
_MOST_HEADERS_SHOWN = 40

# How well a header fits the role of age. The least is the best.
_AGE_ALONE, _AGE_WITH_UNIT, UNIT_ALONE, AGE_CLASS = range(4)


def read_roles(columns: Any, activities: Sequence[str]) -> dict[str, list[str]]:
    """The headers that the user has given for each role. Several are summed."""
    if not isinstance(columns, Mapping):
        raise InputError("columns should give headers by role, as in {'age': 'MONTHS'}.")
    known = {role.casefold(): role for role in (*ROLES, *activities)}
    stated: dict[str, list[str]] = {}
    for given, headers in columns.items():
        key = str(given).strip().casefold()
        if not (role := known.get(key) or _SPELLINGS.get(key)):
            raise unknown_name("role for a column", given, known.values())
        listed = headers if isinstance(headers, list | tuple) else [headers]
        stated.setdefault(role, []).extend(tidied(str(header)) for header in listed)
        if len(stated[role]) != 1 and role not in (TOTAL, *activities):
            raise InputError(f"The role {role} takes one column. Name one.")
    return stated


def fit_to_role(header: str, role: str) -> int | None:
    """How well a header fits a role, with 0 the best; `None` if it may mean something else."""
    if role not in ROLES:
        said = w.words(header, role)
        rest = said - {role}
        if role not in said or rest - w.MEASURES - w.PERCENT - w.PROPORTION - w.KINDS:
            return None
        return bool(rest) + bool(rest & (w.PERCENT | w.PROPORTION)) + 3 * bool(rest & w.KINDS)
    said = w.words(header)
    if not said:
        return None
    if role == AGE:
        return _fit_to_age(said)
    if role == TOTAL and said <= w.MEASURES:
        if said & {"total", "tot", "scans", "samples"}:
            return 0
        is_effort = said & w.WATCHING and said & (w.TIME | w.COUNT)
        if is_effort or said & {"observations", "effort"}:
            return 1
        return 2 if said & {"n", "duration"} else None
    if role == BEHAVIOUR and said & w.BEHAVIOUR and said <= w.BEHAVIOUR | {"code"}:
        return int(not said & {"behaviour", "behavior"})
    if role == AMOUNT and said <= (w.COUNT | w.TIME | {"in", "of"}) - {"time", "number", "num"}:
        # A unit alone, as in "minutes", is as likely to be the time of day.
        return 0 if said & (w.COUNT | {"duration", "dur"}) else None
    return None


def _fit_to_age(said: set[str]) -> int | None:
    if "age" in said and said - {"age"} <= w.AGE_WORDS:
        return _AGE_ALONE if len(said) == 1 else _AGE_WITH_UNIT
    # The singular, as in "year", is as likely to be a date.
    if len(said) == 1 and said <= w.AGE_UNITS:
        return UNIT_ALONE
    is_class = said - {"age"} <= w.CLASS and ("age" in said or said <= {"class", "stage"})
    return AGE_CLASS if is_class else None


class Columns:
    """A table's columns by role: those that the user states, and those that headers make plain."""

    def __init__(self, table: Table, stated: Mapping[str, Sequence[str]]) -> None:
        self.table, self.stated = table, set(stated)
        self.used = {role: list(map(self._named, headers)) for role, headers in stated.items()}
        taken = [column for role, some in self.used.items() for column in some if role != ANIMAL]
        # One part of a total may also be an activity.
        parts = self.used.get(TOTAL, []) if len(self.used.get(TOTAL, [])) > 1 else []
        for column in taken:
            if taken.count(column) > 1 + (column in parts) or parts.count(column) > 1:
                raise InputError(f"{table.header[column]!r} is given two roles. Give it one.")

    def candidates(self, role: str, fit: int | None = None) -> list[int]:
        """The free columns that fit a role best, or else just as well as `fit`."""
        taken = [n for r, some in self.used.items() for n in some if r != TOTAL or len(some) == 1]
        fits = {n: fit_to_role(h, role) for n, h in self.table.header.items() if n not in taken}
        best = min((f for f in fits.values() if f is not None), default=-1) if fit is None else fit
        return [n for n in fits if fits[n] == best]

    def find(self, role: str, fit: int | None = None) -> list[int]:
        """A role's columns, which are none if nothing fits."""
        if role not in self.used and (found := self.candidates(role, fit)):
            if len(found) > 1:
                self._named(self.table.header[found[0]])
                rivals = " or ".join(repr(self.table.header[n]) for n in found)
                both = " Give it for each to add them up." if role not in ROLES else ""
                raise InputError(
                    f"In {self.table.source}, the column for {role} could be {rivals}. Choose with "
                    f"--column {role}=HEADER.{both}"
                )
            self.used[role] = found
        return self.used.get(role, [])

    def titled(self, *headers: str) -> list[int]:
        """The columns with these headers, in this order."""
        present = self.table.header.items()
        return [n for wanted in headers for n, h in present if h.casefold() == wanted.casefold()]

    def header(self, role: str) -> str:
        return " + ".join(self.table.header[n] for n in self.used[role])

    def unused(self) -> list[str]:
        taken = {n for some in self.used.values() for n in some}
        return [header for n, header in self.table.header.items() if n not in taken]

    def refusal(self, lacks: Sequence[str]) -> InputError:
        """One message for everything that the table lacks."""
        headers = list(self.table.header.values())
        shown = ", ".join(repr(header[:40]) for header in headers[:_MOST_HEADERS_SHOWN])
        shown += " and more" if len(headers) > _MOST_HEADERS_SHOWN else ""
        where = f", in row {self.table.header_row}," if self.table.header_row else ""
        return InputError(
            f"Cannot use {self.table.source}. {' '.join(lacks)} Its headers{where} are {shown}."
        )

    def _named(self, header: str) -> int:
        exact = [n for n, name in self.table.header.items() if name == header]
        found = exact or self.titled(header)
        if not found:
            refusal = unknown_name("column", header, self.table.header.values())
            raise InputError(f"In {self.table.source}: {refusal}")
        if len(found) > 1:
            raise InputError(f"{self.table.source} has two columns called {header!r}. Rename one.")
        return found[0]
