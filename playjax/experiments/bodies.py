"""Advancing one life by some rounds, alone in any world or with a partner in the yard."""

import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.random as jr
import numpy as np

from playjax.experiments.legs import Leg
from playjax.experiments.plan import Plan
from playjax.learner.agent import Learner
from playjax.learner.evaluation import training_key
from playjax.learner.metrics import RoundMetrics
from playjax.learner.social.pair_update import (
    FrameMetrics,
    PairState,
    empty_frame_metrics,
    init_pair,
    run_pair_rounds,
)
from playjax.learner.train import init_seeds, run_seeds, unstack
from playjax.learner.update import TrainState
from playjax.learner.worlds.yard import Yard


class Alone:
    """The program that `learn` runs, for one seed."""

    def __init__(self, plan: Plan) -> None:
        self.setup = plan.base.setup
        self._compiled: set[Any] = set()
        self._lock = threading.Lock()

    def begin(self, seed: int) -> Any:
        return self.call(init_seeds, np.array([seed], np.uint32), self.setup)

    def enter(self, seed: int, leg: Leg, state: Any, has_met: bool) -> Any:
        """The state with which a phase starts."""
        return _reborn(state, self.begin(seed)) if leg.is_reborn else state

    def advance(
        self, seed: int, leg: Leg, state: Any, *stretch: Any
    ) -> tuple[Any, RoundMetrics, Any]:
        seeds = np.array([seed], np.uint32)
        state, metrics, _ = self.call(run_seeds, seeds, leg.pair_setup.setup, state, *stretch)
        return state, jax.tree.map(lambda rows: np.asarray(rows)[0], metrics), None

    def learner(self, state: Any) -> Learner:
        return unstack(state.learner)[0]

    def empty_frame_metrics(self) -> FrameMetrics | None:
        return None

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A first call runs alone, or every lane would compile the same program."""
        program = function, jax.tree.structure(arguments), jax.default_device.value
        if program not in self._compiled:
            with self._lock:
                if program not in self._compiled:
                    result = function(*arguments)
                    self._compiled.add(program)
                    return result
        return function(*arguments)


class Together(Alone):
    """A peer starts as a copy of the learner when they first meet, and then goes its own way."""

    def begin(self, seed: int) -> PairState:
        return init_pair(unstack(super().begin(seed))[0])

    def enter(self, seed: int, leg: Leg, state: PairState, has_met: bool) -> PairState:
        own, other = state.sides
        own = _reborn(own, self.begin(seed).sides[0]) if leg.is_reborn else own
        return state._replace(sides=(own, other if has_met else own))

    def advance(
        self, seed: int, leg: Leg, state: PairState, *stretch: Any
    ) -> tuple[Any, RoundMetrics, FrameMetrics]:
        key = jr.fold_in(training_key(np.uint32(seed)), 1)
        state, reports = self.call(run_pair_rounds, key, leg.pair_setup, state, *stretch)
        return state, *jax.device_get(reports)

    def learner(self, state: PairState) -> Learner:
        return state.sides[0].learner

    def empty_frame_metrics(self) -> FrameMetrics:
        blank = empty_frame_metrics(self.setup.env.interface)
        return jax.tree.map(lambda leaf: np.asarray(leaf)[None], blank)


def body_for(plan: Plan) -> Alone:
    return (Together if isinstance(plan.base.setup.env.world, Yard) else Alone)(plan)


def _reborn(state: TrainState, newborn: TrainState) -> TrainState:
    return state._replace(learner=newborn.learner, optimiser_states=newborn.optimiser_states)
