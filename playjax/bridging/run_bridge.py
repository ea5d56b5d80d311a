"""`bridge`: measure the learner, solve for its best schedule, and try that on fresh seeds."""

import functools
import itertools
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax

from playjax._version import __version__
from playjax.bridging import bridge_folder as store
from playjax.bridging.bridge_result import Bridge
from playjax.bridging.lives import MEASURING, Lives, Schedule, at_random, scripted
from playjax.bridging.planning import SCHEDULES
from playjax.bridging.pupil import LearningPupil, Pupil
from playjax.bridging.rates import require_every_activity
from playjax.bridging.settings import FIELDS, ecology_of, own_settings
from playjax.errors import InputError
from playjax.experiments.experiment_folder import require_same
from playjax.io.files import PathLike, output_folder, require_writable
from playjax.parallel import Meter, Progress, cores, in_lanes

_QUICK = dict(lifespan=8, stretch=2048, measured=4, seeds=3)
_OTHERS = (store.STRETCHES, "summary.json")


def bridge(
    *, quick: bool = False, out: PathLike | None = None, progress: bool = True, **settings: Any
) -> Bridge:
    """Given how the learner really learns, and what harm costs, find when it should play.

    Args:
        quick: Whether to lead a few short lives, which only shows that it all runs.
        out: A folder for the settings and the stretches. A run that finds its own there resumes.
        progress: Whether to show how long is left, on standard error.
        settings: Those in docs/bridge.md, such as `danger=0.6`, and any of an experiment's.
    """
    return bridge_with(settings, quick, output_folder(out), progress)


def bridge_with(given: Mapping[str, Any], quick: bool, out: Path | None, progress: bool) -> Bridge:
    settings = own_settings((_QUICK if quick else {}) | dict(given))
    rest = {name: value for name, value in given.items() if name not in FIELDS}
    with jax.enable_x64(False):
        pupil = LearningPupil(settings["stretch"], rest, also=FIELDS)
    return cross(pupil, settings, quick, out, progress)


def cross(
    pupil: Pupil, settings: dict[str, Any], quick: bool, folder: Path | None, progress: bool
) -> Bridge:
    design = {"quick": bool(quick), "settings": settings} | pupil.design
    header = {"format": store.FORMAT, "playjax_version": __version__, "design": design}
    measuring = {
        seed: at_random(seed, settings["lifespan"])
        for name, seed in store.lives_of(design)
        if name == MEASURING
    }
    require_every_activity(itertools.chain(*measuring.values()))
    rows = _stored_in(folder, design)
    done = {row[:2] for row in rows}
    left = [life for life in store.lives_of(design) if life not in done]
    lock, stop, bar = threading.Lock(), threading.Event(), Progress("The bridge", progress)
    lives = Lives(pupil, ecology_of(design), stop, Meter(bar, len(left) * settings["lifespan"]))

    def lead(seed: int, schedules: dict[str, Schedule]) -> None:
        with jax.enable_x64(False):  # the setting belongs to a thread
            for life in lives.each(seed, schedules):
                with lock:
                    rows.extend(life)
                    if folder:
                        store.save(folder, header, rows)

    def lead_all(names: set[str], schedules_of: Callable[[int], dict[str, Schedule]]) -> None:
        tasks = [
            functools.partial(
                lead, seed, {n: s for n, s in schedules_of(seed).items() if (n, seed) in left}
            )
            for seed in sorted({seed for name, seed in left if name in names})
        ]
        list(in_lanes(tasks, cores(), stop))

    def so_far() -> Bridge:
        return Bridge(store.table_of(rows, design), header)

    with bar:
        lead_all({MEASURING}, lambda seed: {MEASURING: scripted(measuring[seed])})
        planning = so_far()._planning
        lead_all({*SCHEDULES} - {"mixed"}, lambda _: planning.schedules())
        lead_all({"mixed"}, lambda seed: {"mixed": scripted(so_far()._mixed_script(seed))})
    result = so_far()
    vars(result)["_planning"] = planning  # so that it is not solved again
    return result


def _stored_in(folder: Path | None, design: dict[str, Any]) -> list[tuple]:
    if folder is None:
        return []
    if (folder / store.SETTINGS).exists():
        require_same(folder, store.read_header(folder)["design"], design)
        return store.read_rows(folder, design)
    if taken := [name for name in _OTHERS if (folder / name).exists()]:
        raise InputError(f"{folder} holds {taken[0]} from another command. Name another folder.")
    require_writable(folder / store.SETTINGS, folder / store.STRETCHES)
    return []
