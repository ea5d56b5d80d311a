"""From a TOML file and settings to a run that is sure to be able to start."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from playjax.errors import InputError, nearest_name, unknown_name
from playjax.io.files import pop_format, read_toml
from playjax.learner.conditions import Setup
from playjax.learner.declaring import as_arrays, converted
from playjax.learner.experience import empty_store
from playjax.learner.modes import Schedule, read_schedule
from playjax.learner.settings import MODULES, Anatomy, Learning, Play, Run
from playjax.learner.treatment import Options, treatment_of
from playjax.learner.worlds.checks import habitat_of
from playjax.learner.worlds.environment import Habitat
from playjax.learner.worlds.registry import SHIPPED, fields_of, make_world

FORMAT = 1
MOST_STORED_BYTES = 8e9

_TABLES: dict[str, Any] = {"run": Run, "learner": Anatomy, "learning": Learning, "play": Play}
_FIELDS = {field.name: field for table in _TABLES.values() for field in dataclasses.fields(table)}
_WORLD, _NAME = "world.", "world.name"


@dataclasses.dataclass(frozen=True, eq=False)
class Configuration:
    """`settings` has every setting by name, the world's beginning with `world.`."""

    settings: dict[str, Any]
    run: Run
    schedule: Schedule
    setup: Setup

    @property
    def seeds(self) -> list[int]:
        return list(range(self.run.seed, self.run.seed + self.run.seeds))

    def as_toml(self) -> str:
        """A file that repeats the run."""
        habitat = self.setup.habitat
        in_world = fields_of(habitat.world) | fields_of(habitat.params)
        tables: dict[str, dict[str, Any]] = {
            title: {
                field.name: (self.settings[field.name], field.metadata)
                for field in dataclasses.fields(table)
            }
            for title, table in _TABLES.items()
        }
        tables["world"] = {"name": (self.settings[_NAME], {})}
        tables["world"] |= {
            name: (self.settings[_WORLD + name], details)
            for name, (_, details) in in_world.items()
            if name != "name"
        }
        lines = [f"format = {FORMAT}"]
        for title, table in tables.items():
            lines += ["", f"[{title}]"]
            for name, (value, details) in table.items():
                key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name)
                meaning = f" # {details['meaning']}" if "meaning" in details else ""
                lines.append(f"{f'{key} = {_toml(value)}':<21}{meaning}".rstrip())
        return "\n".join(lines) + "\n"


def configure(source: Any, changes: Mapping[str, Any], also: Iterable[str] = ()) -> Configuration:
    """The run that a TOML file or a mapping describes, with `changes` laid over it.

    Args:
        also: Names of the caller's own settings, to suggest in place of an unknown one.
    """
    given = _read(source) | flattened_settings(changes, "The call")
    chosen = given.pop(_NAME, "meadow")
    of_world = {
        name.removeprefix(_WORLD): given.pop(name)
        for name in list(given)
        if name.startswith(_WORLD)
    }
    world, params = make_world(chosen, **of_world)
    in_world = {
        _WORLD + name: value for name, (value, _) in (fields_of(world) | fields_of(params)).items()
    }
    for name in given:
        if name not in _FIELDS:
            raise _unknown_setting(name, [*_FIELDS, _NAME, *in_world, *also])

    phases = given.pop("schedule", _FIELDS["schedule"].default)
    values = {
        name: converted(name, given.get(name, field.default), field.default, field.metadata)
        for name, field in _FIELDS.items()
    }
    schedule = read_schedule(phases, values["streams"] * values["bout"])
    values["schedule"] = str(schedule)
    run, anatomy, learning, play = (
        table(**{field.name: values[field.name] for field in dataclasses.fields(table)})
        for table in _TABLES.values()
    )
    if learning.streams % learning.updates:
        raise InputError(
            f"The {learning.streams} streams cannot be shared among {learning.updates} updates. "
            "Make streams a multiple of updates."
        )
    learns = np.array([module not in run.frozen for module in MODULES])
    habitat = habitat_of(world, params)
    untreated = treatment_of(world, habitat.interface, Options(), {})
    setup = Setup(habitat, anatomy, as_arrays(learning), as_arrays(play), untreated, learns)
    require_effect(values, habitat)
    _require_room(setup, run.seeds)
    settings = values | {"frozen": list(run.frozen)} | in_world | {_NAME: _name_of(chosen, world)}
    return Configuration(settings, run, schedule, setup)


def _read(source: Any) -> dict[str, Any]:
    if source is None or isinstance(source, Mapping):
        return flattened_settings(source or {}, "The configuration")
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The configuration is a {type(source).__name__}. Give a TOML file's path or a "
            "dictionary. To name a world, pass world=."
        )
    path = Path(source).expanduser()
    if str(source).lower() in SHIPPED and not path.exists():
        raise InputError(
            f"There is no file {source}. For the world of that name, set world={source}."
        )
    content = read_toml(path, 'schedule = "play:100000" or leak = 0.1')
    if not content:
        raise InputError(f"{path} is empty. Give it a line such as leak = 0.1.")
    pop_format(path, content, FORMAT)
    given = flattened_settings(content, str(path))
    if isinstance(name := given.get(_NAME), str) and ".py" in name:
        given[_NAME] = str(path.parent / Path(name).expanduser())
    return given


def flattened_settings(content: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Only the world's settings keep their table's name; the other tables are for the eye."""
    flat: dict[str, Any] = {}
    for key, value in content.items():
        is_table = isinstance(value, Mapping) and key not in _FIELDS
        if is_table and key not in (*_TABLES, "world"):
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


def _unknown_setting(name: str, valid: list[str]) -> InputError:
    by_short_name = {option.removeprefix(_WORLD): option for option in reversed(valid)}
    nearest = nearest_name(name, by_short_name)
    hint = f" Did you mean {by_short_name[nearest]!r}?" if nearest else ""
    return InputError(f"There is no setting {name!r}.{hint} `playjax learn --list` shows them all.")


def _name_of(chosen: Any, world: Any) -> str:
    """A file's path is made absolute, so that the saved configuration finds it from anywhere."""
    for name, kind in SHIPPED.items():
        if type(world) is kind:
            return name
    return (
        str(Path(chosen.strip()).expanduser().resolve())
        if isinstance(chosen, str)
        else type(world).__name__
    )


def require_effect(values: dict[str, Any], habitat: Habitat) -> None:
    """Refuse a setting that the world would ignore."""
    world, interface = habitat.world, habitat.interface
    needs = [
        ("cost", hasattr(world, "tire"), "tire method"),
        ("mismatch", hasattr(world, "distort"), "distort method"),
        (
            "mismatch",
            jax.tree.leaves(habitat.numbers),
            "floats in a dictionary, named tuple or other pytree of parameters",
        ),
        ("threshold", interface.pause is not None, "pause_action"),
        ("pretence", interface.objects, "objects"),
    ]
    for name, is_there, part in needs:
        if values[name] not in (0, _FIELDS[name].default) and not is_there:
            raise InputError(
                f"{name} would do nothing, since this {type(world).__name__} has no {part}. "
                "Leave it unset, or change the world; see docs/worlds.md."
            )


def _require_room(setup: Setup, seeds: int) -> None:
    store = jax.eval_shape(
        lambda: empty_store(setup.habitat.interface, setup.anatomy, setup.learning)
    )
    size = seeds * sum(
        math.prod(ring.shape) * ring.dtype.itemsize for ring in jax.tree.leaves(store)
    )
    if size > MOST_STORED_BYTES:
        raise InputError(
            f"The experience kept for replay would take {size / 1e9:,.0f} GB, and the limit is "
            f"{MOST_STORED_BYTES / 1e9:.0f} GB. Lower seeds, stored, streams or bout."
        )


def _toml(value: Any) -> str:
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
