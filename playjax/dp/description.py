"""Asking a model for its axes, actions, payoff and start, and checking the form of each answer."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from playjax.dp.actions import Action, Cue, at_option
from playjax.dp.categories import index_of
from playjax.dp.events import Event, Form, PendingEvent, axes_moved, is_numeric
from playjax.dp.grid import Axis, Grid
from playjax.dp.model import Model, at_age
from playjax.dp.options import Options
from playjax.errors import InputError, require_known, unknown_name
from playjax.user_code import wrap_user_errors

NO_PAYOFF = "no_payoff"
HOPELESS = "hopeless"
ALIVE = "alive"

_FLOAT64 = np.dtype(np.float64)

# Results have columns with these names beside those of the axes and actions.
_RESERVED = ("t", "life", "action", "status", "payoff", "value", "share", "on_tie", NO_PAYOFF)


def horizon_of(model: Model) -> int:
    horizon = getattr(model, "T", None)
    if not isinstance(horizon, int) or horizon < 1:
        raise InputError(
            f"{type(model).__name__} needs a horizon T of 1 or more. "
            "Declare it as a field: T: int = size(20)."
        )
    return horizon


def grid_of(model: Model, dtype: np.dtype = _FLOAT64) -> Grid:
    with jax.ensure_compile_time_eval():  # so that jax.numpy can make the points
        axes = _call_method(model, 0, "axes")
    _require_dict(model, "axes", axes, Axis)
    return Grid(tuple(axes.items()), dtype)


def axes_of(model: Model) -> dict[str, Axis]:
    return dict(grid_of(model).declared)


def cues_of(model: Model, grid: Grid, state: Mapping[str, Any], t: Any) -> dict[str, Cue]:
    t = jnp.asarray(t, int)  # an int32 would make t / 3 a float32
    cues = _call_method(model, t, "cues", state, t)
    if not isinstance(cues, Mapping) or cues:
        _require_dict(model, "cues", cues, Cue)
    _check_names(model, grid, list(cues))
    for name, cue in cues.items():
        if np.ndim(cue.values) != 1:
            raise varying_cue(name)
        _require_shape(f"Each chance of the cue {name!r}", cue.chances, grid, by_outcome=True)
    return dict(cues)


def varying_cue(name: str) -> InputError:
    return InputError(
        f"The values of the cue {name!r} label the policy, so each must be one number at every "
        "state and age. Keep them fixed, and work out what varies from them in actions."
    )


def actions_of(
    model: Model, grid: Grid, state: Mapping[str, Any], t: Any, option: Any
) -> dict[str, Action]:
    """Each at the level with the flat index `option`. `state` includes the cues' values."""
    t = jnp.asarray(t, int)
    with at_option(option, grid.dtype):
        given = _call_method(model, t, "actions", state, t)
    _require_dict(model, "actions", given, Action)
    cues = [name for name in state if name not in grid.names]
    endings = list(dict.fromkeys(a.ends for a in given.values() if a.ends is not None))
    _check_names(model, grid, [*cues, *given, *endings])
    _check_names(model, grid, [*cues, *dict.fromkeys(n for a in given.values() for n in a.record)])
    if model.focus is not None and model.focus not in given:
        raise InputError(f"In focus: {unknown_name('action', model.focus, given)}")
    resolved: dict[Event, list[Event]] = {}  # so that an event which actions share stays one
    actions = {}
    for name, action in given.items():
        if action._levels and action._option is not option:
            raise InputError(f"{name!r} was made too early. Call Action.over inside actions.")
        actions[name] = checked = copy.copy(action)
        checked.events, checked._numbers = [], []
        for number, event in enumerate(action.events, 1):
            if event not in resolved:
                resolved[event] = _resolve(event, f"In action {name!r}", number, grid, state)
            checked.events += resolved[event]
            checked._numbers += [number] * len(resolved[event])
        terms = {"survival": action.survival, "reward": action.reward, "allowed": action.allowed}
        terms |= {f"the record of {key}": value for key, value in action.record.items()}
        if action.offspring is not None:
            checked.born = _by_index(f"In action {name!r}, born", action.born, grid)
            terms["offspring"] = action.offspring
            terms |= {f"a newborn's {axis}": at for axis, at in checked.born.items()}
        for label, value in terms.items():
            _require_shape(f"In action {name!r}, {label}", value, grid)
    return actions


def _resolve(
    event: Event, where: str, number: int, grid: Grid, state: Mapping[str, Any]
) -> list[Event]:
    """The plain events that one stands for, checked."""
    try:
        require_known("axis", axes_moved(event), grid.names)
        is_pending = isinstance(event, PendingEvent)
        events = event.resolve(dict(grid.declared), state) if is_pending else [event]  # type: ignore[attr-defined]
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    for each in events:
        by_outcome = each.form is not Form.LISTED
        for chance, change in each.outcomes:
            _require_shape(f"{where}, a chance of event {number}", chance, grid, by_outcome)
            for axis, amount in change.items():
                subject = f"{where}, the change to {axis} in event {number}"
                if isinstance(amount, str):
                    raise InputError(f"{subject} is text. To go to a category, use Event.to.")
                _require_shape(subject, amount, grid, by_outcome)
    return events


def terminal_of(model: Model, grid: Grid, state: Mapping[str, Any]) -> Any:
    payoff = _call_method(model, model.T, "terminal", state)
    _require_shape("The terminal payoff", payoff, grid)
    return payoff


def start_of(model: Model, grid: Grid) -> Any:
    """A point, by axis, or a distribution over the whole grid."""
    start, shape = _call_method(model, 0, "start"), tuple(axis.points for _, axis in grid.declared)
    if not isinstance(start, Mapping):
        if not is_numeric(start) or np.shape(start) != shape:
            raise InputError(
                f"The start should be a dict with a value for each axis ({', '.join(grid.names)}), "
                f"or a distribution of shape {shape}, but it is {_describe(start)}."
            )
        return start
    axes, start = dict(grid.declared), _by_index("In the start", start, grid)
    for name in grid.names:
        if not is_numeric(start.get(name)) or np.ndim(start[name]):
            kind = "label" if axes[name].categories else "number"
            raise InputError(f"The start needs one {kind} for the axis {name!r}.")
    return start


def _by_index(where: str, point: Mapping[str, Any], grid: Grid) -> dict[str, Any]:
    """A state by axis, with an index for each label."""
    axes = dict(grid.declared)
    try:
        require_known("axis", point, grid.names)
        return {name: index_of(name, at, axes[name].categories) for name, at in point.items()}
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def rule_of_thumb_at(
    rule: Callable[..., Any], options: Options, grid: Grid, state: Mapping[str, Any], t: Any
) -> dict[str, Any]:
    """The chance of each action that the rule names, and the value of each level that it names."""
    with wrap_user_errors("The policy"):
        given = rule(state, jnp.asarray(t, int))
    if not isinstance(given, Mapping) or not given:
        raise InputError(
            f"The policy gave {_describe(given)}. Make it return a dict of chances by action, such "
            f"as {{{options.names[0]!r}: 1}}."
        )
    answer, levels = {}, options.level_axes
    for name, value in given.items():
        if name not in (*options.names, *levels):
            raise InputError(f"In the policy: {unknown_name('action', name, options.names)}")
        if name not in options.names:
            value = index_of(name, value, levels[name].categories)
        _require_shape(f"In the policy, {name}", value, grid)
        answer[name] = value
    return answer


def discount_of(model: Model, t: Any) -> Any:
    discount = _call_method(model, t, "discounting")
    if not is_numeric(discount) or np.ndim(discount):
        raise InputError(f"discounting() should return one number, not {_describe(discount)}.")
    return discount


def landmarks_of(model: Model, axis: str) -> dict[str, float]:
    """The marks on one axis. One that varies with age is taken at T, or for age itself at 0."""
    marks = _call_method(model, 0 if axis == "t" else model.T, "landmarks")
    try:
        return {str(label): float(at) for label, at in marks.get(axis, {}).items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            'landmarks() should return labelled numbers by axis, as in {"t": {"weaning": 50}}.'
        ) from None


def causes_of_death(death_cause: str, grid: Grid) -> list[str]:
    """The actions' cause and then the fatal edges', each once."""
    edges = [c for _, axis in grid.declared for c in (axis.death_at_low, axis.death_at_high) if c]
    return list(dict.fromkeys([death_cause, *edges]))


def check_class(model: Model) -> None:
    """Catch settings that would otherwise be ignored, or fail far from their cause."""
    family, scale = type(model), model.payoff_scale
    for method in ("cues", "discounting", "cycle_length", "feedback", "landmarks", "title"):
        if not callable(getattr(model, method)):
            raise InputError(
                f"{family.__name__}.{method} must be a method that returns its value. If it means "
                "something else, rename it."
            )
    if callable(getattr(family, "discount", None)) and family.discounting is Model.discounting:
        raise InputError(f"{family.__name__}.discount would be ignored. Name it discounting.")
    if scale is not None and not (isinstance(scale, int | float) and 0 < scale < np.inf):
        raise InputError(f"payoff_scale = {scale!r} is not allowed. Give it a positive number.")


def _call_method(model: Model, t: Any, method: str, *arguments: Any) -> Any:
    with wrap_user_errors(f"{type(model).__name__}.{method}"):
        return getattr(at_age(model, t), method)(*arguments)


def _require_dict(model: Model, method: str, answer: Any, kind: type) -> None:
    if not (
        isinstance(answer, Mapping) and answer and all(isinstance(v, kind) for v in answer.values())
    ):
        raise InputError(
            f"{type(model).__name__}.{method} should return a dict from names to "
            f"{kind.__name__} objects, with one entry or more."
        )


def _require_shape(subject: str, array: Any, grid: Grid, by_outcome: bool = False) -> None:
    """NumPy would line a short shape up with the last axis, which may not be the one meant."""
    full = tuple(axis.points for _, axis in grid.declared)
    if is_numeric(array):
        shape = np.shape(array)[by_outcome:]
        fits = len(shape) == len(full) and all(
            n in (1, m) for n, m in zip(shape, full, strict=True)
        )
        if fits or not shape:
            return
    raise InputError(
        f"{subject} is {_describe(array[0] if by_outcome else array)}, but the grid over "
        f"({', '.join(name for name, _ in grid.declared)}) has shape {full}. Give one number, or "
        "an array worked out from the state."
    )


def _describe(array: Any) -> str:
    if is_numeric(array):
        return f"an array of shape {np.shape(array)}" if np.ndim(array) else "one number"
    return "None" if array is None else f"a {type(array).__name__}"


def _check_names(model: Model, grid: Grid, names: list[str]) -> None:
    taken = {*_RESERVED, HOPELESS, ALIVE}
    for name in (*grid.names, *causes_of_death(model.death_cause, grid), *names):
        if not isinstance(name, str) or not name.strip(". ") or "/" in name:
            raise InputError(f"{name!r} cannot be a name. Use text without a slash.")
        if name in taken:
            raise InputError(
                f"The name {name!r} is taken{' by an axis' if name in grid.names else ''}. Give "
                "each axis, cue, action, level, record and fate a name of its own, other than "
                f"{', '.join((*_RESERVED, HOPELESS, ALIVE))}."
            )
        taken.add(name)
