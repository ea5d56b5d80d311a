"""The whole search: look widely, climb from several starts, and profile each unknown."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import jax
import numpy as np

from playjax.analysis.fitting.landscape import Landscape, Point, highest
from playjax.analysis.fitting.profiles import End, find_end
from playjax.errors import InputError
from playjax.parallel import Progress, in_lanes

Result = TypeVar("Result")

_LOOKS_FOR_EACH_START = 8  # times the square of the number of free parameters
_GENERATIONS, _BROOD_FOR_EACH_START = 8, 2  # the brood is also for each free parameter
_PROMISING = 5  # the fall in log-likelihood within which every point may breed
_APART = 0.1  # of a range, between starts
_PRECISION = 1e-3  # of a peak's log-likelihood
_SAME_PEAK = 0.1  # in log-likelihood
_WORTH_STARTING_OVER = 0.05
_MOST_ROUNDS = 4
_SOLVES_IN_A_CLIMB = _SOLVES_IN_A_PROFILE = 8  # roughly, for the progress bar


class Found(NamedTuple):
    """`peaks` are where the starts ended, and `ends` has the interval of each unknown."""

    best: Point
    peaks: list[Point]
    ends: dict[int, tuple[End, End]]

    @property
    def agreeing(self) -> int:
        """How many starts reached the best fit."""
        return sum(peak.height > self.best.height - _SAME_PEAK for peak in self.peaks)


class Search:
    def __init__(
        self, landscape: Landscape, lanes: int, stop: threading.Event, progress: Progress
    ) -> None:
        self.landscape, self.lanes, self.stop, self.progress = landscape, lanes, stop, progress
        self.layout, self.done, self.expected = landscape.layout, 0, 0

    def run(self, first: Point, starts: int, seed: int, drop: float | None) -> Found:
        """Search from the settled point `first` and elsewhere. Without a `drop`, skip intervals."""
        places = self._spread(first.place, starts, seed)
        profiled = np.flatnonzero(self.layout.is_movable).tolist() if drop else []
        brood = _BROOD_FOR_EACH_START * starts * len(self.layout.curve_names) * bool(places)
        self.expected = len(places) + _GENERATIONS * brood + _SOLVES_IN_A_CLIMB * starts
        self.expected += 2 * _SOLVES_IN_A_PROFILE * len(profiled)
        looks = [first, *self._each(self.landscape.settle, places, 1)]
        if not np.isfinite(highest(looks).height):
            raise InputError("The likelihood is not finite anywhere in the ranges. Narrow them.")

        known, random = [*looks, self._best_for_each_group(looks)], np.random.default_rng(seed)
        for _ in range(_GENERATIONS):
            known += self._each(self.landscape.settle, self._bred(known, brood, random), 1)
        chosen = self._starts([*known, self._best_for_each_group(known)], starts)
        climb = functools.partial(self.landscape.climb, precision=_PRECISION)
        climbs = self._each(climb, chosen, _SOLVES_IN_A_CLIMB)
        peaks, known = [path[-1] for path in climbs], sum(climbs, known)

        best, ends = highest(peaks), list[End]()
        sides = [(index, side) for index in profiled for side in (-1, 1)]
        for rounds_left in reversed(range(_MOST_ROUNDS if drop else 0)):
            find = functools.partial(find_end, self.landscape, known, drop=drop or 0)
            ends = self._each(lambda pair, f=find: f(*pair), sides, _SOLVES_IN_A_PROFILE)
            known = known + [point for end in ends for point in end.tried]
            if highest(known).height < best.height + _WORTH_STARTING_OVER:
                break
            known += climb(self.landscape.settle(highest(known).place))
            best = known[-1]._replace(converged=known[-1].converged and rounds_left > 0)
            self.expected += _SOLVES_IN_A_PROFILE * len(sides)
        pairs = zip(ends[::2], ends[1::2], strict=True)
        return Found(best, peaks, dict(zip(profiled, pairs, strict=True)))

    def _spread(self, first: np.ndarray, starts: int, seed: int) -> list[np.ndarray]:
        """A Latin hypercube over the curve's parameters, with every group at the same values."""
        from scipy.stats import qmc

        names = self.layout.curve_names
        if not names or starts == 1:
            return []
        cube = qmc.LatinHypercube(len(names), seed=seed).random(
            _LOOKS_FOR_EACH_START * starts * len(names) ** 2
        )
        places = np.tile(first, (len(cube), 1))
        for name, column in zip(names, cube.T, strict=True):
            places[:, self.layout.places[name]] = column[:, None]
        return list(places)

    def _best_for_each_group(self, looks: list[Point]) -> Point:
        """Let each group pick its own look, if that takes no new solve."""
        best, columns = highest(looks), [self.layout.places[k] for k in self.layout.curve_names]
        if not columns or any(len(set(places)) == 1 for places in columns):
            return best
        for own in np.array(columns).T:
            is_own = np.isin(np.arange(len(best.place)), own)
            trials = [np.where(is_own, look.place, best.place) for look in looks]
            best = highest([best, *map(self.landscape.settle, trials)])
        return best

    def _bred(
        self, known: list[Point], count: int, random: np.random.Generator
    ) -> list[np.ndarray]:
        """New places among and around the promising ones, as in differential evolution.

        At a low temperature the likelihood is a staircase, whose shape its slopes do not show.
        """
        ranked = sorted(known, key=lambda point: -point.height)
        promising = sum(point.height > ranked[0].height - _PROMISING for point in ranked)
        parents = np.array([point.place for point in ranked[: max(promising, count // 2 + 3)]])
        places = []
        for _ in range(count):
            base, one, other = parents[random.choice(len(parents), 3, replace=False)]
            move = random.uniform(0.3, 1) * (one - other)
            move += 0.15 * random.normal(size=len(base)) * parents.std(axis=0)
            folded = 1 - np.abs(1 - np.abs(base + move) % 2)  # mirrored back into 0 … 1
            places.append(np.where(self.layout.shapes_curve, folded, base))
        return places

    def _starts(self, looks: list[Point], count: int) -> list[Point]:
        """The highest looks that lie apart."""
        chosen: list[Point] = []
        for look in sorted(looks, key=lambda point: -round(point.height, 4)):
            gaps = (np.abs(look.place - other.place)[self.layout.shapes_curve] for other in chosen)
            is_apart = all(gap.max(initial=0) >= _APART for gap in gaps)
            if is_apart and np.isfinite(look.height) and len(chosen) < count:
                chosen.append(look)
        return chosen

    def _each(self, work: Callable[..., Result], items: Sequence, cost: int) -> list[Result]:
        def task(number: int) -> tuple[int, Result]:
            with jax.enable_x64(True):  # the setting belongs to a thread
                return number, work(items[number])

        results = {}
        tasks = (functools.partial(task, number) for number in range(len(items)))
        for number, result in in_lanes(tasks, self.lanes, self.stop):
            results[number], self.done = result, self.done + cost
            if self.done >= 4 * self.lanes:  # the first few say little about the pace
                self.progress.update_evenly(min(self.done / max(self.expected, 1), 1))
        return [results[number] for number in range(len(items))]
