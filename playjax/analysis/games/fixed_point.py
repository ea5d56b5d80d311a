"""Finding a fixed point that a population could reach, and testing whether it is stable.

A search takes damped best responses. Anderson's method would converge just as well to a point that
evolution leaves, so it accelerates a step only where the last few show a stable one. With small
errors in choice, responses can jump to and fro across a mixed equilibrium. The search then raises
the temperature until they settle, and follows that point back down by Newton's method.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Vector = Float[np.ndarray, " entries"]
Change = Callable[[Vector], Vector]  # what one best response would add to a point

_FIRST_DAMPING = 0.5
_MEMORY = 6
_LONGEST_LEAP = 0.1  # in any entry, unless a plain step would be longer
_MOST_OVERSHOOTS = 6  # without halving the residual
_WARMING, _COOLING, _GENTLEST_COOLING = 10, 3, 1.05
_WARM_TOLERANCE, _HOTTEST = 1e-6, 1e12
_NEWTON_STEPS = 8
_MOST_DIRECTIONS = 24
_NEUTRAL = 1e-5  # a rate of growth that differences cannot tell from zero


class Search(NamedTuple):
    """Where a search ended, and the greatest change in any entry that each response asked for.

    The last residual is that of `point`, at the true temperature.
    """

    point: Vector
    residuals: list[float]


class _Spent(Exception):
    """A search has asked for all its responses."""


def find_fixed_point(
    respond: Callable[[Vector, float], Vector],
    temperature: float,
    start: Vector,
    bounds: tuple[Vector, Vector],
    tolerance: float,
    most: int,
) -> Search:
    """Call `respond(point, temperature)` at most `most` times. Entries should be about 1."""
    residuals: list[float] = []
    nearest = np.inf, start

    def change_at(now: float, point: Vector) -> Vector:
        nonlocal nearest
        if len(residuals) >= most:
            raise _Spent
        inside = np.clip(point, *bounds)
        response = respond(inside, now)
        residuals.append(_residual(inside, response - inside))
        if now == temperature and residuals[-1] < nearest[0]:
            nearest = residuals[-1], inside
        return response - point

    with contextlib.suppress(_Spent):
        now, point = temperature, start
        while True:
            enough = tolerance if now == temperature else _WARM_TOLERANCE
            point, has_settled = _iterate(functools.partial(change_at, now), point, bounds, enough)
            if has_settled:
                break
            now = min(now * _WARMING, _HOTTEST)
        _cool(change_at, point, now, temperature, tolerance)
    residual, point = nearest
    return Search(point, residuals if residuals[-1] == residual else [*residuals, residual])


def _residual(point: Vector, change: Vector) -> float:
    return float(np.abs(change).max() / max(np.abs(point).max(), 1))


def _iterate(
    change_at: Change, point: Vector, bounds: tuple[Vector, Vector], tolerance: float
) -> tuple[Vector, bool]:
    """Take best responses until they settle, or only jump to and fro."""
    change, damping = change_at(point), _FIRST_DAMPING
    history, mark, overshoots = [(point, change)], np.abs(change).max(), 0
    while _residual(point, change) > tolerance and overshoots < _MOST_OVERSHOOTS:
        leap = _accelerated_step(history, damping)
        moved = np.clip(point + (damping * change if leap is None else leap), *bounds)
        later = change_at(moved)
        overshot = bool(later @ change < 0)
        history = [*history[-_MEMORY:], (moved, later)]
        if leap is None:
            damping = damping / 2 if overshot else min(1.25 * damping, 1)
        elif later @ later > change @ change:
            history, damping = history[-1:], damping / (1 + overshot)
        point, change, overshoots = moved, later, overshoots + overshot
        if np.abs(change).max() < mark / 2:
            mark, overshoots = np.abs(change).max(), 0
    return point, bool(_residual(point, change) <= tolerance)


def _accelerated_step(history: list[tuple[Vector, Vector]], damping: float) -> Vector | None:
    """The step to where the last few would have no residual; `None` if that is not safe."""
    points, changes = (np.array(column) for column in zip(*history, strict=True))
    count, change = points.shape[1], changes[-1]
    steps, effects = (np.diff(x, axis=0)[-count:].T for x in (points, changes))
    lengths = np.linalg.norm(steps, axis=0)
    if not (len(lengths) and lengths.all()):
        return None
    steps, effects = steps / lengths, effects / lengths
    # Its eigenvalues estimate those of the dynamics, along the directions that were tried.
    jacobian = np.linalg.lstsq(steps, effects, rcond=1e-8)[0]
    if np.linalg.eigvals(jacobian).real.max() > 1e-9:
        return None
    weights = np.linalg.lstsq(effects, change, rcond=1e-8)[0]
    leap = damping * (change - effects @ weights) - steps @ weights
    longest = max(_LONGEST_LEAP, damping * np.abs(change).max())
    return leap * min(1, longest / np.abs(leap).max()) if leap.any() else None


def _cool(
    change_at: Callable[[float, Vector], Vector],
    point: Vector,
    now: float,
    final: float,
    tolerance: float,
) -> None:
    """Follow a fixed point down to the final temperature, or until its branch ends."""
    slope, factor = np.zeros_like(point), float(_COOLING)
    while now > final and factor >= _GENTLEST_COOLING:
        cooler = max(now / factor, final)
        enough = tolerance if cooler == final else _WARM_TOLERANCE
        guess, spacing = point + slope * (cooler - now), _spacing(cooler)
        found = _newton(functools.partial(change_at, cooler), guess, enough, spacing)
        if found is None:
            factor **= 0.5
        else:
            slope, point, now = (found - point) / (cooler - now), found, cooler
            factor = min(factor**2, _WARMING)


def _newton(change_at: Change, point: Vector, tolerance: float, spacing: float) -> Vector | None:
    change = change_at(point)
    for _ in range(_NEWTON_STEPS):
        if _residual(point, change) <= tolerance:
            break
        basis, matrix = _arnoldi(change_at, point, change, change, spacing, _is_solved)
        step = -np.linalg.norm(change) * _solve_for_first(matrix)[0] @ basis
        for share in (1, 0.5, 0.1):
            if (later := change_at(point + share * step)) @ later < change @ change:
                point, change = point + share * step, later
                break
        else:
            return None
    return point if _residual(point, change) <= tolerance else None


def is_stable(
    change_at: Change,
    temperature: float,
    point: Vector,
    bounds: tuple[Vector, Vector],
    direction: Vector,
) -> bool:
    """Whether a small departure in this direction dies away under damped best responses."""
    spacing = _spacing(temperature)
    point = np.clip(point, bounds[0] + spacing, bounds[1] - spacing)
    matrix = _arnoldi(change_at, point, change_at(point), direction, spacing, _is_spanned)[1]
    return bool(np.linalg.eigvals(matrix[:-1]).real.max() < -_NEUTRAL)


def _spacing(temperature: float) -> float:
    """For differences: well inside the range over which smooth choice changes."""
    return float(np.clip(1e-4 * temperature, 1e-11, 1e-7))


def _arnoldi(
    change_at: Change,
    point: Vector,
    change: Vector,
    first: Vector,
    spacing: float,
    is_enough: Callable[[np.ndarray], bool],
) -> tuple[np.ndarray, np.ndarray]:
    """Rows that span a Krylov space of the Jacobian, by differences; and its Hessenberg matrix."""
    count = min(len(point), _MOST_DIRECTIONS)
    basis, matrix = [first / np.linalg.norm(first)], np.zeros((count + 1, count))
    for n in range(count):
        image = (change_at(point + spacing * basis[n]) - change) / spacing
        for k, row in enumerate(basis):
            matrix[k, n] = row @ image
            image = image - matrix[k, n] * row
        matrix[n + 1, n] = np.linalg.norm(image)
        if not matrix[n + 1, n] or is_enough(matrix[: n + 2, : n + 1]):
            break
        basis.append(image / matrix[n + 1, n])
    return np.array(basis[: n + 1]), matrix[: n + 2, : n + 1]


def _solve_for_first(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """The combination of the basis that maps most nearly onto its first row, and the error."""
    first = np.eye(len(matrix))[0]
    weights = np.linalg.lstsq(matrix, first)[0]
    return weights, float(np.linalg.norm(matrix @ weights - first))


def _is_solved(matrix: np.ndarray) -> bool:
    return _solve_for_first(matrix)[1] < 1e-3


def _is_spanned(matrix: np.ndarray) -> bool:
    """Whether so little leads out of the space that no other direction could grow."""
    return bool(np.prod(np.diag(matrix, -1)) < 1e-6)
