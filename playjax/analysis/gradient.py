"""`gradient`: how one output changes with each parameter, and how far to trust that."""

import dataclasses
import math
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

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT = 1
DERIVATIVE, WHOLE_STEP = "derivative", "whole step"

# An entry disagrees with its check if they differ by this part of the larger, and over the check's
# own step that comes to more than this part of the output.
_AGREEMENT, _NEGLIGIBLE = 0.2, 1e-6
_NOTABLE_DISTORTION = 0.05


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
    def subject(self) -> str:
        return self.output if self.age is None else f"{self.output} at t = {self.age}"

    def summary(self) -> dict[str, Any]:
        """The slopes and their provenance, as `playjax grad --json` prints them."""
        plain = self.table.astype(object).where(self.table.notna(), None)
        steps = plain.loc[plain["method"] == WHOLE_STEP, ["step", "below", "above"]]
        checks = plain[["exact", "agree"]].to_dict("index") if "agree" in plain else None
        return {
            self.output: self.smooth,
            "gradient": plain["slope"].to_dict(),
            "elasticity": plain["elasticity"].to_dict(),
            "method": plain["method"].to_dict(),
            "whole_steps": steps.to_dict("index"),
            "check": checks,
            "exact": self.exact if math.isfinite(self.exact) else None,
            **{key: getattr(self, key) for key in ("output", "age", "temperature")},
            "notices": list(self.notices),
        } | provenance(self.model, Smooth(self.temperature), FORMAT)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw a tornado plot of the elasticities."""
        from playjax.plots.gradients import plot_tornado

        return plot_tornado(self, ax)

    def __repr__(self) -> str:
        shown = self.table.drop(columns="step").dropna(axis=1, how="all")
        if "agree" in shown:
            shown["agree"] = shown["agree"].map({True: "yes", False: "NO"})
        table = shown.reset_index().to_string(index=False, na_rep="", float_format="{:.4g}".format)
        heading = (
            f"{self.model.title()}: {Smooth(self.temperature)}\n{self.subject} is "
            f"{self.smooth:.6g}, against {self.exact:.6g} under exact choice."
        )
        notices = "\n".join(f"Notice: {notice}" for notice in self.notices)
        return "\n\n".join(filter(None, [heading, table, notices]))


def gradient(
    model: Model,
    parameters: Sequence[str] | str | None = None,
    *,
    output: str | None = None,
    age: int | None = None,
    temperature: float = USUAL_TEMPERATURE,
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
        temperature: That of the smooth choice rule.
        check: Also take finite differences of the exact model, and flag disagreement.
    """
    model, rule = validate_model(model), Smooth(temperature)
    target = read_target(model, output, age)
    kinds, notices = choose_parameters(model, parameters)
    stepped = {name: kind.step for name, kind in kinds.items() if kind.step}
    smooth, slopes = derivatives(model, rule, target, [k for k in kinds if k not in stepped])
    table = differences(model, rule, target, stepped).reindex(list(kinds))
    table["slope"] = table["slope"].fillna(pd.Series(slopes, dtype=float))
    table.insert(0, "value", [float(getattr(model, name)) for name in kinds])
    table.insert(2, "elasticity", table["slope"] * table["value"] / (abs(smooth) or np.nan) + 0.0)
    table.insert(3, "method", [WHOLE_STEP if name in stepped else DERIVATIVE for name in kinds])

    exact = float(target.measure(model, SplitTies(), {})[0])
    notices = [*_distortion(target, smooth, exact), *notices]
    if stepped:
        notices.append(
            f"For {', '.join(stepped)} a derivative would be one-sided or missing, so the slope is "
            "a difference over one whole step below and one above, where those exist."
        )
    if check:
        small = {name: stepped.get(name) or _small_step(model, name) for name in kinds}
        found = differences(model, SplitTies(), target, small)
        gap, larger = (
            abs(found["slope"] - table["slope"]),
            np.fmax(abs(found["slope"]), abs(table["slope"])),
        )
        is_slight = gap * found["step"] <= _NEGLIGIBLE * max(abs(exact), target.least_scale)
        table = table.assign(exact=found["slope"], agree=(gap <= _AGREEMENT * larger) | is_slight)
        if not table["agree"].all():
            notices.append(
                f"The exact model disagrees on {', '.join(table.index[~table['agree']])}. It may "
                "bend sharply here, or have ties that smooth choice settles in its own way."
            )
    order = table["elasticity"].abs().sort_values(ascending=False, kind="stable").index
    table = table.loc[order].rename_axis("parameter")
    theta, name = float(rule.temperature), target.output.name
    return Gradient(model, theta, name, target.age, smooth, exact, table, tuple(notices))


def _small_step(model: Model, name: str) -> float:
    return 0.03 * abs(float(getattr(model, name))) or 1e-3


def _distortion(target: Target, smooth: float, exact: float) -> list[str]:
    if abs(smooth - exact) <= _NOTABLE_DISTORTION * max(abs(exact), target.least_scale):
        return []
    return [
        f"Smooth choice moves {target.output.name} from {exact:.3g} to {smooth:.3g}, so these "
        "slopes may not be the exact model's. Try a lower temperature, and the check."
    ]
