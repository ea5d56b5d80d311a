"""A bird's year. It shows offspring that are born into a state, and dynamics that cycle."""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from playjax.dp import Action, Axis, Event, Model, State, parameter, size

MOST_RESERVES = 20


class AnnualRoutine(Model):
    """Forage, rest or breed in each week of a seasonal year, so that the lineage grows fastest.

    It is in the manner of Houston and McNamara's annual routines. A bird gains experience as it
    forages, and the young have none, so a late brood meets the winter unprepared. The equations
    and every value are playjax's own. Checked against a dense projection matrix.
    """

    T: int = size(52, "weeks in a year")
    food: float = parameter(0.65, "an expert's chance of a meal, over the year", low=0, high=1)
    season: float = parameter(0.3, "its rise in summer and fall in winter", low=0, high=1)
    novice: float = parameter(0.7, "a novice's chance, as a share of an expert's", low=0, high=1)
    learning: float = parameter(0.15, "chance that foraging adds experience", low=0, high=1)
    meal: float = parameter(3, "reserves in a meal", low=0)
    upkeep: float = parameter(1, "reserves spent in any week", low=0)
    risk: float = parameter(
        0.012, "weekly risk of foraging when fat; half that when lean", low=0, high=0.5
    )
    background: float = parameter(0.004, "weekly risk whatever it does", low=0, high=0.5)
    brood: float = parameter(0.4, "daughters from a week of breeding", low=0)
    brood_cost: float = parameter(12, "further reserves spent on them", low=0)
    fledging: float = parameter(4, "a fledgling's reserves", low=0, high=MOST_RESERVES)

    zero_is_hopeless: ClassVar[bool] = True
    death_cause: ClassVar[str] = "predated"
    time_label: ClassVar[str] = "Week from midwinter, t"

    def axes(self) -> dict[str, Axis]:
        return {
            "reserves": Axis(
                0, MOST_RESERVES, label="Reserves", death_at_low="starved", limit_at_high=True
            ),
            "experience": Axis.of(["novice", "practised", "expert"], label="Experience"),
        }

    def actions(self, state: State, t: Array) -> dict[str, Action]:
        reserves, experience = state["reserves"], state["experience"]
        supply = jnp.clip(self.food - self.season * jnp.cos(2 * jnp.pi * t / self.T), 0, 1)
        skill = self.novice + (1 - self.novice) * experience / 2
        danger = self.risk * (1 + reserves / MOST_RESERVES) / 2
        upkeep = Event.always(reserves=-self.upkeep)
        return {
            "forage": Action(
                upkeep,
                Event.maybe(supply * skill, reserves=self.meal),
                Event.maybe(self.learning, experience=1),
                survival=1 - self.background - danger,
            ),
            "rest": Action(upkeep, survival=1 - self.background),
            "breed": Action(
                upkeep,
                Event.always(reserves=-self.brood_cost),
                survival=1 - self.background,
                allowed=(reserves >= self.upkeep + self.brood_cost) & (experience == "expert"),
                offspring=self.brood,
                born={"reserves": self.fledging, "experience": "novice"},
            ),
        }

    def terminal(self, state: State) -> ArrayLike:
        return 1.0

    def start(self) -> dict[str, ArrayLike | str]:
        return {"reserves": 10, "experience": "expert"}

    def cycle_length(self) -> int:
        return self.T
