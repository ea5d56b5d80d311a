"""Finding the row of headers, among all the ways in which a file could be read."""

from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from playjax.errors import InputError
from playjax.io.cells import tidied
from playjax.io.numerals import looks_numeric
from playjax.io.sheets import Sheet

Recogniser = Callable[[str], Hashable]  # what a header stands for, or None


class Rank(NamedTuple):
    """How much a row looks like a header. The greatest wins."""

    is_plain: bool
    is_over_numbers: bool
    known: int
    fits: bool
    named: int


class Header(NamedTuple):
    rank: Rank
    place: int
    sheet: Sheet


def find_header(path: Path, sheets: list[Sheet], recognises: Recogniser) -> Header:
    rows = [row for sheet in sheets for row in _ranked_rows(sheet, recognises)]
    if not rows:
        raise InputError(f"{path} is empty. Give a table with a row of headers and rows of data.")
    best = max(rows, key=lambda row: row.rank)
    depth = 2 if best.rank.is_plain else 3
    rivals = [row for row in rows if row.rank[:depth] == best.rank[:depth] and row.rank.known]
    names = list(dict.fromkeys(repr(row.sheet.name) for row in rivals))
    if len(names) > 1:
        raise InputError(
            f"In {path}, the sheets {' and '.join(names)} could each be the data. "
            "Choose one with --sheet."
        )
    for row in (row for row in rivals if row.sheet is best.sheet and best.rank.is_plain):
        between = best.sheet.top[row.place + 1 : best.place]
        if any(sum(looks_numeric(tidied(cell)) for cell in cells) > 1 for cells in between):
            raise InputError(
                f"{path} has two tables, under rows {row.place + 1} and {best.place + 1}. Join "
                "them, with a column that tells them apart."
            )
    return best


def _ranked_rows(sheet: Sheet, recognises: Recogniser) -> Iterator[Header]:
    rows = [(n, [tidied(cell) for cell in row]) for n, row in enumerate(sheet.top)]
    rows = [(n, row) for n, row in rows if any(row)]
    for k, (place, row) in enumerate(rows):
        below = [cells for _, cells in rows[k + 1 : k + 20]]
        known = len({recognises(cell) for cell in row if cell} - {None})
        is_words = known > 1 or not any(map(looks_numeric, row))
        over_numbers = any(looks_numeric(cell) for cells in below[:3] for cell in cells)
        fits = all(len(cells) <= len(row) for cells in below)
        # Spaces also split titles and names into words, so they must do better than the rest.
        is_spaced = sheet.separator == " "
        is_plain = known > 1 and (
            not is_spaced or len(below[0]) >= len(row) if below else not is_spaced
        )
        named = 0 if is_spaced else sum(map(bool, row))
        yield Header(Rank(is_plain, is_words and over_numbers, known, fits, named), place, sheet)
