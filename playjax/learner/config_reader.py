"""Reading a run's configuration, from a TOML file and from settings."""

import dataclasses
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from playjax.errors import InputError, nearest_name, unknown_name
from playjax.io.files import read_toml
from playjax.io.formats import LEARNING_CONFIGURATION
from playjax.learner import format_1
from playjax.learner.acting import Learner, require_same_world
from playjax.learner.checkpoint import load_learner
from playjax.learner.config import (
    FIELDS,
    MODULES,
    TABLES,
    RunConfig,
    as_arrays,
    parse_settings,
)
from playjax.learner.config_checks import check_run
from playjax.learner.initialise import check_and_identify
from playjax.learner.interventions import InterventionConfig
from playjax.learner.own_parts import OWN_PARTS, OwnParts, read_own_parts
from playjax.learner.rollout import Setup
from playjax.learner.schedule import Schedule, parse_schedule
from playjax.learner.social.partner import ROLES, PartnerConfig
from playjax.learner.worlds.registry import make_world, plain_fields
from playjax.learner.worlds.world_checks import BUILT_IN_WORLDS, wrap_world

_WORLD, _NAME = "world.", "world.name"
_OF_A_PHASE = {
    *(f.name for table in (InterventionConfig, PartnerConfig) for f in dataclasses.fields(table)),
    *("stakes", "protocol", "one_sided", "reborn", "stage", "until", "steps", "modes"),
    *("fresh_calibration", "annealing"),
}
_IN_LEARN = {"steps": "schedule", "modes": "schedule", "one_sided": "caregiver"}


@dataclasses.dataclass(frozen=True, eq=False)
class Configuration:
    """A run, checked and ready.

    Attributes:
        settings: Every setting by name, the world's beginning with `world.`.
        recorded: The same, as a stored run has them.
        fingerprint: Digests of any own parts and of the learner of a warm start.
    """

    settings: dict[str, Any]
    run: RunConfig
    schedule: Schedule
    setup: Setup
    recorded: dict[str, Any]
    fingerprint: list[str]

    @property
    def seeds(self) -> list[int]:
        return list(range(self.run.seed, self.run.seed + self.run.seeds))

    def as_toml(self) -> str:
        """A file that repeats the run."""
        env = self.setup.env
        world_settings = plain_fields(env.world) | plain_fields(env.params)
        tables: dict[str, dict[str, Any]] = {
            title: {
                field.name: (self.settings[field.name], field.metadata)
                for field in dataclasses.fields(table)
            }
            for title, table in TABLES.items()
        }
        tables["world"] = {"name": (self.settings[_NAME], {})}
        tables["world"] |= {
            name: (self.settings[_WORLD + name], metadata)
            for name, (_, metadata) in world_settings.items()
            if name != "name"
        }
        lines = [f"format = {LEARNING_CONFIGURATION.version}"]
        for title, table in tables.items():
            lines += ["", f"[{title}]"]
            for name, (value, metadata) in table.items():
                key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml_value(name)
                meaning = f" # {metadata['meaning']}" if "meaning" in metadata else ""
                lines.append(f"{f'{key} = {_toml_value(value)}':<21}{meaning}".rstrip())
        return "\n".join(lines) + "\n"


def configure(
    source: Any,
    changes: Mapping[str, Any],
    also: Iterable[str] = (),
    stored: Mapping[str, Any] | None = None,
) -> Configuration:
    """The run that a TOML file or a mapping describes, with `changes` laid over it.

    Args:
        also: Names of the caller's own settings, to suggest in place of an unknown one.
        stored: The settings of a run that this one is to resume, whose defaults then hold.
    """
    given = _read_settings(source) | flatten_settings(changes, "The call")
    parts = read_own_parts({name: given.pop(name, None) for name in OWN_PARTS})
    initial = _read_initial(given)
    chosen = given.pop(_NAME, "meadow")
    world, params = make_world(chosen, **pop_prefixed(given, _WORLD))
    world_settings = {
        _WORLD + name: value
        for name, (value, _) in (plain_fields(world) | plain_fields(params)).items()
    }
    for name in given:
        if name not in FIELDS:
            raise _unknown_setting(name, [*FIELDS, *OWN_PARTS, _NAME, *world_settings, *also])

    if isinstance(role := given.get("caregiver"), str) and role in ROLES:
        raise _only_in_a_phase("caregiver", f" Here it is true or false, not the role {role!r}.")
    env = wrap_world(world, params)
    resumes_format_1 = stored is not None and format_1.began_in_format_1(stored)
    defaults = dict(format_1.DEFAULTS) if resumes_format_1 else {}
    if initial is not None:
        require_same_world(initial, env.interface, "The learner to start from")
        defaults |= dataclasses.asdict(initial.config) | {"ramp": 0}
    if "threshold" in given:
        defaults["gate"] = "advantage"  # the only one on which it acts
    given = defaults | given
    phases = given.pop("schedule", FIELDS["schedule"].default)
    values = parse_settings(FIELDS, given)
    schedule = parse_schedule(phases, values["streams"] * values["bout"])
    values["schedule"] = str(schedule)
    run, network, learning, play = (
        table(**{field.name: values[field.name] for field in dataclasses.fields(table)})
        for table in TABLES.values()
    )
    trainable = np.array([module not in run.frozen for module in MODULES])
    if initial is not None and initial.own and parts.identity is None:
        parts = OwnParts(optimiser=parts.optimiser, identity=object())
    setup = Setup(
        env, network, as_arrays(learning), as_arrays(play), None, trainable, parts, initial
    )
    check_run(values, setup)
    settings = (
        values | {"frozen": list(run.frozen)} | world_settings | {_NAME: _world_name(chosen, world)}
    )
    settings |= {name: "own" for name in OWN_PARTS if getattr(parts, name)}
    recorded = format_1.as_stored(settings, stored)
    return Configuration(settings, run, schedule, setup, recorded, check_and_identify(setup))


def _read_initial(given: dict[str, Any]) -> Learner | None:
    """The learner of a warm start. In `given`, only text is left in its place."""
    if (initial := given.pop("init", None)) is None or (isinstance(initial, str) and not initial):
        return None
    if isinstance(initial, str | os.PathLike):
        given["init"] = str(Path(initial).expanduser().resolve())
        return load_learner(initial)
    if not isinstance(initial, Learner) or initial.residue.ndim != 1:
        raise InputError(
            f"init is a {type(initial).__name__}. Give one Learner, such as result.learner, or a "
            "run's folder."
        )
    given["init"] = "a Learner"
    return initial


def _read_settings(source: Any) -> dict[str, Any]:
    if source is None or isinstance(source, Mapping):
        return flatten_settings(source or {}, "The configuration")
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The configuration is a {type(source).__name__}. Give a TOML file's path or a "
            "dictionary. To name a world, pass world=."
        )
    path = Path(source).expanduser()
    if str(source).lower() in BUILT_IN_WORLDS and not path.exists():
        raise InputError(
            f"There is no file {source}. For the world of that name, set world={source}."
        )
    content = read_toml(path, 'schedule = "play:100000" or leak = 0.1')
    if not content:
        raise InputError(f"{path} is empty. Give it a line such as leak = 0.1.")
    version = LEARNING_CONFIGURATION.pop_version(path, content)
    given = (format_1.DEFAULTS if version == 1 else {}) | flatten_settings(content, str(path))
    if start := given.get("init"):
        given["init"] = str(path.parent / Path(str(start)).expanduser())
    if isinstance(name := given.get(_NAME), str) and ".py" in name:
        given[_NAME] = str(path.parent / Path(name).expanduser())
    return given


def flatten_settings(content: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Only the world's settings keep their table's name; the other tables only group settings."""
    flat: dict[str, Any] = {}
    for key, value in content.items():
        is_table = isinstance(value, Mapping) and key not in FIELDS
        if is_table and key not in (*TABLES, "world"):
            if key in _OF_A_PHASE:
                raise _only_in_a_phase(key)
            raise InputError(f"{source}: {unknown_name('table', key, [*TABLES, 'world'])}")
        inside = {f"{key}.{name}": value[name] for name in value} if is_table else {str(key): value}
        for name, inner in inside.items():
            table, _, rest = name.partition(".")
            name = rest if table in TABLES and rest else name
            name = _NAME if name == "world" else name
            if name in flat:
                raise InputError(f"{source} sets {name} twice. Remove one of the two.")
            flat[name] = inner
    return flat


def pop_prefixed(settings: dict[str, Any], prefix: str) -> dict[str, Any]:
    names = [name for name in settings if name.startswith(prefix)]
    return {name.removeprefix(prefix): settings.pop(name) for name in names}


def _unknown_setting(name: str, valid: list[str]) -> InputError:
    if (head := name.partition(".")[0]) in _OF_A_PHASE and _WORLD + name not in valid:
        hint = f" In learn, set {_IN_LEARN[head]}." if head in _IN_LEARN else ""
        return _only_in_a_phase(head, hint)
    by_short_name = {option.removeprefix(_WORLD): option for option in reversed(valid)}
    nearest = nearest_name(name, by_short_name)
    hint = f" Did you mean {by_short_name[nearest]!r}?" if nearest else ""
    return InputError(f"There is no setting {name!r}.{hint} `playjax learn --list` shows them all.")


def _only_in_a_phase(name: str, hint: str = "") -> InputError:
    return InputError(
        f"{name} is a setting of an experiment's Phase.{hint} To use it, give it to a pj.Phase in "
        "a pj.Experiment, and run that with pj.experiment; see docs/experiments.md."
    )


def _world_name(chosen: Any, world: Any) -> str:
    """A file's path is made absolute, so that the saved configuration finds it from anywhere."""
    for name, kind in BUILT_IN_WORLDS.items():
        if type(world) is kind:
            return name
    if not isinstance(chosen, str):
        return type(world).__name__
    return str(Path(chosen.strip()).expanduser().resolve())


def _toml_value(value: Any) -> str:
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
