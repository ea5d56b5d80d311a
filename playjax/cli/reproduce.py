"""`playjax reproduce` and `playjax answers`: reports on the paper's models."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from playjax.cli import cache, options
from playjax.cli.options import switch
from playjax.cli.saving import OutputFolder
from playjax.io.files import output_folder
from playjax.parallel import show_duration


def reproduce(
    out: Annotated[str, typer.Option(metavar="DIR", help="Write the report and figures here.")],
    quick: bool = switch("--quick", "Coarser sweeps, with the same verdicts."),
    as_json: bool = options.AS_JSON,
) -> None:
    """Recompute the paper's figures, its Table 1 and its claims, and report on each."""
    path, began = output_folder(out) or Path(), time.monotonic()

    from playjax.paper import report, reproduction

    folder = OutputFolder(path, "reproduce", report.FILE_NAMES)

    def announce(stage: str) -> None:
        print(f"[{show_duration(time.monotonic() - began)}] {stage}", file=sys.stderr, flush=True)

    cache.use_compilation_cache()
    print(f"This takes about {3 if quick else 7} minutes on two cores.", file=sys.stderr)
    result = reproduction.reproduce(quick, announce)
    announce("Drawing the figures")
    with folder.staged() as scratch:
        report.write_report(result, scratch)
    if as_json:
        options.print_json(result.summary())
    else:
        print(report.headline(result))
    announce(f"Wrote {path / report.PAGE}, with its figures and tables")


def answers(
    out: Annotated[
        str, typer.Option(metavar="DIR", help="Write the page, figure and tables here.")
    ],
    as_json: bool = options.AS_JSON,
) -> None:
    """Ask the paper's four models about selection, deprivation, rebound and drought."""
    path = output_folder(out) or Path()

    from playjax.paper import answers_page
    from playjax.paper.answers import find_answers

    folder = OutputFolder(path, "answers", answers_page.FILE_NAMES)
    cache.use_compilation_cache()
    print("This takes about a minute on two cores.", file=sys.stderr)
    result = find_answers(lambda stage: print(stage, file=sys.stderr, flush=True))
    with folder.staged() as scratch:
        answers_page.write_answers(result, scratch)
    if as_json:
        options.print_json(result.summary())
    print(f"Wrote {path / answers_page.PAGE}, with its figure and tables", file=sys.stderr)
