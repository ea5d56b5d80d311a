"""`experiment` and `grow`: one runner for every experiment, which resumes and uses every device."""

import functools
import itertools
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from playjax._version import __version__
from playjax.errors import InputError, unknown_name
from playjax.experiments import experiment_folder as store
from playjax.experiments.bodies import body_for
from playjax.experiments.claims import IN_THE_YARD, find_experiment
from playjax.experiments.curriculum import FULL_PLAY_CURRICULUM, Phase, usual_phase
from playjax.experiments.examiner import Examiner
from playjax.experiments.finding import LABELS, Finding
from playjax.experiments.lives import Lives
from playjax.experiments.plan import Plan, plan_of
from playjax.experiments.spec import Experiment
from playjax.io.files import PathLike, output_folder, require_writable
from playjax.parallel import Meter, Progress, cores, in_lanes

_LANES_ON_AN_ACCELERATOR = 4  # one life is too small to fill it
_GROWN = (
    "After each phase, the score in real life and in each stage's task, where 0 is the best "
    "trivial baseline and 1 a scripted guide; and E1's and E2's errors."
)
_OTHERS = (store.TESTS, "summary.json")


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
    """Lead every arm's life with each seed, and compute the verdict.

    Args:
        declared: A shipped experiment's name, "file.py:name", or an `Experiment`.
        seeds: How many, counting up from the setting `seed`; 10 if unset, or 3 if `quick`.
        quick: Whether to make every phase 40 times shorter, which is too small for a verdict.
        out: A folder for the settings and the tests. A run that finds its own there resumes.
        progress: Whether to show how long is left, on standard error.
        settings: Laid over those that the arms share, such as `seed=100` or `leak=0.3`.
    """
    with jax.enable_x64(False):
        plan = plan_of(find_experiment(declared), seeds, quick, settings)
        return carry_out(plan, output_folder(out), progress)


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
    growing = upbringing(stages)
    return experiment(growing, seeds=seeds, quick=quick, out=out, progress=progress, **settings)


def upbringing(stages: Sequence[str | Phase]) -> Experiment:
    listed = [stages] if isinstance(stages, str | Phase) else stages
    life = [each if isinstance(each, Phase) else usual_phase(each) for each in listed]
    return Experiment("grow", {"curriculum": life}, settings=IN_THE_YARD, measured=_GROWN)


def stored_in(folder: Path | None, plan: Plan) -> tuple[dict[str, Any], pd.DataFrame]:
    """The header and tests so far. It refuses a folder that holds anything else's."""
    if folder is None:
        return {}, pd.DataFrame()
    if not (folder / store.SETTINGS).exists():
        if taken := [name for name in _OTHERS if (folder / name).exists()]:
            raise InputError(
                f"{folder} holds {taken[0]} from other settings or another command. Name another "
                "folder."
            )
        require_writable(folder / store.SETTINGS, folder / store.TESTS)
        return {}, pd.DataFrame()
    header = store.read_header(folder)
    store.require_same(folder, header["design"], plan.design)
    return header, store.read_tests(folder, header)


def carry_out(plan: Plan, folder: Path | None, shows_progress: bool) -> Finding:
    header, tests = stored_in(folder, plan)
    design, report = plan.design, _report_of(plan.experiment)
    if not store.is_finished(tests, design):
        with Progress(plan.experiment.name, shows_progress) as bar:
            header, tests = _finish(plan, header, tests, folder, bar)
    if folder and header["report"] != report:
        store.save_header(folder, header | {"report": report})
    return Finding(store.in_order(tests, design), header | {"report": report})


def _finish(
    plan: Plan, stored: dict[str, Any], tests: pd.DataFrame, folder: Path | None, bar: Progress
) -> tuple[dict[str, Any], pd.DataFrame]:
    design = plan.design
    rows: list[Any] = tests.to_dict("records")
    done = {(row["seed"], row["arm"]) for row in rows}
    left = {seed: [arm for arm in plan.arms if (seed, arm) not in done] for seed in plan.seeds}
    examiner, lock, stop = Examiner(plan), threading.Lock(), threading.Event()
    lives = Lives(plan, body_for(plan), examiner, stop, Meter(bar, _rounds_left(plan, left)))
    columns = ["seed", "arm", *lives.columns(), "is_last"]
    _require_measures(plan.experiment, [name for name in columns if name not in LABELS])
    if rows and stored["columns"] != columns:
        raise InputError(f"The results in {folder} have other measures. Name another folder.")
    baselines = {name or "real": examiner.baselines(name) for name in examiner.envs}
    if rows:
        store.require_same_worlds(folder, stored["baselines"], baselines)
    header = {
        "format": store.FORMAT,
        "playjax_version": __version__,
        "design": design,
        "report": _report_of(plan.experiment),
        "baselines": baselines,
        "columns": columns,
    }
    if folder:
        store.save_header(folder, header)

    def table() -> pd.DataFrame:
        return store.in_order(pd.DataFrame(rows, columns=columns), design)

    def lead(seed: int, device: Any) -> None:
        with jax.enable_x64(False), jax.default_device(device):  # both belong to a thread
            for life in lives.each(seed, left[seed]):
                with lock:
                    rows.extend(life)
                    if folder:
                        store.save_tests(folder, table())

    devices = jax.local_devices()
    lanes = cores() if jax.default_backend() == "cpu" else _LANES_ON_AN_ACCELERATOR * len(devices)
    # With one device, naming it would only make JAX compile what `learn` has compiled already.
    places = itertools.cycle(devices if len(devices) > 1 else [None])
    tasks = (functools.partial(lead, seed, next(places)) for seed in plan.seeds if left[seed])
    list(in_lanes(tasks, lanes, stop))
    return header, table()


def _rounds_left(plan: Plan, left: Mapping[int, list[str]]) -> int:
    """Each shared beginning counts once."""
    beginnings = {
        (seed, plan.arms[arm][:length])
        for seed, arms in left.items()
        for arm in arms
        for length in range(1, len(plan.arms[arm]) + 1)
    }
    return sum(plan.rounds_of(places[-1:]) for _, places in beginnings)


def _report_of(declared: Experiment) -> dict[str, Any]:
    """The words and the choice of figures, which may change without changing any result."""
    words = {
        name: getattr(declared, name) for name in ("claim", "prediction", "measured", "limits")
    }
    return words | {"shown": list(declared.shown), "curves": declared.curves and [*declared.curves]}


def _require_measures(declared: Experiment, known: list[str]) -> None:
    wanted = [declared.competence, *declared.shown, *(each.measure for each in declared.contrasts)]
    for name in wanted:
        if name not in known:
            raise unknown_name("measure", name, known)
