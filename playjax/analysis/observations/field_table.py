"""A table while it is being read: the rows that are left, and all that the user should be told."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

import pandas as pd

from playjax.analysis.observations.columns import TOTAL, ColumnRoles
from playjax.analysis.observations.words import (
    name_key,
    run_together,
    show_names,
    split_words,
    time_units,
)
from playjax.errors import InputError
from playjax.io.cells import looks_numeric
from playjax.io.table_reader import TextTable, first_row

_MOST_HEADERS_SHOWN = 40
_MOST_RUNS_SHOWN = 50
_BOOLEANS = dict.fromkeys(["true", "yes", "y", "si", "sim", "oui", "ja"], 1)
_BOOLEANS |= dict.fromkeys(["false", "no", "n", "nao", "non", "nein", "nee"], 0)
_CLOCK = re.compile(r"(?:(\d{1,6}) days?,? )?(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d+)?)")


class FieldTable:
    """What is known of a table so far.

    Attributes:
        activities: Those that are sought. The first is required.
        faults: What rules the table out, a sentence each.
        unread: What rules a later activity out, by its name.
        dropped: The numbers of the rows left out, by reason.
        flags: The columns that say yes or no to a row's being in sight.
    """

    def __init__(
        self, table: TextTable, stated: Mapping[str, Sequence[str]], activities: Sequence[str]
    ) -> None:
        self.table, self.columns = table, ColumnRoles(table, stated)
        self.activities = activities
        self.unread: dict[str, str] = {}
        self.notices: list[str] = []
        self.faults: list[str] = []
        self.dropped: dict[str, list[int]] = {}
        self.flags: set[int] = set()
        self._quantities: dict[int, pd.Series] = {}

    @contextlib.contextmanager
    def checking(self, activity: str) -> Iterator[None]:
        """An error about a later activity waits for a fit that needs that activity."""
        try:
            yield
        except InputError as error:
            if activity == self.activities[0]:
                raise
            self.unread.setdefault(activity, str(error))

    def add_column(self, header: str, text: pd.Series) -> int:
        self.table = self.columns.table = self.table.with_column(header, text)
        return max(self.table.header)

    def drop(self, rows: pd.Series, reason: str) -> None:
        rows = rows.loc[self.table.cells.index]
        if rows.any():
            self.dropped.setdefault(reason, []).extend(rows.index[rows].tolist())
            self.table, self._quantities = self.table.only(~rows), {}

    def drop_missing(self, role: str) -> None:
        for column in self.columns.used.get(role, []):
            self.drop(self.table.text(column) == "", f"{self.table.header[column]!r} is missing")

    def error(self, *faults: str) -> InputError:
        headers = show_names(self.table.header.values(), _MOST_HEADERS_SHOWN)
        where = f", in row {self.table.header_row}," if self.table.header_row else ""
        return InputError(
            f"Cannot use {self.table.source}. {' '.join(faults)} Its headers{where} are {headers}."
        )

    def refuse(self, rows: pd.Series, column: int, fault: Callable[[int], str]) -> None:
        """Raise at the first of these rows, if there is one."""
        if rows.any():
            row, others = first_row(rows), int(rows.sum()) - 1
            more = f" The same is so in {others:,} more row{'s' * (others > 1)}." if others else ""
            raise InputError(f"{self.table.where(row, column)}: {fault(row)}{more}")

    def refuse_negative(self, numbers: pd.Series, column: int) -> None:
        remedy = "Mend it, or write NA if it is missing."
        self.refuse(numbers < 0, column, lambda row: f"{numbers[row]:.12g} is negative. {remedy}")

    def ignore_row_numbers(self, role: str) -> None:
        """A column found by the header "n" may only number the rows."""
        if role in self.columns.stated or role not in self.columns.used:
            return
        header, cells = self.columns.header(role), self.text(role).tolist()
        counts_up = len(cells) > 2 and cells == [str(n + 1) for n in range(len(cells))]
        if header.lower() == "n" and counts_up:
            self.notices.append(f"{header!r} is taken for row numbers, and is not used.")
            del self.columns.used[role]

    def text(self, role: str) -> pd.Series:
        return self.table.text(self.columns.used[role][0])

    def name_keys(self, column: int) -> pd.Series:
        text = self.table.text(column)
        return text.map({cell: name_key(cell) for cell in text.unique()})

    def labels(self, column: int) -> pd.Series:
        """A column of names, each spelled as it first appears, whatever its letter case."""
        text, first = self.table.text(column), dict[str, str]()
        return text.map({cell: first.setdefault(name_key(cell), cell) for cell in text.unique()})

    def quantities(self, column: int) -> pd.Series:
        """A column of numbers that cannot be negative."""
        if column not in self._quantities:
            text = self.table.text(column)
            cells = [cell for cell in text.unique() if cell]
            if self.is_yes_or_no(column):
                numbers = text.map({cell: _BOOLEANS[run_together(cell)] for cell in cells})
            elif self.is_clock_time(column):
                numbers = text.map({cell: _clock_seconds(cell) for cell in cells})
            else:
                numbers = self.table.numbers(column)
                self.refuse_negative(numbers, column)
            self._quantities[column] = numbers.astype(float)
        return self._quantities[column]

    def quantities_if_any(self, column: int) -> pd.Series | None:
        """The numbers in a column that has no role, and so need not hold any."""
        cells = [cell for cell in self.table.text(column).iloc[:100].unique() if cell]
        if all(looks_numeric(cell) or _CLOCK.fullmatch(cell) for cell in cells):
            with contextlib.suppress(InputError):
                numbers = self.quantities(column)
                return numbers if numbers.notna().any() else None
        return None

    def free_quantities(self) -> dict[int, pd.Series]:
        """The columns of numbers that have no role yet."""
        found = {column: self.quantities_if_any(column) for column in self.columns.free()}
        return {column: numbers for column, numbers in found.items() if numbers is not None}

    def is_yes_or_no(self, column: int) -> bool:
        cells = [cell for cell in self.table.text(column).unique() if cell]
        return bool(cells) and all(run_together(cell) in _BOOLEANS for cell in cells)

    def sum_columns(self, role: str) -> pd.Series:
        first, *others = map(self.quantities, self.columns.used[role])
        return sum(others, first)

    def is_clock_time(self, column: int) -> bool:
        """Whether a column holds durations such as 1:05:30."""
        cells = [cell for cell in self.table.text(column).unique() if cell]
        return bool(cells) and all(map(_CLOCK.fullmatch, cells))

    def time_unit(self, column: int, activity: str = "") -> int | None:
        """A column's unit in seconds, if it shows one."""
        if self.is_clock_time(column):
            return 1
        units = time_units(split_words(self.table.header[column], activity))
        return units.pop() if len(units) == 1 else None

    def in_unit_of_total(self, column: int, activity: str = "") -> pd.Series:
        numbers, header = self.quantities(column), self.table.header[column]
        for total in self.columns.used.get(TOTAL, [])[:1]:
            own, unit = self.time_unit(column, activity), self.time_unit(total)
            if own and unit and own != unit:
                self.notices.append(f"{header!r} is converted to the unit of the total.")
                return numbers * own / unit
            if own != unit and (self.is_clock_time(column) or self.is_clock_time(total)):
                raise InputError(
                    f"In {self.table.source}, only one of {header!r} and the total is written as "
                    "h:mm:ss. Put the other's unit in its header, as in total_minutes."
                )
        return numbers

    def count_total_once(
        self, session: pd.DataFrame, total: pd.Series, parts: pd.DataFrame
    ) -> pd.Series:
        """A total that every row of an observation session repeats, kept on only the first.

        Args:
            session: What tells each row's session from the others.
            parts: Each activity's amount in each row. A session's sum cannot pass its total.
        """
        column, by = self.columns.used[TOTAL][0], [session[key] for key in session]
        sums = parts.groupby(by).transform("sum")
        too_much = sums.gt(total * (1 + 1e-9) + 1e-3, axis=0)

        def disagreement(row: int) -> str:
            return (
                f"the total is {total[row]:.12g}, and an earlier row with this "
                f"{' and '.join(session.columns)} gives another. Make them agree, or name what "
                "tells the watches apart with --column session=HEADER."
            )

        def excess(row: int) -> str:
            name = too_much.loc[row].idxmax()
            return (
                f"{name} adds up to {sums[name][row]:.12g}, which is more than the total, "
                f"{total[row]:.12g}. Mend it."
            )

        self.refuse(total != total.groupby(by).transform("first"), column, disagreement)
        self.refuse(too_much.any(axis=1), column, excess)
        return total.where(~session.duplicated(), 0)


def number_rows(*parts: pd.Series | pd.DataFrame) -> pd.Series:
    """One number for all the rows that agree in these columns."""
    columns = pd.concat([pd.DataFrame(part) for part in parts], axis=1, ignore_index=True)
    return columns.groupby(list(columns), sort=False, dropna=False).ngroup()


def show_runs(rows: Sequence[int], where_more: str = "") -> str:
    """Row numbers, as in "2 to 5, 9". Along a run, a number less its position is constant."""
    groups = itertools.groupby(enumerate(sorted(rows)), lambda pair: pair[1] - pair[0])
    runs = [[row for _, row in run] for _, run in itertools.islice(groups, _MOST_RUNS_SHOWN)]
    shown = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
    more = len(rows) - sum(map(len, runs))
    return f"{shown} and {more:,} more{where_more}" if more else shown


def _clock_seconds(cell: str) -> float:
    parts = _CLOCK.fullmatch(cell).groups("0")  # type: ignore[union-attr]
    return sum(float(part) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))
