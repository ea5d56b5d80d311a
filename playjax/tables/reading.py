"""Finding the table in a file, and reading its columns."""

import dataclasses
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from playjax.errors import InputError, unknown_name
from playjax.tables.numerals import decimal_mark, looks_numeric, read_numeral
from playjax.tables.sheets import Sheet, sheets_of

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—", "."}
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")  # some would steer a terminal


@dataclasses.dataclass(frozen=True)
class Table:
    """The rows under a header, as text.

    Attributes:
        header: Each named column's name, by its place in the file.
        cells: Those columns, indexed by the row numbers that a spreadsheet would show.
        decimal: The decimal mark, if the user has stated it.
    """

    path: Path | str
    sheet: Sheet
    header_row: int
    header: dict[int, str]
    cells: pd.DataFrame
    decimal: str | None

    def where(self, row: int, column: int | None = None) -> str:
        sheet = "" if self.sheet.name is None else f", sheet {self.sheet.name!r}"
        named = "" if column is None else f", column {self.header[column]!r}"
        return f"In {self.path}{sheet}, row {row}{named}"

    def text(self, column: int) -> pd.Series:
        """A column without stray spaces. A missing cell is empty."""
        return self._read(column, lambda cell: "" if is_missing(cell) else cell, object)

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
        return dataclasses.replace(self, cells=self.cells[rows])

    def _read(self, column: int, read: Callable[[str], object], kind: type) -> pd.Series:
        """Each distinct cell is read once, in order of appearance."""
        codes, distinct = pd.factorize(self.cells[column])
        return pd.Series(
            np.array([read(tidied(c)) for c in distinct], kind)[codes], self.cells.index, kind
        )

    def _decimal_mark(self, column: int) -> str | None:
        """What 1,234 means: the user's word, the column's other cells, the file's, or its form."""
        if self.decimal:
            return self.decimal
        for columns in ([column], list(self.header)):
            cells = (c for n in columns for c in self.cells[n].cat.categories[:2000])
            if len(marks := set(map(decimal_mark, cells)) - {None}) == 1:
                return marks.pop()
        return "." if self.sheet.separator in (",", None) else None


def read_table(
    path: Path,
    recognises: Callable[[str], object],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Read the table under the row in which `recognises` accepts the most cells."""
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark {decimal!r} is not allowed. Give a point or a comma.")
    sheets = sheets_of(path) if sheet is None else [_named(path, sheet)]
    found = [(*best, each) for each in sheets if (best := _best_header(each, recognises))]
    if not found:
        raise InputError(f"{path} is empty. Give a table with a row of headers and rows of data.")
    rank, place, chosen = max(found, key=lambda candidate: candidate[0])
    rivals = [repr(s.name) for r, _, s in found if r[:2] == rank[:2] and s.name is not None]
    if len(rivals) > 1 and rank[1]:
        raise InputError(
            f"In {path}, the sheets {' and '.join(rivals)} could each be the data. "
            "Choose one with --sheet."
        )

    cells = chosen.load().loc[place + 2 :]
    filled = pd.DataFrame({n: _is_filled(cells[n]) for n in cells}, cells.index)
    cells, filled = cells[filled.any(axis=1)], filled[filled.any(axis=1)]
    names = [tidied(name) for name in chosen.top[place]]
    if _has_unnamed_row_names(chosen, names, cells, filled):
        names.insert(0, "")
    header = {n: name for n, name in enumerate(names) if name}
    table = Table(path, chosen, place + 1, header, cells[list(header)], decimal)
    beyond = filled.iloc[:, len(names) :].any(axis=1)
    if chosen.separator and beyond.any():
        raise InputError(
            f"{table.where(first_row(beyond))} has more cells than the header. Put quotation "
            "marks around any cell that holds the separator."
        )
    if cells.empty:
        raise InputError(
            f"{path} has no rows under {', '.join(header.values())[:80]!r}. "
            "Give a table with headers and data."
        )
    return table


def table_from(frame: pd.DataFrame) -> Table:
    """A DataFrame as if it had been read. Rows go by its index, if that can number them."""
    if frame.empty:
        raise InputError("The DataFrame is empty. Give it columns and rows of data.")
    is_numbered = pd.api.types.is_integer_dtype(frame.index) and frame.index.is_unique
    cells = pd.DataFrame(index=frame.index if is_numbered else range(len(frame)))
    for n, (_, column) in enumerate(frame.items()):
        codes, distinct = pd.factorize(column)
        text = [str(int(c) if isinstance(c, bool | np.bool_) else c) for c in distinct]
        merged, names = pd.factorize(np.array([*text, ""], object))
        cells[n] = pd.Categorical.from_codes(merged[codes], pd.Index(names))
    header = {n: tidied(str(name)) for n, name in enumerate(frame.columns)}
    return Table("the DataFrame", Sheet(None, None, [], lambda: cells), 0, header, cells, None)


def first_row(where: pd.Series) -> int:
    return int(where.index[int(where.argmax())])


def tidied(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _UNSEEN.sub("", cell)).split())


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def _named(path: Path, name: str) -> Sheet:
    sheets = {sheet.name: sheet for sheet in sheets_of(path) if sheet.name is not None}
    if not sheets:
        raise InputError(f"{path} is text, so it has no sheets. Leave out --sheet.")
    for title, sheet in sheets.items():
        if tidied(title).lower() == tidied(name).lower():
            return sheet
    raise unknown_name("sheet", name, sheets)


def _best_header(
    sheet: Sheet, recognises: Callable[[str], object]
) -> tuple[tuple[int, ...], int] | None:
    """The likeliest header's rank, by which readings of a file are compared, and its place."""
    rows = [(n, [tidied(c) for c in row]) for n, row in enumerate(sheet.top)]
    rows = [(n, row) for n, row in rows if any(row)]

    def rank(k: int) -> tuple[int, ...]:
        row, below = rows[k][1], [row for _, row in rows[k + 1 : k + 20]]
        known = len({cell for cell in row if cell and recognises(cell)})
        is_words = known > 1 or not any(map(looks_numeric, row))
        over_numbers = any(looks_numeric(cell) for cells in below[:3] for cell in cells)
        fits = all(len(cells) <= len(row) for cells in below)
        # Spaces also split titles and names into words, so they must do better than the rest.
        named = 0 if sheet.separator == " " else sum(map(bool, row))
        return is_words and over_numbers, known, fits, named

    best = max(range(len(rows)), key=rank, default=None)
    return None if best is None else (rank(best), rows[best][0])


def _is_filled(column: pd.Series) -> np.ndarray:
    filled = [bool(cell.strip()) for cell in column.cat.categories]
    return np.array([*filled, False])[column.cat.codes]


def _has_unnamed_row_names(
    sheet: Sheet, names: list[str], cells: pd.DataFrame, filled: pd.DataFrame
) -> bool:
    """R's write.table gives the column of row names no header, not even an empty one."""
    if not sheet.separator or len(names) < 2 or cells.empty or not filled[len(names)].all():
        return False
    numbered = cells[0].astype(str).tolist() == [str(n + 1) for n in range(len(cells))]
    # With commas, an unquoted decimal comma would look just the same.
    return cells[0].is_unique and (numbered or sheet.separator != ",")
