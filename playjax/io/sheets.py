"""The ways in which a file could be a grid of text: by each separator, or by each worksheet."""

import contextlib
import csv
import io
import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from playjax.errors import InputError
from playjax.io.files import read_text, unreadable
from playjax.io.numerals import numeral

MOST_BYTES = 500_000_000
ROWS_SEARCHED = 200  # for the header
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}

_SPARE_COLUMNS = 8


class Sheet(NamedTuple):
    """One reading of a file.

    Attributes:
        name: The worksheet's name, or `None` for text.
        separator: What splits the text, or `None` for a worksheet.
        top: The first rows.
        load: Gives every cell as text, with rows numbered from 1.
        is_quoted: Whether the text opens with a quotation mark, as R's does.
    """

    name: str | None
    separator: str | None
    top: list[list[str]]
    load: Callable[[], pd.DataFrame]
    is_quoted: bool = False


def sheets_of(path: Path) -> list[Sheet]:
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise unreadable(path, error) from None
    if start == b"PK\x03\x04":
        return _worksheets(path)
    if start == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or a locked Excel file. Save it as .xlsx or as CSV.")
    text = read_text(path, MOST_BYTES).rstrip("\x1a")
    if re.search(r"[\x00-\x08\x0e-\x1a]", text[:10_000]):
        raise not_a_table(path)
    stated = re.match(r'"?sep=(.)"?\n', text)
    return [_split(path, text, separator) for separator in (stated[1] if stated else SEPARATORS)]


def not_a_table(path: Path) -> InputError:
    return InputError(f"{path} is not a table. Give a CSV, TSV or xlsx file.")


def _split(path: Path, text: str, separator: str) -> Sheet:
    options: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    top: list[list[str]] = []
    rows = csv.reader(io.StringIO(text[:2_000_000]), **options)
    with contextlib.suppress(csv.Error):  # a runaway quotation, which loading will report
        top.extend(itertools.islice(rows, ROWS_SEARCHED))

    def load() -> pd.DataFrame:
        names = range(max(map(len, top)) + _SPARE_COLUMNS)
        options.update(names=names, dtype=object, na_filter=False, skip_blank_lines=False)
        try:
            cells = pd.read_csv(io.StringIO(text), header=None, low_memory=False, **options)
        except pd.errors.ParserError as error:
            raise _unparsed(path, str(error)) from None
        return _numbered(cells[n].to_numpy() for n in cells)

    return Sheet(None, separator, top, load, text.startswith('"'))


def categories(cells: Any) -> pd.Categorical:
    """Each distinct cell kept once. Left to itself, pandas would also sort them, which is slow."""
    codes, distinct = pd.factorize(np.asarray(cells, object))
    return pd.Categorical.from_codes(codes, pd.Index(distinct, dtype=object))


def _numbered(columns: Iterable[Any]) -> pd.DataFrame:
    cells = pd.DataFrame(dict(enumerate(map(categories, columns))))
    return cells.set_axis(cells.index + 1)


def _unparsed(path: Path, message: str) -> InputError:
    if found := re.search(r"inside string starting at row (\d+)", message):
        return InputError(f"In {path}, row {int(found[1]) + 1} opens a quotation. Close it.")
    if found := re.search(r"fields in line (\d+)", message):
        return InputError(f"In {path}, row {found[1]} has more cells than the header. Mend it.")
    return not_a_table(path)


def _worksheets(path: Path) -> list[Sheet]:
    import openpyxl

    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is over the limit of {MOST_BYTES:,} bytes. Split it.")

    def rows(page: Any, most: int | None = None) -> list[list[str]]:
        return guarded(lambda: list(itertools.islice(_rows_as_text(page), most)))

    def guarded(read: Callable[[], Any]) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                return read()
        except Exception as error:  # a damaged workbook can fail in a dozen ways
            raise not_a_table(path) from error

    def sheet(page: Any) -> Sheet:
        def load() -> pd.DataFrame:
            return _numbered(itertools.zip_longest(*rows(page), fillvalue=""))

        return Sheet(page.title, None, rows(page, ROWS_SEARCHED), load)

    content = io.BytesIO(path.read_bytes())
    book = guarded(lambda: openpyxl.load_workbook(content, read_only=True, data_only=True))
    return [sheet(page) for page in book.worksheets]


def _rows_as_text(page: Any) -> Iterator[list[str]]:
    page.reset_dimensions()  # some programs record the wrong ones
    for row in page.iter_rows(min_row=1, min_col=1):
        yield [_as_text(cell) for cell in row]


def _as_text(cell: Any) -> str:
    """A cell as its user sees it, but with every digit."""
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    is_percentage = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
    return f"{numeral(float(f'{100 * value:.15g}'))}%" if is_percentage else numeral(value)
