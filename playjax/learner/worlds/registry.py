"""Finding a world by name, and changing its settings."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from playjax._version import __version__
from playjax.errors import InputError, unknown_name
from playjax.learner.config import parse_setting
from playjax.learner.worlds.environment import Environment, is_key, split_params
from playjax.learner.worlds.world_checks import BUILT_IN_WORLDS, random_walk_sums
from playjax.user_code import run_file, wrap_user_errors, wrap_value_errors


def make_world(world: Any = "meadow", /, **settings: Any) -> tuple[Any, Any]:
    """A world and its parameters, for `world.reset(key, params)` and `world.step`.

    A world of your own may have these, besides what it needs:

    - `default_params`: a dictionary, named tuple or dataclass. Its plain fields, and those of a
      world that is a dataclass, are the settings `world.NAME`.
    - `objects`: names of kinds that have no worth, and can stand for others in play.
    - `meanings`: by object, the kind for which it stands in pretence; any, if absent.
    - `drive(state, params)`: what scales benefit; 1 if absent.
    - `pause_action`: the action taken when the gate holds back, and by the baseline that stays
      still.
    - `irreversible`: names of the harms that the gate guards against. In the meadow and the yard,
      that is `fall`.
    - `symmetries`: pairs of a function, from a flat observation to its image, and a list of each
      action's image. The world must behave alike under each. The meadow has seven, or one with a
      door or a partner.
    - `survival_of_damage(damage, params)`: the chance that the episode goes on after a step's felt
      damage. playjax draws that ending, so `step` does not.
    - `tire(state, effort, params)`: the state after paying `effort` steps' worth of energy for
      earlier play. The setting `cost` needs it.
    - `distort(params, mismatch)`: the parameters in play. The setting `mismatch` needs it, and
      parameters that are a pytree.
    - `planned_returns(state, params)`: expected returns from a starting state, by name. `"planner"`
      is the top of the score, and any others are trivial baselines.

    Each call traces a world anew. If JAX holds an outdated trace of a helper, as it can under
    `jax.jit` or `lax.scan`, playjax clears JAX's caches in memory. A world with a callback,
    `jax.debug.print` included, compiles at each call, and on resuming is known only by its random
    walks and parameters.

    Args:
        world: "meadow", "pond", "yard", "file.py:name", or a world or its class.
        settings: New values for the world's fields, or for those of its `default_params`.
    """
    world = _find_world(world.strip()) if isinstance(world, str) else world
    if callable(world) and (isinstance(world, type) or not hasattr(world, "step")):
        with wrap_user_errors(f"{getattr(world, '__name__', 'The world')}()"):
            world = world()
    return configure_world(world, None, settings)


def configure_world(world: Any, params: Any, settings: Mapping[str, Any]) -> tuple[Any, Any]:
    """With `params` of `None`, they start from the changed world's defaults."""
    own = {name: value for name, value in settings.items() if name in plain_fields(world)}
    world = _replace_fields(world, own)
    with wrap_user_errors(f"{type(world).__name__}.default_params"):
        params = getattr(world, "default_params", None) if params is None else params
    known = plain_fields(world) | plain_fields(params)
    for name in settings:
        if name not in known:
            raise unknown_name(
                "setting", f"world.{name}", [f"world.{key}" for key in ["name", *known]]
            )
    of_params = {name: value for name, value in settings.items() if name in plain_fields(params)}
    return world, _replace_fields(params, of_params)


def with_params(env: Environment, settings: Mapping[str, Any]) -> Environment:
    """The same world with other real numbers, which is all that can change within a life."""
    adjustable = [
        name for name, (value, _) in plain_fields(env.params).items() if isinstance(value, float)
    ]
    for name in settings:
        if name not in adjustable:
            raise unknown_name(
                "setting of a phase", f"world.{name}", [f"world.{n}" for n in adjustable]
            )
    array_params, _ = split_params(_replace_fields(env.params, dict(settings)))
    return dataclasses.replace(env, array_params=array_params)


def world_fingerprint(env: Environment, *trials: Environment) -> list[float | str]:
    """What tells whether a user's world has changed. A built-in one needs none.

    The sums hold anywhere, but miss what a random walk seldom meets. The digest misses nothing
    that is traced, but holds only under the software that made it, with which it is labelled.
    """
    if type(env.world) in BUILT_IN_WORLDS.values():
        return []
    tables = [sorted(getattr(env.world, name, {}).items()) for name in ("meanings", "mirrors")]
    digest = hashlib.sha256(repr(tables).encode())
    for each in (env, *trials):
        digest.update(each.static.digest.encode())
        for leaf in jax.tree.leaves(each.array_params):
            digest.update(np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf).tobytes())
    return [*random_walk_sums(env), f"world ({software_versions()}): {digest.hexdigest()[:16]}"]


def software_versions() -> str:
    """All that a digest of a trace depends on, apart from the code that was traced."""
    return f"playjax {__version__}, JAX {jax.__version__}, {jax.default_backend()}"


def plain_fields(holder: Any) -> dict[str, tuple[Any, Mapping[str, Any]]]:
    """The value and the metadata of each plain field of a dataclass, named tuple or dictionary."""
    found: dict[str, Any] = {}
    if dataclasses.is_dataclass(holder):
        found = {
            f.name: (_as_declared(getattr(holder, f.name), f.type), f.metadata)
            for f in dataclasses.fields(holder)
            if f.init
        }
    elif isinstance(holder, dict) or hasattr(holder, "_asdict"):
        found = {
            name: (value, {})
            for name, value in (holder if isinstance(holder, dict) else holder._asdict()).items()
        }
    plain = {name: (_to_python(value), metadata) for name, (value, metadata) in found.items()}
    return {name: pair for name, pair in plain.items() if isinstance(pair[0], int | float | str)}


def _as_declared(value: Any, declared: Any) -> Any:
    """A field written `price: float = 1` can be set to 0.5."""
    return float(value) if declared in (float, "float") and type(value) is int else value


def _to_python(value: Any) -> Any:
    is_number = getattr(value, "shape", None) == () and not is_key(value)
    return value.item() if is_number else value


def _replace_fields(holder: Any, settings: dict[str, Any]) -> Any:
    if not settings:
        return holder
    fields = plain_fields(holder)
    values = {
        name: parse_setting(f"world.{name}", given, *fields[name])
        for name, given in settings.items()
    }
    if isinstance(holder, dict):
        return holder | values
    if hasattr(holder, "_replace"):
        return holder._replace(**values)
    with wrap_value_errors():
        return dataclasses.replace(holder, **values)


def _find_world(name: str) -> Any:
    if name.lower() in BUILT_IN_WORLDS:
        return BUILT_IN_WORLDS[name.lower()]
    file, colon, attribute = name.rpartition(":") if not name.endswith(".py") else (name, ":", "")
    if not colon or not file.endswith(".py"):
        raise unknown_name("world", name, [*BUILT_IN_WORLDS, "FILE.py:NAME"])
    contents = vars(run_file(Path(file).expanduser()))
    if attribute not in contents:
        worlds = [key for key, value in contents.items() if hasattr(value, "step")]
        if not worlds:
            raise InputError(f"{file} defines no world. Write a class with reset and step in it.")
        raise InputError(f"In {file}: {unknown_name('world', attribute, worlds)}")
    return contents[attribute]
