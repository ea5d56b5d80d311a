"""The parameter vector: which entry is which, and how it reaches each row of the data.

The optimiser and the sampler work in the unit cube: each entry is one parameter's position, from 0
to 1, along its range. A *world* is one solve of the model: a group, at a node of each covariate.
"""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from playjax.analysis.fitting.fit_data import FitData, Sample
from playjax.analysis.fitting.likelihood import (
    ANIMAL_SD,
    BACKGROUND,
    FOR_EACH_ACTIVITY,
    FREE_TIME,
    OBSERVATION_MODEL,
    OVERDISPERSION,
    ByActivity,
    Spread,
    expected_shares,
    interpolate_rows,
)
from playjax.analysis.sweeps.ranges import Range
from playjax.dp.numerics import add_up

Vector = Float[np.ndarray, " parameters"]
Indices = Int[np.ndarray | Array, "..."]
Numbers = Float[np.ndarray | Array, "..."]


class FreeParameter(NamedTuple):
    """One entry of the parameter vector.

    Attributes:
        base: The parameter of the model, or the setting, that it is or that it belongs to.
        group: `None` if all groups share it.
        covariate: For a slope, its column.
    """

    name: str
    base: str
    group: str | None
    range: Range
    covariate: str | None = None

    @property
    def label(self) -> str:
        return self.name if self.group is None else f"{self.name}[{self.group}]"

    @property
    def shapes_curve(self) -> bool:
        """Whether a change needs the model to be solved again."""
        return self.base not in OBSERVATION_MODEL


def slope_name(name: str, column: str) -> str:
    return f"{name}:{column}"


def names_by_activity(name: str, activities: Sequence[str]) -> list[str]:
    several = name in FOR_EACH_ACTIVITY and len(activities) > 1
    return [f"{name}_{activity}" for activity in activities] if several else [name]


class ParameterLayout:
    """Which entry of the parameter vector is which.

    Attributes:
        groups: The groups' names; `[None]` if the rows are pooled.
        parameters: The entries, in order.
        indices: For each name, the entry that each group uses.
        covariates: The column of each parameter that has one.
        curve_names: The names that the model is solved at.
        search_names: Those, and their slopes.
    """

    def __init__(
        self,
        ranges: Mapping[str, Range],
        separate: Collection[str],
        groups: Sequence[str | None],
        activities: Sequence[str],
        covariates: Mapping[str, str],
    ) -> None:
        self.groups, self.activities, self.covariates = groups, activities, covariates
        self.parameters: list[FreeParameter] = []
        self.indices: dict[str, np.ndarray] = {}
        slopes = {slope_name(*pair): pair for pair in covariates.items()}
        for key, span in ranges.items():
            base, column = slopes.get(key, (key, None))
            for name in names_by_activity(key, activities):
                own = groups if key in separate else [None]
                self.indices[name] = len(self.parameters) + np.arange(len(groups)) % len(own)
                self.parameters += [FreeParameter(name, base, group, span, column) for group in own]
        self.search_names = list(dict.fromkeys(p.name for p in self.parameters if p.shapes_curve))
        self.curve_names = [name for name in self.search_names if name not in slopes]

    @property
    def is_estimated(self) -> Bool[np.ndarray, " parameters"]:
        """False for a fixed setting of the observation model, whose range has no width."""
        return np.array([p.range.low < p.range.high for p in self.parameters])

    @property
    def estimated_count(self) -> int:
        return int(self.is_estimated.sum())

    @property
    def shapes_curve(self) -> Bool[np.ndarray, " parameters"]:
        return np.array([parameter.shapes_curve for parameter in self.parameters])

    def range_of(self, name: str) -> Range:
        return self.parameters[self.indices[name][0]].range

    def to_vector(self, values: Mapping[str, Any]) -> Vector:
        """The vector nearest to these values by base name, with groups alike and no slopes."""
        pairs = ((p.range, 0 if p.covariate else values[p.base]) for p in self.parameters)
        return np.array([position_of(*pair) for pair in pairs])

    def by_activity(self, name: str) -> np.ndarray:
        """The entries of a setting, by group and activity."""
        return np.stack([self.indices[k] for k in names_by_activity(name, self.activities)], 1)


def position_of(span: Range, value: Any) -> Any:
    warp = np.log if span.scale == "log" else np.asarray
    low, at, high = (warp(x) for x in (span.low, np.clip(value, span.low, span.high), span.high))
    return (at - low) / (high - low) if high > low else 0.0


def shifted(share: Any, by: Any) -> Any:
    """A share with `by` added to its log odds. It is the link for covariates."""
    rise = (np if isinstance(by, np.ndarray | float) else jnp).expm1(by)
    return share * (1 + rise) / (1 + share * rise)


class Wiring(NamedTuple):
    """The layout for one sample, as arrays of indices into the vector.

    Attributes:
        low: Each entry's least value, and likewise `high`. Only linear ranges are read from these.
        curve: By world and curve name, the entry of its position; and likewise `slope`.
        node: The covariate's value that goes with each slope; 0 for a name without one.
        worlds: For each row, the worlds that it lies between; and likewise their `weights`.
        free_time_covariate: Each row's value of the covariate of the free time, or 0.
    """

    low: Numbers
    high: Numbers
    curve: Indices
    slope: Indices
    node: Numbers
    worlds: Indices
    weights: Numbers
    free_time: Indices
    free_time_slope: Indices
    free_time_covariate: Numbers
    background: Indices
    overdispersion: Indices
    animal_sd: Indices | None

    def values(self, vector: Any) -> Any:
        return self.low + (self.high - self.low) * vector

    def positions(self, vector: Any) -> Any:
        """Where each world is solved, along the range of each curve name."""
        return shifted(vector[self.curve], self.values(vector)[self.slope] * self.node)

    def budgets(self, curves: Any, sample: Sample) -> ByActivity:
        """Each row's conditional budgets, from each world's by age."""
        pairs = zip(self.worlds.T, self.weights.T, strict=True)
        return add_up(w[:, None] * interpolate_rows(curves, sample, world) for world, w in pairs)

    def shares(self, vector: Any, curves: Any, sample: Sample) -> ByActivity:
        budgets, values = self.budgets(curves, sample), jnp.asarray(self.values(vector))
        rise = values[self.free_time_slope] * self.free_time_covariate
        return expected_shares(
            budgets, shifted(values[self.free_time], rise), values[self.background]
        )

    def spread(self, vector: Any) -> Spread:
        values = self.values(vector)
        animal_sd = None if self.animal_sd is None else values[self.animal_sd]
        return Spread(values[self.overdispersion], animal_sd)


def choose_nodes(layout: ParameterLayout, data: FitData, count: int) -> dict[str, np.ndarray]:
    """For each covariate of the model's parameters, its values; or if they are many, `count`."""
    nodes = {}
    for column in (layout.covariates[k] for k in layout.curve_names if k in layout.covariates):
        values = np.unique(data.sample.covariates[:, list(data.scales).index(column)])
        nodes[column] = (
            values if len(values) <= count else np.linspace(values[0], values[-1], count)
        )
    return nodes


def wire(
    layout: ParameterLayout, sample: Sample, columns: Sequence[str], nodes: Mapping[str, np.ndarray]
) -> Wiring:
    """`columns` name the sample's covariates."""
    by_column = dict(zip(columns, np.asarray(sample.covariates).T, strict=True))
    group, indices = np.asarray(sample.group), layout.indices

    def slope_of(name: str) -> np.ndarray:
        return indices[
            slope_name(name, layout.covariates[name]) if name in layout.covariates else name
        ]

    def by_world(of_name: Any, dtype: type) -> np.ndarray:
        table = [[of_name(name, g, at) for name in layout.curve_names] for g, at in worlds]
        return np.array(table, dtype).reshape(len(worlds), -1)

    settings = [dict(zip(nodes, at, strict=True)) for at in itertools.product(*nodes.values())]
    worlds = list(itertools.product(range(len(layout.groups)), settings))
    between = [(group, np.ones(len(group)))]
    for column, points in nodes.items():
        lower = np.clip(np.searchsorted(points, by_column[column]) - 1, 0, len(points) - 2)
        upper = (by_column[column] - points[lower]) / np.diff(points)[lower]
        between = [
            (world * len(points) + lower + step, weight * share)
            for world, weight in between
            for step, share in enumerate([1 - upper, upper])
        ]
    has_animals = sample.animal is not None
    return Wiring(
        np.array([p.range.low for p in layout.parameters], float),
        np.array([p.range.high for p in layout.parameters], float),
        by_world(lambda name, g, _: indices[name][g], int),
        by_world(lambda name, g, _: slope_of(name)[g], int),
        by_world(lambda name, _, at: at.get(layout.covariates.get(name), 0), float),
        np.stack([world for world, _ in between], 1),
        np.stack([weight for _, weight in between], 1),
        indices[FREE_TIME][group],
        slope_of(FREE_TIME)[group],
        by_column.get(layout.covariates.get(FREE_TIME, ""), np.zeros(len(group))),
        layout.by_activity(BACKGROUND)[group],
        indices[OVERDISPERSION][group],
        layout.by_activity(ANIMAL_SD)[group] if has_animals else None,
    )
