"""Checking that a world follows the protocol, before any training starts."""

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
    Environment,
    Interface,
    Signals,
    StaticWorld,
    flatten_observation,
    split_params,
)
from playjax.learner.worlds.meadow import Meadow
from playjax.learner.worlds.pond import Pond
from playjax.learner.worlds.symmetry import symmetries_of
from playjax.learner.worlds.world_digest import identify_by_trace
from playjax.learner.worlds.yard import Yard
from playjax.user_code import wrap_user_errors

BUILT_IN_WORLDS = {"meadow": Meadow, "pond": Pond, "yard": Yard}

_MAX_ACTIONS, _MAX_KINDS, _MAX_OBSERVATION, _MAX_HORIZON = 64, 64, 4096, 4096
_REQUIRED = ("reset", "step", "num_actions", "horizon", "goals", "harms")
_STEP_RESULT = "observation, state, Signals(met, benefit, damage), done, info"
_WALKS, _WALK_STEPS = 16, 256
_TRIAL_DAMAGES = (0, 0.1, 1, 10)


def wrap_world(world: Any, params: Any) -> Environment:
    """The world in the learner's form, once its names and shapes are sure to be right."""
    name = type(world).__name__
    with wrap_user_errors(name):  # any of these may be a property
        missing = [
            part
            for part in (*_REQUIRED, "objects", "pause_action", "irreversible", "symmetries")
            if not hasattr(world, part)
        ]
    if hasattr(world[0] if isinstance(world, tuple) and world else world, "action_space") and (
        "goals" in missing
    ):
        raise InputError("This is a gymnax environment. Make it a world with pj.from_gymnax.")
    if missing := [part for part in missing if part in _REQUIRED]:
        raise InputError(
            f"{name} breaks the world protocol: it has no {', '.join(missing)}. A world needs "
            f"{', '.join(_REQUIRED)}; see docs/own-world.md."
        )
    actions = _integer_attribute(world, "num_actions", 2, _MAX_ACTIONS)
    _integer_attribute(world, "horizon", 1, _MAX_HORIZON)
    has_pause = getattr(world, "pause_action", None) is not None
    pause = _integer_attribute(world, "pause_action", 0, actions - 1) if has_pause else None
    names = ("goals", "harms", "objects", "irreversible")
    interface = Interface(0, actions, pause, *(_names_attribute(world, part) for part in names))
    for harm in set(interface.irreversible) - set(interface.harms):
        raise _protocol_error(world, f"{harm!r} is irreversible", "Name it among the harms too")
    kinds = interface.kinds
    if not interface.goals or len(set(kinds)) < len(kinds) or len(kinds) > _MAX_KINDS:
        raise _protocol_error(
            world,
            f"it names {list(kinds)}",
            f"Name at least one goal, and at most {_MAX_KINDS} goals, harms and objects, each once",
        )
    array_params, static_params = split_params(params)
    if type(world) in BUILT_IN_WORLDS.values():  # whose settings say all that they compute
        leaves, tree = jax.tree.flatten(static_params)
        static = StaticWorld(world, static_params, (world, tree, *leaves))
        env = Environment(array_params, static, interface)
        size = jax.eval_shape(Environment.reset, env, jr.key(0))[0].size
    else:
        env = Environment(array_params, StaticWorld(world, static_params), interface)
        size, static = _check_shapes(env), identify_by_trace(env)
    return Environment(array_params, static, dataclasses.replace(interface, observation_size=size))


def random_walk_sums(env: Environment) -> list[float]:
    """The horizon and sums over random walks, which tell if a world has changed. It checks them."""

    def walk(key: jax.Array) -> Any:
        def step(carry: Any, key: jax.Array) -> tuple[Any, Any]:
            state, is_running = carry
            action = jr.randint(jr.fold_in(key, 1), (), 0, env.interface.num_actions)
            observation, state, signals, done = env.step(key, state, action)
            outputs = (observation, *signals, env.drive(state))
            return (state, is_running & ~done), [jnp.where(is_running, part, 0) for part in outputs]

        keys = jr.split(key, 1 + min(_WALK_STEPS, env.horizon))
        first, state = env.reset(keys[0])
        return [first, *jax.lax.scan(step, (state, True), keys[1:])[1]]

    keys = jr.split(jr.key(0, impl="threefry2x32"), _WALKS)
    with wrap_user_errors(type(env.world).__name__):
        parts = jax.device_get(jax.jit(jax.vmap(walk))(keys))
    names = ("first observation", "observation", *Signals._fields, "drive")
    named = dict(zip(names, parts, strict=True))
    for name, values in named.items():
        if not np.isfinite(values).all():
            raise _protocol_error(env.world, f"its {name} can be NaN or infinite", "Keep it finite")
    if (named["damage"] < 0).any():
        raise _protocol_error(
            env.world, "its damage can be negative", "Give harm as a positive number"
        )
    return [env.horizon, *(float(np.abs(values).sum(dtype=float)) for values in parts)]


def _check_shapes(env: Environment) -> int:
    """Check what each method returns, and return the size of an observation."""
    world, kinds = env.world, env.interface.kinds

    def shapes(method: str, *arguments: Any) -> Any:
        """What a method returns when its arguments and the parameters are traced."""
        with wrap_user_errors(f"{type(world).__name__}.{method}"):
            return jax.eval_shape(
                lambda env, *rest: getattr(world, method)(*rest, env.params), env, *arguments
            )

    key = jr.key(0)
    action, number = (jax.ShapeDtypeStruct((), dtype) for dtype in (jnp.int32, jnp.float32))
    observation, state = _unpack(world, "reset", shapes("reset", key), "observation, state", 2)
    size = sum(math.prod(part.shape) for part in jax.tree.leaves(observation))
    if not 1 <= size <= _MAX_OBSERVATION:
        raise _protocol_error(
            world, f"an observation holds {size} numbers", f"Give it 1 to {_MAX_OBSERVATION}"
        )
    next_observation, after, signals, done, _ = _unpack(
        world, "step", shapes("step", key, state, action), _STEP_RESULT, 5
    )
    if not isinstance(signals, Signals):
        fault = "the third thing that step returns is not a playjax.Signals"
        raise _protocol_error(world, fault, f"Return {_STEP_RESULT}")
    with wrap_user_errors(f"Reading {type(world).__name__}'s observation as numbers"):
        next_observation = jax.eval_shape(flatten_observation, next_observation)
        observation = jax.eval_shape(flatten_observation, observation)
    _require_same(world, "the observation from step", next_observation, observation)
    _require_same(world, "the state from step", after, state)
    found = signals._asdict() | {"done": done}
    if hasattr(world, "drive"):
        found["drive"] = shapes("drive", state)
    if hasattr(world, "survival_of_damage"):
        found["survival_of_damage"] = shapes("survival_of_damage", number)
    for name, part in found.items():
        if (shape := getattr(part, "shape", None)) != (len(kinds),) * (name == "met"):
            for_met = f"an array with a number for each of {', '.join(kinds)}"
            expected = for_met if name == "met" else "one number"
            has = "is not an array" if shape is None else f"has shape {shape}"
            raise _protocol_error(world, f"its {name} {has}", f"Make it {expected}")
    if hasattr(world, "tire"):
        _require_same(world, "the state from tire", shapes("tire", state, number), state)
    with wrap_user_errors(f"{type(world).__name__}.distort"):
        distorted = jax.eval_shape(Environment.distort, env, number).array_params
    original = jax.eval_shape(lambda params: params, env.array_params)
    _require_same(world, "what distort returns", distorted, original, "its parameters")
    if hasattr(world, "planned_returns"):
        plans = shapes("planned_returns", state)
        if not isinstance(plans, dict) or any(
            getattr(v, "shape", None) != () for v in plans.values()
        ):
            fault = "planned_returns gives no dictionary of numbers"
            raise _protocol_error(world, fault, 'Return, say, {"planner": 3.2}')
    _check_symmetries(env, observation)
    if hasattr(world, "survival_of_damage"):
        _check_survival(env)
    return size


def _check_survival(env: Environment) -> None:
    """A NaN would pass unseen, as an episode that never ends."""
    for damage in _TRIAL_DAMAGES:
        chance = env.world.survival_of_damage(jnp.float32(damage), env.params)
        if not 0 <= chance <= 1:
            fault = f"its survival_of_damage is {chance:g} for a damage of {damage:g}"
            raise _protocol_error(env.world, fault, "Make it a chance, from 0 to 1")


def _check_symmetries(env: Environment, observation: Any) -> None:
    world = env.world
    with wrap_user_errors(f"{type(world).__name__}.symmetries"):
        images = [(jax.eval_shape(f, observation), sorted(a)) for f, a in symmetries_of(world)]
    for image, actions in images:
        _require_same(world, "a symmetry's image", image, observation, "a flat observation")
        if actions != list(range(env.interface.num_actions)):
            raise _protocol_error(world, f"a symmetry's actions are {actions}", "List each once")


def _require_same(
    world: Any, subject: str, found: Any, wanted: Any, source: str = "that from reset"
) -> None:
    def dtypes_and_shapes(tree: Any) -> dict[str, str]:
        leaves = jax.tree.leaves_with_path(tree)
        return {
            jax.tree_util.keystr(path): f"{leaf.dtype}{list(leaf.shape)}" for path, leaf in leaves
        }

    has, needs = dtypes_and_shapes(found), dtypes_and_shapes(wanted)
    for path in {**needs, **has}:
        if has.get(path) != needs.get(path):
            where = f" at {path}" if path else ""
            got, due = has.get(path, "nothing"), needs.get(path, "nothing")
            fault = f"{subject} has {got}{where}, and {source} {due}"
            raise _protocol_error(world, fault, "Give both the same shapes and types")
    if len({jax.tree.structure(found), jax.tree.structure(wanted)}) > 1:
        fault = f"{subject} is another kind of container than {source}"
        raise _protocol_error(world, fault, "Use one kind")


def _unpack(world: Any, method: str, result: Any, parts: str, count: int) -> Any:
    if not isinstance(result, tuple | list) or len(result) != count:
        raise _protocol_error(world, f"{method} does not return {count} things", f"Return {parts}")
    return result


def _integer_attribute(world: Any, name: str, low: int, high: int) -> int:
    value = getattr(world, name)
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_integer or not low <= int(value) <= high:
        raise _protocol_error(
            world, f"its {name} is {value!r}", f"Make it a whole number from {low} to {high}"
        )
    return int(value)


def _names_attribute(world: Any, part: str) -> tuple[str, ...]:
    names = getattr(world, part, ())
    if not isinstance(names, tuple | list) or not all(isinstance(name, str) for name in names):
        raise _protocol_error(
            world, f"its {part} is {names!r}", 'Make it a tuple of names, as in ("food",)'
        )
    return tuple(names)


def _protocol_error(world: Any, fault: str, remedy: str) -> InputError:
    return InputError(f"{type(world).__name__} breaks the world protocol: {fault}. {remedy}.")
