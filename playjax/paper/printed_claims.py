"""The quantitative claims of the paper's results sections, each as a number and an interval."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from playjax.analysis.life import Life
from playjax.analysis.thresholds import PLAY_THRESHOLD, Curves, passing_intervals

AGE, SHARE, NUMBER = "t = {:.0f}", "{:.1%}", "{:.3g}"  # how each kind of measure is shown
SECTIONS = {"1": "2.2", "2": "2.4", "3a": "2.6", "3b": "2.7"}

METHOD = (
    "One rule turns the paper's words into intervals. An age holds within 10 steps, a share within "
    "5 points, and a risk within a quarter of itself. *Only*, *never* and *no effect* allow 1%, "
    "*almost* allows 5%, and *most* means half or more. Play *is found* at the paper's own bar, 5% "
    "of life."
)

_NEGLIGIBLE_SHARE = 0.01


class Evidence(NamedTuple):
    """A run of the claim's model, and every model's one-at-a-time curves of lifetime play."""

    life: Life
    curves: Mapping[str, Curves]


class Claim(NamedTuple):
    """What the paper says, in our words; what is measured; and where that must lie to hold."""

    says: str
    measured: str
    measure: Callable[[Evidence], float]
    template: str
    low: float
    high: float

    def holds(self, number: float) -> bool:
        return bool(self.low <= number <= self.high)

    def show(self, number: float) -> str:
        if math.isnan(number):
            return "never"
        return self.template.format(number)

    @property
    def interval(self) -> str:
        if self.high == math.inf:
            return f"{self.show(self.low)} or more"
        if self.low == -math.inf:
            return f"{self.show(self.high)} or less"
        return f"{self.show(self.low)} to {self.show(self.high).removeprefix('t = ')}"


def first_age_of_play(life: Life) -> float:
    return _first_age(life.budget["play"] >= _NEGLIGIBLE_SHARE)


def _about_age(age: float) -> tuple[str, float, float]:
    return AGE, age - 10, age + 10


def _about_share(share: float) -> tuple[str, float, float]:
    return SHARE, share - 0.05, share + 0.05


def _at_least(share: float) -> tuple[str, float, float]:
    return SHARE, share, math.inf


def _at_most(share: float) -> tuple[str, float, float]:
    return SHARE, -math.inf, share


def _first_age(when: xr.DataArray) -> float:
    return float(when["t"][when].min()) if when.any() else math.nan


def _last_age(when: xr.DataArray) -> float:
    return float(when["t"][when].max()) if when.any() else math.nan


def _share_doing(evidence: Evidence, action: str, first: int, last: int) -> xr.DataArray:
    return evidence.life.conditional_budget[action].sel(t=slice(first, last))


def _share_optimal(evidence: Evidence, action: str, **where: object) -> float:
    """The share of some states with a choice in which an action is best, or tied for best."""
    best = evidence.life.best_actions.sel(where)
    return float(best[action].sum() / best.to_dataarray().any("variable").sum())


def _share_at_least(evidence: Evidence, axis: str, least: float) -> xr.DataArray:
    """By age, the share of those not lost who are at this point of an axis or above it."""
    distribution = evidence.life.distributions[axis]
    return distribution.sel({axis: slice(least, None)}).sum(axis) / distribution.sum(axis)


def _ability_from_play(evidence: Evidence) -> float:
    """An upper bound, since it counts gains at the greatest ability too."""
    final = evidence.life.distributions["a"].isel(t=-1)
    gain_from_play = float(_share_doing(evidence, "play", 0, 199).sum()) * evidence.life.model.s_p  # type: ignore[attr-defined]
    return gain_from_play / float((final * final["a"]).sum() / final.sum())


def _death_rate_ratio(evidence: Evidence) -> float:
    """The death rate in the second half of life over that in the first."""
    alive = 1 - evidence.life.no_payoff["predated"] - evidence.life.no_payoff["starved"]
    early, late = (math.log(alive[a] / alive[b]) / (b - a) for a, b in ((0, 100), (100, 199)))
    return late / early


def _first_hopeless_age(evidence: Evidence) -> float:
    has_choice = evidence.life.best_actions.sel(x=slice(1, None)).to_dataarray().any("variable")
    return _first_age(~has_choice.all(["x", "a"]))


def _crossing(evidence: Evidence, model: str, name: str, end: int) -> float:
    """The least (`end` = 0) or greatest (−1) value of a parameter at which play is found."""
    intervals = passing_intervals(evidence.curves[model][name], PLAY_THRESHOLD)
    return intervals[end][end] if intervals else math.nan


def _claim_of_play_at(model: str, name: str, value: float) -> Claim:
    return Claim(
        f"Play is still found with {name} = {value:g}",
        "lifetime play",
        lambda e: e.curves[model][name][value],
        *_at_least(PLAY_THRESHOLD),
    )


def _play_without_provisions(evidence: Evidence, *models: str) -> list[float]:
    return [evidence.curves[model][name][0] for model in models for name in ("w_e", "w_z")]


_MODEL_1 = [
    Claim(
        "Animals only play for the first 50 steps",
        "least share playing before t = 50",
        lambda e: float(_share_doing(e, "play", 0, 49).min()),
        *_at_least(0.99),
    ),
    Claim(
        "Some play goes on until about t = 150",
        "last age at which 1% of the cohort plays",
        lambda e: _last_age(e.life.budget["play"] >= _NEGLIGIBLE_SHARE),
        *_about_age(150),
    ),
    Claim(
        "At low ability, play is almost never optimal in the second half",
        "states with a = 0 and t > 100 where it is",
        lambda e: _share_optimal(e, "play", a=0, t=slice(101, None)),
        *_at_most(0.05),
    ),
    Claim(
        "At higher ability, play can be optimal as late as t = 160",
        "last age at which it is, with a = 50",
        lambda e: _last_age(e.life.best_actions["play"].sel(a=50).any("x")),
        *_about_age(160),
    ),
    Claim(
        "States with no hope of a payoff appear after t = 150",
        "first age with such a state",
        _first_hopeless_age,
        *_about_age(150),
    ),
    Claim(
        "Rest is the main activity at the end",
        "mean share resting in the last 10 steps",
        lambda e: float(_share_doing(e, "rest", 190, 199).mean()),
        *_at_least(0.5),
    ),
    Claim(
        "Most animals have the greatest ability by t = 150",
        "share of the living that do",
        lambda e: float(_share_at_least(e, "a", 100).sel(t=150)),
        *_at_least(0.5),
    ),
    Claim(
        "Most ability comes from foraging",
        "share of final ability from play, at most",
        _ability_from_play,
        *_at_most(0.5),
    ),
    Claim(
        "Play needs m_f of 0.0012 or more, about six times m_p",
        "least m_f with 5% play",
        lambda e: _crossing(e, "1", "m_f", 0),
        NUMBER,
        0.0009,
        0.0015,
    ),
]
_MODEL_2 = [
    Claim(
        "After weaning, play is essentially never optimal",
        "states with a = 0 and t > 50 where it is",
        lambda e: _share_optimal(e, "play", a=0, t=slice(51, None)),
        *_at_most(_NEGLIGIBLE_SHARE),
    ),
    Claim(
        "With half the greatest ability, play is never optimal",
        "states with a = 50 where it is",
        lambda e: _share_optimal(e, "play", a=50),
        *_at_most(_NEGLIGIBLE_SHARE),
    ),
    Claim(
        "40% of animals play during the first 30 steps",
        "mean share playing before t = 30",
        lambda e: float(_share_doing(e, "play", 0, 29).mean()),
        *_about_share(0.4),
    ),
    Claim(
        "Play ends at weaning, t = 50",
        "last age at which 1% of the cohort plays",
        lambda e: _last_age(e.life.budget["play"] >= _NEGLIGIBLE_SHARE),
        *_about_age(50),
    ),
    Claim(
        "Play depends on the parent's provisions",
        "most lifetime play with w_e or w_z at 0",
        lambda e: max(_play_without_provisions(e, "2")),
        *_at_most(PLAY_THRESHOLD),
    ),
    Claim(
        "In the other models it does not",
        "their least lifetime play with w_e or w_z at 0",
        lambda e: min(_play_without_provisions(e, "1", "3a", "3b")),
        *_at_least(PLAY_THRESHOLD),
    ),
    Claim(
        "Play needs y_z of 0.1 or less",
        "greatest y_z with 5% play",
        lambda e: _crossing(e, "2", "y_z", -1),
        *_about_share(0.1),
    ),
]
_MODEL_3A = [
    Claim(
        "At least 20% of animals play at every age",
        "least share playing",
        lambda e: float(_share_doing(e, "play", 0, 199).min()),
        *_at_least(0.2),
    ),
    Claim(
        "Play rises to about 60% near maturity",
        "mean share playing in the last 10 steps",
        lambda e: float(_share_doing(e, "play", 190, 199).mean()),
        *_about_share(0.6),
    ),
    Claim(
        "Animals almost never rest",
        "lifetime rest",
        lambda e: e.life.lifetime["rest"],
        *_at_most(0.05),
    ),
    Claim(
        "This model plays the most",
        "its lifetime play minus the next model's",
        lambda e: e.life.lifetime["play"] - max(e.curves[m]["q"][0] for m in ("1", "2", "3b")),
        *_at_least(0),
    ),
    Claim(
        "Under half reach half the greatest ability",
        "share of the living that do, at T",
        lambda e: float(_share_at_least(e, "a", 50).isel(t=-1)),
        *_at_most(0.5),
    ),
    _claim_of_play_at("3a", "s_p", 0.01),
    _claim_of_play_at("3a", "c_p", 14),
    _claim_of_play_at("3a", "omega_0", 0.75),
]
_MODEL_3B = [
    Claim(
        "Play starts at t = 25",
        "first age at which 1% of the cohort plays",
        lambda e: first_age_of_play(e.life),
        *_about_age(25),
    ),
    Claim(
        "Above a = 70, play is optimal in most states of high energy",
        "states with 70 < a < 100 and x > 225 where it is",
        lambda e: _share_optimal(e, "play", a=slice(71, 99), x=slice(226, None)),
        *_at_least(0.5),
    ),
    Claim(
        "Animals only rest for about the last 50 steps",
        "least share resting from t = 160",
        lambda e: float(_share_doing(e, "rest", 160, 199).min()),
        *_at_least(0.99),
    ),
    Claim(
        "At the greatest ability, rest is optimal in most states above x_crit",
        "such states where it is",
        lambda e: _share_optimal(e, "rest", a=100, x=slice(151, None)),
        *_at_least(0.5),
    ),
    Claim(
        "The death rate drops sharply halfway",
        "its second half over its first",
        _death_rate_ratio,
        *_at_most(0.5),
    ),
    Claim(
        "Energy nears its maximum after weaning",
        "first age at which most are within 5% of X",
        lambda e: _first_age(_share_at_least(e, "x", 285) > 0.5),
        AGE,
        50,
        math.inf,
    ),
    Claim(
        "Raising X has no effect on play",
        "spread of lifetime play for X from 300 to 600",
        lambda e: float(np.ptp([play for X, play in e.curves["3b"]["X"].items() if X >= 300])),
        *_at_most(_NEGLIGIBLE_SHARE),
    ),
    Claim(
        "Most reach the greatest ability at about t = 140",
        "first age at which most have",
        lambda e: _first_age(_share_at_least(e, "a", 100) > 0.5),
        *_about_age(140),
    ),
    Claim(
        "Almost all survivors reach the greatest ability",
        "share of the living that do, at T",
        lambda e: float(_share_at_least(e, "a", 100).isel(t=-1)),
        *_at_least(0.95),
    ),
    _claim_of_play_at("3b", "s_p", 0.05),
    _claim_of_play_at("3b", "c_p", 12),
]

CLAIMS = {"1": _MODEL_1, "2": _MODEL_2, "3a": _MODEL_3A, "3b": _MODEL_3B}
