"""Maximising the objective, and finding intervals by profile likelihood.

A Latin hypercube and differential evolution choose the starts. Trust-region steps take each start
to a local maximum. Each parameter is then profiled outward from the best.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool

from playjax.analysis.fitting.calibration import drop_factors, spacings
from playjax.analysis.fitting.layout import Vector
from playjax.analysis.fitting.objective import FitPoint, Objective
from playjax.errors import InputError
from playjax.parallel import Progress, Workers

Result = TypeVar("Result")

# Draws, generations and offspring in each. The first and last are for each start and parameter.
_EFFORT_FOR_ONE, _EFFORT_FOR_SEVERAL = (12, 8, 2), (96, 20, 9)  # several fit well along ridges
_FIRST_PARENTS, _LAST_PARENTS = 0.1, 6  # a share of the draws, and a number
_FIRST_BONUS, _LAST_BONUS = 6, 0.1  # in log-likelihood, for e times the room around a point
_MOST_CANDIDATES = 2000
_NEIGHBOURS, _SHARE_OF_NEAR_MOVES, _JITTER = 6, 0.25, 0.4
_VECTORS_AT_ONCE = 128
_GAP_BETWEEN_STARTS = 0.1  # of a range
_FIRST_RADIUS = 0.1

# These four are in log-likelihood.
_TOLERANCE, _PROFILE_TOLERANCE = 1e-3, 0.01
_SAME_MAXIMUM = 0.1
_GAIN_TO_PROFILE_AGAIN = 0.05

_MOST_PROFILE_ROUNDS, _MOST_PROFILE_POINTS = 4, 30
_LONGEST_STRIDE = 0.15
_CURVES_TRIED = 6
_END_TOLERANCE = 0.02  # in standard errors
_SOLVES_PER_START = _SOLVES_PER_END = 8  # roughly, for the progress bar


class IntervalEnd(NamedTuple):
    """One end of an interval.

    Attributes:
        position: From 0 to 1 along the parameter's range.
        is_open: Whether the range ended before the data ruled anything out.
        profile: The points of the profile.
        tried: Every point evaluated on the way.
    """

    position: float
    is_open: bool
    converged: bool
    profile: list[FitPoint]
    tried: list[FitPoint]


class Optimum(NamedTuple):
    """The best point, the local maximum from each start, and each entry's interval by index.

    Attributes:
        drops: How far each entry's profile falls at the ends of its interval.
    """

    best: FitPoint
    local_maxima: list[FitPoint]
    intervals: dict[int, tuple[IntervalEnd, IntervalEnd]]
    drops: np.ndarray

    @property
    def starts_at_best(self) -> int:
        """How many starts reached the best fit."""
        floor = self.best.log_likelihood - _SAME_MAXIMUM
        return sum(point.log_likelihood > floor for point in self.local_maxima)


class MultiStartSearch:
    """`steps` limits each trust-region search."""

    def __init__(
        self, objective: Objective, steps: int, workers: Workers, progress: Progress
    ) -> None:
        self.objective, self.layout, self.steps = objective, objective.layout, steps
        self.workers, self.progress = workers, progress

    def run(self, initial: Vector, starts: int, seed: int, drop: float | None) -> Optimum:
        """Search from `initial` and elsewhere. Without a `drop`, skip the intervals."""
        profiled = np.flatnonzero(self.layout.is_estimated).tolist() if drop else []
        sides = [(index, side) for index in profiled for side in (-1, 1)]
        self.progress.total = _SOLVES_PER_START * starts + _SOLVES_PER_END * len(sides)

        known = self._explore(self.objective.evaluate(initial), starts, seed)
        chosen = self._choose_starts([*known, self._combine_groups(known)], starts)
        paths = self._map(
            lambda x: self._maximise_locally(self.objective.evaluate(x.vector)),
            chosen,
            _SOLVES_PER_START,
        )
        local_maxima, known = [path[-1] for path in paths], sum(paths, known)

        best, ends = _best_of(local_maxima), list[IntervalEnd]()
        drops = drop * drop_factors(self.objective, known) if drop else np.zeros(len(initial))
        for rounds_left in reversed(range(_MOST_PROFILE_ROUNDS if drop else 0)):
            find_end = functools.partial(self._find_interval_end, known, drops)
            ends = self._map(find_end, sides, _SOLVES_PER_END)
            known = known + [point for end in ends for point in end.tried]
            if _best_of(known).log_likelihood < best.log_likelihood + _GAIN_TO_PROFILE_AGAIN:
                break
            known += self._maximise_locally(self.objective.evaluate(_best_of(known).vector))
            best = known[-1]._replace(converged=known[-1].converged and rounds_left > 0)
            self.progress.total += _SOLVES_PER_END * len(sides)
        pairs = zip(ends[::2], ends[1::2], strict=True)
        return Optimum(best, local_maxima, dict(zip(profiled, pairs, strict=True)), drops)

    def _map(self, work: Callable[[Any], Result], items: Sequence, solves: int = 1) -> list[Result]:
        def job(item: Any) -> Result:
            result = work(item)
            self.progress.advance(solves)
            return result

        return self.workers.map(job, items)

    def _explore(self, first: FitPoint, starts: int, seed: int) -> list[FitPoint]:
        """At a low temperature the likelihood is a staircase, whose shape no gradient shows."""
        names = len(self.layout.search_names)
        drawn, generations, bred = _EFFORT_FOR_SEVERAL if names > 1 else _EFFORT_FOR_ONE
        scale = starts * names if starts > 1 else 0
        draws, offspring = self._latin_hypercube(first.vector, scale * drawn, seed), scale * bred
        self.progress.total += len(draws) + generations * offspring
        known = [first, *self._evaluate_all(draws)]
        if not np.isfinite(_best_of(known).log_likelihood):
            raise InputError("The likelihood is not finite anywhere in the ranges. Narrow them.")
        known.append(self._combine_groups(known))
        rng = np.random.default_rng(seed)
        most = max(_FIRST_PARENTS * len(draws), _LAST_PARENTS)
        first_and_last = (most, _FIRST_BONUS), (_LAST_PARENTS, _LAST_BONUS)
        for count, bonus in np.geomspace(*first_and_last, generations if draws else 0):
            parents = self._choose_parents(known, round(count), bonus)
            known += self._evaluate_all([self._breed(parents, rng) for _ in range(offspring)])
        return known

    def _evaluate_all(self, vectors: list[Vector]) -> list[FitPoint]:
        points = list[FitPoint]()
        for first in range(0, len(vectors), _VECTORS_AT_ONCE):
            self.objective.curves_at(part := vectors[first : first + _VECTORS_AT_ONCE])
            points += self._map(functools.partial(self.objective.evaluate, roughly=True), part)
        return points

    def _latin_hypercube(self, first: Vector, count: int, seed: int) -> list[Vector]:
        """Vectors spread over the curve's parameters, with every group at the same values."""
        from scipy.stats import qmc

        if not count:
            return []
        names = self.layout.search_names
        cube = qmc.LatinHypercube(len(names), seed=seed).random(count)
        vectors = np.tile(first, (count, 1))
        for name, column in zip(names, cube.T, strict=True):
            vectors[:, self.layout.indices[name]] = column[:, None]
        return list(vectors)

    def _choose_parents(self, known: list[FitPoint], count: int, bonus: float) -> np.ndarray:
        """The best, with a bonus for lying alone, or a broad peak would crowd out a narrow one."""
        vectors = np.array([point.vector for point in known])
        heights = np.array([point.log_likelihood for point in known])
        top, places = np.argsort(-heights)[:_MOST_CANDIDATES], vectors[:, self.layout.shapes_curve]
        scores = heights[top] + bonus * np.log(spacings(places[top], places) + 1e-12)
        return vectors[top[np.argsort(-scores)[:count]]]

    def _breed(self, parents: np.ndarray, rng: np.random.Generator) -> Vector:
        """A move of differential evolution. Those by gaps between neighbours follow a ridge."""
        base, mates = parents[rng.integers(len(parents))], parents
        if rng.random() < _SHARE_OF_NEAR_MOVES:
            distances = np.abs(parents - base)[:, self.layout.shapes_curve].sum(1)
            mates = parents[distances.argsort()[:_NEIGHBOURS]]
        one, other = mates[rng.choice(len(mates), 2, replace=False)]
        noise = rng.normal(size=len(mates)) / len(mates) ** 0.5 @ (mates - mates.mean(0))
        moved = base + rng.uniform(0.2, 1) * (one - other) + _JITTER * noise
        reflected = 1 - np.abs(1 - np.abs(moved) % 2)  # back into 0 … 1
        # The draws have all groups alike, and only a move of one alone can part them.
        if self._own_entries.size and rng.random() < 0.5:
            return np.where(rng.choice(self._own_entries), reflected, base)
        return np.where(self.layout.shapes_curve, reflected, base)

    @functools.cached_property
    def _own_entries(self) -> Bool[np.ndarray, "*groups entries"]:
        """Those that shape one group's curve alone. It is empty if the groups share them all."""
        by_name = [self.layout.indices[name] for name in self.layout.search_names]
        by_group = np.array([indices for indices in by_name if len(set(indices)) > 1]).T
        entries = range(len(self.layout.shapes_curve))
        return np.array([np.isin(entries, own) for own in by_group], bool)

    def _combine_groups(self, points: list[FitPoint]) -> FitPoint:
        """Give each group the curve that suits it best, if that takes no new solve."""
        best = _best_of(points)
        if not 0 < self._own_entries.sum() == self.layout.shapes_curve.sum():
            return best
        points = sorted(points, key=lambda point: -point.log_likelihood)[:_VECTORS_AT_ONCE]
        for is_own in self._own_entries:
            trials = [np.where(is_own, point.vector, best.vector) for point in points]
            best = _best_of([best, *self._evaluate_all(trials)])
        return best

    def _choose_starts(self, points: list[FitPoint], count: int) -> list[FitPoint]:
        """The best points that lie apart."""
        chosen: list[FitPoint] = []
        for point in sorted(points, key=lambda point: -round(point.log_likelihood, 4)):
            is_apart = all(self._distance(point, other) >= _GAP_BETWEEN_STARTS for other in chosen)
            if is_apart and np.isfinite(point.log_likelihood) and len(chosen) < count:
                chosen.append(point)
        return chosen

    def _distance(self, one: FitPoint, other: FitPoint) -> float:
        return np.abs(one.vector - other.vector)[self.layout.shapes_curve].max(initial=0)

    def _maximise_locally(
        self, point: FitPoint, tolerance: float = _TOLERANCE, held: int | None = None
    ) -> list[FitPoint]:
        """Trust-region steps from an evaluated point. Every point tried, with the maximum last."""
        tried, radius = list[FitPoint](), _FIRST_RADIUS
        for _ in range(self.steps):
            proposal = self.objective.propose(point.vector, point.vector, radius, held)
            predicted_gain = proposal.log_likelihood - point.log_likelihood
            step = self._distance(proposal, point)
            if not predicted_gain > tolerance or step < 1e-9:
                return [*tried, point]
            trial = self.objective.evaluate(proposal.vector, held)
            tried.append(trial)
            ratio = (trial.log_likelihood - point.log_likelihood) / predicted_gain
            radius = step / 3 if ratio < 0.25 else max(radius, 2 * step) if ratio > 0.6 else radius
            point = trial if ratio > 0 else point
        return [*tried, point._replace(converged=False)]

    def _find_interval_end(
        self, known: list[FitPoint], drops: np.ndarray, index_and_side: tuple[int, int]
    ) -> IntervalEnd:
        """Step outward until the profile has fallen by its drop, and then narrow the bracket.

        The side is −1 for the low end and 1 for the high. Starting from the farthest plausible
        point in `known` takes in other maxima and level stretches.
        """
        (index, side), best = index_and_side, _best_of(known)
        drop, profile, tried = float(drops[index]), list[FitPoint](), list[FitPoint]()

        def excess(point: FitPoint) -> float:
            """Nearly linear in the parameter, and zero at the end sought."""
            fall = min(max(best.log_likelihood - point.log_likelihood, 0), 1e6)
            return math.sqrt(2 * fall) - math.sqrt(2 * drop)

        def end_at(position: float, is_open: bool = False, converged: bool = True) -> IntervalEnd:
            converged = converged and all(point.converged for point in profile)
            return IntervalEnd(position, is_open, converged, profile, tried)

        plausible = sorted(
            (p for p in known if excess(p) < 0), key=lambda p: -side * p.vector[index]
        )
        inner, outer = plausible[0], None
        stride, bound = self._first_stride(best, index, drop), max(side, 0)
        for _ in range(_MOST_PROFILE_POINTS):
            here = inner.vector[index]
            if outer is None:
                if here == bound:
                    return end_at(bound, is_open=True)
                target = min(max(here + side * stride, 0), 1)
            else:
                part = excess(inner) / (excess(inner) - excess(outer))
                gap = outer.vector[index] - here
                # A point from the search may lie far under the profile, so it marks no end.
                ends = [outer] if inner is plausible[0] else [inner, outer]
                is_near = min(abs(excess(end)) for end in ends) < _END_TOLERANCE
                if is_near or abs(gap) < 0.005 * abs(here - best.vector[index]) + 1e-9:
                    return end_at(here + (part if len(ends) > 1 else 1) * gap)
                target = here + min(max(part, 0.15), 0.85) * gap
            tried += self._profile_at(index, target, inner, plausible[:_CURVES_TRIED])
            profile.append(point := tried[-1])
            if excess(point) >= 0:
                outer = point
                continue
            rise = max(excess(point) - excess(inner), 1e-9)
            stride = min(stride * min(-1.2 * excess(point) / rise + 0.1, 3), _LONGEST_STRIDE)
            inner = point
        return end_at((outer or inner).vector[index], converged=False)

    def _profile_at(
        self, index: int, target: float, near: FitPoint, others: list[FitPoint]
    ) -> list[FitPoint]:
        """`_maximise_locally` with one entry held at `target`, from `near` or one of `others`."""

        def at_target(point: FitPoint) -> np.ndarray:
            return np.where(np.arange(len(point.vector)) == index, target, point.vector)

        if self.layout.shapes_curve[index]:
            radius = 3 * abs(target - near.vector[index])
            vectors = [self.objective.propose(near.vector, at_target(near), radius, index).vector]
        else:  # these curves are solved already, so trying them is cheap
            vectors = [at_target(point) for point in (near, *others)]
        start = _best_of([self.objective.evaluate(vector, index) for vector in vectors])
        return self._maximise_locally(start, _PROFILE_TOLERANCE, index)

    def _first_stride(self, best: FitPoint, index: int, drop: float) -> float:
        influence = self.objective.influence(best.vector)[:, index]
        if influence.any():
            # The distance to the end if the others kept still, which is never too far.
            stride = math.sqrt(2 * drop) / np.linalg.norm(influence)
            return float(np.clip(1.3 * stride, 1e-7, _LONGEST_STRIDE))
        if self.layout.shapes_curve[index]:  # a parameter without effect
            return _LONGEST_STRIDE
        return min(best.vector[index] / 2 + 1e-5, _LONGEST_STRIDE)  # the overdispersion


def _best_of(points: list[FitPoint]) -> FitPoint:
    """Of equals, the last."""
    return max(reversed(points), key=lambda point: point.log_likelihood)
