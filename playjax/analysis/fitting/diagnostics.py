"""A fit's notices: what the data cannot tell, and what was assumed, in plain words."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from playjax.analysis.fitting.fit_data import FitData
from playjax.analysis.fitting.layout import ParameterLayout
from playjax.analysis.fitting.likelihood import ANIMAL_SD, BACKGROUND, OVERDISPERSION
from playjax.analysis.fitting.objective import Objective
from playjax.analysis.fitting.optimise import Optimum
from playjax.analysis.observations.columns import AGE, ANIMAL, GROUP

Jacobian = Float[np.ndarray, "rows columns"]

_CLEAR_LEAD = 2  # in AIC
_LEAST_SHARE_OF_YOUTH = 0.2
_FEWEST_ANIMALS = 5
_NOTABLE_GAIN = 1  # in log-likelihood
_AT_BOUND = 1e-3  # of an interval's width
_NO_INFLUENCE = 1e-4
# The part of one column that the others leave unexplained.
_NEARLY_COLLINEAR, _COLLINEAR = 0.03, 1e-4


def diagnose_score(
    own: Mapping[str, Any], rivals: Mapping[str, Mapping[str, Any]], rows: int
) -> Iterator[str]:
    constant, best = rivals["constant"], min(rivals.values(), key=lambda rival: rival["aic"])
    if own["aic"] > constant["aic"] - _CLEAR_LEAD:
        yield (
            f"The model does no better than a {constant['name']}: its AIC is {own['aic']:.1f}, "
            f"against {constant['aic']:.1f}."
        )
    if own["aic"] > best["aic"] - _CLEAR_LEAD and best is not constant:
        yield (
            f"The model explains no more than a {best['name']}: its AIC is {own['aic']:.1f}, "
            f"against {best['aic']:.1f}, and a clear lead is {_CLEAR_LEAD}. So these data are no "
            "evidence for its mechanism."
        )
    if rows < 2 * (count := own["unknowns"]):
        yield f"There are few rows ({rows}) for {count} estimated parameters, so trust little here."


def diagnose_optimum(objective: Objective, optimum: Optimum) -> Iterator[str]:
    layout, influence = objective.layout, objective.influence(optimum.best.vector)
    jacobians = objective.solver.sample_jacobians() if len(layout.curve_names) > 1 else []
    yield from _diagnose_convergence(layout, optimum)
    yield from _diagnose_confounding(layout, optimum, influence, jacobians)
    yield from _diagnose_ranges(layout, optimum, influence)


def diagnose_data(data: FitData, has_maturity: bool) -> Iterator[str]:
    maturity, oldest = data.maturity, data.rows[AGE].max()
    if not has_maturity:
        yield (
            f"No maturity was given, so ages are read as steps, from 0 to T = {maturity:.0f}. "
            "If they are days, months or years, give the age at maturity."
        )
    elif oldest < _LEAST_SHARE_OF_YOUTH * maturity:
        yield (
            f"The oldest age is {oldest:g}, and maturity is {maturity:g}, so the data cover little "
            "of the model's life. Are both in one unit?"
        )
    older = data.observations.rows[AGE].drop(data.rows.index)
    if len(older):
        yield (
            f"The model ends at maturity, {maturity:g}, so {len(older):,} older rows are left out "
            f"(ages {older.min():g} to {older.max():g})."
        )
    rows = data.observations.rows.loc[data.rows.index]
    if data.animals and GROUP in rows and (rows.groupby(ANIMAL)[GROUP].nunique() > 1).any():
        yield "Some animals' names occur in several groups, and count as a new animal in each."
    if data.animals and data.animals < _FEWEST_ANIMALS:
        yield f"There are only {data.animals} animals, so the spread between them is poorly known."
    yield from data.observations.notices


def _diagnose_convergence(layout: ParameterLayout, optimum: Optimum) -> Iterator[str]:
    if not optimum.best.converged:
        yield "The fit did not converge, so do not rely on it. Allow more steps, or more starts."
    unconverged = [
        layout.parameters[index].label
        for index, ends in optimum.intervals.items()
        if not all(end.converged for end in ends)
    ]
    if unconverged:
        yield (
            f"The profile did not converge for {', '.join(unconverged)}, so its interval may be "
            "too narrow."
        )
    gain = optimum.best.log_likelihood - max(p.log_likelihood for p in optimum.local_maxima)
    if gain > _NOTABLE_GAIN:
        yield (
            f"A profile found a peak {gain:.2g} higher in log-likelihood than the search did, so "
            "there may be higher ones. Allow more starts."
        )


def _diagnose_ranges(
    layout: ParameterLayout, optimum: Optimum, influence: Jacobian
) -> Iterator[str]:
    has_influence = _is_nonzero(influence)
    for index in np.flatnonzero(layout.is_estimated).tolist():
        parameter, position = layout.parameters[index], optimum.best.vector[index]
        label, span = parameter.label, parameter.range
        low, high = optimum.intervals.get(index, (None, None))
        if low and high and low.is_open and high.is_open:
            yield (
                f"{label} is flat: the data do not narrow its range, {span}. Do not quote its "
                "estimate."
            )
            continue
        if not low and parameter.shapes_curve and not has_influence[index]:
            yield f"{label} is flat at its estimate: a small change in it moves no row."
            continue
        margin = _AT_BOUND * (high.position - low.position if low and high else 0.01)
        for end, side, bound, gap in (
            (low, "lower", span.low, position),
            (high, "upper", span.high, 1 - position),
        ):
            # No background and no spread are ordinary findings.
            if side == "lower" and parameter.base in (BACKGROUND, OVERDISPERSION, ANIMAL_SD):
                continue
            if gap <= margin:
                yield (
                    f"{label} is at its {side} bound, {bound:g}, so its interval is only a rough "
                    "guide."
                )
            elif end and end.is_open:
                yield (
                    f"The data set no {side} limit on {label}: its interval stops at its bound, "
                    f"{bound:g}."
                )


def _diagnose_confounding(
    layout: ParameterLayout, optimum: Optimum, influence: Jacobian, jacobians: Sequence[np.ndarray]
) -> Iterator[str]:
    estimated = np.flatnonzero(layout.is_estimated).tolist()
    sets = _find_collinear_sets(influence, estimated, _NEARLY_COLLINEAR)
    if optimum.intervals:  # on one step of a rough likelihood, distinct parameters can act alike
        unbounded = {
            n for n, (low, high) in optimum.intervals.items() if low.is_open or high.is_open
        }
        sets = {members for members in sets if unbounded.intersection(members)}
    # Where the likelihood is level nothing has influence, so look for collinear pairs elsewhere.
    for pair in itertools.combinations(range(len(layout.curve_names)), 2):
        acting = [jacobian for jacobian in jacobians if _is_nonzero(jacobian)[list(pair)].all()]
        if len(acting) > 1 and all(_find_collinear_sets(j, pair, _COLLINEAR) for j in acting):
            one, other = (layout.indices[layout.curve_names[n]].tolist() for n in pair)
            sets.add(tuple(sorted({*one, *other})))
    for members in sorted(sets):
        if not any(set(other) < set(members) for other in sets):
            *others, last = (layout.parameters[index].label for index in members)
            yield (
                f"{', '.join(others)} and {last} are confounded: a change in one can be undone by "
                "the rest, so the data tell only a combination of them. Fix one, or quote none "
                "alone."
            )


def _is_nonzero(jacobian: Jacobian) -> Bool[np.ndarray, " columns"]:
    return np.linalg.norm(jacobian, axis=0) > _NO_INFLUENCE


def _find_collinear_sets(
    jacobian: Jacobian, among: Iterable[int], tolerance: float
) -> set[tuple[int, ...]]:
    """Small sets of columns in which one is a combination of the others."""
    is_nonzero, norms = _is_nonzero(jacobian), np.linalg.norm(jacobian, axis=0)
    units = {index: jacobian[:, index] / norms[index] for index in among if is_nonzero[index]}

    def is_explained(index: int, others: list[int]) -> bool:
        basis = np.column_stack([np.zeros(len(jacobian)), *(units[other] for other in others)])
        residual = basis @ np.linalg.lstsq(basis, units[index], 1e-8)[0] - units[index]
        return bool(np.linalg.norm(residual) < tolerance)

    sets = set()
    for index in units:
        others = [other for other in units if other != index]
        if is_explained(index, others):
            for other in sorted(others, key=lambda other: abs(units[other] @ units[index])):
                if is_explained(index, fewer := [o for o in others if o != other]):
                    others = fewer
            sets.add(tuple(sorted([index, *others])))
    return sets
