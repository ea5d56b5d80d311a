"""Finding the table in a file, and reading its columns."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from playjax.errors import InputError, unknown_name
from playjax.io.cells import is_missing, tidied
from playjax.io.headers import Recogniser, find_header
from playjax.io.numerals import decimal_mark, looks_numeric, numeral, read_numeral
from playjax.io.sheets import Sheet, categories, not_a_table, sheets_of


@dataclasses.dataclass(frozen=True)
class Table:
    """The rows under a header, as text.

    Attributes:
        header: Each named column's name, by its place in the file.
        cells: Those columns, indexed by the row numbers that a spreadsheet would show.
        decimal: The decimal mark, if the user has stated it.
        known: The columns whose headers were recognised.
    """

    path: Path | str
    sheet: Sheet
    header_row: int
    header: dict[int, str]
    cells: pd.DataFrame
    decimal: str | None
    known: list[int]
    _texts: dict[int, pd.Series] = dataclasses.field(default_factory=dict)

    @property
    def source(self) -> str:
        return f"{self.path}" + ("" if self.sheet.name is None else f", sheet {self.sheet.name!r}")

    def where(self, row: int, column: int | None = None) -> str:
        named = "" if column is None else f", column {self.header[column]!r}"
        return f"In {self.source}, row {row}{named}"

    def text(self, column: int) -> pd.Series:
        """A column without stray spaces. A missing cell is empty."""
        if column not in self._texts:
            self._texts[column] = self._read(column, lambda c: "" if is_missing(c) else c, object)
        return self._texts[column].copy(deep=False)

    def numbers(self, column: int) -> pd.Series:
        """A column of numbers. A missing cell is NaN."""
        mark = self._decimal_mark(column)

        def read(cell: str) -> float:
            try:
                return np.nan if is_missing(cell) else read_numeral(cell, mark)
            except InputError as error:
                row = first_row(self.text(column) == cell)
                raise InputError(f"{self.where(row, column)}: {error}") from None

        return self._read(column, read, float)

    def only(self, rows: pd.Series) -> "Table":
        return dataclasses.replace(self, cells=self.cells[rows], _texts={})

    def _read(self, column: int, read: Callable[[str], object], kind: type) -> pd.Series:
        """Each distinct cell is read once, in order of appearance."""
        codes, distinct = pd.factorize(self.cells[column])
        return pd.Series(
            np.array([read(tidied(c)) for c in distinct.tolist()], kind)[codes],
            self.cells.index,
            kind,
        )

    def _decimal_mark(self, column: int) -> str | None:
        """What 1,234 means: the user's word, the column's other cells, the file's, or its form."""
        if self.decimal:
            return self.decimal
        for columns in ([column], self.known):
            cells = (c for n in columns for c in self.cells[n].cat.categories[:2000])
            if len(marks := set(map(decimal_mark, cells)) - {None}) == 1:
                return marks.pop()
        return "." if self.sheet.separator in (",", None) else None


def read_table(
    path: Path,
    recognises: Recogniser,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Read the table under the row in which `recognises` finds the most meanings."""
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark {decimal!r} is not allowed. Give a point or a comma.")
    sheets = sheets_of(path) if sheet is None else [_named(path, sheet)]
    rank, place, chosen = find_header(path, sheets, recognises)
    cells = chosen.load().loc[place + 2 :]
    filled = pd.DataFrame({n: _is_filled(cells[n]) for n in cells}, cells.index)
    cells, filled = cells[filled.any(axis=1)], filled[filled.any(axis=1)]
    names = [tidied(name) for name in chosen.top[place]]
    if _has_unnamed_row_names(chosen, names, cells, filled):
        names.insert(0, "")
    header = {n: name for n, name in enumerate(names) if name}
    known = [n for n, name in header.items() if recognises(name) is not None]
    table = Table(path, chosen, place + 1, header, cells[list(header)], decimal, known)
    try:
        _require_whole_rows(table, cells, filled, len(names))
        if cells.empty:
            raise InputError(
                f"{path} has no rows under {', '.join(header.values())[:80]!r}. "
                "Give a table with headers and data."
            )
    except InputError:
        if not (rank.is_plain or rank.is_over_numbers or known):
            raise not_a_table(path) from None
        raise
    return table


def table_from(frame: pd.DataFrame) -> Table:
    """A DataFrame as if it had been read. Rows go by its index, if that can number them."""
    if frame.empty:
        raise InputError("The table is empty. Give it columns and rows of data.")
    is_numbered = pd.api.types.is_integer_dtype(frame.index) and frame.index.is_unique
    cells = pd.DataFrame(index=frame.index if is_numbered else range(len(frame)))
    for n, (_, column) in enumerate(frame.items()):
        codes, distinct = pd.factorize(column)
        text = [numeral(c) if isinstance(c, float) else str(c) for c in distinct]
        cells[n] = categories([*text, ""])[codes]
    header = {n: tidied(str(name)) for n, name in enumerate(frame.columns)}
    return Table("the table", Sheet(None, None, [], lambda: cells), 0, header, cells, None, [])


def first_row(where: pd.Series) -> int:
    return int(where.index[int(where.argmax())])


def _named(path: Path, name: str) -> Sheet:
    sheets = {sheet.name: sheet for sheet in sheets_of(path) if sheet.name is not None}
    if not sheets:
        raise InputError(f"{path} is text, so it has no sheets. Leave out --sheet.")
    for title, sheet in sheets.items():
        if tidied(title).lower() == tidied(name).lower():
            return sheet
    raise unknown_name("sheet", name, sheets)


def _require_whole_rows(
    table: Table, cells: pd.DataFrame, filled: pd.DataFrame, width: int
) -> None:
    """A stray separator would shift a row's cells, and a stray quotation mark would hide rows."""
    if not (separator := table.sheet.separator):
        return
    if (beyond := filled.iloc[:, width:].any(axis=1)).any():
        raise InputError(
            f"{table.where(first_row(beyond))} has more cells than the header. Name every column, "
            "and put quotation marks around any cell that holds the separator."
        )
    for column in cells:
        for cell in (c for c in cells[column].cat.categories.tolist() if "\n" in c):
            parts = cell.partition("\n")[2].split(separator)
            if (
                len(parts) >= width
                and any(map(looks_numeric, parts))
                and (cells[column] == cell).any()
            ):
                raise InputError(
                    f"{table.where(first_row(cells[column] == cell))} opens a quotation that takes "
                    "in the next rows. Remove the stray quotation mark, or double it."
                )


def _is_filled(column: pd.Series) -> np.ndarray:
    filled = [bool(cell.strip()) for cell in column.cat.categories.tolist()]
    return np.array([*filled, False])[column.cat.codes]


def _has_unnamed_row_names(
    sheet: Sheet, names: list[str], cells: pd.DataFrame, filled: pd.DataFrame
) -> bool:
    """R's write.table gives the column of row names no header, not even an empty one."""
    if not sheet.separator or len(names) < 2 or cells.empty or not filled[len(names)].all():
        return False
    numbered = cells[0].astype(str).tolist() == [str(n + 1) for n in range(len(cells))]
    # Otherwise a last column without a header, or a decimal comma, would look just the same.
    return cells[0].is_unique and (numbered or sheet.is_quoted)


def read_records(
    path: Path,
    columns: Sequence[str],
    words: Mapping[str, Iterable[str]],
    wholes: Sequence[str],
    remedy: str,
) -> pd.DataFrame:
    """The rows that reach the last column. A column that is not in `words` holds numbers.

    Args:
        words: By column, all that it may say.
        wholes: The columns of whole numbers.
    """
    by_header = {tidied(name).lower(): name for name in columns}
    table = read_table(path, lambda header: by_header.get(header.lower()))
    places = {by_header[table.header[place].lower()]: place for place in table.known}
    if missing := [name for name in columns if name not in places]:
        raise InputError(f"{path} is damaged: it has no column {missing[0]!r}. {remedy}")
    table = table.only(table.text(places[columns[-1]]) != "")

    def column(name: str) -> pd.Series:
        if name in words:
            # A word that a spreadsheet would run as a formula was written behind an apostrophe.
            known = {mark + tidied(word): word for mark in ("'", "") for word in words[name]}
            read = table.cells[places[name]].astype(object).fillna("").map(tidied).map(known)
            is_wrong = read.isna()
        else:
            read = table.numbers(places[name])
            is_wrong = (read % 1 != 0) & (name in wholes)
        if is_wrong.any():
            place = table.where(first_row(is_wrong), places[name])
            raise InputError(f"{place} has been damaged or edited. {remedy}")
        return read.astype(int) if name in wholes else read

    return pd.DataFrame({name: column(name) for name in columns}).reset_index(drop=True)
