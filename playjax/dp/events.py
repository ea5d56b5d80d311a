"""Chance events, and the changes of state that they bring."""

import dataclasses
import enum
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playjax.dp.categories import index_of
from playjax.dp.grid import Axis, State, positions
from playjax.dp.parameters import read_count
from playjax.errors import InputError, show_given

NORMAL_POINTS = 41
_NORMAL_RANGE = 5  # standard deviations each way
_MOST_NORMAL_POINTS = 10_001
_MOST_LISTED = 8  # outcomes given as a longer array stay an array


class Outcome(NamedTuple):
    """One way in which an event can turn out."""

    chance: Any
    change: Mapping[str, Any]


class Form(enum.Enum):
    """In all but the first, an event has one `Outcome`, whose arrays have a row for each."""

    LISTED = enum.auto()
    STACKED = enum.auto()
    MARKOV = enum.auto()
    NORMAL = enum.auto()


@dataclasses.dataclass(frozen=True, eq=False)
class Event:
    """Something that turns out in exactly one of several ways, each of which changes the state.

    Changes are keyword arguments named after axes, in the axes' own units. Chances and changes
    may depend on parameters, age and state. A change that does not depend on state runs fastest.
    """

    outcomes: tuple[Outcome, ...]
    form: Form = Form.LISTED
    spread: Any = None

    @classmethod
    def always(cls, /, **change: Any) -> "Event":
        """A change that is certain: `Event.always(x=-2)`."""
        return cls((Outcome(1, change),))

    @classmethod
    def maybe(cls, chance: Any, /, **change: Any) -> "Event":
        """A change that happens with `chance`, or not at all: `Event.maybe(0.7, x=5)`."""
        return cls((Outcome(chance, change), Outcome(1 - chance, {})))

    @classmethod
    def one_of(cls, chances: Sequence[Any] | np.ndarray | Array, /, **changes: Any) -> "Event":
        """One of several changes: `Event.one_of([0.2, 0.5, 0.3], x=[0, 2, 4])`.

        Lists or arrays will do. In an array, the outcomes run along the first dimension.
        """
        if not (count := length_of(chances)):
            raise InputError("Event.one_of needs a list of chances, with one or more in it.")
        for axis, amounts in changes.items():
            if length_of(amounts) != count:
                raise InputError(
                    f"Event.one_of has {count} chances, so {axis} needs a list of "
                    f"{count} changes: one for each chance."
                )
        columns = [chances, *changes.values()]
        lists = [column for column in columns if not eqx.is_array(column)]
        is_flat = all(is_numeric(x) and not np.ndim(x) for column in lists for x in column)
        if count > _MOST_LISTED and len(lists) < len(columns) and is_flat:
            stacked = Outcome(stack(chances), {axis: stack(changes[axis]) for axis in changes})
            return cls((stacked,), Form.STACKED)
        return cls(
            tuple(
                Outcome(chance, {axis: amounts[i] for axis, amounts in changes.items()})
                for i, chance in enumerate(chances)
            )
        )

    @staticmethod
    def to(**destinations: Any) -> "Event":
        """A move to a given point or category: `Event.to(site=2)`.

        The change is the destination minus the state, and adds to the action's other changes.
        """

        def resolve(axes: Mapping[str, Axis], state: State) -> list[Event]:
            there = {k: index_of(k, to, axes[k].categories) for k, to in destinations.items()}
            return [Event.always(**{name: there[name] - state[name] for name in there})]

        return PendingEvent((Outcome(1, destinations),), resolve=resolve)

    @staticmethod
    def markov(**matrices: Any) -> "Event":
        """A step of a Markov chain: `Event.markov(weather=[[0.9, 0.1], [0.3, 0.7]])`.

        A matrix has a row for each present point of its axis, and a column for each next one.
        Several axes step independently.
        """

        def resolve(axes: Mapping[str, Axis], state: State) -> list[Event]:
            return [_markov(name, rows, axes[name], state[name]) for name, rows in matrices.items()]

        return PendingEvent((Outcome(1, matrices),), resolve=resolve)

    @staticmethod
    def normal(*, points: int = NORMAL_POINTS, **changes: tuple[Any, Any]) -> "Event":
        """A normal change, by its mean and standard deviation: `Event.normal(fat=(-0.4, 0.1))`.

        Several axes change independently.

        It is resolved over five standard deviations each way. Against closed forms, 41 outcomes
        give an error under 0.0022 standard deviations in the mean of max(x, 0), and under 0.05 in
        the chance of passing a threshold. Each outcome is then interpolated, as any change is,
        which adds up to a quarter of a cell's width squared to the variance. A notice says when
        outcomes lie more than two cells apart.

        Args:
            points: How many evenly spaced outcomes stand for it, up to 10,001. Its mean and
                variance are exact.
        """
        points = read_count("points", points, 2, _MOST_NORMAL_POINTS)
        events = [_normal(name, pair, points) for name, pair in changes.items()]
        return PendingEvent((Outcome(1, changes),), resolve=lambda *_: events)


@dataclasses.dataclass(frozen=True, eq=False)
class PendingEvent(Event):
    """It names its axes, but becomes plain events only once the grid and the state are known."""

    resolve: Callable[[Mapping[str, Axis], State], list[Event]] = dataclasses.field(kw_only=True)


def _markov(name: str, rows: Any, axis: Axis, here: Array) -> Event:
    size = axis.points
    if eqx.is_array(rows):
        is_square = rows.shape[:2] == (size, size) and rows.ndim in (2, 2 + here.ndim)
    else:
        is_square = length_of(rows) == size and all(length_of(row) == size for row in rows)
    if not is_square:
        raise InputError(
            f"The axis {name!r} has {size} points, so its Markov matrix needs {size} rows, each "
            f"of {size} chances."
        )
    if not eqx.is_array(rows):
        entries = stack([entry for row in rows for entry in row])
        rows = entries.reshape(size, size, *entries.shape[1:])
    matrix = jnp.expand_dims(jnp.asarray(rows, float), range(rows.ndim, 2 + here.ndim))
    row = positions(here.shape, here.shape.index(size))[None, None]
    chances = jnp.take_along_axis(matrix, row, 0, mode="promise_in_bounds")[0]
    there = axis.coordinates().reshape(-1, *[1] * here.ndim)
    return Event((Outcome(chances, {name: there - here[None]}),), Form.MARKOV)


def _normal(name: str, pair: Any, points: int) -> Event:
    """Evenly spaced nodes suit a value with steps and kinks better than Gauss's do."""
    if length_of(pair) != 2 or not all(map(is_numeric, pair)):
        raise InputError(
            f"Event.normal needs a mean and a standard deviation, as in {name}=(0, 0.1), but was "
            f"given {show_given(pair)}."
        )
    nodes = np.linspace(-1, 1, points) * min(_NORMAL_RANGE, math.sqrt(points - 1))
    weights = np.exp(-(nodes**2) / 2)
    weights /= weights.sum()
    nodes /= np.sqrt(weights @ nodes**2)
    mean, spread = stack(pair)
    changes = mean[None] + spread[None] * nodes.reshape(-1, *[1] * mean.ndim)
    return Event((Outcome(weights, {name: changes}),), Form.NORMAL, spread)


def stack(entries: Any) -> Any:
    """One array with a row for each entry, which is a number or an array over the state."""
    if eqx.is_array(entries):
        return entries
    for entry in (entry for entry in entries if not is_numeric(entry)):
        raise InputError(f"{show_given(entry)} is in a list of numbers. Give a number there.")
    if len({np.ndim(entry) for entry in entries} - {0}) > 1:
        raise InputError(
            "A list holds arrays of different ranks. Make each one number, or an array worked out "
            "from the state."
        )
    xp: Any = jnp if any(isinstance(entry, Array) for entry in entries) else np
    return xp.stack(xp.broadcast_arrays(*(xp.asarray(entry, float) for entry in entries)))


def length_of(given: Any) -> int:
    """How many entries a list or an array has; 0 for anything else."""
    if eqx.is_array(given):
        return len(given) if given.ndim else 0
    return len(given) if hasattr(given, "__len__") and not isinstance(given, str | Mapping) else 0


def is_numeric(array: Any) -> bool:
    return isinstance(array, int | float) or getattr(array, "dtype", np.dtype("O")).kind in "biuf"


def is_constant(amount: Any) -> bool:
    """Parameters are traced, so a plain Python number is a constant of the model."""
    return type(amount) in (int, float)


def axes_moved(event: Event) -> list[str]:
    return list(dict.fromkeys(name for outcome in event.outcomes for name in outcome.change))


def joint_outcomes(events: Sequence[Event]) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """Every combination of listed events' outcomes, as its chances and its total change."""
    for outcomes in itertools.product(*(event.outcomes for event in events)):
        total: dict[str, Any] = {}
        for outcome in outcomes:
            for axis, amount in outcome.change.items():
                total[axis] = total[axis] + amount if axis in total else amount
        yield [outcome.chance for outcome in outcomes], total
