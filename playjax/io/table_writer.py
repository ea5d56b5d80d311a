"""Writing tables in which text cannot be taken for a formula or for markup."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    safe = table.copy(deep=False)
    for name in texts:
        safe[name] = table[name].map({text: _escape_formula(text) for text in table[name].unique()})
    safe.rename(columns=_escape_formula).to_csv(path, index=False, lineterminator="\n")


def markdown_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def aligned_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))


def _escape_formula(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
