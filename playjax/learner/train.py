"""`learn`: train several seeds, test them as they go, and keep a checkpoint to resume from."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
from jaxtyping import Array

from playjax.accelerator import exact_products, quick_jit
from playjax.errors import InputError
from playjax.io.files import PathLike, claimed, output_folder
from playjax.learner.acting import Learner
from playjax.learner.checkpoint import (
    CHECKPOINT_FILE,
    LearnerCheckpoint,
    RunState,
    run_header,
    stored_settings,
)
from playjax.learner.config import MODULES
from playjax.learner.config_reader import Configuration, configure
from playjax.learner.evaluation import baseline_returns, measure_learner, training_key
from playjax.learner.metrics import History, RoundMetrics
from playjax.learner.own_parts import Builder
from playjax.learner.rollout import Setup, tree_index
from playjax.learner.schedule import MAX_ROUNDS_PER_CALL, Mode, evenly_spaced, split_into_calls
from playjax.learner.training_result import Training, make_training, scored_rows
from playjax.learner.update import TrainState, init_state, run_round, run_rounds
from playjax.parallel import Progress, Workers, cores

_SECONDS_BETWEEN_CHECKPOINTS = 15
_TRAINING_PER_SAVING = 20  # so that many seeds' checkpoints take a small share of the time
_UPSTREAM_FIRST = (0, 2, 1)  # E1 feeds E3's encoder, which feeds E2


class Diverged(InputError):
    """Training met a number that is not finite."""


def learn(
    configuration: Any = None,
    /,
    *,
    out: PathLike | None = None,
    progress: bool = True,
    init: Learner | PathLike | None = None,
    on_test: Callable[[dict[str, Any]], Any] | None = None,
    e1: Builder | None = None,
    e2: Builder | None = None,
    e3: Builder | None = None,
    optimiser: optax.GradientTransformation | None = None,
    **settings: Any,
) -> Training:
    """Train a learner, and test it on unseen layouts. It computes in float32.

    Args:
        configuration: A TOML file's path, or a dictionary of the same form.
        out: A folder for the checkpoint. A run that finds its own there resumes from it.
        progress: Whether to show how long is left, on standard error.
        init: A learner to start from, or its run's folder. Its settings become the defaults, and
            exploration does not begin at random.
        on_test: Called after each test of each seed, with that row of `curve` as a dictionary.
        e1: Builds an Equinox module of your own from `(interface, config, key)`. So too `e2`, `e3`.
        optimiser: Any Optax transformation, with its own learning rate.
        settings: Laid over the configuration, such as `seed=3`, `seeds=10` or `world="pond"`. A
            world may be an object, or a dictionary such as `{"name": "meadow", "slip": 0.2}`.
    """
    if not (on_test is None or callable(on_test)):
        raise InputError("on_test takes a function of one argument, such as print.")
    folder = output_folder(out)
    own = {"init": init, "e1": e1, "e2": e2, "e3": e3, "optimiser": optimiser}
    settings |= {name: part for name, part in own.items() if part is not None}
    with jax.enable_x64(False), claimed(folder):
        configured = configure(configuration, settings, stored=stored_settings(folder))
        return train(configured, folder, progress, on_test)


def train(
    configuration: Configuration, folder: Path | None, shows_progress: bool, on_test: Any = None
) -> Training:
    setup = configuration.setup
    header = run_header(configuration.recorded, setup, configuration.fingerprint)  # checks a world
    checkpoint = LearnerCheckpoint(folder / CHECKPOINT_FILE) if folder else None
    if checkpoint and checkpoint.resume(header):
        run = checkpoint.load_run(setup, configuration.seeds)
    else:
        run = RunState({}, 0, False, History(configuration.seeds), [])
    if not run.is_finished:
        trainer = Trainer(configuration, run, checkpoint, header, on_test)
        del run  # so that the states it resumed from can be freed
        run = trainer.finish(shows_progress)
    return make_training(configuration, run.baselines, run.history, jax.device_put(run.states))


@quick_jit
@exact_products()
def init_seeds(seeds: Array, setup: Setup) -> TrainState:
    return jax.vmap(lambda seed: init_state(jr.fold_in(training_key(seed), 0), setup))(seeds)


@functools.partial(quick_jit, static_argnums=3)
@exact_products()
def run_seeds(
    seeds: Array, setup: Setup, states: TrainState, possible: frozenset[Mode], *rounds: Array
) -> tuple[TrainState, RoundMetrics, Array]:
    """`run_rounds` for each seed, and the sum of each module's weights, which shows any NaN.

    Args:
        possible: The modes to compile.
        rounds: The modes and counts for `run_rounds`. They are not mapped, so that the branches
            of other modes are really skipped.
    """

    def run_seed(seed: Array, state: TrainState) -> tuple[TrainState, RoundMetrics, Array]:
        key = jr.fold_in(training_key(seed), 1)
        step = functools.partial(run_round, possible=possible)
        state, metrics = run_rounds(key, setup, state, *rounds, run_round=step)
        sums = [sum(leaf.sum() for leaf in jax.tree.leaves(part)) for part in state.learner.modules]
        return state, metrics, jnp.array(sums, jnp.float32)

    return jax.vmap(run_seed)(seeds, states)


def seeds_per_vmap(seeds: int) -> int:
    """All of them on an accelerator, and one on a CPU's core.

    A wider `vmap` is no faster on a CPU, and its rounding would make a seed depend on the others.
    """
    return 1 if jax.default_backend() == "cpu" else seeds


class Trainer:
    """Takes a run to the end of its schedule.

    Attributes:
        groups: The seeds, in a row for each `vmap`.
        states: Those of each group after `rounds_done` rounds. They are always finite.
    """

    def __init__(
        self,
        configuration: Configuration,
        run: RunState,
        checkpoint: LearnerCheckpoint | None,
        header: dict[str, Any],
        on_test: Callable[[dict[str, Any]], Any] | None,
    ) -> None:
        self.configuration, self.setup = configuration, configuration.setup
        self.schedule, self.checkpoint, self.header = configuration.schedule, checkpoint, header
        self.baselines, self.history, self.rounds_done = run.baselines, run.history, run.rounds
        seeds = np.array(configuration.seeds, np.uint32)
        size = seeds_per_vmap(len(seeds))
        self.groups = seeds.reshape(-1, size)
        if run.states:
            self.states = [_stack(run.states[at : at + size]) for at in range(0, len(seeds), size)]
        else:
            self.states = [init_seeds(group, self.setup) for group in self.groups]
        self._workers, self._next_save = Workers(cores()), 0.0
        self._on_test = on_test

    def finish(self, shows_progress: bool) -> RunState:
        total, tests = self.schedule.rounds, self.configuration.run.tests
        if not self.history.rows:
            # Compiling the training before the tests lowers the peak memory by 100 MB.
            run_seeds(*self._arguments(0)[0])
            self._test_at_birth()
            self._report_test()
        with Progress("Learning", shows_progress, total - self.rounds_done) as progress:
            for test_round in evenly_spaced(tests, total):
                for count in map(len, split_into_calls(self.rounds_done, test_round)):
                    self.advance(count)
                    if self.rounds_done == test_round:
                        self._test()
                    if self.rounds_done == total or time.monotonic() >= self._next_save:
                        self._save()
                    if self.rounds_done == test_round:
                        self._report_test()
                    progress.advance(count)
        return self._run_state()

    def advance(self, count: int) -> None:
        """Run `count` rounds, or raise `Diverged` and stay at the last finite states."""
        modes = self.schedule.modes(self.rounds_done, MAX_ROUNDS_PER_CALL)
        states, *reports = zip(*self._map(run_seeds, self._arguments(count)), strict=True)
        metrics, weight_sums = (
            jax.tree.map(lambda *groups: np.concatenate(groups), *report) for report in reports
        )
        metrics = jax.tree.map(lambda column: column[:, :count], metrics)
        if message := self._describe_divergence(metrics, weight_sums):
            if self.checkpoint:
                self._save()
                step, path = self.rounds_done * self.schedule.steps_in_round, self.checkpoint.path
                message += f" The last good checkpoint, from step {step:,}, is {path}."
            raise Diverged(message)
        self.states, self.rounds_done = list(states), self.rounds_done + count
        self.history.add_rounds(metrics, modes[:count])

    def _arguments(self, count: int) -> list[tuple[Any, ...]]:
        modes = self.schedule.modes(self.rounds_done, MAX_ROUNDS_PER_CALL)
        rounds = (modes, *map(np.int32, (self.rounds_done, count, self.schedule.rounds)))
        return [
            (seeds, self.setup, states, self.schedule.compiled_modes, *rounds)
            for seeds, states in zip(self.groups, self.states, strict=True)
        ]

    def _test_at_birth(self) -> None:
        run = self.configuration.run
        self.baselines = baseline_returns(self.setup.env, run.test_seed, run.layouts)
        self._test()

    def _report_test(self) -> None:
        if self._on_test:
            rows = self.history.rows[-len(self.history.seeds) :]
            for row in scored_rows(rows, self.baselines).to_dict("records"):
                self._on_test(row)  # type: ignore[arg-type]

    def _test(self) -> None:
        run = self.configuration.run
        arguments = [
            (self.setup.env, learner, run.test_seed, run.layouts)
            for states in self.states
            for learner in unstack(states.learner)
        ]
        steps = self.rounds_done * self.schedule.steps_in_round
        self.history.add_test(steps, self._map(measure_learner, arguments))

    def _run_state(self) -> RunState:
        is_finished = self.rounds_done == self.schedule.rounds
        kept = [states.learner if is_finished else states for states in self.states]
        by_seed = [one for group in kept for one in unstack(group)]
        return RunState(self.baselines, self.rounds_done, is_finished, self.history, by_seed)

    def _save(self) -> None:
        if self.checkpoint:
            began = time.monotonic()
            self.checkpoint.save_run(self.header, self._run_state())
            wait = _TRAINING_PER_SAVING * (time.monotonic() - began)
            self._next_save = began + max(_SECONDS_BETWEEN_CHECKPOINTS, wait)

    def _map(self, function: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> list[Any]:
        def call(arguments: tuple[Any, ...]) -> Any:
            return jax.block_until_ready(self._workers.call_jitted(function, *arguments))

        # A single call stays in this thread, where the caller's `jax.default_device` holds.
        return [call(*arguments)] if len(arguments) == 1 else self._workers.map(call, arguments)

    def _describe_divergence(self, metrics: RoundMetrics, weight_sums: np.ndarray) -> str | None:
        """Where the first NaN or infinity appeared, if any did."""
        bad_losses = ~np.isfinite(metrics.losses)
        bad_rounds = bad_losses.any(2) | ~np.asarray(metrics.is_world_valid)
        bad_rounds[:, -1] |= ~np.isfinite(weight_sums).all(1)
        if not bad_rounds.any():
            return None
        round_index, seed_index = np.argwhere(bad_rounds.T)[0]
        step = (self.rounds_done + round_index + 1) * self.schedule.steps_in_round
        when = f"at step {step:,} of seed {self.configuration.seeds[seed_index]}"
        if not metrics.is_world_valid[seed_index, round_index]:
            return f"The world gave a NaN, an infinity or a negative damage {when}. Mend its step."
        part, is_bad = "loss", bad_losses[seed_index, round_index]
        if not is_bad.any():
            part, is_bad = "weights", ~np.isfinite(weight_sums[seed_index])
        module = next(MODULES[index] for index in _UPSTREAM_FIRST if is_bad[index])
        return (
            f"{module}'s {part} turned NaN or infinite {when}. Lower rate, or scale down the "
            "world's observations and signals."
        )


@jax.jit
def unstack(tree: Any) -> list[Any]:
    return [tree_index(tree, index) for index in range(len(jax.tree.leaves(tree)[0]))]


@jax.jit
def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
