"""`Gradient`: its table, its printed forms and its figure."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from playjax.analysis.record import provenance
from playjax.dp import Model, Smooth
from playjax.dp.model import names_within, value_of
from playjax.dp.scenario import Scenario
from playjax.errors import InputError
from playjax.io import formats
from playjax.io.display import Displayed, NumberTable
from playjax.io.files import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DERIVATIVE, WHOLE_STEP, NOT_FINITE = "derivative", "whole step", "not finite"


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Gradient(Displayed, Mapping[str, Any]):
    """An output's slope in each parameter, by name. `gradient` makes one.

    Each entry of an array or a list by age is a key, such as `"food[2]"`. The name alone gives the
    array of their slopes.

    Attributes:
        output: What was differentiated.
        smooth: Its value under smooth choice.
        exact: Its value under exact choice, with ties split. For a game or a rule of thumb, which
            have no such choice, it is `smooth`.
        table: A row for each parameter, the greatest elasticity first: its `value`, `slope`,
            `elasticity` and `method`. A whole step also has its `step`, and the slopes `below` and
            `above`. A slope that is infinite or undefined has the method `"not finite"`, and a
            notice. A check adds the `exact` model's slope, and whether the two `agree`,
            which is `None` where the check cannot be made.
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
    scenario: Scenario = dataclasses.field(default_factory=Scenario)
    at_equilibrium: bool = False

    @property
    def title(self) -> str:
        """The model, any other world, ban or equilibrium, and the choice rule."""
        about = self.scenario.describe(self.model) + "; at equilibrium" * self.at_equilibrium
        rule = "" if self.scenario.policy else f": {Smooth(self.temperature)}"
        return f"{self.model.title()}{about}{rule}"

    def __getitem__(self, name: str) -> Any:
        try:
            names = names_within(self.model, name)
        except InputError as error:
            raise KeyError(str(error)) from None
        slopes = np.array([self.table["slope"][each] for each in names])
        shape = np.shape(value_of(self.model, name))
        return slopes.reshape(shape) if shape else slopes.item()

    def __iter__(self) -> Iterator[str]:
        return iter(self.table.index)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def _output_label(self) -> str:
        return self.output if self.age is None else f"{self.output} at t = {self.age}"

    def printable_table(self) -> pd.DataFrame:
        """`table`, with words where a slope that is not finite would leave a blank."""
        is_missing = self.table["method"] == NOT_FINITE
        shown = self.table.astype({"slope": object, "elasticity": object})
        shown.loc[is_missing, ["slope", "elasticity"]] = NOT_FINITE
        return shown if is_missing.any() else self.table

    def summary(self) -> dict[str, Any]:
        """The slopes and their provenance, as `playjax grad --json` prints them.

        Format 1 has the output's smooth value under its own name, and then `gradient`,
        `elasticity`, `method`, `whole_steps`, `check`, `exact`, `output`, `age`, `temperature`,
        `notices` and the model's settings.
        """
        finite = self.table.replace([np.inf, -np.inf], np.nan)
        plain = finite.astype(object).where(finite.notna(), None)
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
        figures |= {"equilibrium": True} if self.at_equilibrium else {}
        rule, form = Smooth(self.temperature), formats.GRADIENT_SUMMARY
        return figures | provenance(self.model, rule, form, scenario=self.scenario)

    def plot(self, path: PathLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw a tornado plot of the elasticities; and save that, if given a `path`."""
        from playjax.plots import frame  # matplotlib is slow to import
        from playjax.plots.tornado import plot_elasticities

        path = frame.figure_path(path)
        return frame.save_axes(
            plot_elasticities(self.table, self._output_label, self.smooth, ax), path
        )

    def _sections(self) -> list[Any]:
        shown = self.printable_table().drop(columns="step")
        if "agree" in shown:
            shown["agree"] = shown["agree"].map({True: "yes", False: "NO", None: "unchecked"})
        shown = shown.dropna(axis=1, how="all")
        against = f", against {self.exact:.6g} under exact choice"
        against = "" if self.at_equilibrium or self.scenario.policy else against
        heading = f"{self.title}\n{self._output_label} is {self.smooth:.6g}{against}."
        return [heading, NumberTable(shown.reset_index())]
