"""Advancing a run's seeds together, a stretch of rounds at a time."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from playjax.errors import InputError
from playjax.learner.conditions import Setup
from playjax.learner.configuration import Configuration
from playjax.learner.evaluation import examine, training_key
from playjax.learner.ledger import Ledger
from playjax.learner.settings import MODULES
from playjax.learner.update import State, begin, run_rounds
from playjax.parallel import cores, in_lanes

LONGEST_STRETCH = 64
_UPSTREAM_FIRST = (0, 2, 1)  # E1 feeds E3's encoder, which feeds E2


class Diverged(InputError):
    """Training met a number that is not finite."""


@jax.jit
def begin_each(seeds: jax.Array, setup: Setup) -> State:
    return jax.vmap(lambda seed: begin(jax.random.fold_in(training_key(seed), 0), setup))(seeds)


@jax.jit
def advance_each(seeds: jax.Array, setup: Setup, states: State, *stretch: jax.Array) -> Any:
    """The schedule is not mapped, so that a mode's branch is really skipped."""

    def advance(seed: jax.Array, state: State) -> tuple[State, Ledger, jax.Array]:
        key = jax.random.fold_in(training_key(seed), 1)
        state, ledgers = run_rounds(key, setup, state, *stretch)
        sums = [sum(leaf.sum() for leaf in jax.tree.leaves(part)) for part in state.learner.modules]
        return state, ledgers, jnp.stack(sums)

    return jax.vmap(advance)(seeds, states)


def group_size(seeds: int) -> int:
    """How many seeds share one `vmap`: all of them on an accelerator, and one on a CPU's core.

    A wider one is no faster on a CPU, and its rounding would make a seed depend on its company.
    """
    return 1 if jax.default_backend() == "cpu" else seeds


class Trainer:
    """The states of a run's seeds after `done` rounds. They are always finite."""

    def __init__(self, configuration: Configuration, stored: list[State] | None, done: int) -> None:
        self.configuration, self.setup, self.done = configuration, configuration.setup, done
        seeds = np.array(configuration.seeds, np.uint32)
        self.groups = seeds.reshape(-1, group_size(len(seeds)))
        if stored is None:
            self.states = [begin_each(group, self.setup) for group in self.groups]
        else:
            size = self.groups.shape[1]
            self.states = [_stacked(stored[at : at + size]) for at in range(0, len(stored), size)]
        self.compiled: set[Any] = set()

    def each_state(self) -> list[State]:
        return [state for states in self.states for state in unstacked(states)]

    def advance(self, count: int) -> Ledger:
        """Run `count` rounds, and give their ledgers by seed and round."""
        schedule = self.configuration.schedule
        counts = map(np.int32, (self.done, count, schedule.rounds))
        stretch = (schedule.modes(self.done, LONGEST_STRETCH), *counts)
        arguments = [
            (seeds, self.setup, states, *stretch)
            for seeds, states in zip(self.groups, self.states, strict=True)
        ]
        states, *reports = zip(*self._each(advance_each, arguments), strict=True)
        ledgers, weight_sums = (
            jax.tree.map(lambda *parts: np.concatenate(parts), *report) for report in reports
        )
        ledgers = jax.tree.map(lambda rows: rows[:, :count], ledgers)
        self._require_finite(ledgers, weight_sums)
        self.states, self.done = list(states), self.done + count
        return ledgers

    def examine(self) -> list[dict[str, float]]:
        run = self.configuration.run
        learners = [one for states in self.states for one in unstacked(states.learner)]
        return self._each(
            examine,
            [(self.setup.habitat, learner, run.test_seed, run.layouts) for learner in learners],
        )

    def _each(self, function: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> list[Any]:
        def call(place: int) -> tuple[int, Any]:
            with jax.enable_x64(False):  # the setting belongs to a thread
                return place, jax.block_until_ready(function(*arguments[place]))

        # The first call runs alone, or every lane would compile the same program.
        alone = function not in self.compiled or len(arguments) == 1
        results = dict([call(0)] if alone else [])
        self.compiled.add(function)
        tasks = (functools.partial(call, place) for place in range(len(results), len(arguments)))
        results |= dict(in_lanes(tasks, cores()))
        return [results[place] for place in range(len(arguments))]

    def _require_finite(self, ledgers: Ledger, weight_sums: np.ndarray) -> None:
        bad_losses = ~np.isfinite(ledgers.losses)
        bad_rounds = bad_losses.any(2) | ~ledgers.is_world_sound
        bad_rounds[:, -1] |= ~np.isfinite(weight_sums).all(1)
        if not bad_rounds.any():
            return
        place, which = np.argwhere(bad_rounds.T)[0]
        step = (self.done + place + 1) * self.configuration.schedule.steps_in_round
        when = f"at step {step:,} of seed {self.configuration.seeds[which]}"
        if not ledgers.is_world_sound[which, place]:
            raise Diverged(
                f"The world gave a NaN, an infinity or a negative damage {when}. Mend its step."
            )
        part, is_bad = "loss", bad_losses[which, place]
        if not is_bad.any():
            part, is_bad = "weights", ~np.isfinite(weight_sums[which])
        module = next(MODULES[index] for index in _UPSTREAM_FIRST if is_bad[index])
        raise Diverged(
            f"{module}'s {part} turned NaN or infinite {when}. Lower rate, or scale down the "
            "world's observations and signals."
        )


@jax.jit
def unstacked(tree: Any) -> list[Any]:
    count = len(jax.tree.leaves(tree)[0])
    return [jax.tree.map(lambda leaf, at=at: leaf[at], tree) for at in range(count)]


@jax.jit
def _stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
