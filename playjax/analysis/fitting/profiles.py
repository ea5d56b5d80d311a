"""Intervals by profile likelihood."""

import math
from typing import NamedTuple

import numpy as np

from playjax.analysis.fitting.landscape import Landscape, Point, highest

LEVEL = 0.95

_LONGEST_STRIDE = 0.15
_MOST_POINTS = 30
_CURVES_TRIED = 6
_PRECISION = 0.01  # of each point's log-likelihood
_CLOSE_ENOUGH = 0.02  # in standard errors


class End(NamedTuple):
    """One end of an interval.

    Attributes:
        is_open: Whether the range ended before the data ruled anything out.
        path: The points of the profile.
        tried: Every point seen on the way.
    """

    place: float
    is_open: bool
    converged: bool
    path: list[Point]
    tried: list[Point]


def allowed_drop(rows: float, unknowns: int, spread_is_estimated: bool) -> float:
    """How far the log-likelihood falls at the ends of an interval.

    With few rows an estimated spread is too small. The correction is the one that would be exact
    for a linear regression, and tends to the usual 1.92.
    """
    from scipy import stats

    if not spread_is_estimated:
        return float(stats.chi2.ppf(LEVEL, 1) / 2)
    freedom = max(rows - (unknowns - 1), 1)
    return max(rows, 2) / 2 * math.log1p(stats.f.ppf(LEVEL, 1, freedom) / freedom)


def find_end(landscape: Landscape, known: list[Point], index: int, side: int, drop: float) -> End:
    """Go outward from the farthest point known to be plausible, to where the profile has fallen.

    Args:
        known: Every point seen so far. Starting past them takes in other peaks and level ground.
        side: −1 for the low end, and 1 for the high.
    """
    best, path, tried = highest(known), list[Point](), list[Point]()

    def excess(point: Point) -> float:
        """Nearly linear in the unknown, and zero at the end sought."""
        return math.sqrt(2 * min(max(best.height - point.height, 0), 1e6)) - math.sqrt(2 * drop)

    def profile_at(target: float, near: Point) -> Point:
        def moved(point: Point) -> np.ndarray:
            return np.where(np.arange(len(point.place)) == index, target, point.place)

        if landscape.layout.shapes_curve[index]:
            stride = abs(target - near.place[index])
            places = [landscape.propose(near.place, moved(near), 3 * stride, index).place]
        else:  # these curves are known, so trying them is cheap
            places = [moved(point) for point in (near, *outermost[:_CURVES_TRIED])]
        start = highest([landscape.settle(place, index) for place in places])
        tried.extend(landscape.climb(start, _PRECISION, index))
        path.append(tried[-1])
        return tried[-1]

    def end(place: float, is_open: bool, converged: bool = True) -> End:
        return End(place, is_open, converged and all(p.converged for p in path), path, tried)

    outermost = sorted((p for p in known if excess(p) < 0), key=lambda p: -side * p.place[index])
    inner = outermost[0]
    outer, stride, bound = None, _first_stride(landscape, best, index, drop), max(side, 0)
    for _ in range(_MOST_POINTS):
        here = inner.place[index]
        if outer is None:
            if here == bound:
                return end(bound, True)
            target = min(max(here + side * stride, 0), 1)
        else:
            part = excess(inner) / (excess(inner) - excess(outer))
            gap = outer.place[index] - here
            is_near = min(-excess(inner), excess(outer)) < _CLOSE_ENOUGH
            if is_near or abs(gap) < 0.005 * abs(here - best.place[index]) + 1e-9:
                return end(here + part * gap, False)
            target = here + min(max(part, 0.15), 0.85) * gap
        point = profile_at(target, inner)
        if excess(point) >= 0:
            outer = point
            continue
        rise = max(excess(point) - excess(inner), 1e-9)
        inner, stride = (
            point,
            min(stride * min(-1.2 * excess(point) / rise + 0.1, 3), _LONGEST_STRIDE),
        )
    return end((outer or inner).place[index], False, converged=False)


def _first_stride(landscape: Landscape, best: Point, index: int, drop: float) -> float:
    columns = landscape.influence(best.place)
    if not columns[:, index].any():  # the overdispersion, or a parameter without effect
        is_spread = not landscape.layout.shapes_curve[index]
        return min(best.place[index] / 2 + 1e-5, _LONGEST_STRIDE) if is_spread else _LONGEST_STRIDE
    # The distance to the end if the others kept still, which is never too far.
    stride = math.sqrt(2 * drop) / np.linalg.norm(columns[:, index])
    return float(np.clip(1.3 * stride, 1e-7, _LONGEST_STRIDE))
