"""A table while it is being read: the rows that are left, and all that the user should be told."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import pandas as pd

from playjax.analysis.observations import words as w
from playjax.analysis.observations.roles import TOTAL, Columns
from playjax.errors import InputError
from playjax.io.table_reader import Table, first_row

_MOST_NAMES_SHOWN = 20
_TRUTHS = dict.fromkeys(["true", "yes", "y"], 1) | dict.fromkeys(["false", "no", "n"], 0)
_CLOCK = re.compile(r"(?:(\d{1,6}) days?,? )?(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d+)?)")


class Reading:
    """What is known of a table so far.

    Attributes:
        lacks: What rules the table out, a sentence each.
        dropped: The numbers of the rows left out, by reason.
    """

    def __init__(self, table: Table, stated: Mapping[str, Sequence[str]]) -> None:
        self.table, self.columns = table, Columns(table, stated)
        self.notices: list[str] = []
        self.lacks: list[str] = []
        self.dropped: dict[str, list[int]] = {}

    def drop(self, rows: pd.Series, reason: str) -> None:
        rows = rows.loc[self.table.cells.index]
        if rows.any():
            self.dropped.setdefault(reason, []).extend(rows.index[rows].tolist())
            self.table = self.table.only(~rows)

    def drop_missing(self, role: str) -> None:
        for column in self.columns.used.get(role, []):
            self.drop(self.table.text(column) == "", f"{self.table.header[column]!r} is missing")

    def refuse(self, rows: pd.Series, column: int, fault: Callable[[int], str]) -> None:
        """Raise at the first of these rows, if there is one."""
        if rows.any():
            row, others = first_row(rows), int(rows.sum()) - 1
            more = f" The same is so in {others:,} more row{'s' * (others > 1)}." if others else ""
            raise InputError(f"{self.table.where(row, column)}: {fault(row)}{more}")

    def quantities(self, column: int) -> pd.Series:
        """A column of numbers that cannot be negative."""
        text = self.table.text(column)
        cells = [cell for cell in text.unique() if cell]
        if cells and all(cell.lower() in _TRUTHS for cell in cells):
            return text.map({cell: _TRUTHS[cell.lower()] for cell in cells}).astype(float)
        if self.is_on_the_clock(column):
            return text.map({cell: _seconds(cell) for cell in cells}).astype(float)
        numbers = self.table.numbers(column)
        self.refuse_negative(numbers, column)
        return numbers

    def summed(self, role: str) -> pd.Series:
        first, *others = map(self.quantities, self.columns.used[role])
        return sum(others, first)

    def refuse_negative(self, numbers: pd.Series, column: int) -> None:
        remedy = "Mend it, or write NA if it is missing."
        self.refuse(numbers < 0, column, lambda row: f"{numbers[row]:.12g} is negative. {remedy}")

    def forget_row_numbers(self, role: str) -> None:
        """A column found by a header such as "n" may only number the rows."""
        for column in self.columns.used.get(role, []) if role not in self.columns.stated else []:
            header, cells = self.table.header[column], self.table.text(column).tolist()
            if (
                header.lower() == "n"
                and len(cells) > 2
                and cells == [str(n + 1) for n in range(len(cells))]
            ):
                self.notices.append(f"{header!r} is taken for row numbers, and is not used.")
                del self.columns.used[role]

    def is_on_the_clock(self, column: int) -> bool:
        """Whether a column holds durations such as 1:05:30."""
        cells = [cell for cell in self.table.text(column).unique() if cell]
        return bool(cells) and all(map(_CLOCK.fullmatch, cells))

    def seconds_in(self, column: int, activity: str = "") -> int | None:
        """The length of a column's unit of time, if it shows one."""
        said = w.words(self.table.header[column], activity)
        return 1 if self.is_on_the_clock(column) else w.seconds_in(said)

    def in_unit_of_total(self, column: int, activity: str = "") -> pd.Series:
        numbers, header = self.quantities(column), self.table.header[column]
        for total in self.columns.used.get(TOTAL, [])[:1]:
            own, unit = self.seconds_in(column, activity), self.seconds_in(total)
            if own and unit and own != unit:
                self.notices.append(f"{header!r} is converted to the unit of the total.")
                return numbers * own / unit
            if own != unit and (self.is_on_the_clock(column) or self.is_on_the_clock(total)):
                raise InputError(
                    f"In {self.table.source}, only one of {header!r} and the total is written as "
                    "h:mm:ss. Put the other's unit in its header, as in total_minutes."
                )
        return numbers

    def labels(self, column: int) -> pd.Series:
        """A column of names, each spelled as it first appears, whatever its letter case."""
        text, first = self.table.text(column), dict[str, str]()
        return text.map({cell: first.setdefault(cell.casefold(), cell) for cell in text.unique()})


def _seconds(cell: str) -> float:
    parts = _CLOCK.fullmatch(cell).groups("0")  # type: ignore[union-attr]
    return sum(float(part) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_NAMES_SHOWN:,} more" * (len(names) > _MOST_NAMES_SHOWN)
    return ", ".join(repr(name[:40]) for name in names[:_MOST_NAMES_SHOWN]) + more
