"""One phase made ready to run: its settings merged, checked and turned into arrays."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from playjax.errors import InputError, require_known, unknown_name
from playjax.experiments.curriculum import STAGES, Phase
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
    flatten_settings,
    pop_prefixed,
)
from playjax.learner.interventions import InterventionConfig, make_intervention
from playjax.learner.play_frame import PROTOCOLS, Protocol
from playjax.learner.rollout import Setup
from playjax.learner.schedule import Schedule, parse_phase
from playjax.learner.social.joint_rollout import PairSetup
from playjax.learner.social.partner import ROLES, PartnerConfig
from playjax.learner.worlds.registry import with_params
from playjax.learner.worlds.yard import Yard
from playjax.learner.worlds.yard_tasks import SOCIAL_TASKS

_WORLD, _STAKES, _PROTOCOL = "world.", "stakes.", "protocol"
_PROTOCOL_SETTINGS = ("one_sided", "patience", "exit_on_harm", "timeout")
_NETWORK_SETTINGS = ("algorithm", "risk")  # a phase may have its own, though they recompile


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


def is_phase_setting(name: str) -> bool:
    return name in PHASE_FIELDS or name.startswith(_STAKES)


def expand_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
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


def own_settings(phase: Phase) -> dict[str, Any]:
    """Those given to a phase, over its caregiver's, and then its stage's."""
    stage = STAGES[phase.stage].settings if phase.stage else {}
    role = ROLES.get(phase.caregiver or "", {})
    return expand_settings(stage) | expand_settings(role) | expand_settings(phase.settings)


def compile_phase(phase: Phase, base: Configuration, shared: Mapping[str, Any]) -> CompiledPhase:
    """A phase's own settings lie over those `shared` by all phases."""
    env, steps_in_round = base.setup.env, base.schedule.steps_in_round
    is_yard = isinstance(env.world, Yard)
    if (phase.stage or phase.caregiver) and not is_yard:
        raise InputError('Stages and caregivers need the yard. Set world="yard".')
    given = {**shared, **own_settings(phase)}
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
