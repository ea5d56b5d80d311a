"""An experiment made ready to run: every setting checked, and every phase turned into arrays."""

import dataclasses
import functools
import itertools
import json
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from playjax.errors import InputError, require_known, unknown_name
from playjax.experiments.curriculum import STAGES, Phase
from playjax.experiments.probe_digest import probe_fingerprint
from playjax.experiments.spec import Experiment
from playjax.experiments.statistics import (
    MIN_SEEDS_FOR_INTERVAL,
    MIN_SEEDS_FOR_VERDICT,
    seeds_for_power,
)
from playjax.learner.config import (
    FIELDS,
    MODULES,
    LearningConfig,
    PlayConfig,
    as_arrays,
    parse_number,
    parse_settings,
    setting,
)
from playjax.learner.config_checks import check_run, require_effect
from playjax.learner.config_reader import (
    Configuration,
    configure,
    flatten_settings,
    pop_prefixed,
)
from playjax.learner.interventions import InterventionConfig, make_intervention
from playjax.learner.play_frame import PROTOCOLS, Protocol
from playjax.learner.rollout import Setup
from playjax.learner.schedule import Schedule, parse_phase, parse_schedule
from playjax.learner.social.joint_rollout import PairSetup
from playjax.learner.social.partner import ROLES, PartnerConfig
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.registry import configure_world, with_params, world_fingerprint
from playjax.learner.worlds.world_checks import wrap_world
from playjax.learner.worlds.yard import Yard
from playjax.learner.worlds.yard_tasks import SOCIAL_TASKS

_WORLD, _STAKES, _PROTOCOL = "world.", "stakes.", "protocol"
_PROTOCOL_SETTINGS = ("one_sided", "patience", "exit_on_harm", "timeout")

_NETWORK_SETTINGS = ("algorithm", "risk")  # a phase may have its own, though they recompile

_QUICK_SEEDS, _QUICK_FACTOR, _QUICK_LAYOUTS = 3, 40, 125
_LAYOUTS = 250
_MIN_SEEDS_FROM_A_PILOT, _MAX_SEEDS = 20, 1024  # a pilot's spread is itself uncertain
_SET_BY_PHASES = ("schedule", "tests")


@dataclasses.dataclass(frozen=True)
class _PhaseConfig:
    frozen: tuple[str, ...] = setting((), "Modules that do not learn", among=MODULES)
    reborn: bool = setting(False, "Whether all that was learnt is lost as the phase begins")
    fresh_calibration: bool = setting(False, "Whether real stakes are forgotten as it begins")
    annealing: bool = setting(True, "Whether the learning rate falls with age")


def _setting_name(field: dataclasses.Field) -> str:
    """In a phase, `caregiver` names a role, so the field of that name goes by another."""
    return "one_sided" if field.name == "caregiver" else field.name


PHASE_FIELDS = {
    _setting_name(field): field
    for table in (LearningConfig, PlayConfig, InterventionConfig, PartnerConfig, _PhaseConfig)
    for field in dataclasses.fields(table)
    if not field.metadata["static"]
}


class CompiledPhase(NamedTuple):
    """A phase that is ready to run.

    Attributes:
        changes: Each of its settings that is not the default, in plain values.
    """

    declared: Phase
    changes: dict[str, Any]
    schedule: Schedule
    pair_setup: PairSetup

    @property
    def setup(self) -> Setup:
        return self.pair_setup.setup

    @property
    def rounds(self) -> int:
        return self.schedule.rounds

    @property
    def resets_learner(self) -> bool:
        return self.changes.get("reborn", False)

    @property
    def resets_calibration(self) -> bool:
        return self.changes.get("fresh_calibration", False)

    @property
    def anneals(self) -> bool:
        return self.changes.get("annealing", True)

    def shorten(self, factor: int) -> "CompiledPhase":
        """A copy that is `factor` times shorter, but at least a round long."""
        (whole,) = self.schedule.phases
        shorter = whole._replace(rounds=-(-whole.rounds // factor))
        return self._replace(schedule=Schedule((shorter,), self.schedule.steps_in_round))

    def as_record(self) -> dict[str, Any]:
        """All that describes it in a saved design."""
        stored = ("stage", "caregiver", "until", "tests")
        arguments = {name: getattr(self.declared, name) for name in stored}
        return {"schedule": str(self.schedule), **arguments, "settings": self.changes}


def _is_phase_setting(name: str) -> bool:
    return name in PHASE_FIELDS or name.startswith(_STAKES)


def _expand_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With a protocol, and the tables for the world and the stakes, as single settings."""
    rest = dict(settings)
    protocol, stakes = rest.pop(_PROTOCOL, None), rest.pop("stakes", {})
    if not isinstance(stakes, Mapping):
        raise InputError(f'stakes is {stakes!r}. Give a dictionary, such as {{"thorn": 2}}.')
    expanded = {f"{_STAKES}{kind}": size for kind, size in stakes.items()}
    if protocol is not None:
        if not isinstance(protocol, Protocol) and str(protocol) not in PROTOCOLS:
            raise unknown_name(_PROTOCOL, protocol, PROTOCOLS)
        protocol = protocol if isinstance(protocol, Protocol) else PROTOCOLS[protocol]
        expanded |= dict(zip(_PROTOCOL_SETTINGS, protocol, strict=True))
    return expanded | flatten_settings(rest, "A phase")


def _own_settings(phase: Phase) -> dict[str, Any]:
    """Those given to a phase, over its caregiver's, and then its stage's."""
    stage = STAGES[phase.stage].settings if phase.stage else {}
    role = ROLES.get(phase.caregiver or "", {})
    return _expand_settings(stage) | _expand_settings(role) | _expand_settings(phase.settings)


def _compile_phase(phase: Phase, base: Configuration, shared: Mapping[str, Any]) -> CompiledPhase:
    """A phase's own settings lie over those `shared` by all phases."""
    env, steps_in_round = base.setup.env, base.schedule.steps_in_round
    is_yard = isinstance(env.world, Yard)
    if (phase.stage or phase.caregiver) and not is_yard:
        raise InputError('Stages and caregivers need the yard. Set world="yard".')
    given = {**shared, **_own_settings(phase)}
    world_params, stakes = pop_prefixed(given, _WORLD), pop_prefixed(given, _STAKES)
    known = [*PHASE_FIELDS, *_NETWORK_SETTINGS, _PROTOCOL, "stakes", "world"]
    require_known("setting of a phase", given, known)
    require_known("goal or harm", stakes, env.interface.goals + env.interface.harms)
    for kind, size in stakes.items():
        stakes[kind] = parse_number(f"{_STAKES}{kind}", size, 0, 1e6, whole=False)
    values = parse_settings(PHASE_FIELDS, given)
    changes = {name: value for name, value in values.items() if value != PHASE_FIELDS[name].default}
    of_network = parse_settings({k: FIELDS[k] for k in _NETWORK_SETTINGS if k in given}, given)
    network = dataclasses.replace(base.setup.network, **of_network)
    setup = base.setup._replace(env=with_params(env, world_params), network=network)
    (check_run if of_network else require_effect)(base.settings | values | of_network, setup)
    if not is_yard:
        _refuse_yard_settings(changes)

    changes |= of_network | {_STAKES + kind: size for kind, size in stakes.items()}
    changes |= {_WORLD + name: float(number) for name, number in world_params.items()}
    modes = parse_phase(f"{phase.modes}:{phase.steps}", steps_in_round)
    pair_setup = _make_setup(setup, values, stakes)
    return CompiledPhase(phase, changes, Schedule((modes,), steps_in_round), pair_setup)


def _make_setup(base: Setup, values: dict[str, Any], stakes: dict[str, float]) -> PairSetup:
    def with_values(config: Any) -> Any:
        names = {field.name: _setting_name(field) for field in dataclasses.fields(config)}
        changes = {field: values[name] for field, name in names.items() if name in values}
        return dataclasses.replace(config, **changes)

    world, interface, params = base.env.world, base.env.interface, base.env.params
    setup = base._replace(
        learning=as_arrays(with_values(base.learning)),
        play=as_arrays(with_values(PlayConfig())),
        intervention=make_intervention(world, interface, with_values(InterventionConfig()), stakes),
        trainable=np.array([module not in values["frozen"] for module in MODULES]),
    )
    is_social = isinstance(world, Yard) and any(getattr(params, str(task)) for task in SOCIAL_TASKS)
    has_peer: Any = np.bool_(is_social and values["participation"] < 1)
    return PairSetup(setup, as_arrays(with_values(PartnerConfig())), has_peer)


def _refuse_yard_settings(changes: dict[str, Any]) -> None:
    for name in (
        "care",
        "perspective",
        *(field.name for field in dataclasses.fields(PartnerConfig)),
    ):
        if name in changes:
            raise InputError(f'{name} would do nothing without a partner. Set world="yard".')
    if changes.get("tags") == "inferred":
        raise InputError(
            "`tags='inferred'` needs `world='yard'`, the only world whose observation includes "
            "the play signal."
        )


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
                if name not in unused and not _is_phase_setting(name)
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
    given = _expand_settings(experiment.settings) | _expand_settings(changes)
    for name in (*_SET_BY_PHASES, "caregiver"):
        if name in given:
            raise InputError(f"{name} belongs to an experiment's phases. Leave it unset here.")
    if "seeds" in given:
        raise InputError("seeds is not a setting here. Give --seeds, or the argument seeds.")
    shared = {name: given.pop(name) for name in list(given) if _is_phase_setting(name)}
    base = configure(
        {"layouts": _QUICK_LAYOUTS if quick else _LAYOUTS}, given, [*PHASE_FIELDS, *also], stored
    )
    distinct: list[Phase] = []
    for phase in itertools.chain(*experiment.arms.values()):
        if phase not in distinct:
            distinct.append(phase)
    phases = [_compile_phase(phase, base, shared) for phase in distinct]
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
    for name in _expand_settings(changes):
        arms = [
            repr(arm)
            for arm, life in experiment.arms.items()
            if any(name in _own_settings(phase) for phase in life)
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
