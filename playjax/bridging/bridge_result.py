"""What crossing the bridge found. All of it is computed from the saved stretches."""

import dataclasses
import functools
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from playjax.bridging.diagnosis import surprises
from playjax.bridging.ecology import ACTIVITIES, Ecology, has_starved, payoff_of
from playjax.bridging.lives import MEASURING, shuffled
from playjax.bridging.model import model_of
from playjax.bridging.planning import SCHEDULES, Planning
from playjax.bridging.rates import MEASURES, rates_of, too_noisy
from playjax.bridging.settings import ecology_of
from playjax.dp import Model
from playjax.experiments.verdict import difference
from playjax.io.files import PathLike
from playjax.io.formats import nan_to_none

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TAILS = (0.025, 0.025)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Bridge:
    """Measured rates, the schedule that they call for, and how it fared. `bridge` makes one.

    Attributes:
        stretches: A row for each stretch of each life; docs/bridge.md has its columns.
    """

    stretches: pd.DataFrame
    _header: dict[str, Any]

    @functools.cached_property
    def rates(self) -> pd.DataFrame:
        """Each activity's gain, intake and harm by level of competence, with 95% intervals."""
        return rates_of(self._lives(MEASURING))

    @property
    def model(self) -> Model:
        """The dynamic programme, which any of the engine's tools can take."""
        return self._planning.model

    @property
    def schedule(self) -> xr.DataArray:
        """The best activity, by age, energy and competence; `"none"` where all is lost."""
        return self._planning.table

    @functools.cached_property
    def payoffs(self) -> pd.DataFrame:
        """Those realised, with a row for each fresh seed and a column for each schedule."""
        lives = {name: self._lives(name).groupby("seed") for name in SCHEDULES}
        return pd.DataFrame(
            {
                name: {seed: payoff_of(self._ecology, life) for seed, life in each}
                for name, each in lives.items()
            }
        ).rename_axis("seed")

    @functools.cached_property
    def map(self) -> xr.DataArray:
        """By danger and lifespan, the share that the freedom to play adds to the model's payoff."""
        return self._planning.where_play_pays()

    @property
    def notices(self) -> list[str]:
        noisy = too_noisy(self.rates)
        return [
            *["A quick run is too small to learn anything from."] * self._design["quick"],
            *[f"Too noisy to support the model: {'; '.join(noisy)}."] * bool(noisy),
        ]

    def summary(self) -> dict[str, Any]:
        """The results, as `playjax bridge --json` prints them."""
        schedules = {name: self._summary_of(name) for name in SCHEDULES}
        summary = {
            "predicted": self._predictions["solved"],
            "schedules": schedules,
            "wins": all(schedules[name]["lead"]["low"] > 0 for name in SCHEDULES[1:]),
            "switch_age": self._planning.switch_age,
            "surprises": self._surprises,
            "too_noisy": too_noisy(self.rates),
            "notices": self.notices,
            "settings": self._design["settings"],
            "quick": self._design["quick"],
        }
        versions = {name: self._header[name] for name in ("playjax_version", "format")}
        return nan_to_none(summary | versions)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The rates, the schedule, the payoffs and the map. Given a path, it saves them."""
        from playjax.plots.bridge import plot_bridge

        return plot_bridge(self, path)

    def __repr__(self) -> str:
        from playjax.bridging.report import describe

        return describe(self.summary())

    @property
    def _design(self) -> dict[str, Any]:
        return self._header["design"]

    @property
    def _ecology(self) -> Ecology:
        return ecology_of(self._design)

    @functools.cached_property
    def _planning(self) -> Planning:
        births = self._lives(MEASURING).query("age == 0")
        return Planning(model_of(self._ecology, self.rates, float(births["competence"].mean())))

    @functools.cached_property
    def _predictions(self) -> dict[str, float]:
        planning = self._planning
        mixed = [planning.value_of(self._mixed_script(seed)) for seed in self.payoffs.index]
        fixed = {name: planning.value_of(each) for name, each in planning.fixed_scripts().items()}
        return {"solved": planning.value_of(), "mixed": float(np.mean(mixed))} | fixed

    def _mixed_script(self, seed: int) -> list[str]:
        solved = self._lives("solved")
        lived = solved[solved["seed"] == seed]["activity"].tolist()
        return shuffled(seed, lived, self._ecology.lifespan)

    @functools.cached_property
    def _surprises(self) -> list[dict[str, Any]]:
        """Under the solved schedule, the largest first."""
        values, lives = self._planning.values, self._lives("solved").groupby("seed")
        parts = pd.DataFrame([surprises(self._ecology, self.rates, values, x) for _, x in lives])
        found: list[dict[str, Any]] = [
            {
                "measure": measure,
                "activity": activity,
                **_interval("effect", parts[measure, activity]),
            }
            for measure, activity in itertools.product(MEASURES, ACTIVITIES)
        ]
        return sorted(found, key=lambda each: -abs(each["effect"]))

    def _lives(self, schedule: str) -> pd.DataFrame:
        return self.stretches[self.stretches["schedule"] == schedule]

    def _summary_of(self, name: str) -> dict[str, Any]:
        lives = self._lives(name)
        return _interval("payoff", self.payoffs[name]) | {
            "predicted": self._predictions[name],
            "lead": _interval("effect", self.payoffs["solved"] - self.payoffs[name]),
            "play": float((lives["activity"] == "play").mean()),
            "starved": sum(has_starved(self._ecology, life) for _, life in lives.groupby("seed")),
        }


def _interval(name: str, by_seed: pd.Series) -> dict[str, float]:
    values = by_seed.to_numpy(float)
    estimate = difference(values, np.zeros_like(values), trims=False, tails=_TAILS)
    return dict(zip((name, "low", "high"), estimate, strict=True))
