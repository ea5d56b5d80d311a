"""The learner as the bridge sees it: one who spends a stretch, and is then tested."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from playjax.bridging.ecology import ACTIVITIES
from playjax.errors import InputError
from playjax.experiments.bodies import body_for
from playjax.experiments.curriculum import Phase
from playjax.experiments.examiner import Examiner
from playjax.experiments.plan import plan_of
from playjax.experiments.spec import Experiment
from playjax.learner.train import MAX_ROUNDS_PER_CALL

_MODES = {"real": "normal", "play": "play", "replay": "replay"}
_SETTINGS = dict(leak=0.1, mismatch=0.1, depth=1, rate=0.003)
_ENDLESS = 2**31 - 1  # rounds over which the learning rate falls, so that age does not change it


class Stretch(NamedTuple):
    """The competence at its end, and its true benefit and damage in a step."""

    competence: float
    intake: float
    harm: float


class Pupil(Protocol):
    """A state is never changed in place, so lives that begin alike can share one."""

    @property
    def design(self) -> dict[str, Any]: ...

    def begin(self, seed: int) -> tuple[Any, float]: ...

    def spend(self, seed: int, state: Any, age: int, activity: str) -> tuple[Any, Stretch]: ...


class LearningPupil:
    """Its competence is its score."""

    def __init__(self, steps: int, settings: Mapping[str, Any], also: Iterable[str]) -> None:
        life = [Phase(steps, _MODES[activity]) for activity in ACTIVITIES]
        declared = Experiment("the bridge", {"life": life}, settings=_SETTINGS)
        self.plan = plan_of(declared, 1, False, settings, also)
        if self.plan.legs[0].is_reborn:
            raise InputError("reborn belongs to an experiment's phases. Leave it unset here.")
        if not hasattr(self.plan.base.setup.env.world, "planned_returns"):
            raise InputError(
                "The bridge measures competence by the score, and this world has none. Choose "
                "another, or give it planned_returns."
            )
        self.body, self.examiner = body_for(self.plan), Examiner(self.plan)

    @property
    def design(self) -> dict[str, Any]:
        design = self.plan.design
        shared = design["phases"][0]["settings"]
        return {"learner": design["settings"] | shared, "behaviour": design["behaviour"]}

    def begin(self, seed: int) -> tuple[Any, float]:
        state = self.body.begin(seed)
        return state, self._competence(state)

    def spend(self, seed: int, state: Any, age: int, activity: str) -> tuple[Any, Stretch]:
        leg = self.plan.legs[ACTIVITIES.index(activity)]
        rounds, intake, harm = leg.schedule.rounds, 0.0, 0.0
        for first in range(0, rounds, MAX_ROUNDS_PER_CALL):
            counts = age * rounds + first, min(MAX_ROUNDS_PER_CALL, rounds - first), _ENDLESS
            modes = leg.schedule.modes(first, MAX_ROUNDS_PER_CALL)
            state, metrics, _ = self.body.advance(seed, leg, state, modes, *map(np.int32, counts))
            if not (np.isfinite(metrics.losses).all() and metrics.is_world_valid.all()):
                raise InputError(
                    f"Seed {seed} met a NaN at age {age}. Lower rate, or mend the world's step."
                )
            intake += float(metrics.intake.sum(dtype=float))
            harm += float(metrics.real_harm.sum(dtype=float))
        steps = rounds * leg.schedule.steps_in_round
        return state, Stretch(self._competence(state), intake / steps, harm / steps)

    def _competence(self, state: Any) -> float:
        intervention = self.plan.legs[0].pair_setup.setup.intervention
        return self.body.call(self.examiner, self.body.learner(state), intervention)["score"]
