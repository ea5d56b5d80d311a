"""Sliders for a model's parameters in a notebook, beside its figure."""

import dataclasses
import functools
import io
import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from playjax.analysis.life import Life
from playjax.analysis.run import read_scenario, run_worlds
from playjax.analysis.sweeps.ranges import (
    Range,
    declaration_of,
    has_usual_range,
    ranges_by_entry,
    read_ranges,
    require_number,
)
from playjax.dp import Model
from playjax.dp.array_parameters import Entry
from playjax.dp.bellman import Problem
from playjax.dp.choice import ChoiceRule, choose_rule
from playjax.dp.kernels.plan import knowable_amounts, make_plan
from playjax.dp.model import chain_of, derives_fields, parameter_values, value_of
from playjax.dp.parameters import declarations
from playjax.dp.scenario import Scenario, Worlds
from playjax.dp.traced import trace_model
from playjax.dp.validate import validate_model
from playjax.errors import InputError
from playjax.io.display import as_html

_MOST_SLIDERS = 60
_LEAST_STEPS = 50  # along a slider
_DOTS_PER_INCH = 130
_DIGITS = ".3g"


class Explorer:
    """Sliders, and the run at their values. `explore` makes one; end a cell with it to show it.

    Attributes:
        life: The run that is shown, whose `model` has the sliders' values. It is `None` while
            they give a model that is not valid.
        sliders: The ipywidgets sliders, by parameter.
        widget: The whole, to place in a layout of your own.
    """

    def __init__(
        self, model: Model, ranges: Mapping[str, Range], rule: ChoiceRule, scenario: Scenario
    ) -> None:
        import ipywidgets

        self._model, self._rule, self._scenario = model, rule, scenario
        self._varied = _moved_with(model, {Entry.read(name).name for name in ranges})
        self._changes: dict[str, float] = {}
        self.life: Life | None = self._run()  # so a faulty model raises here
        self.sliders = {name: _slider(model, name, span) for name, span in ranges.items()}
        self._summary = ipywidgets.HTML()
        self._figure = ipywidgets.Image(layout={"max_width": "100%", "height": "auto"})
        controls = ipywidgets.VBox([*self.sliders.values()], layout={"flex": "0 0 25em"})
        shown = ipywidgets.VBox([self._figure, self._summary], layout={"flex": "1 1 24em"})
        self.widget = ipywidgets.Box([controls, shown], layout={"flex_flow": "row wrap"})
        self._draw(self.life)
        for name, slider in self.sliders.items():
            slider.observe(functools.partial(self._on_move, name, ranges[name]), "value")

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options) | {"text/plain": repr(self)}

    def __repr__(self) -> str:
        return f"Sliders for {', '.join(self.sliders)}. They need a running notebook."

    def _on_move(self, name: str, span: Range, change: Any) -> None:
        # Only what was moved is set, so a parameter goes on following another until then.
        shown = float(format(change.new, _DIGITS if span.scale == "log" else ".12g"))
        self._changes[name] = min(max(shown, span.low), span.high)
        # Whatever stops the run, the old figure must not pass for that of the new values.
        self.life, self._figure.layout.visibility = None, "hidden"
        self._summary.value = as_html(["Solving…"])
        try:
            life = self._run()
        except InputError as error:
            self._figure.layout.display = "none"
            self._summary.value = as_html([f"These values cannot be run. {error}"])
        else:
            self._draw(life)
            self.life = life

    def _run(self) -> Life:
        model, scenario = validate_model(self._model.replace(**self._changes)), self._scenario
        with jax.enable_x64(True):
            worlds = scenario.prepare(model, self._rule, None, fields_per_age=1)
            worlds = Worlds(
                _for_any_values(worlds.lived, self._varied),
                worlds.evolved and _for_any_values(worlds.evolved, self._varied),
            )
        return run_worlds(model, self._rule, scenario, worlds, model.focus)

    def _draw(self, life: Life) -> None:
        from playjax.plots import style  # matplotlib is slow to import
        from playjax.plots.life_figure import life_figure

        with style.context():
            life_figure(life).savefig(drawn := io.BytesIO(), format="png", dpi=_DOTS_PER_INCH)
        self._figure.value = drawn.getvalue()
        self._figure.layout.display = self._figure.layout.visibility = None
        self._summary.value = life._repr_html_()


def explore(
    model: Model,
    ranges: Any = None,
    *,
    choice: ChoiceRule | None = None,
    temperature: float | None = None,
    evolved_in: Model | Mapping[str, Any] | None = None,
    prevent: Any = None,
) -> Explorer:
    """Sliders for a model's parameters, in a notebook. It needs the extra `notebooks`.

    The model compiles once. Each move of a slider then solves it again, and redraws its figure.

    Args:
        model: The model.
        ranges: Up to 60 names, or ranges by name, as for `sensitivity`. If not given, there is a
            slider for each number that the model reads, but for sizes, arrays and those that follow
            another. A range is widened to hold the present value. Without one, a slider runs from 0
            to twice that value, or from −1 to 1 if it is 0, within its bounds. A slider for an
            amount, such as a cost, makes each solve slower.

    The other arguments are those of `run`.
    """
    try:
        import ipywidgets  # noqa: F401
    except ImportError:
        raise InputError(
            'explore needs ipywidgets. In the clone, run: pip install ".[notebooks]"'
        ) from None
    model, rule = validate_model(model), choose_rule(choice, temperature)
    scenario = read_scenario(evolved_in, None, prevent, rule)
    return Explorer(model, _slider_ranges(model, ranges), rule, scenario)


def _moved_with(model: Model, names: set[str]) -> set[str]:
    """These parameters and those that follow them; or all, if the user's code may derive some."""
    return {
        name
        for name in declarations(type(model))
        if derives_fields(type(model)) or names & {*chain_of(model, name)}
    }


def _for_any_values(problem: Problem, varied: set[str]) -> Problem:
    """A plan is fitted to the sizes of the moves, so sliders for those need one that allows any."""
    if not problem.model.parameters_in(*knowable_amounts(problem.model)) & varied:
        return problem
    return dataclasses.replace(problem, plan=make_plan(problem.model, known={}))


def _slider_ranges(model: Model, given: Any) -> dict[str, Range]:
    if given is None:
        with jax.enable_x64(True):
            traced = trace_model(model, np.dtype(np.float64))
        read = set().union(*map(traced.parameters_in, traced.methods))
        numbers = (k for k in declarations(type(model)) if isinstance(vars(model)[k], float))
        given = [name for name in numbers if read & _moved_with(model, {name})]
    given = ranges_by_entry(model, given)
    if not 1 <= len(given) <= _MOST_SLIDERS:
        raise InputError(
            f"That is {len(given):,} sliders, and there can be 1 to {_MOST_SLIDERS}. Name the "
            'parameters to vary, as in ["risk", "food[1]"].'
        )
    ranges, wholes = {}, {Entry.read(name).name for name in given}
    for name, own in given.items():
        require_number(model, name, "given a slider")
        if followed := wholes & {*chain_of(model, Entry.read(name).name)[1:]}:
            raise InputError(
                f"{name} follows {min(followed)}, so they cannot both have sliders. Leave one "
                f"out, or set {name} to a number first."
            )
        value = float(value_of(model, name))
        if own is None and not has_usual_range(model, name):
            span = _range_around(model, name, value)
        else:
            span = read_ranges(model, {name: own}, with_sizes=False)[name]
        is_off_scale = {"log": value <= 0, "whole": value % 1, "linear": False}[span.scale]
        scale = "linear" if is_off_scale else span.scale
        ranges[name] = Range(min(span.low, value), max(span.high, value), scale)
    return ranges


def _range_around(model: Model, name: str, value: float) -> Range:
    current, reach = parameter_values(model), abs(value) or 1
    low, high = (current[e] if isinstance(e, str) else e for e in declaration_of(model, name).ends)
    low, high = float(np.max(low)), float(np.min(high))
    return Range(max(value - reach, low), min(value + reach, high), "linear")


def _slider(model: Model, name: str, span: Range) -> Any:
    import ipywidgets

    kind, ends = ipywidgets.FloatSlider, span[:2]
    if span.scale == "log":
        kind, ends = ipywidgets.FloatLogSlider, (math.log10(span.low), math.log10(span.high))
    step = 10.0 ** math.floor(math.log10((ends[1] - ends[0] or 1) / _LEAST_STEPS))
    return kind(
        value=float(value_of(model, name)),
        min=ends[0],
        max=ends[1],
        step=1 if span.scale == "whole" else step,
        description=name,
        tooltip=declaration_of(model, name).meaning or name,
        continuous_update=False,
        readout_format=_DIGITS,
        style={"description_width": f"{max(len(name) + 1, 12)}ch"},
        layout={"width": "auto"},
    )
