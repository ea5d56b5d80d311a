"""Holding a world to the protocol before any training starts."""

import dataclasses
import math
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np

from playjax.errors import InputError
from playjax.learner.worlds.environment import (
    Fixed,
    Habitat,
    Interface,
    Signals,
    flattened,
    split_params,
)
from playjax.user_code import blaming

MOST_ACTIONS, MOST_KINDS, MOST_SENSES, MOST_HORIZON = 64, 64, 4096, 4096
_REQUIRED = ("reset", "step", "num_actions", "horizon", "goals", "harms")
_STEP = "observation, state, Signals(met, benefit, damage), done, info"
_TRIAL_WALKS, _TRIAL_STEPS = 16, 256


def habitat_of(world: Any, params: Any) -> Habitat:
    """The world in the learner's form, once its names and shapes are sure to be right."""
    name = type(world).__name__
    with blaming(name):  # any of these may be a property
        missing = [
            part for part in (*_REQUIRED, "objects", "pause_action") if not hasattr(world, part)
        ]
    if missing := [part for part in missing if part in _REQUIRED]:
        raise InputError(
            f"{name} breaks the world protocol: it has no {', '.join(missing)}. A world needs "
            f"{', '.join(_REQUIRED)}; see docs/worlds.md."
        )
    actions = _count(world, "num_actions", 2, MOST_ACTIONS)
    _count(world, "horizon", 1, MOST_HORIZON)
    has_pause = getattr(world, "pause_action", None) is not None
    pause = _count(world, "pause_action", 0, actions - 1) if has_pause else None
    interface = Interface(
        0, actions, pause, *(_names(world, p) for p in ("goals", "harms", "objects"))
    )
    kinds = interface.kinds
    if not interface.goals or len(set(kinds)) < len(kinds) or len(kinds) > MOST_KINDS:
        raise _broken(
            world,
            f"it names {list(kinds)}",
            f"Name at least one goal, and at most {MOST_KINDS} goals, harms and objects, each once",
        )
    arrays, fixed = split_params(params)
    habitat = Habitat(arrays, Fixed(world, fixed), interface)
    senses = _check_shapes(habitat)
    return dataclasses.replace(habitat, interface=dataclasses.replace(interface, senses=senses))


def behaviour_of(habitat: Habitat) -> list[float]:
    """The horizon and sums over random walks, which tell if a world has changed. It checks them."""

    def walk(key: jax.Array) -> Any:
        def step(carried: Any, key: jax.Array) -> tuple[Any, Any]:
            state, is_alive = carried
            action = jr.randint(jr.fold_in(key, 1), (), 0, habitat.interface.actions)
            observation, state, signals, done = habitat.step(key, state, action)
            seen = (observation, *signals, habitat.drive(state))
            return (state, is_alive & ~done), [jnp.where(is_alive, part, 0) for part in seen]

        keys = jr.split(key, 1 + min(_TRIAL_STEPS, habitat.horizon))
        first, state = habitat.reset(keys[0])
        return [first, *jax.lax.scan(step, (state, True), keys[1:])[1]]

    with blaming(type(habitat.world).__name__):
        parts = jax.device_get(
            jax.jit(jax.vmap(walk))(jr.split(jr.key(0, impl="threefry2x32"), _TRIAL_WALKS))
        )
    named = dict(
        zip(("first observation", "observation", *Signals._fields, "drive"), parts, strict=True)
    )
    for name, values in named.items():
        if not np.isfinite(values).all():
            raise _broken(habitat.world, f"its {name} can be NaN or infinite", "Keep it finite")
    if (named["damage"] < 0).any():
        raise _broken(habitat.world, "its damage can be negative", "Give harm as a positive number")
    return [habitat.horizon, *(float(np.abs(values).sum(dtype=float)) for values in parts)]


def _check_shapes(habitat: Habitat) -> int:
    """The number of senses."""
    world, kinds = habitat.world, habitat.interface.kinds

    def shapes(method: str, *arguments: Any) -> Any:
        """What a method returns when its arguments and the parameters are traced."""
        with blaming(f"{type(world).__name__}.{method}"):
            return jax.eval_shape(
                lambda at, *rest: getattr(world, method)(*rest, at.params), habitat, *arguments
            )

    key, action, number = (
        jr.key(0),
        jax.ShapeDtypeStruct((), jnp.int32),
        jax.ShapeDtypeStruct((), jnp.float32),
    )
    observation, state = _unpacked(world, "reset", shapes("reset", key), "observation, state", 2)
    senses = sum(math.prod(part.shape) for part in jax.tree.leaves(observation))
    if not 1 <= senses <= MOST_SENSES:
        raise _broken(
            world, f"an observation holds {senses} numbers", f"Give it 1 to {MOST_SENSES}"
        )
    seen, after, signals, done, _ = _unpacked(
        world, "step", shapes("step", key, state, action), _STEP, 5
    )
    if not isinstance(signals, Signals):
        raise _broken(
            world, "the third thing that step returns is not a playjax.Signals", f"Return {_STEP}"
        )
    with blaming(f"Reading {type(world).__name__}'s observation as numbers"):
        seen, observation = (jax.eval_shape(flattened, each) for each in (seen, observation))
    _require_same(world, "the observation from step", seen, observation)
    _require_same(world, "the state from step", after, state)
    wanted = {"met": (len(kinds),), "benefit": (), "damage": (), "done": (), "drive": ()}
    found = (
        signals._asdict()
        | {"done": done}
        | ({"drive": shapes("drive", state)} if hasattr(world, "drive") else {})
    )
    for name, part in found.items():
        if (shape := getattr(part, "shape", None)) != wanted[name]:
            meant = (
                f"an array with a number for each of {', '.join(kinds)}"
                if name == "met"
                else "one number"
            )
            has = "is not an array" if shape is None else f"has shape {shape}"
            raise _broken(world, f"its {name} {has}", f"Make it {meant}")
    if hasattr(world, "tire"):
        _require_same(world, "the state from tire", shapes("tire", state, number), state)
    with blaming(f"{type(world).__name__}.distort"):
        distorted = jax.eval_shape(Habitat.distorted, habitat, number).numbers
    _require_same(
        world,
        "what distort returns",
        distorted,
        jax.eval_shape(lambda x: x, habitat.numbers),
        "its parameters",
    )
    if hasattr(world, "planned_returns"):
        plans = shapes("planned_returns", state)
        if not isinstance(plans, dict) or any(
            getattr(v, "shape", None) != () for v in plans.values()
        ):
            raise _broken(
                world,
                "planned_returns gives no dictionary of numbers",
                'Return, say, {"planner": 3.2}',
            )
    return senses


def _require_same(
    world: Any, subject: str, found: Any, wanted: Any, source: str = "that from reset"
) -> None:
    def described(tree: Any) -> dict[str, str]:
        leaves = jax.tree.leaves_with_path(tree)
        return {
            jax.tree_util.keystr(path): f"{leaf.dtype}{list(leaf.shape)}" for path, leaf in leaves
        }

    has, needs = described(found), described(wanted)
    for path in {**needs, **has}:
        if has.get(path) != needs.get(path):
            place = f" at {path}" if path else ""
            got, due = has.get(path, "nothing"), needs.get(path, "nothing")
            fault = f"{subject} has {got}{place}, and {source} {due}"
            raise _broken(world, fault, "Give both the same shapes and types")
    if len({jax.tree.structure(found), jax.tree.structure(wanted)}) > 1:
        fault = f"{subject} is another kind of container than {source}"
        raise _broken(world, fault, "Use one kind")


def _unpacked(world: Any, method: str, result: Any, parts: str, count: int) -> Any:
    if not isinstance(result, tuple | list) or len(result) != count:
        raise _broken(world, f"{method} does not return {count} things", f"Return {parts}")
    return result


def _count(world: Any, name: str, low: int, high: int) -> int:
    value = getattr(world, name)
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not low <= int(value) <= high
    ):
        raise _broken(
            world, f"its {name} is {value!r}", f"Make it a whole number from {low} to {high}"
        )
    return int(value)


def _names(world: Any, part: str) -> tuple[str, ...]:
    names = getattr(world, part, ())
    if not isinstance(names, tuple | list) or not all(isinstance(name, str) for name in names):
        raise _broken(
            world, f"its {part} is {names!r}", 'Make it a tuple of names, as in ("food",)'
        )
    return tuple(names)


def _broken(world: Any, fault: str, remedy: str) -> InputError:
    return InputError(f"{type(world).__name__} breaks the world protocol: {fault}. {remedy}.")
