"""What the bridge found, and its report. All of it is computed from the saved stretches."""

import dataclasses
import functools
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

from playjax.bridging.ecology import (
    ACTIVITIES,
    energy_after,
    energy_history,
    has_starved,
    lifetime_payoff,
    survival,
)
from playjax.bridging.rates import MEASURES, describe_noisy_rates
from playjax.bridging.schedule_model import ScheduleSolver
from playjax.bridging.stretches import WITHOUT_PLAY, list_schedules, mixed_script
from playjax.dp import Model
from playjax.experiments.statistics import estimate_average
from playjax.io.display import Displayed, Prose, WordTable
from playjax.io.files import PathLike
from playjax.io.formats import Header, nan_to_none, stored_versions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURE_NAMES = {"gain": "what is learnt", "intake": "intake", "harm": "harm"}
_MIN_SHARE = 0.02  # of the predicted payoff, below which a prediction error is not named


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Bridge(Displayed):
    """Measured rates, the schedule that they call for, and how it fared. `bridge` makes one.

    The report opens with the lead over `without play`. In the summary, `play_pays` is `yes` if the
    95% intervals of that lead and of the lead over `never` both lie above 0, and `no` if either
    lies below. It is `never plays` if the solved schedule did not play, and otherwise `unclear`, as
    in any quick run. The solved schedule `wins` if its lead over every rival has a 95% interval
    above 0.

    The model assumes that competence alone decides what a stretch gives. So the gap between the
    realised and the predicted payoff is shared out among the nine rates, and any that clearly moves
    it by over 2% is named. Chance error in a rate, and a line that misses a sharp bend, show there
    too.

    Attributes:
        stretches: A row for each stretch of each life: `schedule`, `seed`, `age`, `activity`,
            `competence` at its start, `gain`, `intake` and `harm`.
    """

    stretches: pd.DataFrame
    _header: Header
    _solver: ScheduleSolver

    @property
    def rates(self) -> pd.DataFrame:
        """Each activity's gain, intake and harm by level of competence, with 95% intervals.

        By `activity`, `measure` and `competence`, it has the `estimate`, `low`, `high`, a single
        stretch's `spread`, the number of `lives`, and `is_noisy`. A level is too noisy if its
        interval is wider than half the largest estimate of that measure, or if fewer than three
        lives did that activity nearer to it than to any other level.
        """
        return self._solver.rates

    @property
    def model(self) -> Model:
        """The dynamic programme, which any of the engine's tools can take."""
        return self._solver.model

    @property
    def schedule(self) -> xr.DataArray:
        """The best activity, by age, energy and competence; `"none"` where all is lost."""
        return self._solver.policy

    @functools.cached_property
    def payoffs(self) -> pd.DataFrame:
        """Those realised, with a row for each fresh seed and a column for each schedule."""
        ecology = self._solver.ecology
        payoffs = {
            name: {seed: lifetime_payoff(ecology, life) for seed, life in self._lives(name).items()}
            for name in list_schedules(self._header["format"])
        }
        return pd.DataFrame(payoffs).rename_axis("seed")

    @functools.cached_property
    def map(self) -> xr.DataArray:
        """By danger and lifespan, the share that the freedom to play adds to the model's payoff."""
        return self._solver.gain_from_play()

    @property
    def notices(self) -> list[str]:
        noisy = describe_noisy_rates(self.rates)
        return [
            *["A quick run is too small to learn anything from."] * self._header["design"]["quick"],
            *[f"Too noisy to support the model: {'; '.join(noisy)}."] * bool(noisy),
        ]

    def summary(self) -> dict[str, Any]:
        """The results, as `playjax bridge --json` prints them.

        It has `play_pays`, `predicted`, `schedules`, `wins`, `switch_age`, `surprises`,
        `too_noisy`, `notices`, `settings`, `quick`, `playjax_version` and `format`. Each of
        `schedules` has its `payoff`, `low` and `high`, its `predicted` payoff, the solved
        schedule's `lead` over it, its share of `play`, and how many `starved`.
        """
        schedules = {name: self._summarise_schedule(name) for name in self.payoffs.columns}
        _, *rivals = schedules.values()
        is_quick = self._header["design"]["quick"]
        summary = {
            "play_pays": whether_play_pays(schedules, is_quick),
            "predicted": self._predictions["solved"],
            "schedules": schedules,
            "wins": all(rival["lead"]["low"] > 0 for rival in rivals),
            "switch_age": self._solver.switch_age,
            "surprises": self._prediction_errors,
            "too_noisy": describe_noisy_rates(self.rates),
            "notices": self.notices,
            "settings": self._header["design"]["settings"],
            "quick": is_quick,
        }
        return nan_to_none(summary | stored_versions(self._header))

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The rates, the schedule, the payoffs and the map. Given a path, it saves them."""
        from playjax.plots.bridge import BridgeFigureData, plot_bridge

        lives = list(self._lives("solved").values())
        energies = pd.DataFrame([energy_history(self._solver.ecology, life)[:-1] for life in lives])
        data = BridgeFigureData(
            activities=ACTIVITIES,
            rates=self.rates,
            schedule=self.schedule,
            typical_energies=energies.median().tolist(),
            solved_lives=lives,
            payoffs=self.payoffs,
            payoff_summaries=self.summary()["schedules"],
            gain_from_play=self.map,
            notices=self.notices,
        )
        return plot_bridge(data, path)

    def _sections(self) -> list[Any]:
        return _describe(self.summary())

    @functools.cached_property
    def _predictions(self) -> dict[str, float]:
        """The model's payoff for each schedule."""
        solver = self._solver
        mixed = [
            solver.predict_payoff(mixed_script(self.stretches, seed, solver.ecology.lifespan))
            for seed in self.payoffs.index
        ]
        fixed = {name: solver.predict_payoff(each) for name, each in solver.fixed_scripts().items()}
        return solver.predict_solved_payoffs() | {"mixed": float(np.mean(mixed))} | fixed

    @functools.cached_property
    def _prediction_errors(self) -> list[dict[str, Any]]:
        """Each rate's part in the solved schedule's gap from its prediction, the largest first."""
        lives = self._lives("solved").values()
        parts = pd.DataFrame([_split_prediction_error(self._solver, life) for life in lives])
        errors: list[dict[str, Any]] = [
            {"measure": measure, "activity": activity}
            | _mean_with_interval("effect", parts[measure, activity])
            for measure, activity in itertools.product(MEASURES, ACTIVITIES)
        ]
        return sorted(errors, key=lambda each: -abs(each["effect"]))

    def _lives(self, schedule: str) -> dict[Any, pd.DataFrame]:
        """The stretches under a schedule, by seed."""
        return dict(iter(self.stretches[self.stretches["schedule"] == schedule].groupby("seed")))

    def _summarise_schedule(self, name: str) -> dict[str, Any]:
        lives = self._lives(name).values()
        return _mean_with_interval("payoff", self.payoffs[name]) | {
            "predicted": self._predictions[name],
            "lead": _mean_with_interval("effect", self.payoffs["solved"] - self.payoffs[name]),
            "play": float((pd.concat(lives)["activity"] == "play").mean()),
            "starved": sum(has_starved(self._solver.ecology, life) for life in lives),
        }


def _mean_with_interval(name: str, by_seed: pd.Series) -> dict[str, Any]:
    estimate = estimate_average(by_seed.to_numpy(float), trim=False)
    return dict(zip((name, "low", "high"), estimate, strict=True))


def whether_play_pays(schedules: dict[str, Any], is_quick: bool) -> str | None:
    """`never` counts too, since the schedule without play is the best only by the model."""
    if WITHOUT_PLAY not in schedules:
        return None
    if is_quick:
        return "unclear"
    if not schedules["solved"]["play"]:
        return "never plays"
    leads = [schedules[name]["lead"] for name in (WITHOUT_PLAY, "never")]
    if all(lead["low"] > 0 for lead in leads):
        return "yes"
    return "no" if any(lead["high"] < 0 for lead in leads) else "unclear"


def _split_prediction_error(solver: ScheduleSolver, life: pd.DataFrame) -> pd.Series:
    """A life's realised payoff less the predicted one, shared out by measure and activity.

    The gap is the sum, over ages, of the change in survival so far × the model's value. Each
    change is split by putting in what really happened: first the gain, then the intake, and then
    the harm. The grid's own error falls to the gain.
    """
    ecology, values = solver.ecology, solver.values
    grid = values["energy"].to_numpy(), values["competence"].to_numpy()
    lines = dict(iter(solver.rates.groupby(["measure", "activity"])))

    def value(age: int, energy: float, competence: float) -> float:
        point = energy, np.clip(competence, grid[1][0], grid[1][-1])
        return float(RegularGridInterpolator(grid, values[age].to_numpy())(point))

    parts = pd.Series(0.0, pd.MultiIndex.from_product([MEASURES, ACTIVITIES]))
    energies, alive = energy_history(ecology, life), 1.0
    expected_payoff = value(0, energies[0], life["competence"].iloc[0])
    for age, (_, row) in enumerate(life.iterrows()):
        activity, competence = row["activity"], row["competence"] + row["gain"]
        fitted_intake, fitted_harm = (
            np.interp(row["competence"], line["competence"], line["estimate"])
            for line in (lines["intake", activity], lines["harm", activity])
        )
        fitted_energy = energy_after(ecology, energies[age], activity, fitted_intake)
        true_value = value(age + 1, energies[age + 1], competence)
        payoffs = [
            expected_payoff,
            alive * survival(ecology, fitted_harm) * value(age + 1, fitted_energy, competence),
            alive * survival(ecology, fitted_harm) * true_value,
            alive * survival(ecology, row["harm"]) * true_value,
        ]
        for measure, change in zip(MEASURES, np.diff(payoffs), strict=True):
            parts[measure, activity] += change
        alive, expected_payoff = alive * survival(ecology, row["harm"]), payoffs[-1]
    parts["gain", life["activity"].iloc[-1]] += lifetime_payoff(ecology, life) - expected_payoff
    return parts


def _describe(summary: dict[str, Any]) -> list[Any]:
    rows = [
        [
            f"switch at {summary['switch_age']}" if name == "switch" else name,
            f"{each['play']:.0%}",
            f"{each['predicted']:.3g}",
            _format_interval(each["payoff"], each),
            "" if name == "solved" else _format_interval(each["lead"]["effect"], each["lead"]),
            str(each["starved"]),
        ]
        for name, each in summary["schedules"].items()
    ]
    header = ["Schedule", "Play", "Predicted", "Realised (95%)", "Lead of solved", "Starved"]
    sentences = [_describe_outcome(summary), _describe_prediction_errors(summary)]
    settings = summary["settings"]
    title = (
        f"Lifetime payoff on {settings['seeds']} fresh seeds, by a model of "
        f"{settings['measured']} measured lives"
    )
    return [Prose(_describe_play(summary)), title, WordTable(header, rows), *map(Prose, sentences)]


def _describe_play(summary: dict[str, Any]) -> str:
    if summary["play_pays"] is None:
        return "This run cannot show whether play pays: none of its rivals replays without playing."
    if summary["play_pays"] == "never plays":
        return "No life under the solved schedule played, so there is no gain from play to measure."
    answer = {
        "yes": "Play pays",
        "no": "Play does not pay",
        "unclear": "It is unclear whether play pays",
    }
    rival = summary["schedules"][WITHOUT_PLAY]
    never = summary["schedules"]["never"]["lead"]
    return (
        f"{answer[summary['play_pays']]}: the solved schedule leads the one solved without play "
        f"by {_format_interval(rival['lead']['effect'], rival['lead'])}, where the model expected "
        f"{summary['predicted'] - rival['predicted']:.3g}, and real activity alone by "
        f"{_format_interval(never['effect'], never)}."
    )


def _describe_outcome(summary: dict[str, Any]) -> str:
    if summary["wins"]:
        return "The solved schedule beats every rival."
    remarks = []
    for name, each in [*summary["schedules"].items()][1:]:
        lead, expected = each["lead"], summary["predicted"] - each["predicted"]
        if lead["low"] <= 0:
            remarks.append(
                f"It {'loses to' if lead['high'] < 0 else 'does not clearly beat'} {name}, where "
                f"the model expected a lead of {max(expected, 0):.3g}"
                + (", which is within the interval." if expected <= lead["high"] else ".")
            )
    return " ".join(["The solved schedule does not win.", *remarks])


def _describe_prediction_errors(summary: dict[str, Any]) -> str:
    failures = [
        f"{_MEASURE_NAMES[each['measure']]} in {each['activity']}, which moved the payoff by "
        f"{_format_interval(each['effect'], each)}"
        for each in summary["surprises"]
        if each["low"] * each["high"] > 0
        and abs(each["effect"]) > _MIN_SHARE * summary["predicted"]
    ]
    assumption = (
        "The model assumes that the rates fitted to random schedules hold under the solved one, "
        "at the same competence."
    )
    if not failures:
        return f"{assumption} No rate departed from that clearly, and by enough to matter."
    return (
        f"{assumption} That fails for {'; and for '.join(failures)}. Either the fitted rate is "
        "off, or what went before matters."
    )


def _format_interval(value: float, bounds: dict[str, Any]) -> str:
    return f"{value:.3g} ({bounds['low']:.3g} to {bounds['high']:.3g})"
