"""The likelihood over the unknowns, and the climb to its nearest peak."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from playjax.analysis.fitting.curves import Tangent
from playjax.analysis.fitting.likelihood import OBSERVATION_MODEL, Sample
from playjax.analysis.fitting.surrogate import Surrogate, influence, maximise
from playjax.analysis.fitting.unknowns import Layout

USUAL_STEPS = 60

_FIRST_RADIUS = 0.1
_ROUNDING = 1e-12


class Point(NamedTuple):
    """A place for each unknown, its log-likelihood, and whether the search for it settled."""

    place: np.ndarray
    height: float
    converged: bool = True


class Landscape:
    """`held`, in each method, is the index of an unknown that must not move."""

    def __init__(
        self,
        sample: Sample,
        layout: Layout,
        tangent_at: Callable[[np.ndarray], Tangent],
        most_steps: int = USUAL_STEPS,
    ) -> None:
        self.sample, self.layout = sample, layout
        self.tangent_at, self.most_steps = tangent_at, most_steps
        self._setting_places = np.array([layout.places[name] for name in OBSERVATION_MODEL]).T
        self._curve_places = np.array([layout.places[name] for name in layout.curve_names], int)
        self._curve_places = self._curve_places.reshape(-1, len(self._setting_places)).T
        spans = [layout.unknowns[n].span for n in self._setting_places[0]]
        self._setting_ends = np.array([[span.low, span.high] for span in spans]).T

    def around(self, place: np.ndarray) -> Surrogate:
        tangents = [self.tangent_at(place[places]) for places in self._curve_places]
        stacked = Tangent(*map(np.stack, zip(*tangents, strict=True)))
        return Surrogate(
            self.sample,
            place,
            stacked,
            self._curve_places,
            self._setting_places,
            self._setting_ends,
        )

    def influence(self, place: np.ndarray) -> np.ndarray:
        return np.asarray(influence(self.around(place), place))

    def settle(self, place: np.ndarray, held: int | None = None) -> Point:
        """The best observation model for the curves at `place`. Its height is exact."""
        return self.propose(place, place, 0, held)

    def propose(
        self, centre: np.ndarray, start: np.ndarray, radius: float, held: int | None = None
    ) -> Point:
        """The best point within `radius` of `start`, as the tangents at `centre` predict it."""
        reach = np.where(self.layout.shapes_curve, radius, 1.0) * self.layout.is_movable
        if held is not None:
            reach[held] = 0
        box = np.clip(start - reach, 0, 1), np.clip(start + reach, 0, 1)
        place, height, settled = maximise(self.around(centre), start, *box)
        if not math.isfinite(height):
            return Point(start, -math.inf, False)
        place = np.where(place < _ROUNDING, 0, np.asarray(place))
        return Point(np.clip(place, *box), float(height), bool(settled))

    def climb(self, point: Point, precision: float, held: int | None = None) -> list[Point]:
        """A trust-region search from a settled point. Every point tried, with the peak last."""
        tried, radius = list[Point](), _FIRST_RADIUS
        for _ in range(self.most_steps):
            proposal = self.propose(point.place, point.place, radius, held)
            promised = proposal.height - point.height
            step = np.abs(proposal.place - point.place)[self.layout.shapes_curve].max(initial=0)
            if not promised > precision or step < 1e-9:
                return [*tried, point]
            trial = self.settle(proposal.place, held)
            tried.append(trial)
            kept = (trial.height - point.height) / promised
            radius = step / 3 if kept < 0.25 else max(radius, 2 * step) if kept > 0.6 else radius
            point = trial if kept > 0 else point
        return [*tried, point._replace(converged=False)]


def highest(points: list[Point]) -> Point:
    """Of equals, the last."""
    return max(reversed(points), key=lambda point: point.height)
