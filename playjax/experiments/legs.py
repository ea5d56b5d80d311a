"""From a phase, as a user writes it, to the data on which the compiled rounds run."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from playjax.errors import InputError, unknown_name
from playjax.experiments.curriculum import STAGES, Phase
from playjax.learner.config import (
    MODULES,
    LearningConfig,
    PlayConfig,
    as_arrays,
    parse_number,
    parse_setting,
    setting,
)
from playjax.learner.config_reader import Configuration, flatten_settings, require_effect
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


@dataclasses.dataclass(frozen=True)
class _Beginning:
    frozen: tuple[str, ...] = setting((), "Modules that do not learn", among=MODULES)
    reborn: bool = setting(False, "Whether all that was learnt is lost as the phase begins")


def _name_of(field: dataclasses.Field) -> str:
    """In a phase, `caregiver` names a role."""
    return "one_sided" if field.name == "caregiver" else field.name


FIELDS = {
    _name_of(field): field
    for table in (LearningConfig, PlayConfig, InterventionConfig, PartnerConfig, _Beginning)
    for field in dataclasses.fields(table)
    if not field.metadata["static"]
}


class Leg(NamedTuple):
    """A phase that is ready to run. `record` says all about it, in plain values."""

    pair_setup: PairSetup
    schedule: Schedule
    is_reborn: bool
    record: dict[str, Any]


def is_for_phases(name: str) -> bool:
    return name in FIELDS or name.startswith(_STAKES)


def spelt_out(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With a protocol, and the tables for the world and the stakes, as single settings."""
    rest = dict(settings)
    protocol, stakes = rest.pop(_PROTOCOL, None), rest.pop("stakes", {})
    if not isinstance(stakes, Mapping):
        raise InputError(f'stakes is {stakes!r}. Give a dictionary, such as {{"thorn": 2}}.')
    spelt = {f"{_STAKES}{kind}": size for kind, size in stakes.items()}
    if protocol is not None:
        if not isinstance(protocol, Protocol) and str(protocol) not in PROTOCOLS:
            raise unknown_name(_PROTOCOL, protocol, PROTOCOLS)
        protocol = protocol if isinstance(protocol, Protocol) else PROTOCOLS[protocol]
        spelt |= dict(zip(_PROTOCOL_SETTINGS, protocol, strict=True))
    return spelt | flatten_settings(rest, "A phase")


def own_settings(phase: Phase) -> dict[str, Any]:
    """Those given to a phase, over its caregiver's, and then its stage's."""
    stage = STAGES[phase.stage].settings if phase.stage else {}
    role = ROLES.get(phase.caregiver or "", {})
    return spelt_out(stage) | spelt_out(role) | spelt_out(phase.settings)


def leg_of(phase: Phase, base: Configuration, shared: Mapping[str, Any], shrink: int) -> Leg:
    """A phase's own settings lie over those `shared`.

    Args:
        shrink: How many times shorter than declared to make it.
    """
    env, learning = base.setup.env, base.setup.learning
    is_yard = isinstance(env.world, Yard)
    if (phase.stage or phase.caregiver) and not is_yard:
        raise InputError('Stages and caregivers need the yard. Set world="yard".')
    given = {**shared, **own_settings(phase)}
    numbers, stakes = (_take(given, prefix) for prefix in (_WORLD, _STAKES))
    for name in given:
        if name not in FIELDS:
            raise unknown_name("setting of a phase", name, [*FIELDS, _PROTOCOL, "stakes", "world"])
    for kind, size in stakes.items():
        if kind not in (known := env.interface.goals + env.interface.harms):
            raise unknown_name("goal or harm", kind, known)
        stakes[kind] = parse_number(f"{_STAKES}{kind}", size, 0, 1e6, whole=False)
    values = {
        name: parse_setting(name, given.get(name, field.default), field.default, field.metadata)
        for name, field in FIELDS.items()
    }
    changes = {name: value for name, value in values.items() if value != FIELDS[name].default}
    env = with_params(env, numbers)
    require_effect(base.settings | values, env)
    _require_partner(changes, is_yard)

    def filled(table: Any) -> Any:
        fields = [field for field in dataclasses.fields(table) if _name_of(field) in values]
        return dataclasses.replace(table, **{f.name: values[_name_of(f)] for f in fields})

    setup = Setup(
        env,
        base.setup.network,
        as_arrays(filled(learning)),
        as_arrays(filled(PlayConfig())),
        make_intervention(env.world, env.interface, filled(InterventionConfig()), stakes),
        np.array([module not in values["frozen"] for module in MODULES]),
    )
    meets_others = is_yard and any(getattr(env.params, str(task)) for task in SOCIAL_TASKS)
    has_peer: Any = np.bool_(meets_others and values["participation"] < 1)
    in_round = base.schedule.steps_in_round
    turns = parse_phase(f"{phase.modes}:{phase.steps}", in_round)
    schedule = Schedule((turns._replace(rounds=-(-turns.rounds // shrink)),), in_round)
    record = {
        "schedule": str(schedule),
        "stage": phase.stage,
        "caregiver": phase.caregiver,
        "until": phase.until,
        "tests": phase.tests,
        "settings": changes
        | {_STAKES + kind: size for kind, size in stakes.items()}
        | {_WORLD + name: float(number) for name, number in numbers.items()},
    }
    pair_setup = PairSetup(setup, as_arrays(filled(PartnerConfig())), has_peer)
    return Leg(pair_setup, schedule, values["reborn"], record)


def _take(settings: dict[str, Any], prefix: str) -> dict[str, Any]:
    names = [name for name in settings if name.startswith(prefix)]
    return {name.removeprefix(prefix): settings.pop(name) for name in names}


def _require_partner(changes: dict[str, Any], is_yard: bool) -> None:
    for name in ("care", *(field.name for field in dataclasses.fields(PartnerConfig))):
        if name in changes and not is_yard:
            raise InputError(f'{name} would do nothing without a partner. Set world="yard".')
    if changes.get("tags") == "inferred" and not is_yard:
        raise InputError('Only in the yard can play be sensed, and so inferred. Set world="yard".')
