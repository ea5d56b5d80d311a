"""`experiment` and `grow`: running a plan's seeds side by side, and resuming from a folder."""

import itertools
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from playjax.errors import require_known
from playjax.experiments.claims import find_experiment
from playjax.experiments.curriculum import FULL_PLAY_CURRICULUM, GROWING_UP, Phase, usual_phase
from playjax.experiments.experiment_folder import ExperimentFolder
from playjax.experiments.experiment_plan import ExperimentPlan, plan_experiment
from playjax.experiments.finding import LABEL_COLUMNS, Finding
from playjax.experiments.method import design_flaw
from playjax.experiments.runner import ArmTree
from playjax.experiments.spec import Experiment, report_settings
from playjax.io.files import PathLike, claimed, output_folder
from playjax.io.formats import EXPERIMENT_FOLDER
from playjax.parallel import Progress, Workers, cores

_WORKERS_PER_ACCELERATOR = 4  # one life is too small to fill it
_MEASURED_BY_GROW = (
    "After each phase, the score in real life and in each stage's task, where 0 is the best "
    "trivial baseline and 1 a scripted guide; and E1's and E2's errors."
)


def experiment(
    declared: str | Experiment,
    /,
    *,
    seeds: int | None = None,
    quick: bool = False,
    out: PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> Finding:
    """Run every arm with each seed, and compute the verdict.

    Args:
        declared: A shipped experiment's name, "file.py:name", or an `Experiment`.
        seeds: How many, counting up from the setting `seed`. If unset, it is what the declared
            `spread` asks for and at least 20, or without one 10; or 3 if `quick`.
        quick: Whether to make every phase 40 times shorter, which is too small for a verdict.
        out: A folder for the settings and the tests. A run that finds its own there resumes.
        progress: Whether to show how long is left, on standard error.
        settings: Laid over those that the arms share, such as `seed=100` or `leak=0.3`.
    """
    with jax.enable_x64(False):
        stored = ExperimentFolder(folder := output_folder(out)).stored_settings()
        plan = plan_experiment(find_experiment(declared), seeds, quick, settings, stored=stored)
        with claimed(folder):
            return run_plan(plan, folder, progress)


def grow(
    stages: Sequence[str | Phase] = FULL_PLAY_CURRICULUM,
    /,
    *,
    seeds: int = 1,
    quick: bool = False,
    out: PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> Finding:
    """Raise learners in the yard, and score every stage's task after each phase.

    The arguments after the first are those of `experiment`.

    Args:
        stages: Phases, or the names of stages, each of which then has its usual length.
    """
    declared = curriculum_experiment(stages)
    return experiment(declared, seeds=seeds, quick=quick, out=out, progress=progress, **settings)


def curriculum_experiment(stages: Sequence[str | Phase]) -> Experiment:
    """The experiment of one arm that `grow` runs."""
    listed = [stages] if isinstance(stages, str | Phase) else stages
    life = [each if isinstance(each, Phase) else usual_phase(each) for each in listed]
    return Experiment("grow", {"curriculum": life}, settings=GROWING_UP, measured=_MEASURED_BY_GROW)


def open_folder(plan: ExperimentPlan, out: Path | None) -> ExperimentFolder:
    """With the lives that are already saved. It refuses a folder that holds other results."""
    folder = ExperimentFolder(out)
    if folder.resume({"design": plan.design}) and folder.unfinished_arms():
        folder.require_extensible()
    return folder


def run_plan(plan: ExperimentPlan, out: Path | None, progress: bool) -> Finding:
    folder, report = open_folder(plan, out), report_settings(plan.experiment)
    if folder.unfinished_arms():
        with Progress(plan.experiment.name, progress) as bar:
            _run_unfinished_arms(plan, folder, bar)
    if folder.header["report"] != report:
        folder.save_header(folder.header | {"report": report})
    return Finding(folder.table(), folder.header)


def _run_unfinished_arms(plan: ExperimentPlan, folder: ExperimentFolder, bar: Progress) -> None:
    arms_by_seed, devices = folder.unfinished_arms(), jax.local_devices()
    bar.total = sum(map(plan.count_rounds, arms_by_seed.values()))
    is_cpu = jax.default_backend() == "cpu"
    workers = Workers(cores() if is_cpu else _WORKERS_PER_ACCELERATOR * len(devices))
    tree = ArmTree(plan, workers, bar)

    columns = tree.columns()
    measures = [name for name in columns if name not in LABEL_COLUMNS]
    require_known("measure", plan.experiment.measures, measures)
    header = EXPERIMENT_FOLDER.header(
        {
            "design": plan.design,
            "report": report_settings(plan.experiment),
            "baselines": tree.evaluator.baselines(),
            "columns": columns,
        }
    )
    header["format"] = folder.header.get("format", header["format"])  # and so its declared method
    if header["format"] > 1 and not plan.is_quick and (flaw := design_flaw(plan.design)):
        warnings.warn(f"{plan.experiment.name} will have no verdict: {flaw}.", stacklevel=4)
    folder.require_comparable(header)
    folder.save_header(header)

    # With one device, naming it would only make JAX compile what `learn` has compiled already.
    turns = itertools.cycle(devices if len(devices) > 1 else [None])
    device_by_seed = dict(zip(arms_by_seed, turns, strict=False))

    def run_seed(seed: int) -> None:
        with jax.default_device(device_by_seed[seed]):
            for rows in tree.run(seed, arms_by_seed[seed]):
                folder.add(rows)

    workers.map(run_seed, arms_by_seed)
