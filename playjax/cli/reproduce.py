"""`playjax reproduce`."""

import json
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playjax.cli import cache, options
from playjax.io.files import require_writable, staged

if TYPE_CHECKING:
    from playjax.paper.reproduction import Reproduction

_KINDS_OF_FIGURE = ("png", "pdf")


def reproduce(
    out: Annotated[str, typer.Option(metavar="DIR", help="Write the report and figures here.")],
    quick: Annotated[
        bool, typer.Option("--quick", help="Coarser scans, with the same verdicts.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Recompute the paper's figures, its Table 1 and its claims, and report on each."""
    folder, began = options.folder_from(out) or Path(), time.monotonic()

    from playjax.paper import report, reproduction
    from playjax.parallel import show_duration

    names = ["report.md", "table-1.csv", "claims.csv", "summary.json"]
    for life, scan in report.FIGURES.values():
        names += [f"{stem}.{kind}" for stem in (life, scan) for kind in _KINDS_OF_FIGURE]
        names += [f"{scan}.csv", f"{scan}.csv.json"]
    require_writable(*(folder / name for name in names))

    def announce(stage: str) -> None:
        print(f"[{show_duration(time.monotonic() - began)}] {stage}", file=sys.stderr, flush=True)

    cache.use_compilation_cache()
    print(f"This takes about {3 if quick else 7} minutes on two cores.", file=sys.stderr)
    found = reproduction.reproduce(quick, announce)
    announce("Drawing the figures")
    with staged(folder, names) as scratch:
        _write(found, scratch)
    print(json.dumps(found.summary(), indent=2) if as_json else report.headline(found))
    announce(f"Wrote {folder / 'report.md'}, with its figures and tables")


def _write(found: "Reproduction", folder: Path) -> None:
    from playjax.analysis.sweeps.storage import save_sweep
    from playjax.io.table_writer import write_csv
    from playjax.paper import report
    from playjax.plots import frame
    from playjax.plots.figure import save_life_figure
    from playjax.plots.sweeps import draw_sweep

    (folder / "report.md").write_text(report.markdown(found), "utf-8")
    (folder / "summary.json").write_text(json.dumps(found.summary(), indent=2) + "\n", "utf-8")
    write_csv(report.range_table(found), folder / "table-1.csv")
    write_csv(report.claim_table(found), folder / "claims.csv")
    for model, stems in report.FIGURES.items():
        life, scan = ([folder / f"{stem}.{kind}" for kind in _KINDS_OF_FIGURE] for stem in stems)
        save_life_figure(found.lives[model], life)
        frame.save_each(draw_sweep(found.scans[model].result, frame.unseen_figure), scan)
        save_sweep(found.scans[model].result, scan[0].with_suffix(".csv"))
