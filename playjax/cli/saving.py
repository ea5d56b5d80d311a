"""The folder that `--out` names, which holds a result's tables, its summary and its figure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from playjax.errors import InputError
from playjax.io import files

_SUMMARY = "summary.json"


class OutputFolder(NamedTuple):
    """`tables` names the files beside the summary and the figure."""

    path: Path
    tables: Sequence[str]
    figures: Sequence[str]

    @property
    def names(self) -> list[str]:
        return [*self.tables, _SUMMARY, *self.figures]

    def write(self, summary: dict[str, Any], tables: Sequence[Any], figure: Any) -> None:
        """Write every file or none. A table is a DataFrame, or a function that writes to a path."""
        from playjax.io.table_writer import write_csv
        from playjax.plots.frame import save_each

        with files.staged(self.path, self.names) as scratch:
            for name, table in zip(self.tables, tables, strict=True):
                if callable(table):
                    table(scratch / name)
                else:
                    write_csv(table, scratch / name)
            files.write_json(summary, scratch / _SUMMARY)
            save_each(figure, [scratch / name for name in self.figures])


def prepare_output_folder(
    out: str | None,
    tables: Sequence[str],
    spare: str = "",
    figures: Sequence[str] = ("figure.png", "figure.pdf"),
) -> OutputFolder | None:
    """The folder that `--out` names, once it is sure that its files can be written.

    Args:
        spare: An input file, which must not be replaced.
    """
    if (path := files.output_folder(out)) is None:
        return None
    folder = OutputFolder(path, tables, figures)
    paths = [path / name for name in folder.names]
    if spare and Path(spare).expanduser().resolve() in map(Path.resolve, paths):
        raise InputError(f"--out would replace {spare}. Name another folder.")
    files.require_writable(*paths)
    return folder
