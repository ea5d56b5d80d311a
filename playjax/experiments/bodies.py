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
from playjax.learner.ledger import Ledger
from playjax.learner.social.pair import Pair, advance_pair, twins
from playjax.learner.social.tally import Tally, blank_tally
from playjax.learner.trainer import advance_each, begin_each, unstacked
from playjax.learner.update import State
from playjax.learner.worlds.yard import Yard


class Alone:
    """The program that `learn` runs, for one seed."""

    def __init__(self, plan: Plan) -> None:
        self.setup = plan.base.setup
        self._compiled: set[Any] = set()
        self._lock = threading.Lock()

    def begin(self, seed: int) -> Any:
        return self.call(begin_each, np.array([seed], np.uint32), self.setup)

    def enter(self, seed: int, leg: Leg, state: Any, has_met: bool) -> Any:
        """The state with which a phase starts."""
        return _reborn(state, self.begin(seed)) if leg.is_reborn else state

    def advance(self, seed: int, leg: Leg, state: Any, *stretch: Any) -> tuple[Any, Ledger, Any]:
        seeds = np.array([seed], np.uint32)
        state, ledgers, _ = self.call(advance_each, seeds, leg.gathering.setup, state, *stretch)
        return state, jax.tree.map(lambda rows: np.asarray(rows)[0], ledgers), None

    def learner(self, state: Any) -> Learner:
        return unstacked(state.learner)[0]

    def blank_tallies(self) -> Tally | None:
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

    def begin(self, seed: int) -> Pair:
        return twins(unstacked(super().begin(seed))[0])

    def enter(self, seed: int, leg: Leg, state: Pair, has_met: bool) -> Pair:
        own, other = state.sides
        own = _reborn(own, self.begin(seed).sides[0]) if leg.is_reborn else own
        return state._replace(sides=(own, other if has_met else own))

    def advance(self, seed: int, leg: Leg, state: Pair, *stretch: Any) -> tuple[Any, Ledger, Tally]:
        key = jr.fold_in(training_key(np.uint32(seed)), 1)
        state, reports = self.call(advance_pair, key, leg.gathering, state, *stretch)
        return state, *jax.device_get(reports)

    def learner(self, state: Pair) -> Learner:
        return state.sides[0].learner

    def blank_tallies(self) -> Tally:
        blank = blank_tally(len(self.setup.habitat.interface.kinds))
        return jax.tree.map(lambda leaf: np.asarray(leaf)[None], blank)


def body_for(plan: Plan) -> Alone:
    return (Together if isinstance(plan.base.setup.habitat.world, Yard) else Alone)(plan)


def _reborn(state: State, newborn: State) -> State:
    return state._replace(learner=newborn.learner, optimisers=newborn.optimisers)
