"""Leading one seed under several schedules, which share their life until they part."""

import dataclasses
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from playjax.bridging.ecology import ACTIVITIES, Ecology, energy_after
from playjax.bridging.pupil import Pupil
from playjax.parallel import Stopped

MEASURING = "measuring"
COLUMNS = ["schedule", "seed", "age", "activity", "competence", "gain", "intake", "harm"]

Schedule = Callable[[int, float, float], str]
"""The activity at an age, an energy and a competence."""

_MEASURED_SHARES = (0.4, 0.4, 0.2)


def scripted(activities: Sequence[str]) -> Schedule:
    return lambda age, energy, competence: activities[age]


def at_random(seed: int, lifespan: int) -> list[str]:
    """Drawn without regard to the learner, so that each activity's effect can be told apart."""
    drawn = np.random.default_rng(seed).choice(ACTIVITIES, lifespan, p=_MEASURED_SHARES)
    return _begun_by_living(drawn.tolist())


def shuffled(seed: int, lived: Sequence[str], lifespan: int) -> list[str]:
    """Another life's activities in a random order. Any that it lost by starving are real."""
    whole = [*lived, *["real"] * (lifespan - len(lived))]
    return _begun_by_living(np.random.default_rng(seed).permutation(whole).tolist())


def _begun_by_living(activities: list[str]) -> list[str]:
    """With the first that is not replay moved to the front, as a newborn has nothing to replay."""
    first = next((at for at, activity in enumerate(activities) if activity != "replay"), None)
    if first is None:
        return ["real", *activities[1:]]
    return [activities[first], *activities[:first], *activities[first + 1 :]]


class _Life(NamedTuple):
    names: list[str]
    state: Any
    energy: float
    competence: float
    rows: tuple[tuple, ...]


@dataclasses.dataclass(frozen=True)
class Lives:
    """`on_stretches` hears of stretches as they are lived, shared or lost to starvation."""

    pupil: Pupil
    ecology: Ecology
    stop: threading.Event
    on_stretches: Callable[[int], None]

    def each(self, seed: int, schedules: Mapping[str, Schedule]) -> Iterator[list[tuple]]:
        """The rows of each schedule's life, as it ends. A life that measures never starves."""
        state, competence = self.pupil.begin(seed)
        waiting = [_Life([*schedules], state, self.ecology.reserve, _rounded(competence), ())]
        while waiting:
            life = waiting.pop()
            age = len(life.rows)
            if age == self.ecology.lifespan or (life.energy == 0 and MEASURING not in life.names):
                self.on_stretches(len(life.names) * (self.ecology.lifespan - age))
                yield from ([(name, seed, *row) for row in life.rows] for name in life.names)
                continue
            groups: dict[str, list[str]] = {}
            for name in life.names:
                activity = schedules[name](age, life.energy, life.competence)
                groups.setdefault(activity, []).append(name)
            waiting += [self._after(seed, life, *group) for group in groups.items()]

    def _after(self, seed: int, life: _Life, activity: str, names: list[str]) -> _Life:
        if self.stop.is_set():
            raise Stopped
        age = len(life.rows)
        state, stretch = self.pupil.spend(seed, life.state, age, activity)
        self.on_stretches(len(names))
        competence, intake, harm = map(_rounded, stretch)
        row = age, activity, life.competence, _rounded(competence - life.competence), intake, harm
        energy = energy_after(self.ecology, life.energy, activity, intake)
        return _Life(names, state, energy, competence, (*life.rows, row))


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
