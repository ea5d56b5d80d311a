"""A table with a point in each row."""

from pathlib import Path

import numpy as np

from playjax.analysis.scans.ranges import unrepeated
from playjax.dp import Model
from playjax.dp.parameters import declarations
from playjax.dp.reading import read_value
from playjax.errors import InputError, unknown_name
from playjax.tables.numerals import looks_numeric
from playjax.tables.reading import Table, read_table


def read_points(
    path: Path, family: type[Model], *, sheet: str | None = None, decimal: str | None = None
) -> dict[str, np.ndarray]:
    """Each column's values by parameter. A header's case matters only to tell two apart."""
    declared = declarations(family)

    def parameter(header: str) -> str | None:
        alike = [name for name in declared if name.lower() == header.lower()]
        return header if header in declared else alike[0] if len(alike) == 1 else None

    table = read_table(path, parameter, sheet=sheet, decimal=decimal)
    names = {}
    for column, header in table.header.items():
        if (name := parameter(header)) is None:
            refusal = unknown_name("parameter", header, declared)
            raise InputError(f"{table.where(table.header_row)}: {refusal}")
        names[column] = name
    unrepeated(names.values())
    return {name: _read_column(table, column, name, family) for column, name in names.items()}


def _read_column(table: Table, column: int, name: str, family: type[Model]) -> np.ndarray:
    text = table.text(column)
    is_number = text.map({cell: looks_numeric(cell) for cell in text.unique()})
    for row, cell in text[~is_number].drop_duplicates().items():
        try:
            if not cell:
                raise InputError("The value is missing. Give every point a value for each column.")
            read_value(name, cell, declarations(family))
        except InputError as error:
            raise InputError(f"{table.where(row, column)}: {error}") from None  # type: ignore[arg-type]
    numbers = table.only(is_number).numbers(column)
    return (numbers if is_number.all() else text.mask(is_number, numbers)).to_numpy()
