"""Lives as stretches of activity: schedules that choose them, and simulating a learner."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from playjax.bridging.ecology import ACTIVITIES, SETTINGS, Ecology, energy_after
from playjax.errors import InputError
from playjax.experiments.curriculum import Phase
from playjax.experiments.experiment_plan import plan_experiment
from playjax.experiments.measures import Evaluator
from playjax.experiments.runner import ENDLESS, make_runner
from playjax.experiments.spec import Experiment
from playjax.learner.schedule import split_into_calls
from playjax.parallel import Progress, Workers

MEASURING = "measuring"  # the random schedule under which rates are measured
WITHOUT_PLAY = "without play"  # the fair rival: solved in the same way, and free to replay
COLUMNS = ["schedule", "seed", "age", "activity", "competence", "gain", "intake", "harm"]

_SCHEDULES = ("solved", WITHOUT_PLAY, "never", "always", "mixed", "switch")
_MEASURING_SHARES = (0.4, 0.4, 0.2)
_MODES = {"real": "normal", "play": "play", "replay": "replay"}
_LEARNER_DEFAULTS = dict(leak=0.1, mismatch=0.1, depth=1, rate=0.003)

ActivityRule = Callable[[int, float, float], str]
"""A schedule: the activity at an age, an energy and a competence. A script lists them by age."""


def list_schedules(folder_format: int) -> list[str]:
    """Those that are tried on fresh seeds, with the solved one first."""
    return [name for name in _SCHEDULES if folder_format > 1 or name != WITHOUT_PLAY]


def follow_script(script: Sequence[str]) -> ActivityRule:
    return lambda age, energy, competence: script[age]


def random_script(seed: int, lifespan: int) -> list[str]:
    """Drawn without regard to the learner, so that each activity's effect can be told apart."""
    drawn = np.random.default_rng(seed).choice(ACTIVITIES, lifespan, p=_MEASURING_SHARES)
    return _start_without_replay(drawn.tolist())


def mixed_script(stretches: pd.DataFrame, seed: int, lifespan: int) -> list[str]:
    """What a seed did under the solved schedule, shuffled. Ages lost to starvation are real."""
    is_solved = (stretches["schedule"] == "solved") & (stretches["seed"] == seed)
    activities = stretches["activity"][is_solved].tolist()
    activities += ["real"] * (lifespan - len(activities))
    return _start_without_replay(np.random.default_rng(seed).permutation(activities).tolist())


def _start_without_replay(script: list[str]) -> list[str]:
    """Move the first other activity to the front, since at birth there is nothing to replay."""
    first = next((age for age, activity in enumerate(script) if activity != "replay"), None)
    if first is None:
        return ["real", *script[1:]]
    return [script[first], *script[:first], *script[first + 1 :]]


class Stretch(NamedTuple):
    """The competence at its end, and its true benefit and damage in a step."""

    competence: float
    intake: float
    harm: float


@runtime_checkable
class Simulator(Protocol):
    """All that the bridge needs of a learner. A state is never changed in place."""

    @property
    def design(self) -> dict[str, Any]:
        """The settings that decide its results, in plain values."""

    def init(self, seed: int) -> tuple[Any, float]:
        """The state and the competence at birth."""

    def step(self, seed: int, state: Any, age: int, activity: str) -> tuple[Any, Stretch]:
        """The state after one stretch, and what that stretch gave."""


class LearnerSimulator:
    """playjax's own learner, which is tested after each stretch. Its competence is its score."""

    def __init__(
        self, steps: int, settings: Mapping[str, Any], workers: Workers, stored: Any = None
    ) -> None:
        phases = [Phase(steps, _MODES[activity]) for activity in ACTIVITIES]
        declared = Experiment("the bridge", {"life": phases}, settings=_LEARNER_DEFAULTS)
        self.plan = plan_experiment(declared, 1, False, settings, SETTINGS, stored)
        for name in sorted({"reborn", "fresh_calibration", "annealing"} & {*settings}):
            raise InputError(f"{name} belongs to an experiment's phases. Leave it unset here.")
        if not hasattr(self.plan.base.setup.env.world, "planned_returns"):
            raise InputError(
                "The bridge measures competence by the score, and this world has none. Choose "
                "another, or give it planned_returns."
            )
        self.workers = workers
        self.runner, self.evaluator = make_runner(self.plan, workers), Evaluator(self.plan)

    @property
    def design(self) -> dict[str, Any]:
        design = self.plan.design
        shared = design["phases"][0]["settings"]
        return {"learner": design["settings"] | shared, "behaviour": design["behaviour"]}

    def init(self, seed: int) -> tuple[Any, float]:
        state = self.runner.init(seed, self.plan.phases[0])
        return state, self._score(state)

    def step(self, seed: int, state: Any, age: int, activity: str) -> tuple[Any, Stretch]:
        phase, intake, harm = self.plan.phases[ACTIVITIES.index(activity)], 0.0, 0.0
        for rounds in split_into_calls(0, phase.rounds):
            state, metrics, _ = self.runner.run_rounds(
                seed, phase, state, rounds, age * phase.rounds, ENDLESS
            )
            if not (np.isfinite(metrics.losses).all() and metrics.is_world_valid.all()):
                raise InputError(
                    f"Seed {seed} met a NaN at age {age}. Lower rate, or mend the world's step."
                )
            intake += float(metrics.intake.sum(dtype=float))
            harm += float(metrics.real_harm.sum(dtype=float))
        steps = phase.rounds * phase.schedule.steps_in_round
        return state, Stretch(self._score(state), intake / steps, harm / steps)

    def _score(self, state: Any) -> float:
        learner, intervention = self.runner.learner(state), self.plan.phases[0].setup.intervention
        return self.workers.call_jitted(self.evaluator, learner, intervention)["score"]


class _SharedLife(NamedTuple):
    """The life so far of `schedules` that have made the same choices."""

    schedules: list[str]
    state: Any
    energy: float
    competence: float
    rows: tuple[tuple, ...]


def simulate_lives(
    simulator: Simulator,
    ecology: Ecology,
    seed: int,
    rules: Mapping[str, ActivityRule],
    progress: Progress,
) -> Iterator[list[tuple]]:
    """The rows of each schedule's life, as it ends. Schedules share stretches until they differ.

    A life that measures never starves. `progress` counts stretches, with those lost to starvation.
    """

    def extend(life: _SharedLife, activity: str, schedules: list[str]) -> _SharedLife:
        age = len(life.rows)
        state, stretch = simulator.step(seed, life.state, age, activity)
        progress.advance(len(schedules))
        competence, intake, harm = map(_round, stretch)
        row = age, activity, life.competence, _round(competence - life.competence), intake, harm
        energy = energy_after(ecology, life.energy, activity, intake)
        return _SharedLife(schedules, state, energy, competence, (*life.rows, row))

    state, competence = simulator.init(seed)
    unfinished = [_SharedLife([*rules], state, ecology.reserve, _round(competence), ())]
    while unfinished:
        life = unfinished.pop()
        age = len(life.rows)
        if age == ecology.lifespan or (life.energy == 0 and MEASURING not in life.schedules):
            progress.advance(len(life.schedules) * (ecology.lifespan - age))
            yield from ([(name, seed, *row) for row in life.rows] for name in life.schedules)
            continue
        by_activity: dict[str, list[str]] = {}
        for name in life.schedules:
            by_activity.setdefault(rules[name](age, life.energy, life.competence), []).append(name)
        unfinished += [extend(life, *group) for group in by_activity.items()]


def _round(value: float) -> float:
    """To six digits, so that what is saved and read back is what was measured."""
    return float(f"{value:.6g}")
