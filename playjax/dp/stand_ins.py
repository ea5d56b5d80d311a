"""What a model's field can hold in place of a number. Reading the field resolves it."""

import dataclasses
import math
import re
from collections.abc import Callable, Container
from typing import Any

import equinox as eqx
import numpy as np

from playjax.errors import show_number

_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LINK = re.compile(
    rf"(?:(?P<times>-?{_UNSIGNED})\*)?(?P<name>[^\W\d]\w*)(?P<plus>[-+]{_UNSIGNED})?"
)
_KNOT = re.compile(rf"\s*({_UNSIGNED})\s*:\s*([-+]?{_UNSIGNED})\s*")


class Link(eqx.Module):
    """A value that follows another parameter's.

    It has no leaves, so a gradient with respect to the other parameter is a total derivative.
    """

    name: str = eqx.field(static=True)
    times: float = eqx.field(static=True, default=1.0)
    plus: float = eqx.field(static=True, default=0.0)

    @classmethod
    def read(cls, text: str, names: Container[str]) -> "Link | None":
        link = _LINK.fullmatch(re.sub(r"\s*([-+*])\s*", r"\1", text))
        if not link or link["name"] not in names:
            return None
        return cls(link["name"], float(link["times"] or 1), float(link["plus"] or 0))

    def apply(self, value: Any) -> Any:
        return value if (self.times, self.plus) == (1, 0) else self.times * value + self.plus

    def __str__(self) -> str:
        text = self.name if self.times == 1 else f"{show_number(self.times)} * {self.name}"
        if self.plus:
            text += f" {'+' if self.plus > 0 else '-'} {show_number(abs(self.plus))}"
        return text


class Fixed(eqx.Module):
    """A word or a whole number that JAX must not trace."""

    value: str | int = eqx.field(static=True)


@dataclasses.dataclass(frozen=True)
class Knots:
    """Straight lines between points, level beyond the first and the last: `"0:0.1, 50:0.3"`."""

    places: tuple[float, ...]
    heights: tuple[float, ...]

    @classmethod
    def read(cls, text: str) -> "Knots | None":
        knots = [_KNOT.fullmatch(part) for part in text.split(",")]
        if not all(knots):
            return None
        places, heights = (tuple(float(knot[i]) for knot in knots if knot) for i in (1, 2))
        rising = all(np.diff(places) > 0) and math.isfinite(places[-1])
        return cls(places, heights) if rising else None

    def __call__(self, place: Any) -> float:
        return float(np.interp(place, self.places, self.heights))

    def __str__(self) -> str:
        pairs = zip(self.places, self.heights, strict=True)
        return ", ".join(f"{show_number(place)}:{show_number(height)}" for place, height in pairs)


@dataclasses.dataclass(frozen=True, eq=False)
class Function:
    """A user's function, compared by identity whatever it holds."""

    call: Callable[[Any], Any]

    def __call__(self, place: Any) -> Any:
        return self.call(place)


class Table(eqx.Module):
    """A function, with its values at every age or every point of a curve.

    The engine sees only the values, so a new function compiles nothing and can be saved.
    """

    values: Any
    source: Knots | Function = eqx.field(static=True)
