"""The amounts by which outcomes move the state, in one model or over many that share a plan."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from playjax.dp.actions import Action, Event, Outcome
from playjax.dp.parameters import is_traced


@dataclasses.dataclass(frozen=True, eq=False)
class _Spread:
    """Stands for one amount, and holds its value in each of many models."""

    values: np.ndarray

    ndim = 0
    __array_ufunc__ = None  # so that a NumPy number leaves the sum to __radd__

    def __add__(self, other: Any) -> Any:
        if is_traced(other) or np.ndim(other):
            return other  # the sum is as unknown as this term, which is all that a plan asks
        return _Spread(self.values + (other.values if isinstance(other, _Spread) else other))

    __radd__ = __add__


def is_constant(amount: Any) -> bool:
    """Parameters are NumPy or JAX numbers, so a plain Python number is a constant of the model."""
    return type(amount) in (int, float)


def uniform_amounts(actions: Iterable[Action]) -> list[Any]:
    """Each change that is the same in every state, in a fixed order."""
    outcomes = [outcome for action in actions for e in action.events for outcome in e.outcomes]
    return [amount for o in outcomes for amount in o.change.values() if np.ndim(amount) == 0]


def spread_over(actions: Sequence[Action], amounts: Sequence[np.ndarray]) -> list[Action]:
    """The actions' events, with `amounts` in the place of their concrete `uniform_amounts`."""
    remaining = iter(amounts)

    def spread(amount: Any) -> Any:
        if np.ndim(amount):
            return amount
        values = next(remaining)
        return amount if is_constant(amount) or is_traced(amount) else _Spread(values)

    copies = {}  # an event that actions share stays one object
    for event in (event for action in actions for event in action.events):
        changes = [{k: spread(v) for k, v in outcome.change.items()} for outcome in event.outcomes]
        copies[event] = Event(tuple(map(Outcome, (o.chance for o in event.outcomes), changes)))
    return [Action(*(copies[event] for event in action.events)) for action in actions]


def every_value(amounts: Iterable[Any]) -> np.ndarray:
    """All that these amounts can be. A NaN counts as zero: the numeric checks report it."""
    values = [amount.values if isinstance(amount, _Spread) else amount for amount in amounts]
    return np.nan_to_num(np.hstack([np.zeros(0), *values]), posinf=np.inf, neginf=-np.inf)
