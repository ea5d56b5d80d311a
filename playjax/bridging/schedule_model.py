"""The learner's life as a dynamic programme, and the schedules and payoffs that it predicts."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Array, Bool, Float

from playjax.bridging.ecology import ACTIVITIES, Ecology, energy_change, final_payoff, survival
from playjax.bridging.rates import fit_rates
from playjax.bridging.stretches import MEASURING, WITHOUT_PLAY, ActivityRule, follow_script
from playjax.dp import Action, Axis, Event, Model, Solution, State, parameter, size, solve

_NO_ACTIVITY = "none"  # in the solved schedule, where no activity has a payoff
_ENERGY_POINTS, _COMPETENCE_POINTS = 161, 101
_MARGIN = 0.2  # of competence on each side of the measured levels, where rates stay level
# Gauss and Hermite's three points, which have a normal distribution's first five moments.
_CHANCES, _DEVIATIONS = (1 / 6, 2 / 3, 1 / 6), (-(3**0.5), 0.0, 3**0.5)
# The map's dangers and its longest lifespan, as multiples of the declared ones.
_MAP_DANGERS, _MAP_LIFESPAN = np.append(0, 2.0 ** np.arange(-3, 4)), 2

ByLevel = Float[np.ndarray, "activities levels"]
Allowed = Bool[np.ndarray, "ages activities"]


class Upbringing(Model):
    """A model in which competence alone decides what a stretch gives, whatever went before."""

    _: dataclasses.KW_ONLY
    levels: Float[np.ndarray, " levels"]
    gains: ByLevel
    spreads: ByLevel
    intakes: ByLevel
    harms: ByLevel
    allowed: Allowed
    span: tuple[float, float] = eqx.field(static=True)
    capacity: float = eqx.field(static=True)
    T: int = size(Ecology.lifespan, "stretches in a life")
    reserve: float = parameter(Ecology.reserve, "energy at birth", low=0)
    talent: float = parameter(0.0, "competence at birth")
    food: float = parameter(Ecology.food, "energy for each unit of intake", low=0)
    effort: float = parameter(Ecology.effort, "energy that play uses beyond upkeep", low=0)
    danger: float = parameter(Ecology.danger, "hazard of death for each unit of harm", low=0)
    merit: float = parameter(Ecology.merit, "steepness of the payoff in competence", low=0)

    focus = "play"

    def axes(self) -> dict[str, Axis]:
        return {
            "energy": Axis(
                0, self.capacity, _ENERGY_POINTS, death_at_low="starved", limit_at_high=True
            ),
            "competence": Axis(*self.span, _COMPETENCE_POINTS),
        }

    def actions(self, state: State, t: Any) -> dict[str, Action]:
        def action(index: int) -> Action:
            gain, spread, intake, harm = (
                jnp.interp(state["competence"], self.levels, table[index])
                for table in (self.gains, self.spreads, self.intakes, self.harms)
            )
            return Action(
                Event.always(energy=energy_change(self, ACTIVITIES[index] == "play", intake)),
                Event.one_of(_CHANCES, competence=[gain + spread * z for z in _DEVIATIONS]),
                survival=survival(self, harm),
                allowed=jnp.asarray(self.allowed)[jnp.minimum(t, len(self.allowed) - 1), index],
            )

        return {activity: action(index) for index, activity in enumerate(ACTIVITIES)}

    def terminal(self, state: State) -> Array:
        return final_payoff(self, state["energy"], state["competence"])

    def start(self) -> dict[str, Any]:
        return {"energy": self.reserve, "competence": self.talent}


class ScheduleSolver:
    """The rates of the measured lives among `stretches`, their model, and its solutions.

    Rates do not depend on age, so a life is the end of any longer one. Everything is therefore
    read from solutions for the map's longest life, which compile once.
    """

    def __init__(self, ecology: Ecology, stretches: pd.DataFrame) -> None:
        self.ecology, self._measured = ecology, stretches[stretches["schedule"] == MEASURING]

    @functools.cached_property
    def rates(self) -> pd.DataFrame:
        return fit_rates(self._measured)

    @functools.cached_property
    def model(self) -> Upbringing:
        at_birth = self._measured.query("age == 0")["competence"]
        return _build_model(self.ecology, self.rates, float(at_birth.mean()))

    @functools.cached_property
    def values(self) -> xr.DataArray:
        """The best expected payoff, by age, energy and competence."""
        return self._label(_state_values(self._solution)[-self.model.T - 1 :])

    @functools.cached_property
    def policy(self) -> xr.DataArray:
        """The best activity, by age, energy and competence."""
        return self._best_activities(self._solution)

    @functools.cached_property
    def switch_age(self) -> int:
        """The best age for a single change from play to real life."""
        ages = range(self.model.T + 1)
        return int(np.argmax([self.predict_payoff(self._play_until(age)) for age in ages]))

    def rules(self) -> dict[str, ActivityRule]:
        """The schedules that are the same for every seed."""
        policies = {name: self._best_activities(each) for name, each in self._solutions.items()}
        rules = {name: _follow_policy(policy) for name, policy in policies.items()}
        return rules | {name: follow_script(each) for name, each in self.fixed_scripts().items()}

    def fixed_scripts(self) -> dict[str, list[str]]:
        ages = dict(never=0, always=self.model.T, switch=self.switch_age)
        return {name: self._play_until(age) for name, age in ages.items()}

    def predict_payoff(self, script: Sequence[str]) -> float:
        return self._payoff(self._solve(np.array(script)[:, None] == np.array(ACTIVITIES)))

    def predict_solved_payoffs(self) -> dict[str, float]:
        return {name: self._payoff(solution) for name, solution in self._solutions.items()}

    def gain_from_play(self) -> xr.DataArray:
        """The best payoff with play over the best without, less 1. NaN where neither has any."""
        dangers = _MAP_DANGERS * (self.model.danger or Ecology.danger)
        with_play, without = (
            np.array([self._payoff_by_lifespan(allowed, danger) for danger in dangers])
            for allowed in (np.ones((1, len(ACTIVITIES)), bool), np.array([ACTIVITIES]) != "play")
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            gain = with_play / without - 1
        coordinates = dict(danger=dangers, lifespan=np.arange(gain.shape[1]) + 1)
        return xr.DataArray(gain, coordinates, name="gain_from_play")

    @functools.cached_property
    def _solution(self) -> Solution:
        return self._solve(self.model.allowed)

    @functools.cached_property
    def _solutions(self) -> dict[str, Solution]:
        without_play = self.model.allowed & (np.array([ACTIVITIES]) != "play")
        return {"solved": self._solution, WITHOUT_PLAY: self._solve(without_play)}

    def _best_activities(self, solution: Solution) -> xr.DataArray:
        values = _action_values(solution)[:, -self.model.T :]
        best = np.array(ACTIVITIES)[values.argmax(axis=0)]
        return self._label(np.where(values.max(axis=0) > 0, best, _NO_ACTIVITY)).rename("activity")

    def _payoff(self, solution: Solution) -> float:
        return float(self._at_start(_state_values(solution))[-self.model.T - 1])

    def _solve(self, allowed: Allowed, **changes: float) -> Solution:
        """`allowed` is repeated to fill the longest life."""
        longest = _MAP_LIFESPAN * self.model.T
        allowed = np.tile(allowed, (longest // len(allowed), 1))
        with jax.enable_x64(True):
            return solve(self.model.replace(T=longest, allowed=allowed, **changes))

    def _play_until(self, age: int) -> list[str]:
        return ["play"] * age + ["real"] * (self.model.T - age)

    def _payoff_by_lifespan(self, allowed: Allowed, danger: float) -> Float[np.ndarray, " lives"]:
        """For lives of 1, 2 … stretches, each of which begins with an activity allowed at birth."""
        values = _action_values(self._solve(allowed, danger=danger))
        best = values[self.model.allowed[0]].max(axis=0)
        return self._at_start(best.clip(0)[::-1])  # the starved have no choice, and no payoff

    def _at_start(self, by_age: np.ndarray) -> np.ndarray:
        """At each age, the value at the energy and competence with which a life starts."""
        return self._label(by_age).interp(self.model.start()).to_numpy()

    def _label(self, by_age: np.ndarray) -> xr.DataArray:
        axes = self.model.axes()
        grid = {name: np.linspace(each.low, each.high, each.points) for name, each in axes.items()}
        return xr.DataArray(by_age, {"age": np.arange(len(by_age))} | grid)


def _follow_policy(policy: xr.DataArray) -> ActivityRule:
    def rule(age: int, energy: float, competence: float) -> str:
        point = dict(energy=max(energy, policy["energy"].item(1)), competence=competence)
        best = policy.isel(age=age).sel(point, method="nearest").item()
        return "real" if best == _NO_ACTIVITY else best  # only that can bring food

    return rule


def _build_model(ecology: Ecology, rates: pd.DataFrame, talent: float) -> Upbringing:
    def by_level(measure: str, column: str = "estimate") -> ByLevel:
        return rates[rates["measure"] == measure][column].to_numpy().reshape(len(ACTIVITIES), -1)

    rules, levels = dataclasses.asdict(ecology), by_level("gain", "competence")[0]
    allowed = np.ones((ecology.lifespan, len(ACTIVITIES)), bool)
    allowed[0, ACTIVITIES.index("replay")] = False  # at birth there is nothing to replay
    return Upbringing(
        levels=levels,
        # In round numbers, so that other measurements seldom compile anew.
        span=(math.floor(2 * (levels[0] - _MARGIN)) / 2, math.ceil(2 * (levels[-1] + _MARGIN)) / 2),
        gains=by_level("gain"),
        spreads=by_level("gain", "spread"),
        intakes=by_level("intake"),
        harms=by_level("harm"),
        allowed=allowed,
        T=rules.pop("lifespan"),
        talent=talent,
        **rules,
    )


def _action_values(solution: Solution) -> Float[np.ndarray, "activities ages energy competence"]:
    with jax.enable_x64(True):
        values = solution.action_values()
    return np.array([values[name] for name in ACTIVITIES])


def _state_values(solution: Solution) -> Float[np.ndarray, "ages energy competence"]:
    with jax.enable_x64(True):
        return np.asarray(solution.values())
