"""An experiment made ready to run: its arms, trials and seeds, checked as a whole."""

import dataclasses
import functools
import itertools
import json
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from playjax.errors import InputError
from playjax.experiments.compiled_phase import (
    PHASE_FIELDS,
    CompiledPhase,
    compile_phase,
    expand_settings,
    is_phase_setting,
    own_settings,
)
from playjax.experiments.curriculum import STAGES, Phase
from playjax.experiments.probe_digest import probe_fingerprint
from playjax.experiments.spec import Experiment
from playjax.experiments.statistics import (
    MIN_SEEDS_FOR_INTERVAL,
    MIN_SEEDS_FOR_VERDICT,
    seeds_for_power,
)
from playjax.learner.config import (
    parse_number,
)
from playjax.learner.config_reader import (
    Configuration,
    configure,
)
from playjax.learner.schedule import parse_schedule
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.registry import configure_world, world_fingerprint
from playjax.learner.worlds.world_checks import wrap_world

_QUICK_SEEDS, _QUICK_FACTOR, _QUICK_LAYOUTS = 3, 40, 125
_LAYOUTS = 250
_MIN_SEEDS_FROM_A_PILOT, _MAX_SEEDS = 20, 1024  # a pilot's spread is itself uncertain
_SET_BY_PHASES = ("schedule", "tests")


@dataclasses.dataclass(frozen=True, eq=False)
class ExperimentPlan:
    """Equal phases are compiled once, and each arm is a sequence of indices into `phases`."""

    experiment: Experiment
    base: Configuration
    phases: list[CompiledPhase]
    arms: dict[str, tuple[int, ...]]
    trials: dict[str, Environment]
    seeds: list[int]
    is_quick: bool

    @property
    def longest_life(self) -> int:
        """In rounds. The learning rate falls to 0 over that many."""
        return max(sum(self.phases[index].rounds for index in arm) for arm in self.arms.values())

    def count_rounds(self, arms: Iterable[str]) -> int:
        """Those that one seed takes to run the arms, in which a shared beginning counts once."""
        lives = [self.arms[arm] for arm in arms]
        beginnings = {life[:length] for life in lives for length in range(1, len(life) + 1)}
        return sum(self.phases[beginning[-1]].rounds for beginning in beginnings)

    @functools.cached_property
    def design(self) -> dict[str, Any]:
        """All that decides the figures and the verdict, in plain values."""
        experiment, env = self.experiment, self.base.setup.env
        unused = (*_SET_BY_PHASES, "seed", "seeds", "caregiver")
        design = {
            "name": experiment.name,
            "quick": self.is_quick,
            "seeds": self.seeds,
            "settings": {
                name: value
                for name, value in self.base.recorded.items()
                if name not in unused and not is_phase_setting(name)
            },
            "behaviour": [
                *world_fingerprint(env, *self.trials.values()),
                *self.base.fingerprint,
                *probe_fingerprint(experiment.probe),
            ],
            "phases": [phase.as_record() for phase in self.phases],
            "arms": self.arms,
            "trials": _trial_settings(experiment),
            "averages": dict(experiment.averages),
            "competence": experiment.competence,
            "contrast": experiment.contrast and experiment.contrast.as_record(),
            "also": [contrast.as_record() for contrast in experiment.also],
        }
        if experiment.control:
            design["control"] = experiment.control.as_record()
        design |= {k: v for k in ("spread", "by_construction") if (v := getattr(experiment, k))}
        return json.loads(json.dumps(design, default=float))


def plan_experiment(
    experiment: Experiment,
    seeds: Any,
    quick: bool,
    changes: Mapping[str, Any],
    also: Iterable[str] = (),
    stored: Mapping[str, Any] | None = None,
) -> ExperimentPlan:
    """`changes` lie over the experiment's settings.

    `also` and `stored` are as for `configure`.
    """
    count = _count_seeds(seeds, quick, experiment)
    given = expand_settings(experiment.settings) | expand_settings(changes)
    for name in (*_SET_BY_PHASES, "caregiver"):
        if name in given:
            raise InputError(f"{name} belongs to an experiment's phases. Leave it unset here.")
    if "seeds" in given:
        raise InputError("seeds is not a setting here. Give --seeds, or the argument seeds.")
    shared = {name: given.pop(name) for name in list(given) if is_phase_setting(name)}
    base = configure(
        {"layouts": _QUICK_LAYOUTS if quick else _LAYOUTS}, given, [*PHASE_FIELDS, *also], stored
    )
    distinct: list[Phase] = []
    for phase in itertools.chain(*experiment.arms.values()):
        if phase not in distinct:
            distinct.append(phase)
    phases = [compile_phase(phase, base, shared) for phase in distinct]
    arms = {name: tuple(map(distinct.index, life)) for name, life in experiment.arms.items()}
    _require_equal_steps(phases, arms)
    _require_one_algorithm(phases, arms)
    _warn_of_overridden(experiment, changes)
    trials = _make_trials(experiment, base.setup.env)
    if quick:
        arms = {name: _skip_repeats(arm, phases) for name, arm in arms.items()}
        phases = [phase.shorten(_QUICK_FACTOR) for phase in phases]
    seeds = list(range(base.run.seed, base.run.seed + count))
    return ExperimentPlan(experiment, base, phases, arms, trials, seeds, quick)


def _skip_repeats(arm: tuple[int, ...], phases: list[CompiledPhase]) -> tuple[int, ...]:
    """No phase shrinks below a round, so a quick life of many turns must skip some that recur."""
    kept: list[int] = []
    full_rounds = quick_rounds = 0
    for index in arm[:-1]:
        full_rounds += phases[index].rounds
        if index not in kept or quick_rounds * _QUICK_FACTOR < full_rounds:
            kept.append(index)
            quick_rounds += phases[index].shorten(_QUICK_FACTOR).rounds
    return (*kept, arm[-1])


def _make_trials(experiment: Experiment, env: Environment) -> dict[str, Environment]:
    trials = {
        name: wrap_world(*configure_world(env.world, env.params, settings))
        for name, settings in _trial_settings(experiment).items()
    }
    for name, trial in trials.items():
        if trial.interface != env.interface:
            raise InputError(
                f"The trial {name!r} changes the world's observations or its kinds of goal and "
                "harm, so the learner cannot act in it. Leave out that change."
            )
    return trials


def _trial_settings(experiment: Experiment) -> dict[str, Any]:
    """Those declared, and the task of each stage that any arm goes through."""
    stages = {phase.stage for life in experiment.arms.values() for phase in life}
    tasks = {name: stage.test for name, stage in STAGES.items() if stage.test and name in stages}
    return tasks | {name: dict(settings) for name, settings in experiment.trials.items()}


def _count_seeds(seeds: Any, quick: bool, experiment: Experiment) -> int:
    if seeds is None:
        return _QUICK_SEEDS if quick else _default_seeds(experiment)
    count = parse_number("seeds", seeds, 0, _MAX_SEEDS, whole=True)
    if count < (MIN_SEEDS_FOR_INTERVAL if experiment.contrast else 1):
        raise InputError(
            f"seeds is {count}, which is too few for an interval. Give at least "
            f"{MIN_SEEDS_FOR_INTERVAL}, or {MIN_SEEDS_FOR_VERDICT} for a verdict."
        )
    return count


def _default_seeds(experiment: Experiment) -> int:
    contrast, spread = experiment.contrast, experiment.spread
    if contrast is None or spread is None:
        return MIN_SEEDS_FOR_VERDICT
    count = seeds_for_power(contrast.margin, spread, len(contrast.rivals))
    if count is None or count > _MAX_SEEDS:
        raise InputError(
            f"With a spread of {spread:g}, finding a margin of {contrast.margin:g} would take over "
            f"{_MAX_SEEDS:,} seeds, which is the limit. Choose a steadier measure, or give seeds."
        )
    return max(count, _MIN_SEEDS_FROM_A_PILOT)


def _warn_of_overridden(experiment: Experiment, changes: Mapping[str, Any]) -> None:
    for name in expand_settings(changes):
        arms = [
            repr(arm)
            for arm, life in experiment.arms.items()
            if any(name in own_settings(phase) for phase in life)
        ]
        if arms:
            warnings.warn(
                f"Phases of {', '.join(arms)} in {experiment.name} set their own {name}, and keep "
                "it. To change it there too, declare an experiment of your own.",
                stacklevel=4,
            )


def _require_one_algorithm(phases: list[CompiledPhase], arms: dict[str, tuple[int, ...]]) -> None:
    for name, arm in arms.items():
        if len({phases[index].setup.network.algorithm for index in arm}) > 1:
            raise InputError(
                f"The arm {name!r} changes its algorithm in mid-life. Give all its phases the same."
            )


def _require_equal_steps(phases: list[CompiledPhase], arms: dict[str, tuple[int, ...]]) -> None:
    in_round = phases[0].schedule.steps_in_round
    steps = {
        name: parse_schedule([str(phases[i].schedule) for i in arm], in_round).rounds * in_round
        for name, arm in arms.items()
    }
    if len(set(steps.values())) > 1:
        most, least = (pick(steps, key=steps.__getitem__) for pick in (max, min))
        raise InputError(
            f"The arm {most!r} has {steps[most]:,} steps and {least!r} has {steps[least]:,}, with "
            f"each phase rounded up to rounds of {in_round:,}. Give every arm the same number."
        )
