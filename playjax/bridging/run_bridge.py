"""`bridge`: measure the learner, solve for its best schedule, and try that on fresh seeds."""

import functools
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from playjax.bridging.bridge_folder import BridgeFolder, split_seeds
from playjax.bridging.bridge_result import Bridge
from playjax.bridging.ecology import SETTINGS, Ecology, check_settings
from playjax.bridging.rates import require_every_activity
from playjax.bridging.schedule_model import ScheduleSolver
from playjax.bridging.stretches import (
    MEASURING,
    ActivityRule,
    LearnerSimulator,
    Simulator,
    follow_script,
    mixed_script,
    random_script,
    simulate_lives,
)
from playjax.io.files import PathLike, claimed, output_folder
from playjax.io.formats import BRIDGE_FOLDER
from playjax.parallel import Progress, Workers, cores

_QUICK_SETTINGS = dict(lifespan=8, stretch=2048, measured=4, seeds=3)


def bridge(
    *, quick: bool = False, out: PathLike | None = None, progress: bool = True, **settings: Any
) -> Bridge:
    """Given how the learner really learns, and what harm costs, find when it should play.

    Args:
        quick: Whether to run a few short lives, which only shows that it all works.
        out: A folder for the settings and the stretches. A run that finds its own there resumes.
        progress: Whether to show how long is left, on standard error.
        settings: Those in docs/bridge.md, such as `danger=0.6`, and any of an experiment's.
    """
    with claimed(folder := output_folder(out)):
        return run_on_learner(settings, quick, folder, progress)


def run_on_learner(
    given: Mapping[str, Any], quick: bool, out: Path | None, progress: bool
) -> Bridge:
    """`bridge`, with its settings in a mapping, where no name can be taken for an argument."""
    settings = check_settings((_QUICK_SETTINGS if quick else {}) | dict(given))
    learner_settings = {name: value for name, value in given.items() if name not in SETTINGS}
    workers, folder = Workers(cores()), BridgeFolder(out)
    stored = folder.read_header()["design"].get("learner") if out and folder.has_begun() else None
    with jax.enable_x64(False):
        simulator = LearnerSimulator(settings["stretch"], learner_settings, workers, stored)
    return run_on_simulator(simulator, workers, settings, quick, out, progress)


def run_on_simulator(
    simulator: Simulator,
    workers: Workers,
    settings: dict[str, Any],
    quick: bool,
    out: Path | None,
    progress: bool,
) -> Bridge:
    """Measure, solve and try, leaving out the lives that are already saved in `out`."""
    ecology, (measuring_seeds, fresh_seeds) = Ecology.from_settings(settings), split_seeds(settings)
    scripts = {seed: random_script(seed, ecology.lifespan) for seed in measuring_seeds}
    require_every_activity(itertools.chain(*scripts.values()))

    design = {"quick": bool(quick), "settings": settings} | simulator.design
    folder = BridgeFolder(out)
    folder.resume(BRIDGE_FOLDER.header({"design": design}))
    if unfinished := folder.unfinished_lives():
        folder.require_extensible()
    bar = Progress("The bridge", progress, total=len(unfinished) * ecology.lifespan)

    def run_seed(rules: dict[int, dict[str, ActivityRule]], seed: int) -> None:
        left = {name: rule for name, rule in rules[seed].items() if (name, seed) in unfinished}
        for rows in simulate_lives(simulator, ecology, seed, left, bar) if left else ():
            folder.add(rows)

    def run_seeds(rules: dict[int, dict[str, ActivityRule]]) -> None:
        with jax.enable_x64(False):
            workers.map(functools.partial(run_seed, rules), rules)

    with bar:
        run_seeds({seed: {MEASURING: follow_script(scripts[seed])} for seed in scripts})
        solver = ScheduleSolver(ecology, folder.table())
        run_seeds(dict.fromkeys(fresh_seeds, solver.rules()))
        stretches = folder.table()
        mixed = {seed: mixed_script(stretches, seed, ecology.lifespan) for seed in fresh_seeds}
        run_seeds({seed: {"mixed": follow_script(mixed[seed])} for seed in mixed})
    return Bridge(folder.table(), folder.header, solver)
