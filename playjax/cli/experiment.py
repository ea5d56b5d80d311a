"""`playjax experiment`, `playjax grow` and `playjax findings`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playjax.cli import cache, options
from playjax.cli.options import option, switch
from playjax.cli.saving import OutputFolder
from playjax.errors import InputError
from playjax.io.files import output_folder, write_json
from playjax.io.manifest import SUMMARY_FILE

if TYPE_CHECKING:
    from playjax.experiments.finding import Finding
    from playjax.experiments.spec import Experiment

_PAGE_FILE = "findings.md"

QUICK = switch("--quick", "Make every phase 40 times shorter, and give no verdict.")
OUT = option("DIR", "Write the tests here, or resume from here.")
SETTINGS = option("NAME=VALUE", "Change a setting, as in seed=100.", flag="--set")


def experiment(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="One of those in --list, all, or file.py:name."),
    ] = None,
    seeds: str | None = option(
        "N", "Paired seeds; if unset, 10 or what power needs; 3 with --quick."
    ),
    quick: bool = QUICK,
    settings: list[str] | None = SETTINGS,
    out: str | None = OUT,
    lists: bool = switch("--list", "Name the experiments, and stop."),
    as_json: bool = options.AS_JSON,
) -> None:
    """Test a claim about play on the learner, against its rivals, and compute the verdict."""
    changes, folder = options.parse_pairs("--set", settings, "seed=100"), output_folder(out)
    if name is None and not lists:
        raise InputError("Name an experiment, or all. `playjax experiment --list` shows them.")

    from playjax.experiments.claims import SHIPPED, find_experiment

    if lists and as_json:
        options.print_json({k: {"claim": e.claim, "arms": [*e.arms]} for k, e in SHIPPED.items()})
    elif lists:
        print(*(f"{key:<15}{each.claim}" for key, each in SHIPPED.items()), sep="\n")
    elif str(name).strip().lower() == "all":
        page = _claim_for_page(folder) if folder else None
        runs = [(each, folder and folder / key) for key, each in SHIPPED.items()]
        found = _run_all(runs, seeds, quick, changes)
        if as_json:
            options.print_json({each.name: each.summary() for each in found})
        else:
            print(*found, sep="\n\n\n")
        if page:
            _write_page(page)
    else:
        (finding,) = _run_all([(find_experiment(name), folder)], seeds, quick, changes)
        _show(finding, as_json, out)


def grow(
    stages: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[STAGE[:STEPS[:SCORE]]]...",
            help="A curriculum; the five stages and then adult if unset. With a SCORE, the learner "
            "moves on once it reaches it.",
        ),
    ] = None,
    seeds: str = option("N", "Raise this many learners.", "1"),
    quick: bool = QUICK,
    settings: list[str] | None = SETTINGS,
    out: str | None = OUT,
    as_json: bool = options.AS_JSON,
) -> None:
    """Raise learners through stages of play, and score every stage's task after each."""
    changes, folder = options.parse_pairs("--set", settings, "seed=100"), output_folder(out)

    from playjax.experiments.curriculum import FULL_PLAY_CURRICULUM, parse_curriculum
    from playjax.experiments.run_experiment import curriculum_experiment

    life = parse_curriculum(stages) if stages else FULL_PLAY_CURRICULUM
    (finding,) = _run_all([(curriculum_experiment(life), folder)], seeds, quick, changes)
    _show(finding, as_json, out)


def findings(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="Holds a folder for each saved experiment.")
    ],
) -> None:
    """Write findings.md, and each figure, from the saved experiments in a folder."""
    _write_page(_claim_for_page(Path(folder).expanduser()))


def _run_all(
    runs: list[tuple["Experiment", Path | None]],
    seeds: str | None,
    quick: bool,
    changes: dict[str, Any],
) -> list["Finding"]:
    """Every run and its folder are checked before the first one starts."""
    import jax

    from playjax.experiments.experiment_folder import ExperimentFolder
    from playjax.experiments.experiment_plan import plan_experiment
    from playjax.experiments.run_experiment import open_folder, run_plan

    cache.use_compilation_cache()
    found = []
    with jax.enable_x64(False):
        plans = [
            (
                plan_experiment(
                    each, seeds, quick, changes, stored=ExperimentFolder(path).stored_settings()
                ),
                path,
            )
            for each, path in runs
        ]
        folders = [_claim_for_finding(path) if path else None for _, path in plans]
        for plan, path in plans:
            open_folder(plan, path)
        for (plan, path), folder in zip(plans, folders, strict=True):
            found.append(run_plan(plan, path, progress=True))
            if folder:
                _write_summary_and_figure(found[-1], folder)
    return found


def _show(finding: "Finding", as_json: bool, out: str | None) -> None:
    from playjax.experiments.experiment_folder import ExperimentFolder
    from playjax.experiments.finding_report import FIGURE_FILE

    files = [ExperimentFolder.header_file, *ExperimentFolder.companions, FIGURE_FILE]
    options.print_result(finding, as_json, out, files)


def _claim_for_finding(path: Path) -> OutputFolder:
    from playjax.experiments.finding_report import FIGURE_FILE

    return OutputFolder(path, "experiment", [SUMMARY_FILE, FIGURE_FILE])


def _claim_for_page(path: Path) -> OutputFolder:
    from playjax.experiments.findings_page import EFFECTS_FILE

    return OutputFolder(path, "findings", [EFFECTS_FILE, _PAGE_FILE])


def _write_summary_and_figure(finding: "Finding", folder: OutputFolder) -> None:
    with folder.staged() as scratch:
        summary, figure = (scratch / name for name in folder.names)
        write_json(finding.summary(), summary)
        finding.plot(figure)


def _write_page(folder: OutputFolder) -> None:
    from playjax.experiments.claims import SHIPPED
    from playjax.experiments.experiment_folder import load_findings
    from playjax.experiments.findings_page import EFFECTS_FILE, deciding_effects, findings_page
    from playjax.plots.findings import plot_effects

    found = load_findings(folder.path, first=[*SHIPPED])
    folders = {name: _claim_for_finding(folder.path / name) for name in found}
    for name, finding in found.items():
        _write_summary_and_figure(finding, folders[name])
    names = {finding.name for finding in found.values()}
    missing = [name for name in SHIPPED if name not in names] if names & set(SHIPPED) else []
    if not (effects := deciding_effects(found)):
        folder.names.remove(EFFECTS_FILE)
    with folder.staged() as scratch:
        if effects:
            plot_effects(effects, scratch / EFFECTS_FILE)
        (scratch / _PAGE_FILE).write_text(findings_page(found, missing), "utf-8")
    print(f"Wrote {folder.path / _PAGE_FILE}", file=sys.stderr)
