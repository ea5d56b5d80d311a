"""An output folder that holds a result's summary, its tables and its figure."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from playjax.cli import options
from playjax.errors import InputError
from playjax.io.files import require_writable, staged

_SUMMARY, _FIGURES = "summary.json", ("figure.png", "figure.pdf")


class OutputFolder(NamedTuple):
    """`tables` are the names of its CSV files, and of any sweep that is saved as NetCDF."""

    path: Path
    tables: Sequence[str]

    @property
    def names(self) -> list[str]:
        return [*self.tables, _SUMMARY, *_FIGURES]

    def write(self, summary: dict[str, Any], tables: Sequence[Any], figure: Any) -> None:
        from playjax.analysis.sweeps.storage import save_sweep
        from playjax.io.table_writer import write_csv
        from playjax.plots.frame import save_each

        with staged(self.path, self.names) as scratch:
            for name, table in zip(self.tables, tables, strict=True):
                (write_csv if name.endswith(".csv") else save_sweep)(table, scratch / name)
            (scratch / _SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", "utf-8")
            save_each(figure, [scratch / name for name in _FIGURES])


def output_folder(out: str | None, tables: Sequence[str], spare: str = "") -> OutputFolder | None:
    """The folder that `--out` names, once it is sure that its files can be written.

    Args:
        spare: An input file, which must not be replaced.
    """
    if (path := options.folder_from(out)) is None:
        return None
    folder = OutputFolder(path, tables)
    if spare and Path(spare).expanduser().resolve() in [(path / n).resolve() for n in folder.names]:
        raise InputError(f"--out would replace {spare}. Name another folder.")
    require_writable(*(path / name for name in folder.names))
    return folder
