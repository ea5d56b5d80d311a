"""Refusing settings that are each allowed, but do not fit together or would do nothing."""

import dataclasses
from typing import Any

import jax

from playjax.errors import InputError
from playjax.learner.baselines import CONSTRAINED
from playjax.learner.config import FIELDS
from playjax.learner.interventions import InterventionConfig
from playjax.learner.replay_buffer import init_replay_buffer
from playjax.learner.rollout import Setup
from playjax.learner.worlds.environment import Environment

_MAX_REPLAY_BYTES = 8e9
# The settings that decide a learner's arrays, and so cannot change in a warm start.
_SHAPES = ("algorithm", "width", "latent", "context", "foresight", "members", "recall")
_NOT_OF_A_BASELINE = {
    *("aversion", "marks", "risk", "threshold", "forecasting", "candidates"),
    *("relabelling", "imagination", "single_value", "caution", "care"),
}
_DEPENDENT = (
    ("harm_limit", "algorithm", CONSTRAINED),
    ("threshold", "gate", "advantage"),
    ("risk", "gate", "safety"),
)


def check_run(values: dict[str, Any], setup: Setup) -> None:
    if values["streams"] % values["updates"]:
        raise InputError(
            f"The {values['streams']} streams cannot be shared among {values['updates']} updates. "
            "Make streams a multiple of updates."
        )
    _require_same_shapes(values, setup)
    require_effect(values, setup)
    _require_replay_fits(setup, values["seeds"])


def require_effect(values: dict[str, Any], setup: Setup) -> None:
    """Refuse a setting, of a run or of a phase, that the world or the learner would ignore."""
    _require_effect_in_world(values, setup.env)
    fields = FIELDS | {field.name: field for field in dataclasses.fields(InterventionConfig)}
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


def _require_effect_in_world(values: dict[str, Any], env: Environment) -> None:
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
        if values[name] not in (0, FIELDS[name].default) and not is_present:
            raise InputError(
                f"{name} would do nothing, since this {type(world).__name__} has no {part}. "
                "Set it to 0, or change the world; see the docstring of make_world."
            )


def _require_same_shapes(values: dict[str, Any], setup: Setup) -> None:
    had = {} if setup.initial is None else dataclasses.asdict(setup.initial.config)
    if setup.parts.e1:
        had.pop("recall", None)
    for name in (name for name in _SHAPES if had.get(name, values[name]) != values[name]):
        raise InputError(
            f"The learner to start from has {name} = {had[name]}, which a warm start cannot "
            "change. Leave it unset."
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
