"""`gradient`: how one output changes with each parameter, and how far to trust that."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from playjax.analysis.derivatives import (
    Target,
    choose_parameters,
    derivatives,
    differences,
    read_target,
)
from playjax.analysis.record import provenance
from playjax.analysis.run import validate_model
from playjax.dp import Model, Smooth, SplitTies
from playjax.dp.choice import USUAL_TEMPERATURE
from playjax.io import formats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DERIVATIVE, WHOLE_STEP = "derivative", "whole step"

# A slope disagrees with its check if they differ by over this fraction of the larger, unless over
# the check's own step that comes to a negligible fraction of the output.
_CHECK_TOLERANCE, _NEGLIGIBLE = 0.2, 1e-6
_NOTABLE_SMOOTHING_BIAS = 0.05


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Gradient(Mapping[str, float]):
    """An output's slope in each parameter, by name. `gradient` makes one.

    Attributes:
        output: What was differentiated.
        smooth: Its value under smooth choice.
        exact: Its value under exact choice, with ties split.
        table: A row for each parameter, the greatest elasticity first: its `value`, `slope`,
            `elasticity` and `method`. A whole step also has its `step`, and the slopes `below` and
            `above`. A check adds the `exact` model's slope, and whether the two `agree`.
        notices: What a reader of the slopes should know, one line each.
    """

    model: Model
    temperature: float
    output: str
    age: int | None
    smooth: float
    exact: float
    table: pd.DataFrame
    notices: tuple[str, ...]

    def __getitem__(self, name: str) -> float:
        return float(self.table["slope"].to_dict()[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.table.index)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def _output_label(self) -> str:
        return self.output if self.age is None else f"{self.output} at t = {self.age}"

    def summary(self) -> dict[str, Any]:
        """The slopes and their provenance, as `playjax grad --json` prints them."""
        plain = self.table.astype(object).where(self.table.notna(), None)
        steps = plain.loc[plain["method"] == WHOLE_STEP, ["step", "below", "above"]]
        checks = plain[["exact", "agree"]].to_dict("index") if "agree" in plain else None
        figures = {
            self.output: self.smooth,
            "gradient": plain["slope"].to_dict(),
            "elasticity": plain["elasticity"].to_dict(),
            "method": plain["method"].to_dict(),
            "whole_steps": steps.to_dict("index"),
            "check": checks,
            "exact": formats.nan_to_none(self.exact),
            "output": self.output,
            "age": self.age,
            "temperature": self.temperature,
            "notices": list(self.notices),
        }
        return figures | provenance(self.model, Smooth(self.temperature), formats.GRADIENT_SUMMARY)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw a tornado plot of the elasticities."""
        from playjax.plots.tornado import plot_elasticities

        return plot_elasticities(self.table, self._output_label, self.smooth, ax)

    def __repr__(self) -> str:
        shown = self.table.drop(columns="step").dropna(axis=1, how="all")
        if "agree" in shown:
            shown["agree"] = shown["agree"].map({True: "yes", False: "NO"})
        table = shown.reset_index().to_string(index=False, na_rep="", float_format="{:.4g}".format)
        heading = (
            f"{self.model.title()}: {Smooth(self.temperature)}\n{self._output_label} is "
            f"{self.smooth:.6g}, against {self.exact:.6g} under exact choice."
        )
        notices = "\n".join(f"Notice: {notice}" for notice in self.notices)
        return "\n\n".join(filter(None, [heading, table, notices]))


def gradient(
    model: Model,
    parameters: Sequence[str] | str | None = None,
    *,
    output: str | None = None,
    age: int | str | None = None,
    temperature: float | str = USUAL_TEMPERATURE,
    check: bool = False,
) -> Gradient:
    """How an output changes with each parameter, as the animal adapts its policy. In float64.

    Args:
        model: The model.
        parameters: Their names. If not given, every number that the model reads, except those that
            follow another.
        output: `"value"`, `"log_value"`, an action, `"no_payoff"`, or with `age` an output by age
            of `sweep`. The model's focus if not given, or else its value.
        age: The t at which to read an output by age.
        temperature: The temperature of the smooth choice rule.
        check: Also take finite differences of the exact model, and flag disagreement.
    """
    model, rule = validate_model(model), Smooth(temperature)
    target = read_target(model, output, age)
    smoothness, notices = choose_parameters(model, parameters)
    names = list(smoothness)
    whole_steps = {name: kind.step for name, kind in smoothness.items() if kind.step}
    smooth, slopes = derivatives(model, rule, target, [n for n in names if n not in whole_steps])
    table = differences(model, rule, target, whole_steps).reindex(names)
    table["slope"] = table["slope"].fillna(pd.Series(slopes, dtype=float))
    table.insert(0, "value", [float(getattr(model, name)) for name in names])
    elasticity = table["slope"] * table["value"] / (abs(smooth) or np.nan)
    table.insert(2, "elasticity", elasticity + 0.0)  # the sum turns -0.0 into 0.0
    table.insert(3, "method", [WHOLE_STEP if name in whole_steps else DERIVATIVE for name in names])

    exact = float(target.measure(model, SplitTies(), {})[0])
    scale = max(abs(exact), target.least_scale)
    if not abs(smooth - exact) <= _NOTABLE_SMOOTHING_BIAS * scale:  # as well if exact is NaN
        notices.insert(
            0,
            f"Smooth choice moves {target.output.name} from {exact:.3g} to {smooth:.3g}, so these "
            "slopes may not be the exact model's. Try a lower temperature, and the check.",
        )
    if whole_steps:
        notices.append(
            f"For {', '.join(whole_steps)} a derivative would be one-sided or missing, so the "
            "slope is a difference over one whole step below and one above, where those exist."
        )
    if check:
        table = _check_slopes(model, target, table, scale)
        if not table["agree"].all():
            notices.append(
                f"The exact model disagrees on {', '.join(table.index[~table['agree']])}. It may "
                "bend sharply here, or have ties that smooth choice settles in its own way."
            )
    table = table.sort_values("elasticity", key=abs, ascending=False, kind="stable")
    table = table.rename_axis("parameter")
    temperature, output = float(rule.temperature), target.output.name
    return Gradient(model, temperature, output, target.age, smooth, exact, table, tuple(notices))


def _check_slopes(model: Model, target: Target, table: pd.DataFrame, scale: float) -> pd.DataFrame:
    """The table with the exact model's finite differences, and whether each agrees."""
    small_steps = (0.03 * table["value"].abs()).replace(0, 1e-3)
    exact = differences(model, SplitTies(), target, dict(table["step"].fillna(small_steps)))
    gap = abs(exact["slope"] - table["slope"])
    is_close = gap <= _CHECK_TOLERANCE * np.fmax(abs(exact["slope"]), abs(table["slope"]))
    is_negligible = gap * exact["step"] <= _NEGLIGIBLE * scale
    return table.assign(exact=exact["slope"], agree=is_close | is_negligible)
