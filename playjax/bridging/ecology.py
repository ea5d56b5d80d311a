"""What is declared and not measured. The model and the learner's lives share these rules."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from playjax.errors import InputError
from playjax.learner.config import setting

ACTIVITIES = ("real", "play", "replay")  # a tie goes to the first

_MOST_ENERGY = 160  # so that a step of the model's grid is no more than a stretch's upkeep


@dataclasses.dataclass(frozen=True)
class Ecology:
    """Energy is counted in what a stretch of upkeep uses."""

    lifespan: int = setting(32, "Stretches in a life", 2, 256)
    reserve: float = setting(20.0, "Energy at birth", 1, _MOST_ENERGY)
    capacity: float = setting(40.0, "The most energy that can be kept", 1, _MOST_ENERGY)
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


def energies_of(ecology: Ecology, life: pd.DataFrame) -> list[float]:
    """At birth, and after each stretch."""
    energies = [ecology.reserve]
    for activity, intake in zip(life["activity"], life["intake"], strict=True):
        energies.append(energy_after(ecology, energies[-1], activity, intake))
    return energies


def has_starved(ecology: Ecology, life: pd.DataFrame) -> bool:
    return bool(energies_of(ecology, life)[-1] == 0)


def payoff_of(ecology: Ecology, life: pd.DataFrame) -> float:
    """Death by harm is not drawn. The payoff is weighted by the chance of having escaped it."""
    competence = life["competence"].iloc[-1] + life["gain"].iloc[-1]
    payoff = final_payoff(ecology, energies_of(ecology, life)[-1], competence)
    return float(survival(ecology, life["harm"].sum()) * payoff)
