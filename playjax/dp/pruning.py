"""Skipping the states that a cohort cannot have reached yet, for outputs that ignore them."""

import bisect
import dataclasses
import itertools
import math
from typing import NamedTuple

import jax.numpy as jnp

from playjax.dp.grid import Window
from playjax.dp.plan import Plan
from playjax.dp.problem import Problem

# Each span is compiled on its own, so there are few, and a small problem has only one.
SPANS = 3
LEAST_WORK_TO_PRUNE = 1_000_000


class Span(NamedTuple):
    """The ages `begin` … `end` − 1, and a window that holds the cohort up to age `end`."""

    begin: int
    end: int
    window: Window


def whole_span(plan: Plan) -> list[Span]:
    return [Span(0, plan.horizon, plan.grid.living())]


def reachable_spans(problem: Problem) -> list[Span]:
    """Split life into spans whose windows grow, each inside the next.

    A window's width comes from the axes' static reach and its place from the start, so a new start
    compiles nothing. Values near a window's false edge are wrong, but the cohort never meets them.
    """
    plan, start = problem.plan, problem.start_cells()
    grid = plan.grid.living()
    if start is None or math.prod(plan.grid.living().shape) * plan.horizon < LEAST_WORK_TO_PRUNE:
        return whole_span(plan)

    def window(age: int) -> Window:
        shape = _widths(plan, age)
        corner = tuple(
            jnp.clip(cells[0][0] - reach[0] * age, 0, points - width)
            if reach and width < points
            else first
            for cells, reach, first, points, width in zip(
                start, plan.reaches, grid.corner, grid.shape, shape, strict=True
            )
        )
        return dataclasses.replace(grid, shape=shape, corner=corner)

    ends = sorted({_last_age_within(plan, part / SPANS) for part in range(SPANS + 1)} | {0})
    return [Span(begin, end, window(end)) for begin, end in itertools.pairwise(ends)]


def _widths(plan: Plan, age: int) -> tuple[int, ...]:
    """A fractional start covers two cells, and each period adds the reach in both directions."""
    return tuple(
        min(points, 2 + sum(reach) * age) if reach else points
        for points, reach in zip(plan.grid.living().shape, plan.reaches, strict=True)
    )


def _last_age_within(plan: Plan, share: float) -> int:
    """The last age at which the window has at most this share of its final size."""
    limit = share * math.prod(_widths(plan, plan.horizon))
    ages = range(1, plan.horizon + 1)
    return bisect.bisect_right(ages, limit, key=lambda age: math.prod(_widths(plan, age)))
