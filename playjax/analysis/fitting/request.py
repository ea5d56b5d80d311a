"""What a fit and a posterior share: reading their arguments, and making the objective."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from playjax.analysis.fitting.curves import CurveSolver
from playjax.analysis.fitting.fit_data import PARTS_IN_A_ROW, FitData, read_fit_data
from playjax.analysis.fitting.free_parameters import (
    TEMPERATURE,
    read_free,
    read_free_ranges,
    read_separate,
    require_valid,
)
from playjax.analysis.fitting.layout import ParameterLayout, Vector, choose_nodes, slope_name, wire
from playjax.analysis.fitting.likelihood import (
    ANIMAL_SD,
    BACKGROUND,
    FREE_TIME,
    OBSERVATION_MODEL,
    OVERDISPERSION,
)
from playjax.analysis.fitting.objective import Objective
from playjax.analysis.observations.columns import GROUP
from playjax.analysis.record import provenance
from playjax.analysis.sweeps.ranges import Range
from playjax.analysis.titles import title_without
from playjax.dp import Model, Smooth
from playjax.dp.forward import notices_of_edges
from playjax.dp.model import value_of
from playjax.dp.parameters import read_count
from playjax.dp.scenario import Scenario
from playjax.dp.validate import validate_model
from playjax.errors import InputError
from playjax.io.formats import Format

_MOST_GROUPS, _MOST_WORLDS = 50, 250


class FitRequest(NamedTuple):
    """A model joined to data. `nodes` are the values of each covariate at which it is solved."""

    model: Model
    temperature: float
    data: FitData
    lived: list[str]
    nodes: dict[str, np.ndarray]
    objective: Objective

    @property
    def layout(self) -> ParameterLayout:
        return self.objective.layout

    @property
    def title(self) -> str:
        names = [name for name in self.layout.curve_names if name != TEMPERATURE]
        return title_without(self.model, [name for name in names if name not in self.lived])

    def describe(self, temperature: float, stored_format: Format) -> dict[str, Any]:
        """How the model was joined to the data, as plain JSON values."""
        data, origin = self.data, provenance(self.model, Smooth(temperature), stored_format)
        covariates = {
            name: {"column": column, "mean": data.scales[column][0], "sd": data.scales[column][1]}
            | {"range": [0, 1, "linear"] if name == FREE_TIME else list(self.layout.range_of(name))}
            for name, column in self.layout.covariates.items()
        }
        return {
            "title": self.title,
            "activity": list(data.activities) if len(data.activities) > 1 else data.activities[0],
            "maturity": data.maturity,
            "animals": data.animals,
            "lived": self.lived,
            "covariates": covariates,
            "source": data.observations.source,
            "data_digest": data.digest,
            "settings": origin.pop("parameters"),
            **origin,
        }

    def initial_vector(self) -> Vector:
        """The model's own values, and an observation model that gives about the mean rate."""
        sample, names = self.data.sample, self.layout.curve_names
        rates = np.mean(sample.successes / sample.trials[:, None], 0)
        values = {FREE_TIME: rates.sum(), BACKGROUND: rates.min() / 2, OVERDISPERSION: 0.01}
        values |= {ANIMAL_SD: 0.3, TEMPERATURE: self.temperature}
        values |= {name: value_of(self.model, name) for name in names if name != TEMPERATURE}
        return self.layout.to_vector(values)

    def check_worlds(self, vector: Vector) -> list[str]:
        """Raise if the model is not valid at these estimates; and say if the grid shapes it."""
        layout, notices = self.layout, list[str]()
        for positions in np.unique(self.objective.wiring.positions(vector), axis=0):
            pairs = zip(layout.curve_names, positions, strict=True)
            values = {name: float(layout.range_of(name).at(at)) for name, at in pairs}
            rule = Smooth(values.pop(TEMPERATURE, self.temperature))
            require_valid(self.model, values)
            if not notices:
                evolved = self.model.replace(**{k: values[k] for k in values.keys() - self.lived})
                scenario = Scenario(evolved if self.lived else None)
                worlds = scenario.prepare(self.model.replace(**values), rule, None)
                notices = notices_of_edges(worlds.problem())
        return notices


def read_request(
    model: Model,
    observations: Any,
    free: Any,
    *,
    fixed: Mapping[str, Any],
    maturity: Any,
    separate: Any,
    lived: Any,
    covariates: Any,
    nodes: Any,
    random: Any,
    temperature: Any,
    activity: Any,
    devices: Any = None,
) -> FitRequest:
    """The arguments are those of `fit`. Call it under float64. It solves nothing."""
    model, temperature = validate_model(model), float(Smooth(temperature).temperature)
    if not isinstance(covariates := covariates or {}, Mapping):
        raise InputError('covariates takes a column by parameter, as in {"y_z": "rain"}.')
    covariates = {name: str(column) for name, column in covariates.items()}
    for name in covariates.keys() & {TEMPERATURE, *OBSERVATION_MODEL} - {FREE_TIME}:
        raise InputError(f"{name} cannot have a covariate. Name free_time, or one of the model's.")
    lived = read_separate(model, lived)
    for name in set(lived) & {TEMPERATURE, *OBSERVATION_MODEL}:
        raise InputError(f"{name} is not part of the world, so it cannot be lived. Use separate.")
    slopes = [slope_name(*pair) for pair in covariates.items()]
    separate = read_separate(model, separate, slopes)
    separate += [name for name in lived if name not in (*covariates, *separate)]
    data = read_fit_data(
        model,
        observations,
        activity,
        maturity,
        by_group=bool(separate),
        covariates=list(covariates.values()),
        random=bool(random),
    )
    free = read_free(free)
    free |= {k: None for k in (*covariates, *lived) if k != FREE_TIME and k not in free}
    ranges = read_free_ranges(model, free, fixed, covariates)
    if not data.animals:
        if ANIMAL_SD in (*free, *separate) or fixed.get(ANIMAL_SD) not in (None, 0):
            raise InputError(
                "animal_sd needs several animals, and one with several rows. Name their column "
                "with --column animal=HEADER, or leave it out."
            )
        del ranges[ANIMAL_SD]
    _require_estimable(data, ranges, separate, fixed)
    groups = _read_groups(data) if separate else [None]
    layout = ParameterLayout(ranges, separate, groups, data.activities, covariates)
    points = choose_nodes(layout, data, read_count("nodes", nodes, 2))
    if (count := len(groups) * np.prod([len(each) for each in points.values()])) > _MOST_WORLDS:
        raise InputError(
            f"These groups and covariates need {count:,.0f} solves at each step, and the limit is "
            f"{_MOST_WORLDS}. Give fewer nodes, groups or covariates."
        )
    curve_ranges = {name: ranges[name] for name in layout.curve_names}
    solver = CurveSolver(model, curve_ranges, temperature, data.activities, lived, devices)
    sample = data.sample.merge_duplicates()
    objective = Objective(sample, layout, wire(layout, sample, list(data.scales), points), solver)
    return FitRequest(model, temperature, data, lived, points, objective)


def _read_groups(data: FitData) -> list[str | None]:
    groups = data.rows[GROUP].unique().tolist() if GROUP in data.rows else []
    if not 2 <= len(groups) <= _MOST_GROUPS:
        raise InputError(
            f"Separate values need 2 to {_MOST_GROUPS} groups before maturity, and "
            f"{data.observations.source} has {len(groups)}. Name the groups' column with --column "
            "group=HEADER."
        )
    return groups


def _require_estimable(
    data: FitData, ranges: Mapping[str, Range], separate: Sequence[str], fixed: Mapping[str, Any]
) -> None:
    if not data.observations.counted and ranges[OVERDISPERSION].high < 1 / PARTS_IN_A_ROW:
        raise InputError(
            "So little overdispersion would treat moments of time as independent trials. "
            "Leave it to be estimated."
        )
    for name in separate:
        if name == TEMPERATURE or name not in ranges or fixed.get(name) is not None:
            raise InputError(
                f"{name} cannot differ between groups. Name free parameters, or an estimated "
                "setting of the observation model."
            )
