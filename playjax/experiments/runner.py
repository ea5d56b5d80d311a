"""Training and testing one seed in every arm. Arms that begin alike share that training."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np

from playjax.errors import InputError
from playjax.experiments.compiled_phase import CompiledPhase
from playjax.experiments.experiment_plan import ExperimentPlan
from playjax.experiments.measures import (
    STAGE_ENDS,
    SUMMED_METRICS,
    Evaluator,
    frame_measure_names,
    mean_at_stage_ends,
    means_per_bout,
    sum_over_rounds,
)
from playjax.learner.acting import Learner
from playjax.learner.evaluation import training_key
from playjax.learner.metrics import TOTALS, RoundMetrics
from playjax.learner.schedule import MAX_ROUNDS_PER_CALL, evenly_spaced, split_into_calls
from playjax.learner.social.pair_update import FrameMetrics, PairState, init_pair, run_pair_rounds
from playjax.learner.stakes import init_calibration
from playjax.learner.train import init_seeds, run_seeds, unstack
from playjax.learner.update import TrainState
from playjax.learner.worlds.yard import Yard
from playjax.parallel import Progress, Workers

Row = dict[str, Any]

ENDLESS = 2**31 - 1  # rounds, so many that the learning rate does not fall over a life

_DIGITS = 5  # kept of each measure, so that what is saved and read back is what was measured


class Runner:
    """Trains a learner on its own, with the program that `learn` runs for one seed."""

    def __init__(self, plan: ExperimentPlan, workers: Workers) -> None:
        self.setup, self.workers = plan.base.setup, workers
        self.modes = frozenset().union(*(phase.schedule.compiled_modes for phase in plan.phases))

    @property
    def frame_measures(self) -> list[str]:
        return []

    def init(self, seed: int, first: CompiledPhase) -> Any:
        setup = self.setup._replace(network=first.setup.network)
        return self.workers.call_jitted(init_seeds, np.array([seed], np.uint32), setup)

    def start_phase(self, seed: int, phase: CompiledPhase, state: Any, has_met_peer: bool) -> Any:
        state = _with_network_of(phase, state)
        return _forget(phase, state, lambda: self.init(seed, phase))

    def learner(self, state: Any) -> Learner:
        return unstack(state.learner)[0]

    def run_rounds(
        self, seed: int, phase: CompiledPhase, state: Any, rounds: range, start: int, total: int
    ) -> tuple[Any, RoundMetrics, FrameMetrics | None]:
        """The next state, and metrics by round, padded to `MAX_ROUNDS_PER_CALL`.

        Args:
            rounds: At most that many of the phase's own, which count from 0.
            start: The round of life at which the phase begins.
            total: The rounds over which the learning rate falls to 0.
        """
        self.workers.raise_if_stopped()
        modes = phase.schedule.modes(rounds.start, MAX_ROUNDS_PER_CALL)
        counts = map(np.int32, (start + rounds.start, len(rounds), total))
        return self._call_program(seed, phase, state, modes, *counts)

    def _call_program(
        self, seed: int, phase: CompiledPhase, state: Any, *rounds: Any
    ) -> tuple[Any, RoundMetrics, FrameMetrics | None]:
        arguments = np.array([seed], np.uint32), phase.setup, state, self.modes, *rounds
        state, metrics, _ = self.workers.call_jitted(run_seeds, *arguments)
        return state, jax.tree.map(lambda by_seed: np.asarray(by_seed)[0], metrics), None


class PairRunner(Runner):
    """Trains a learner in the yard. Its peer is a copy of it until they first meet."""

    @property
    def frame_measures(self) -> list[str]:
        return frame_measure_names(self.setup.env.interface.kinds)

    def init(self, seed: int, first: CompiledPhase) -> PairState:
        return init_pair(unstack(super().init(seed, first))[0])

    def start_phase(
        self, seed: int, phase: CompiledPhase, state: PairState, has_met_peer: bool
    ) -> PairState:
        own, peer = (_with_network_of(phase, side) for side in state.sides)
        own = _forget(phase, own, lambda: self.init(seed, phase).sides[0])
        return state._replace(sides=(own, peer if has_met_peer else own))

    def learner(self, state: PairState) -> Learner:
        return state.sides[0].learner

    def _call_program(
        self, seed: int, phase: CompiledPhase, state: PairState, *rounds: Any
    ) -> tuple[PairState, RoundMetrics, FrameMetrics]:
        key, setup = jr.fold_in(training_key(np.uint32(seed)), 1), phase.pair_setup
        state, metrics = self.workers.call_jitted(run_pair_rounds, key, setup, state, *rounds)
        round_metrics, frame_metrics = jax.device_get(metrics)
        return state, round_metrics, frame_metrics


def make_runner(plan: ExperimentPlan, workers: Workers) -> Runner:
    return (PairRunner if isinstance(plan.base.setup.env.world, Yard) else Runner)(plan, workers)


@dataclasses.dataclass(frozen=True)
class _LifeSoFar:
    """It is never changed in place, so several arms can go on from it.

    Attributes:
        phase_start: The round of the plan at which the present phase began. It is ahead of
            `rounds_run` if an earlier phase ended early.
        totals: Sums of the metrics since birth.
        recent: The same since the last test.
    """

    seed: int
    state: Any
    phases_done: int = 0
    phase_start: int = 0
    rounds_run: int = 0
    has_met_peer: bool = False
    has_diverged: bool = False
    totals: dict[str, float] = dataclasses.field(default_factory=dict)
    recent: dict[str, float] = dataclasses.field(default_factory=dict)
    rows: tuple[Row, ...] = ()


class ArmTree:
    """Runs arms as a tree, which branches where their phases first differ.

    `progress` is advanced by each round that is run or skipped.
    """

    def __init__(self, plan: ExperimentPlan, workers: Workers, progress: Progress) -> None:
        self.plan, self.workers, self.progress = plan, workers, progress
        self.runner, self.evaluator = make_runner(plan, workers), Evaluator(plan)

    def columns(self) -> list[str]:
        """Those of every row, found by testing an untrained learner."""
        seed, first = self.plan.seeds[0], self.plan.phases[0]
        life = self._test(first, _LifeSoFar(seed, self.runner.init(seed, first)))
        return list(_finished_rows(life, "")[0])

    def run(self, seed: int, arms: list[str]) -> Iterator[list[Row]]:
        """The rows of each arm, as it ends."""
        return self._run_branch(_LifeSoFar(seed, state=None), arms)

    def _run_branch(self, life: _LifeSoFar, arms: list[str]) -> Iterator[list[Row]]:
        while True:
            branches: dict[int, list[str]] = {}
            for arm in arms:
                if ahead := self.plan.arms[arm][life.phases_done :]:
                    branches.setdefault(ahead[0], []).append(arm)
                else:
                    yield _finished_rows(life, arm)
            if not branches:
                return
            # The last branch goes on in this loop, so that a long life needs no deep recursion.
            *others, (last, arms) = branches.items()
            for index, group in others:
                yield from self._run_branch(self._run_phase(index, life, group), group)
            life = self._run_phase(last, life, arms)

    def _run_phase(self, index: int, life: _LifeSoFar, arms: list[str]) -> _LifeSoFar:
        phase = self.plan.phases[index]
        ends_an_arm = any(len(self.plan.arms[arm]) == life.phases_done + 1 for arm in arms)
        tests = phase.declared.tests
        if self.plan.is_quick:
            tests = int(phase.declared.until is not None)
        tests = max(tests, int(ends_an_arm))

        state = life.state if life.phases_done else self.runner.init(life.seed, phase)
        life = dataclasses.replace(
            life,
            state=self.runner.start_phase(life.seed, phase, state, life.has_met_peer),
            has_met_peer=life.has_met_peer or bool(phase.pair_setup.has_peer),
        )
        done = 0
        for stop in evenly_spaced(max(tests, 1), phase.rounds):
            if life.has_diverged or _has_reached_target(phase, life):
                break
            for rounds in split_into_calls(done, stop):
                life, done = self._train(phase, life, rounds), rounds.stop
                if life.has_diverged:
                    break
            if tests or life.has_diverged:
                life = self._test(phase, life)
        self.progress.advance(phase.rounds - done)
        return dataclasses.replace(
            life, phases_done=life.phases_done + 1, phase_start=life.phase_start + phase.rounds
        )

    def _train(self, phase: CompiledPhase, life: _LifeSoFar, rounds: range) -> _LifeSoFar:
        total = self.plan.longest_life if phase.anneals else ENDLESS
        state, metrics, frame_metrics = self.runner.run_rounds(
            life.seed, phase, life.state, rounds, life.phase_start, total
        )
        self.progress.advance(len(rounds))
        diverged = np.flatnonzero(~np.isfinite(metrics.losses).all(1))
        # Once the learner has diverged, the world is not to blame for a NaN.
        if not metrics.is_world_valid[: diverged[0] + 1 if diverged.size else None].all():
            raise InputError(
                f"The world gave a NaN, an infinity or a negative damage with seed {life.seed}. "
                "Mend its step."
            )
        sums = sum_over_rounds(metrics, frame_metrics, self.runner.frame_measures)
        return dataclasses.replace(
            life,
            state=state,
            rounds_run=life.rounds_run + len(rounds),
            has_diverged=bool(diverged.size),
            totals=_add_sums(life.totals, sums),
            recent=_add_sums(life.recent, sums),
        )

    def _test(self, phase: CompiledPhase, life: _LifeSoFar) -> _LifeSoFar:
        """The life with one more row."""
        learner, setup = self.runner.learner(life.state), phase.setup
        is_finite = all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(learner))
        has_diverged = life.has_diverged or not is_finite
        zeros = dict.fromkeys([*SUMMED_METRICS, *self.runner.frame_measures], 0.0)
        measures = self.workers.call_jitted(self.evaluator, learner, setup.intervention)
        measures |= {name: life.totals.get(name, 0.0) for name in TOTALS}
        measures |= means_per_bout(zeros | life.recent, setup.learning.bout)
        stage = phase.declared.stage or ""
        if STAGE_ENDS in self.plan.experiment.measures:
            measures[STAGE_ENDS] = mean_at_stage_ends([*life.rows, measures | {"stage": stage}])
        row = {
            "phase": life.phases_done + 1,
            "stage": stage,
            "steps": life.rounds_run * phase.schedule.steps_in_round,
            "diverged": int(has_diverged),
        } | {
            name: np.nan if has_diverged or np.isinf(value) else float(f"{value:.{_DIGITS}g}")
            for name, value in measures.items()
        }
        rows = (*life.rows, row)
        return dataclasses.replace(life, rows=rows, recent={}, has_diverged=has_diverged)


def _with_network_of(phase: CompiledPhase, state: TrainState) -> TrainState:
    return eqx.tree_at(lambda state: state.learner.config, state, phase.setup.network)


def _forget(phase: CompiledPhase, state: TrainState, init: Callable[[], TrainState]) -> TrainState:
    """Whatever the phase says is lost as it begins."""
    if phase.resets_learner:
        state = init()._replace(streams=state.streams, replay_buffer=state.replay_buffer)
    if phase.resets_calibration:
        old, prior = state.learner.calibration, init_calibration(state.learner.interface)
        fresh = jax.tree.map(jnp.full_like, old, prior)
        state = eqx.tree_at(lambda state: state.learner.calibration, state, fresh)
    return state


def _has_reached_target(phase: CompiledPhase, life: _LifeSoFar) -> bool:
    if (target := phase.declared.until) is None or not life.rows:
        return False
    latest, stage_score = life.rows[-1], f"score_{phase.declared.stage}"
    return latest[stage_score if stage_score in latest else "score"] >= target


def _finished_rows(life: _LifeSoFar, arm: str) -> list[Row]:
    return [
        {"seed": life.seed, "arm": arm} | row | {"is_last": int(number == len(life.rows))}
        for number, row in enumerate(life.rows, start=1)
    ]


def _add_sums(sums: dict[str, float], more: dict[str, float]) -> dict[str, float]:
    return {name: sums.get(name, 0.0) + value for name, value in more.items()}
