"""A table while it is being read: the rows that are left, and all that the user should be told."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import pandas as pd

from playjax.analysis.field.roles import Columns
from playjax.errors import InputError
from playjax.tables.reading import Table, first_row

_MOST_NAMES_SHOWN = 20


class Reading:
    """Attributes: `dropped` holds row numbers by reason; `lacks` is what rules the table out."""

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
        numbers = self.table.numbers(column)
        remedy = "Mend it, or write NA if it is missing."
        self.refuse(numbers < 0, column, lambda row: f"{numbers[row]:.12g} is negative. {remedy}")
        return numbers

    def labels(self, column: int) -> pd.Series:
        """A column of names, each spelled as it first appears, whatever its letter case."""
        text, first = self.table.text(column), dict[str, str]()
        return text.map({cell: first.setdefault(cell.casefold(), cell) for cell in text.unique()})


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_NAMES_SHOWN:,} more" * (len(names) > _MOST_NAMES_SHOWN)
    return ", ".join(repr(name[:40]) for name in names[:_MOST_NAMES_SHOWN]) + more
