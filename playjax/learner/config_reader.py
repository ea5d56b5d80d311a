"""Reading and validating a run's configuration, from a TOML file and from settings."""

import dataclasses
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from playjax.errors import InputError, nearest_name, unknown_name
from playjax.io.files import read_toml
from playjax.io.formats import LEARNING_CONFIGURATION
from playjax.learner import format_1
from playjax.learner.acting import Learner, require_same_world
from playjax.learner.baselines import CONSTRAINED
from playjax.learner.birth import SHAPES, check_and_identify
from playjax.learner.checkpoint import load_learner
from playjax.learner.config import (
    MODULES,
    LearningConfig,
    NetworkConfig,
    PlayConfig,
    RunConfig,
    as_arrays,
    parse_settings,
)
from playjax.learner.interventions import InterventionConfig
from playjax.learner.own_parts import OWN_PARTS, OwnParts, read_own_parts
from playjax.learner.replay_buffer import init_replay_buffer
from playjax.learner.rollout import Setup
from playjax.learner.schedule import Schedule, parse_schedule
from playjax.learner.social.partner import ROLES, PartnerConfig
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.registry import make_world, plain_fields
from playjax.learner.worlds.world_checks import BUILT_IN_WORLDS, wrap_world

_MAX_REPLAY_BYTES = 8e9

_TABLES: dict[str, Any] = {
    "run": RunConfig,
    "learner": NetworkConfig,
    "learning": LearningConfig,
    "play": PlayConfig,
}
_FIELDS = {field.name: field for table in _TABLES.values() for field in dataclasses.fields(table)}
_WORLD, _NAME = "world.", "world.name"
_OF_A_PHASE = {
    *(f.name for table in (InterventionConfig, PartnerConfig) for f in dataclasses.fields(table)),
    *("stakes", "protocol", "one_sided", "reborn", "stage", "until", "steps", "modes"),
}
_NOT_OF_A_BASELINE = {
    *("aversion", "marks", "risk", "threshold", "forecasting", "candidates"),
    *("relabelling", "imagination", "single_value", "caution", "care"),
}
_DEPENDENT = (
    ("harm_limit", "algorithm", CONSTRAINED),
    ("threshold", "gate", "advantage"),
    ("risk", "gate", "safety"),
)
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
            for title, table in _TABLES.items()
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
        if name not in _FIELDS:
            raise _unknown_setting(name, [*_FIELDS, *OWN_PARTS, _NAME, *world_settings, *also])

    if isinstance(role := given.get("caregiver"), str) and role in ROLES:
        raise _only_in_a_phase("caregiver", f" Here it is true or false, not the role {role!r}.")
    env = wrap_world(world, params)
    resumes_format_1 = stored is not None and format_1.began_in_format_1(stored)
    defaults = dict(format_1.DEFAULTS) if resumes_format_1 else {}
    if initial is not None:
        require_same_world(initial, env.interface, "The learner to start from")
        defaults |= _settings_of(initial) | {"ramp": 0}
    if "threshold" in given:
        defaults["gate"] = "advantage"  # the only one on which it acts
    given = defaults | given
    phases = given.pop("schedule", _FIELDS["schedule"].default)
    values = parse_settings(_FIELDS, given)
    schedule = parse_schedule(phases, values["streams"] * values["bout"])
    values["schedule"] = str(schedule)
    run, network, learning, play = (
        table(**{field.name: values[field.name] for field in dataclasses.fields(table)})
        for table in _TABLES.values()
    )
    if learning.streams % learning.updates:
        raise InputError(
            f"The {learning.streams} streams cannot be shared among {learning.updates} updates. "
            "Make streams a multiple of updates."
        )
    trainable = np.array([module not in run.frozen for module in MODULES])
    if initial is not None and initial.own and parts.identity is None:
        parts = OwnParts(optimiser=parts.optimiser, identity=object())
    setup = Setup(
        env, network, as_arrays(learning), as_arrays(play), None, trainable, parts, initial
    )
    require_effect(values, env)
    _require_parts_fit(setup, values)
    _require_replay_fits(setup, run.seeds)
    settings = (
        values | {"frozen": list(run.frozen)} | world_settings | {_NAME: _world_name(chosen, world)}
    )
    settings |= {name: "own" for name in OWN_PARTS if getattr(parts, name)}
    recorded = format_1.as_stored(settings) if resumes_format_1 else settings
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


def _settings_of(learner: Learner) -> dict[str, Any]:
    return {f.name: getattr(learner.config, f.name) for f in dataclasses.fields(NetworkConfig)}


def _require_parts_fit(setup: Setup, values: dict[str, Any]) -> None:
    had = {} if setup.initial is None else _settings_of(setup.initial)
    if setup.parts.e1:
        had.pop("recall", None)
    for name in (name for name in SHAPES if had.get(name, values[name]) != values[name]):
        raise InputError(
            f"The learner to start from has {name} = {had[name]}, which a warm start cannot "
            "change. Leave it unset."
        )
    require_use(values, setup)


def require_use(values: dict[str, Any], setup: Setup) -> None:
    """Refuse a setting, of a run or of a phase, that the learner would ignore."""
    fields = _FIELDS | {field.name: field for field in dataclasses.fields(InterventionConfig)}
    changed = {name for name in fields if name in values and values[name] != fields[name].default}
    if setup.parts.optimiser and "rate" in changed:
        raise InputError(
            "rate is for the default optimiser. Give yours a learning rate of its own."
        )
    unused = [*setup.parts.modules, *values["frozen"], *sorted(changed & _NOT_OF_A_BASELINE)]
    if setup.network.is_baseline and unused:
        raise InputError(f"A baseline has no {unused[0]}. Leave that out, or algorithm unset.")
    for name, other, needed in _DEPENDENT:
        if name in changed and values[other] != needed:
            raise InputError(f"{name} would do nothing. Set {other}={needed} too.")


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
        is_table = isinstance(value, Mapping) and key not in _FIELDS
        if is_table and key not in (*_TABLES, "world"):
            if key in _OF_A_PHASE:
                raise _only_in_a_phase(key)
            raise InputError(f"{source}: {unknown_name('table', key, [*_TABLES, 'world'])}")
        inside = {f"{key}.{name}": value[name] for name in value} if is_table else {str(key): value}
        for name, inner in inside.items():
            table, _, rest = name.partition(".")
            name = rest if table in _TABLES and rest else name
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


def require_effect(values: dict[str, Any], env: Environment) -> None:
    """Refuse a setting that the world would ignore."""
    world, interface = env.world, env.interface
    needs = [
        ("cost", hasattr(world, "tire"), "tire method"),
        ("mismatch", hasattr(world, "distort"), "distort method"),
        (
            "mismatch",
            jax.tree.leaves(env.array_params),
            "floats in a dictionary, named tuple or other pytree of parameters",
        ),
        ("threshold", interface.pause_action is not None, "pause_action"),
        ("risk", interface.pause_action is not None, "pause_action"),
        ("risk", interface.irreversible, "irreversible harm"),
        ("pretence", interface.objects, "objects"),
    ]
    for name, is_present, part in needs:
        if values[name] not in (0, _FIELDS[name].default) and not is_present:
            raise InputError(
                f"{name} would do nothing, since this {type(world).__name__} has no {part}. "
                "Set it to 0, or change the world; see docs/worlds.md."
            )


def _require_replay_fits(setup: Setup, seeds: int) -> None:
    replay_buffer = jax.eval_shape(
        lambda: init_replay_buffer(setup.env.interface, setup.network, setup.learning)
    )
    size = seeds * sum(ring.size * ring.dtype.itemsize for ring in jax.tree.leaves(replay_buffer))
    if size > _MAX_REPLAY_BYTES:
        raise InputError(
            f"The replay buffers would take {size / 1e9:,.0f} GB, and the limit is "
            f"{_MAX_REPLAY_BYTES / 1e9:.0f} GB. Lower seeds, stored, streams or bout."
        )


def _toml_value(value: Any) -> str:
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
