"""The bridge's settings, and the rules of energy, survival and payoff that they declare.

The model and the learner's lives share these rules.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from playjax.errors import InputError
from playjax.learner.config import parse_settings, setting

ACTIVITIES = ("real", "play", "replay")  # a tie goes to the first

_MAX_ENERGY = 160  # so that a step of the model's grid is no more than a stretch's upkeep


@dataclasses.dataclass(frozen=True)
class Ecology:
    """Energy is counted in what a stretch of upkeep uses."""

    lifespan: int = setting(32, "Stretches in a life", 2, 256)
    reserve: float = setting(20.0, "Energy at birth", 1, _MAX_ENERGY)
    capacity: float = setting(40.0, "The most energy that can be kept", 1, _MAX_ENERGY)
    food: float = setting(10.0, "Energy from a stretch with an intake of 1 a step", 0, 1e12)
    effort: float = setting(0.1, "Energy that a stretch of play uses beyond upkeep", 0, 1000)
    danger: float = setting(0.3, "Hazard of death in a stretch with a harm of 1 a step", 0, 1e12)
    merit: float = setting(1.0, "How steeply the payoff rises with competence", 0, 10)

    def __post_init__(self) -> None:
        if self.reserve > self.capacity:
            raise InputError(
                f"reserve is {self.reserve:g}, and capacity only {self.capacity:g}. Lower the one "
                "or raise the other."
            )

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Ecology":
        return cls(**{field.name: settings[field.name] for field in dataclasses.fields(cls)})


@dataclasses.dataclass(frozen=True)
class _SampleSizes:
    stretch: int = setting(32768, "Steps in a stretch", 1, 10**7)
    measured: int = setting(10, "Lives in which the rates are measured", 2, 1024)
    seeds: int = setting(8, "Fresh seeds on which each schedule is tried", 2, 1024)
    seed: int = setting(0, "The first seed", 0, 2**30)


SETTINGS = {f.name: f for table in (Ecology, _SampleSizes) for f in dataclasses.fields(table)}


def check_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Each of the bridge's own settings, as given or by default. The learner's are left out."""
    settings = parse_settings(SETTINGS, given)
    Ecology.from_settings(settings)  # which checks them against each other
    return settings


# `rules` is an Ecology or the model, and the other arguments are numbers or arrays of any library.


def energy_change(rules: Any, is_play: Any, intake: Any) -> Any:
    return rules.food * intake - 1 - rules.effort * is_play


def survival(rules: Any, harm: Any) -> Any:
    return np.e ** (-rules.danger * harm)


def final_payoff(rules: Any, energy: Any, competence: Any) -> Any:
    return energy / rules.capacity * np.e ** (rules.merit * (competence - 1))


def energy_after(ecology: Ecology, energy: float, activity: str, intake: float) -> float:
    """At 0, the animal has starved."""
    change = energy_change(ecology, activity == "play", intake)
    return min(max(energy + change, 0.0), ecology.capacity)


def energy_history(ecology: Ecology, life: pd.DataFrame) -> list[float]:
    """At birth, and after each stretch."""
    energies = [ecology.reserve]
    for activity, intake in zip(life["activity"], life["intake"], strict=True):
        energies.append(energy_after(ecology, energies[-1], activity, intake))
    return energies


def has_starved(ecology: Ecology, life: pd.DataFrame) -> bool:
    return bool(energy_history(ecology, life)[-1] == 0)


def lifetime_payoff(ecology: Ecology, life: pd.DataFrame) -> float:
    """Death by harm is not drawn. The payoff is weighted by the chance of having escaped it."""
    competence = life["competence"].iloc[-1] + life["gain"].iloc[-1]
    payoff = final_payoff(ecology, energy_history(ecology, life)[-1], competence)
    return float(survival(ecology, life["harm"].sum()) * payoff)
