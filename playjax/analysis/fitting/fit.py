"""`fit`: check the request, search, and report."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from playjax.analysis.fitting.curves import Curves, Tangent
from playjax.analysis.fitting.doubts import doubts
from playjax.analysis.fitting.fit_result import Fit
from playjax.analysis.fitting.landscape import USUAL_STEPS, Landscape, Point
from playjax.analysis.fitting.likelihood import (
    BACKGROUND,
    FREE_TIME,
    OBSERVATION_MODEL,
    OVERDISPERSION,
    PARTS_IN_A_ROW,
    Sample,
    activity_of,
    as_observations,
    merged,
    read_maturity,
    rows_as_sample,
    young_rows,
)
from playjax.analysis.fitting.profiles import allowed_drop
from playjax.analysis.fitting.reporting import Request, report
from playjax.analysis.fitting.search import Search
from playjax.analysis.fitting.unknowns import TEMPERATURE, Layout, place_of, read_spans
from playjax.analysis.observations.columns import GROUP
from playjax.analysis.observations.reader import Observations
from playjax.analysis.run import validate_model
from playjax.analysis.sweeps.devices import find_hardware
from playjax.analysis.sweeps.ranges import Range, require_distinct
from playjax.dp import Model, Smooth
from playjax.dp.bellman import prepare
from playjax.dp.choice import USUAL_TEMPERATURE
from playjax.dp.memory import available_memory, bytes_needed
from playjax.dp.parameters import Declaration, read_argument
from playjax.errors import InputError
from playjax.parallel import Progress

MOST_GROUPS = 50


def fit(
    model: Model,
    observations: Any,
    free: Any = (),
    *,
    maturity: float | None = None,
    separate: Sequence[str] | str = (),
    free_time: float | None = None,
    background: float | None = None,
    overdispersion: float | None = None,
    temperature: float = USUAL_TEMPERATURE,
    activity: str | None = None,
    starts: int = 4,
    steps: int = USUAL_STEPS,
    seed: int = 0,
    intervals: bool = True,
    progress: bool = True,
) -> Fit:
    """Fit a model's budget by age to field data, by maximum likelihood, in float64.

    Args:
        model: The model, with every parameter that is not estimated.
        observations: What `read_observations` gives, or anything that it reads.
        free: The parameters to estimate, which may include `"temperature"`: their names, or by name
            `(low, high)`, `(low, high, "log")` or `None` for the model's own range.
        maturity: The age that is step T. Older rows are left out. If not given, ages are steps.
        separate: The estimated names that differ between groups. The rest are shared.
        free_time: Fixes the share of observed time that the model covers.
        background: Fixes the rate of the activity that the model does not explain.
        overdispersion: Fixes the correlation between trials in one row.
        temperature: That of the smooth choice rule, unless it is free.
        activity: The action that was observed; the model's focus, if not given.
        starts: How many climbs to make. With 1, the only one starts at the model's own values.
        steps: The most steps in a climb.
        seed: Fixes where the search looks first.
        intervals: Whether to find 95% intervals.
        progress: Whether a long fit reports on standard error.
    """
    model, temperature = validate_model(model), float(Smooth(temperature).temperature)
    activity = activity_of(model, activity)
    separate = require_distinct([separate] if isinstance(separate, str) else separate)
    starts, steps, seed = (
        read_argument(name, given, Declaration("", low=least, is_size=True))
        for name, given, least in (("starts", starts, 1), ("steps", steps, 1), ("seed", seed, 0))
    )
    data = as_observations(observations, activity, columns={GROUP: GROUP} if separate else None)
    age_of_maturity = read_maturity(maturity, model)
    rows = young_rows(data, age_of_maturity)
    rows = rows if separate else rows.drop(columns=GROUP, errors="ignore")
    groups = _groups(data, rows, separate)
    sample = merged(rows_as_sample(rows, activity, data.counted, model.T / age_of_maturity))
    fixed = {FREE_TIME: free_time, BACKGROUND: background, OVERDISPERSION: overdispersion}
    with jax.enable_x64(True):
        spans = read_spans(model, free, fixed)
        if not data.counted and spans[OVERDISPERSION].high < 1 / PARTS_IN_A_ROW:
            raise InputError(
                "So little overdispersion would treat moments of time as independent trials. "
                "Leave it to be estimated."
            )
        for name in separate:
            if name == TEMPERATURE or name not in spans or fixed.get(name) is not None:
                raise InputError(
                    f"{name} cannot differ between groups. Name free parameters, or an estimated "
                    "free_time, background or overdispersion."
                )
        layout = Layout.of(spans, separate, groups)
        fields = 2 + len(layout.curve_names)
        plan = prepare(model, Smooth(temperature), None, fields_per_age=fields).plan
        plan.action_index(activity)
        room = max(available_memory() / 2 / bytes_needed(plan, fields), 1)
        lanes = int(min(find_hardware(jax.local_devices()[:1]).workers, room))

        curves = Curves(model, {k: spans[k] for k in layout.curve_names}, temperature, activity)
        landscape = Landscape(sample, layout, curves.at, steps)
        first = landscape.settle(_first_place(model, temperature, sample, layout))
        unknowns = int(layout.is_movable.sum())
        drop = allowed_drop(len(rows), unknowns, overdispersion is None) if intervals else None
        with Progress(f"Fitting {model.title()}", progress) as bar:
            found = Search(landscape, lanes, curves.stop, bar).run(first, starts, seed, drop)
        request = Request(model, temperature, activity, data, rows, groups, maturity, seed, drop)
        notices = doubts(landscape, found, curves.soft_slopes() if layout.curve_names[1:] else [])
        return report(request, landscape, found, notices, *_constant_rate(landscape, model, groups))


def check_free(model: Model, free: Any) -> None:
    """Raise now what `fit` would raise about these names and ranges."""
    with jax.enable_x64(True):
        read_spans(model, free, dict.fromkeys([FREE_TIME, BACKGROUND, OVERDISPERSION]))


def _groups(data: Observations, rows: Any, separate: Sequence[str]) -> list[Any]:
    if not separate:
        return [None]
    groups = rows[GROUP].unique().tolist() if GROUP in rows else []
    if not 2 <= len(groups) <= MOST_GROUPS:
        raise InputError(
            f"Separate values need 2 to {MOST_GROUPS} groups before maturity, and {data.source} "
            f"has {len(groups)}. Name the groups' column with --column group=HEADER."
        )
    return groups


def _first_place(model: Model, temperature: float, sample: Sample, layout: Layout) -> np.ndarray:
    rate = np.average(sample.count / sample.trials, weights=sample.weight)
    guesses = {
        FREE_TIME: rate,
        BACKGROUND: rate / 2,
        OVERDISPERSION: 0.01,
        TEMPERATURE: temperature,
    }
    return np.array(
        [
            place_of(span, guesses[name] if name in guesses else getattr(model, name))
            for name, _, span in layout.unknowns
        ]
    )


def _constant_rate(fitted: Landscape, model: Model, groups: list[Any]) -> tuple[Landscape, Point]:
    """The same observation model with no free time, and a background for each group."""
    unknowns = fitted.layout.unknowns
    spans = {u.name: u.span._replace(high=u.span.low) for u in unknowns if u.shapes_curve}
    least, most = map(float, OBSERVATION_MODEL[BACKGROUND].ends)
    spans |= {FREE_TIME: Range(0, 0, "linear"), BACKGROUND: Range(least, most, "linear")}
    spans |= {u.name: u.span for u in unknowns if u.name == OVERDISPERSION}
    separate = {BACKGROUND, *(u.name for u in unknowns if u.group is not None)}
    layout = Layout.of(spans, separate, groups)
    level = Tangent(np.zeros(model.T), np.zeros((model.T, len(layout.curve_names))))
    landscape = Landscape(fitted.sample, layout, lambda _: level)
    return landscape, landscape.settle(_first_place(model, 1, fitted.sample, layout))
