"""An experiment made ready to run, once all of it is known to be sound."""

import dataclasses
import json
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from playjax.errors import InputError
from playjax.experiments.curriculum import STAGES
from playjax.experiments.legs import (
    FIELDS,
    Leg,
    is_for_phases,
    leg_of,
    own_settings,
    spelt_out,
)
from playjax.experiments.spec import Experiment
from playjax.experiments.verdict import FEWEST_SEEDS, SEEDS_FOR_A_VERDICT
from playjax.learner.config import parse_number
from playjax.learner.config_reader import Configuration, configure
from playjax.learner.schedule import parse_schedule
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.registry import configure_world, world_fingerprint
from playjax.learner.worlds.world_checks import wrap_world

_QUICK_SEEDS, _QUICK_SHRINK, _QUICK_LAYOUTS = 3, 40, 125
_LAYOUTS = 250
_MOST_SEEDS = 1024
_SET_BY_PHASES = ("schedule", "tests")


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """Equal phases share one leg, and each arm is a sequence of places in `legs`."""

    experiment: Experiment
    base: Configuration
    legs: list[Leg]
    arms: dict[str, tuple[int, ...]]
    trials: dict[str, Environment]
    seeds: list[int]
    is_quick: bool

    @property
    def rounds(self) -> int:
        """Those of the longest life, over which the learning rate falls."""
        return max(map(self.rounds_of, self.arms.values()))

    def rounds_of(self, places: tuple[int, ...]) -> int:
        return sum(self.legs[place].schedule.rounds for place in places)

    @property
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
                for name, value in self.base.settings.items()
                if name not in unused and not is_for_phases(name)
            },
            "behaviour": world_fingerprint(env),
            "phases": [leg.record for leg in self.legs],
            "arms": self.arms,
            "trials": _trials_of(experiment),
            "averages": dict(experiment.averages),
            "competence": experiment.competence,
            "contrast": experiment.contrast and dataclasses.asdict(experiment.contrast),
            "also": [dataclasses.asdict(contrast) for contrast in experiment.also],
        }
        return json.loads(json.dumps(design, default=float))


def plan_of(
    experiment: Experiment,
    seeds: Any,
    quick: bool,
    changes: Mapping[str, Any],
    also: Iterable[str] = (),
) -> Plan:
    """`also` names a caller's own settings, to suggest in place of an unknown one."""
    count = _count_of(seeds, quick, experiment.contrast is not None)
    given = spelt_out(experiment.settings) | spelt_out(changes)
    for name in (*_SET_BY_PHASES, "caregiver"):
        if name in given:
            raise InputError(f"{name} belongs to an experiment's phases. Leave it unset here.")
    if "seeds" in given:
        raise InputError("seeds is not a setting here. Give --seeds, or the argument seeds.")
    shared = {name: given.pop(name) for name in list(given) if is_for_phases(name)}
    base = configure(
        {"layouts": _QUICK_LAYOUTS if quick else _LAYOUTS}, given, also=[*FIELDS, *also]
    )

    def legs_at(shrink: int) -> tuple[list[Leg], dict[str, tuple[int, ...]]]:
        phases: list[Any] = []
        for life in experiment.arms.values():
            phases += [phase for at, phase in enumerate(life) if phase not in (*phases, *life[:at])]
        arms = {name: tuple(map(phases.index, life)) for name, life in experiment.arms.items()}
        return [leg_of(phase, base, shared, shrink) for phase in phases], arms

    legs, arms = legs_at(1)
    _require_equal_steps(legs, arms)
    _warn_of_overridden(experiment, changes)
    env = base.setup.env
    trials = {
        name: wrap_world(*configure_world(env.world, env.params, settings))
        for name, settings in _trials_of(experiment).items()
    }
    for name, trial in trials.items():
        if trial.interface != env.interface:
            raise InputError(f"The trial {name!r} changes what is sensed or met. Change less.")
    seeds = list(range(base.run.seed, base.run.seed + count))
    if quick:
        full, (legs, _) = legs, legs_at(_QUICK_SHRINK)
        arms = {name: _thinned(places, full, legs) for name, places in arms.items()}
    return Plan(experiment, base, legs, arms, trials, seeds, quick)


def _thinned(places: tuple[int, ...], full: list[Leg], short: list[Leg]) -> tuple[int, ...]:
    """No phase shrinks below a round, so a life of many turns must skip some that recur."""
    kept: list[int] = []
    declared = lived = 0
    for place in places[:-1]:
        declared += full[place].schedule.rounds
        if place not in kept or lived * _QUICK_SHRINK < declared:
            kept.append(place)
            lived += short[place].schedule.rounds
    return (*kept, places[-1])


def _trials_of(experiment: Experiment) -> dict[str, Any]:
    """Those declared, and the task of each stage that any arm goes through."""
    lived = {phase.stage for life in experiment.arms.values() for phase in life}
    tasks = {name: stage.test for name, stage in STAGES.items() if stage.test and name in lived}
    return tasks | {name: dict(settings) for name, settings in experiment.trials.items()}


def _count_of(seeds: Any, quick: bool, needs_interval: bool) -> int:
    if seeds is None:
        return _QUICK_SEEDS if quick else SEEDS_FOR_A_VERDICT
    count = parse_number("seeds", seeds, 0, _MOST_SEEDS, whole=True)
    if count < (FEWEST_SEEDS if needs_interval else 1):
        raise InputError(
            f"seeds is {count}, which is too few for an interval. Give at least {FEWEST_SEEDS}, "
            f"or {SEEDS_FOR_A_VERDICT} for a verdict."
        )
    return count


def _warn_of_overridden(experiment: Experiment, changes: Mapping[str, Any]) -> None:
    for name in spelt_out(changes):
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


def _require_equal_steps(legs: list[Leg], arms: dict[str, tuple[int, ...]]) -> None:
    in_round = legs[0].schedule.steps_in_round
    steps = {
        name: parse_schedule([str(legs[at].schedule) for at in places], in_round).rounds * in_round
        for name, places in arms.items()
    }
    if len(set(steps.values())) > 1:
        most, least = (pick(steps, key=steps.__getitem__) for pick in (max, min))
        raise InputError(
            f"The arm {most!r} has {steps[most]:,} steps and {least!r} has {steps[least]:,}, with "
            f"each phase rounded up to rounds of {in_round:,}. Give every arm the same number."
        )
