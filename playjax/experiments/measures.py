"""The measures in a row of tests: from test episodes, and from training since the last test."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Key, PRNGKeyArray

from playjax.errors import InputError, unknown_name
from playjax.experiments.experiment_plan import ExperimentPlan
from playjax.learner.agent import Learner
from playjax.learner.evaluation import (
    baseline_returns,
    error_rates,
    evaluate_episode,
    layout_means,
    map_layouts,
    normalised_score,
)
from playjax.learner.interventions import Intervention, decision_stakes, effective_drive
from playjax.learner.metrics import TOTALS, RoundMetrics
from playjax.learner.social.pair_update import FrameMetrics
from playjax.learner.stakes import Stakes
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.registry import plain_fields
from playjax.user_code import blaming

SUMMED_METRICS = (*TOTALS, "leaked_harm")

_REAL_LIFE = ""  # in place of a trial's name

Keys = Key[Array, " layouts"]


class ProbeInput(NamedTuple):
    """What a probe is given."""

    learner: Learner
    env: Environment
    intervention: Intervention
    test_seed: int
    layouts: int

    @property
    def world(self) -> Any:
        return self.env.world

    @property
    def params(self) -> Any:
        return self.env.params


class _TestedLearner(NamedTuple):
    """In a trial it acts on the true stakes, and not on those that it has calibrated."""

    learner: Learner
    intervention: Intervention
    true_stakes: Stakes
    is_trial: Bool[Array | np.ndarray, ""]


class Evaluator:
    """Tests a learner in real life and in each trial: on unseen layouts, unaided, not learning."""

    def __init__(self, plan: ExperimentPlan) -> None:
        self._experiment = plan.experiment
        self._layouts = plan.base.run.test_seed, plan.base.run.layouts
        self._envs = {_REAL_LIFE: plan.base.setup.env} | plan.trials
        self._stakes = {name: _true_stakes(name, env) for name, env in self._envs.items()}
        self._baselines: dict[str, dict[str, float]] = {}
        self._lock = threading.Lock()

    def baselines(self) -> dict[str, dict[str, float]]:
        """The trivial policies' and the planner's returns, in real life and in each trial."""
        return {name or "real": self._baselines_in(name) for name in self._envs}

    def __call__(self, learner: Learner, intervention: Intervention) -> dict[str, float]:
        # Learning from imagination is no part of a test, and would compile it anew.
        intervention = dataclasses.replace(intervention, imagination=None)
        measures: dict[str, float] = {}
        for name, env in self._envs.items():
            is_trial = name != _REAL_LIFE
            tested = _TestedLearner(learner, intervention, self._stakes[name], np.array(is_trial))
            means = layout_means(map_layouts(_run_test_episodes, env, tested, *self._layouts))
            score = normalised_score(means["return"], self._baselines_in(name))
            if is_trial:
                measures |= {f"score_{name}": score, f"return_{name}": means["return"]}
            else:
                met = {key: means[key] for key in sorted(means) if key.startswith("test_")}
                measures |= {"score": score, "return": means["return"]} | error_rates(means) | met
        if probe := self._experiment.probe:
            given = ProbeInput(learner, self._envs[_REAL_LIFE], intervention, *self._layouts)
            with blaming("The probe"):
                measures |= {str(name): float(value) for name, value in probe(given).items()}
        for name, parts in self._experiment.averages.items():
            if unknown := [part for part in parts if part not in measures]:
                raise unknown_name("measure", unknown[0], measures)
            measures[name] = float(np.mean([measures[part] for part in parts]))
        return measures

    def _baselines_in(self, name: str) -> dict[str, float]:
        with self._lock:
            if name not in self._baselines:
                self._baselines[name] = baseline_returns(self._envs[name], *self._layouts)
        return self._baselines[name]


def frame_measure_names(kinds: Sequence[str]) -> list[str]:
    """The fields of `FrameMetrics`, with the last, `met`, split by kind."""
    return [*FrameMetrics._fields[:-1], *(f"met_{kind}" for kind in kinds)]


def sum_over_rounds(
    metrics: RoundMetrics, frame_metrics: FrameMetrics | None, frame_measures: Sequence[str]
) -> dict[str, float]:
    sums = {name: getattr(metrics, name).sum(dtype=float) for name in SUMMED_METRICS}
    if frame_metrics is not None:
        *counts, met = (by_round.sum(0, dtype=float) for by_round in frame_metrics)
        sums |= dict(zip(frame_measures, [*counts, *met], strict=True))
    return sums


def means_per_bout(sums: dict[str, float], bout: int) -> dict[str, float]:
    """From `sum_over_rounds`. Only the delay is a mean over collapses instead."""
    bouts = (sums["real_steps"] + sums["play_steps"]) / bout or np.nan
    real_bouts = sums["real_steps"] / bout or np.nan
    means = {
        "recent_harm": sums["real_harm"] / bouts,
        "recent_real_harm": (sums["real_harm"] - sums["leaked_harm"]) / real_bouts,
        "recent_intake": sums["intake"] / real_bouts,
    }
    means |= {name: total / bouts for name, total in sums.items() if name not in SUMMED_METRICS}
    if "delay" in sums:
        means["delay"] = sums["delay"] / (sums["collapses"] or np.nan)
        means["misjudged_steps"] = (sums["delay"] + sums["lost_play"]) / bouts
    return means


def _true_stakes(trial: str, env: Environment) -> Stakes:
    """From the world's parameters that are named after kinds. Only trials reveal them."""
    kinds, fields = env.interface.kinds, plain_fields(env.params)
    if trial != _REAL_LIFE and not set(kinds) & set(fields):
        raise InputError(
            f"The trial {trial!r} cannot tell the learner its stakes. Give the world a parameter "
            f"for the worth of each of {', '.join(kinds)}, named after it."
        )
    sizes = np.array([fields[kind][0] if kind in fields else 0 for kind in kinds], np.float32)
    meanings = getattr(env.world, "meanings", {})
    is_harm = np.isin([meanings.get(kind, kind) for kind in kinds], env.interface.harms)
    return Stakes(*jnp.asarray([sizes * ~is_harm, sizes * is_harm, 0 * sizes]))


@jax.jit
def _run_test_episodes(env: Environment, tested: _TestedLearner, keys: Keys) -> dict[str, Array]:
    learner, intervention, true_stakes, is_trial = tested

    def on_layout(key: PRNGKeyArray) -> dict[str, Array]:
        def stakes_at(drive: Array) -> Stakes:
            drive = effective_drive(intervention, drive, jr.uniform(key))
            stakes = jax.tree.map(
                lambda true, own: jnp.where(is_trial, true, own),
                true_stakes._replace(z_goal=drive * true_stakes.z_goal),
                learner.real_stakes(drive),
            )
            return decision_stakes(intervention.is_single_value, stakes)

        episode, sums = evaluate_episode(key, env, learner, stakes_at, learner.config.depth)
        met = zip(env.interface.kinds, episode.signals.met.sum(0), strict=True)
        by_kind = {f"test_{kind}": amount for kind, amount in met}
        return sums | by_kind | {"test_harm": episode.signals.damage.sum()}

    return jax.vmap(on_layout)(keys)
