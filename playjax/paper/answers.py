"""What the paper's four models say about selection, deprivation, rebound and drought."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

from playjax.analysis.life import Life
from playjax.analysis.run import run
from playjax.analysis.worth import Worth, worth
from playjax.dp import Model, SplitTies
from playjax.dp.bellman import Problem
from playjax.dp.scenario import Scenario
from playjax.dp.totals import Total, carry_totals, least_among_ties, most_among_ties, whole_span
from playjax.io import formats
from playjax.models.play import PRESETS, paper_model

BANS_IN_A_LIFE = 8
DROUGHTS = (0.1, 0.25)  # the share by which every chance of food falls
NOTABLE_PERIODS = 0.5  # of play, for each starting animal
RISES, FALLS, SAME, OPEN = "rises", "falls", "unchanged", "open"

_FOOD = ("w_z", "y_z", "y_z_A")


@dataclasses.dataclass(frozen=True, eq=False)
class Answers:
    """By model. The tables have a row for each model and ban, or model and drought.

    Attributes:
        lives: For the figure: the usual life, that after the second ban, and those in the worst
            drought.
    """

    worths: dict[str, Worth]
    bans: pd.DataFrame
    droughts: pd.DataFrame
    lives: dict[str, dict[str, Life]]

    def summary(self) -> dict[str, Any]:
        kept = ("selection", "value", "value_without", "peak_age", "notices")
        selection = {k: {name: getattr(w, name) for name in kept} for k, w in self.worths.items()}
        tables = {
            "bans": self.bans.to_dict("records"),
            "droughts": self.droughts.to_dict("records"),
        }
        figures = formats.nan_to_none({"selection": selection} | tables)
        return figures | formats.ANSWERS_SUMMARY.footer()


def find_answers(announce: Callable[[str], None], **settings: Any) -> Answers:
    """`settings` apply to all four models."""
    worths, bans, droughts, lives = {}, [], [], {}
    for name in PRESETS:
        announce(f"Model {name}")
        model = paper_model(name, **settings)
        worths[name], usual = worth(model), run(model)
        lives[name], length = {"usual": usual}, model.T // BANS_IN_A_LIFE
        for first in range(0, BANS_IN_A_LIFE * length, length):
            life, row = _ban(usual, first, first + length)
            bans.append({"model": name} | row)
            lives[name] |= {"banned": life} if first == length else {}
        droughts.append({"model": name, "drought": 0.0, "foreseen": True} | _describe(usual))
        for fall in DROUGHTS:
            dry = model.replace(**{k: (1 - fall) * getattr(model, k) for k in _FOOD})
            lives[name] |= {"foreseen": run(dry), "unforeseen": run(dry, evolved_in=model)}
            for kind in ("foreseen", "unforeseen"):
                row = {"model": name, "drought": fall, "foreseen": kind == "foreseen"}
                droughts.append(row | _describe(lives[name][kind]))
    return Answers(worths, pd.DataFrame(bans), pd.DataFrame(droughts), lives)


def _ban(usual: Life, first: int, end: int) -> tuple[Life, dict[str, Any]]:
    """What a ban costs, and how play then differs from that of an animal that had none."""
    model, ban = usual.model, {"play": (first, end)}
    life, ages = run(model, evolved_in=model, prevent=ban), np.arange(model.T)
    assert life.value_bounds
    row = {
        "from": first,
        "to": end,
        "play_prevented": float(usual.budget["play"][first:end].sum()),
        "cost_foreseen": 1 - run(model, prevent=ban).value / usual.value,
        "cost": 1 - life.value / usual.value,
        "cost_least": 1 - life.value_bounds[1] / usual.value,
        "cost_most": 1 - life.value_bounds[0] / usual.value,
    }
    for span, counted in ("next", (ages >= end) & (ages < 2 * end - first)), ("later", ages >= end):
        with_ban, without = (_play_bounds(model, each, counted) for each in (ban, None))
        least, most = with_ban - without[::-1]
        change = float((life.budget["play"] - usual.budget["play"])[counted].sum())
        found = {"": change, "_least": least, "_most": most, "_verdict": verdict(least, most)}
        row |= {f"play_{span}{suffix}": value for suffix, value in found.items()}
    return life, row


def verdict(least: float, most: float) -> str:
    """On a change in play, from its bounds over all ways to settle ties."""
    if least > NOTABLE_PERIODS or most < -NOTABLE_PERIODS:
        return RISES if least > 0 else FALLS
    return SAME if max(-least, most) <= NOTABLE_PERIODS else OPEN


def _play_bounds(model: Model, ban: Any, counted: np.ndarray) -> np.ndarray:
    """The least and the most periods of play at the counted ages, under an unforeseen ban."""
    with jax.enable_x64(True):
        problem = Scenario.read(model, None, ban).prepare(model, SplitTies(), None).problem()
        weights = np.outer(counted, [name == "play" for name in problem.plan.actions])
        return np.asarray(_weighted_bounds(problem, jax.numpy.asarray(weights, float))) * model.T


@eqx.filter_jit
def _weighted_bounds(problem: Problem, weights: Float[Array, "T actions"]) -> list[Array]:
    totals = [Total((), combine, weights) for combine in (least_among_ties, most_among_ties)]
    return carry_totals(problem, whole_span(problem.plan), totals).read(problem)[2]


def _describe(life: Life) -> dict[str, float]:
    shares, (least, most) = life.lifetime, life.value_bounds or (life.value, life.value)
    with_choice = sum(shares[name] for name in life.actions)
    return {
        "play": shares["play"],
        "play_least": life.bounds["play"][0],
        "play_most": life.bounds["play"][1],
        "play_with_a_choice": shares["play"] / with_choice if with_choice else np.nan,
        "payoff": life.value,
        "payoff_least": least,
        "payoff_most": most,
    }
