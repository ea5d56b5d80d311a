"""Actions, their levels, and the cues that an animal sees before it chooses.

A model's `actions` is traced for one level and one cue, picked by traced indices. So a user writes
it for single numbers, and the engine maps that trace over them all.
"""

import contextlib
import contextvars
import copy
import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playjax.dp.categories import read_labels, with_labels
from playjax.dp.events import Event, length_of, stack
from playjax.dp.grid import Axis
from playjax.errors import InputError, show_given

MOST_LEVELS = 10_000_000

_OPTION: contextvars.ContextVar[Any] = contextvars.ContextVar("option", default=(0, float))


class Action:
    """One thing that an animal can do for a period.

    Its value is `reward + discounting * survival * E[next value]`. The events are independent.
    Their changes are added up, and the sum is then clipped to the grid once. An event that happens
    whatever the animal does costs less if every action is given the very same object.

    Args:
        *events: What happens to the state.
        survival: The chance of living through the period, drawn from the state before it.
        reward: A payoff gained at once, whether or not the animal survives.
        allowed: Where the action may be chosen.
        record: Quantities by name, for a result's `means` and `totals`.
        ends: If the animal takes the reward and leaves for good, the name of that fate.
        offspring: The expected number of young. It adds `offspring * discounting` times a
            newborn's value in the next period, whether or not the parent survives.
        born: A newborn's state, by axis. Along any other axis it takes the state that its parent
            had on choosing.
    """

    def __init__(
        self,
        *events: object,
        survival: Any = 1,
        reward: Any = 0,
        allowed: Any = True,
        record: object = None,
        ends: object = None,
        offspring: Any = None,
        born: object = None,
    ) -> None:
        self.events: list[Event] = []
        for event in events:
            if not isinstance(event, Event):
                raise InputError(
                    f"An Action takes events, but was given a {type(event).__name__}. Pass each "
                    "Event as an argument of its own, and survival, reward and allowed by name."
                )
            self.events.append(event)
        if not isinstance(record, Mapping | None):
            raise InputError('record takes quantities by name, as in record={"eggs": 2}.')
        if not isinstance(ends, str | None):
            raise InputError('ends names a fate. Give it text, such as ends="migrated".')
        if ends is not None and events:
            raise InputError(
                f"An action with ends={ends!r} has no next state for its events to change. Put "
                "what they are worth in its reward."
            )
        if not isinstance(born, Mapping | None):
            raise InputError('born takes a state by axis, as in born={"x": 3}.')
        if born is not None and offspring is None:
            raise InputError("born needs offspring too. Give their number, as in offspring=0.8.")
        self.survival = survival
        self.reward = reward
        self.allowed = allowed
        self.record: dict[str, Any] = dict(record or {})
        self.ends = ends
        self.offspring = offspring
        self.born: dict[str, Any] = dict(born or {})
        self._levels: dict[str, Axis] = {}
        self._option: Any = None
        self._numbers = list(range(1, len(events) + 1))  # what messages call its events

    @staticmethod
    def over(build: Callable[..., Any], /, **levels: Any) -> "Action":
        """An action with a level on each given axis: `Action.over(hunt, effort=Axis(0, 1, 101))`.

        Every combination of levels is an option for the choice rule. Budgets count them as one
        action, and each level is recorded under its name.

        Args:
            build: A function from the levels to an `Action`. It is called once, for all of them,
                with one traced number for each axis.
        """
        axes = _read_levels(build, levels)
        option, dtype = _OPTION.get()
        indices = jnp.unravel_index(option, [axis.points for axis in axes.values()])
        values = {
            name: with_labels(name, index.astype(int), axis.categories)
            if axis.categories
            else jnp.asarray(axis.coordinates(), dtype)[index]
            for (name, axis), index in zip(axes.items(), indices, strict=True)
        }
        by_name = values.keys() <= inspect.signature(build).parameters.keys()
        built = build(**values) if by_name or _takes_keywords(build) else build(*values.values())
        if not isinstance(built, Action) or built._levels:
            raise InputError(
                "The function given to Action.over should return a plain Action. For several "
                "levels, give one Action.over an axis for each."
            )
        for name in built.record.keys() & axes.keys():
            raise InputError(f"The level {name!r} is recorded already. Take it out of record.")
        action = copy.copy(built)
        action.record, action._levels, action._option = values | built.record, axes, option
        return action


class Cue:
    """Something that is drawn afresh each period, and seen before the choice.

    Args:
        values: What it can be: numbers, which may depend on parameters; or labels, for which
            `state` holds the index.
        chances: One for each value. They may depend on state and age, and are equal if not given.
    """

    def __init__(self, values: Any, chances: Any = None) -> None:
        if not (count := length_of(values)):
            raise InputError(f"A Cue needs a list of values, but was given {show_given(values)}.")
        if chances is not None and length_of(chances) != count:
            raise InputError(f"A Cue has {count} values, so it needs a list of {count} chances.")
        is_text = not isinstance(values, Array) and any(isinstance(x, str) for x in values)
        self.labels = read_labels(values, "A Cue") if is_text else ()
        self.values = np.arange(count) if is_text else stack(values)
        self.chances = np.full(count, 1 / count) if chances is None else stack(chances)


@contextlib.contextmanager
def at_option(option: Any, dtype: np.dtype) -> Iterator[None]:
    """A context in which `Action.over` builds the levels with this flat index."""
    token = _OPTION.set((option, dtype))
    try:
        yield
    finally:
        _OPTION.reset(token)


def count_levels(levels: Mapping[str, Axis]) -> int:
    return math.prod(axis.points for axis in levels.values())


def cue_values(cues: Mapping[str, Cue], index: Any, dtype: np.dtype) -> dict[str, Array]:
    """Each cue's value in the combination with this flat index."""
    counts: Sequence[int] = [len(cue.values) for cue in cues.values()]
    return {
        name: with_labels(name, own.astype(int), cue.labels)
        if cue.labels
        else jnp.asarray(cue.values, dtype)[own]
        for (name, cue), own in zip(cues.items(), jnp.unravel_index(index, counts), strict=True)
    }


def _read_levels(build: Any, levels: Mapping[str, Any]) -> dict[str, Axis]:
    if not callable(build) or not levels or not all(isinstance(a, Axis) for a in levels.values()):
        raise InputError(
            "Action.over takes a function and then an Axis for each level, as in "
            "Action.over(hunt, effort=Axis(0, 1, 11)). For a list of levels, use Axis.at."
        )
    for name in (name for name, a in levels.items() if a.death_at_low or a.death_at_high):
        raise InputError(f"The level {name!r} cannot be fatal. Put its risk in survival.")
    if count_levels(levels) > MOST_LEVELS:
        raise InputError(
            f"There are {count_levels(levels):,} levels of {' and '.join(levels)}, and an action "
            f"can have {MOST_LEVELS:,}. Give them fewer points."
        )
    return dict(levels)


def _takes_keywords(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(each.kind in (each.VAR_KEYWORD, each.KEYWORD_ONLY) for each in parameters)
