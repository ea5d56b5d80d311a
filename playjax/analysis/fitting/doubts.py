"""What the data cannot tell, in plain words."""

import itertools
from collections.abc import Iterator

import numpy as np

from playjax.analysis.fitting.landscape import Landscape
from playjax.analysis.fitting.likelihood import BACKGROUND, OVERDISPERSION
from playjax.analysis.fitting.search import Found

_AT_BOUND = 1e-3  # of an interval's width
_NO_INFLUENCE = 1e-4
_NEARLY_ALIKE, _ALIKE = 0.03, 1e-4  # the part of one influence that others cannot mimic


def doubts(landscape: Landscape, found: Found, soft_slopes: list[np.ndarray]) -> list[str]:
    return [
        *_of_convergence(landscape, found),
        *_of_confounding(landscape, found, soft_slopes),
        *_of_ranges(landscape, found),
    ]


def _of_convergence(landscape: Landscape, found: Found) -> Iterator[str]:
    if not found.best.converged:
        yield "The fit did not converge, so do not rely on it. Allow more steps, or more starts."
    unknowns = landscape.layout.unknowns
    unsure = [
        unknowns[n].label for n, ends in found.ends.items() if not all(e.converged for e in ends)
    ]
    if unsure:
        yield (
            f"The profile did not converge for {', '.join(unsure)}, so its interval may be too "
            "narrow."
        )
    heights, agreeing = [peak.height for peak in found.peaks], found.agreeing
    remedy = "Try another seed, more starts or a higher temperature."
    if not agreeing:
        yield (
            "A profile found a higher peak than any start did. The likelihood is rough, so the "
            f"intervals may leave out other peaks. {remedy}"
        )
    elif agreeing < len(heights):
        risk = " With several free parameters, the intervals may then leave out a peak as good."
        yield (
            f"The starts did not agree: {agreeing} of {len(heights)} reached the best fit, and the "
            f"worst ended {found.best.height - min(heights):.3g} lower in log-likelihood."
            f"{risk * (int(landscape.layout.shapes_curve.sum()) > 1)} {remedy}"
        )


def _of_ranges(landscape: Landscape, found: Found) -> Iterator[str]:
    acts = _acts(landscape.influence(found.best.place))
    for index in np.flatnonzero(landscape.layout.is_movable).tolist():
        unknown, place = landscape.layout.unknowns[index], found.best.place[index]
        label, span = unknown.label, unknown.span
        low, high = found.ends.get(index, (None, None))
        if low and high and low.is_open and high.is_open:
            yield (
                f"{label} is flat: the data do not narrow its range, {span}. Do not quote its "
                "estimate."
            )
            continue
        if not low and unknown.shapes_curve and not acts[index]:
            yield f"{label} is flat at its estimate: a small change in it moves no row."
            continue
        margin = _AT_BOUND * (high.place - low.place if low and high else 0.01)
        for end, side, bound, gap in (
            (low, "lower", span.low, place),
            (high, "upper", span.high, 1 - place),
        ):
            # No background and no overdispersion are ordinary findings.
            if side == "lower" and unknown.name in (BACKGROUND, OVERDISPERSION):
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


def _of_confounding(
    landscape: Landscape, found: Found, soft_slopes: list[np.ndarray]
) -> Iterator[str]:
    layout = landscape.layout
    movable = np.flatnonzero(layout.is_movable)
    sets = _mimics(landscape.influence(found.best.place), movable, _NEARLY_ALIKE)
    if found.ends:  # on one stair of a rough likelihood, unknowns that differ can act alike
        sets = {some for some in sets if any(end.is_open for n in some for end in found.ends[n])}
    # On level ground nothing has influence, so see also which pairs act alike wherever they act.
    for pair in itertools.combinations(range(len(layout.curve_names)), 2):
        acting = [slopes for slopes in soft_slopes if _acts(slopes)[list(pair)].all()]
        if len(acting) > 1 and all(_mimics(slopes, np.array(pair), _ALIKE) for slopes in acting):
            places = [layout.places[layout.curve_names[n]].tolist() for n in pair]
            sets |= {tuple(sorted({*places[0], *places[1]}))}
    for members in sorted(sets):
        if not any(set(other) < set(members) for other in sets):
            *others, last = (layout.unknowns[index].label for index in members)
            yield (
                f"{', '.join(others)} and {last} are confounded: a change in one can be undone by "
                "the rest, so the data tell only a combination of them. Fix one, or quote none "
                "alone."
            )


def _acts(columns: np.ndarray) -> np.ndarray:
    return np.linalg.norm(columns, axis=0) > _NO_INFLUENCE


def _mimics(columns: np.ndarray, among: np.ndarray, tolerance: float) -> set[tuple[int, ...]]:
    """Small sets of unknowns in which the others can mimic one's influence."""
    among = among[_acts(columns)[among]]
    units = dict(
        zip(among, (columns[:, among] / np.linalg.norm(columns[:, among], axis=0)).T, strict=True)
    )

    def left_over(index: int, others: list[int]) -> float:
        basis = np.column_stack([np.zeros(len(columns)), *(units[other] for other in others)])
        return float(
            np.linalg.norm(basis @ np.linalg.lstsq(basis, units[index], 1e-8)[0] - units[index])
        )

    sets = set()
    for index in among:
        others = [other for other in among if other != index]
        if left_over(index, others) < tolerance:
            for other in sorted(others, key=lambda other: abs(units[other] @ units[index])):
                if left_over(index, fewer := [o for o in others if o != other]) < tolerance:
                    others = fewer
            sets.add(tuple(sorted([index, *others])))
    return sets
