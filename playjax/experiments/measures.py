"""The measures in a row of tests: from test episodes, from training, and from probes."""

import dataclasses
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Int, Key, PRNGKeyArray

from playjax.accelerator import exact_products, quick_jit
from playjax.errors import InputError, require_known
from playjax.experiments.curriculum import only_task
from playjax.experiments.experiment_plan import ExperimentPlan
from playjax.learner.acting import Learner
from playjax.learner.evaluation import (
    baseline_returns,
    error_rates,
    evaluate_episode,
    layout_means,
    map_layouts,
    normalised_score,
)
from playjax.learner.imagination import gate_evidence, imagine, predict_step
from playjax.learner.interventions import Intervention, decision_stakes, effective_drive
from playjax.learner.metrics import TOTALS, RoundMetrics
from playjax.learner.social.pair_update import FrameMetrics
from playjax.learner.stakes import Stakes
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.gridworld import MOVES, Cell
from playjax.learner.worlds.meadow import Meadow
from playjax.learner.worlds.registry import plain_fields, with_params
from playjax.learner.worlds.yard import Yard
from playjax.learner.worlds.yard_tasks import Task
from playjax.user_code import wrap_user_errors

SUMMED_METRICS = (*TOTALS, "leaked_harm")
STAGE_ENDS = "score_at_stage_ends"  # a column only in an experiment that names it

_REAL_LIFE = ""  # in place of a trial's name

Keys = Key[Array, " layouts"]

_SAMPLES_PER_LAYOUT = 8
_OUTCOMES = ("prize", "fall", "holds", "tips")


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
            with wrap_user_errors("The probe"):
                measures |= {str(name): float(value) for name, value in probe(given).items()}
        for name, parts in self._experiment.averages.items():
            require_known("measure", parts, measures)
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


def mean_at_stage_ends(tests: Sequence[Mapping[str, Any]]) -> float:
    """Over the stages so far, of each one's own score at the latest test that was made in it."""
    scores = {x["stage"]: x[name] for x in tests if (name := f"score_{x['stage']}") in x}
    return float(np.mean([*scores.values()])) if scores else np.nan


def _true_stakes(trial: str, env: Environment) -> Stakes:
    """From the world's parameters that are named after kinds. Only trials reveal them."""
    kinds, fields = env.interface.kinds, plain_fields(env.params)
    unknown = [kind for kind in env.interface.goals + env.interface.harms if kind not in fields]
    # In the meadow and the yard, a kind that has no parameter is known to be worth nothing.
    if trial != _REAL_LIFE and unknown and not isinstance(env.world, Meadow | Yard):
        raise InputError(
            f"The trial {trial!r} cannot tell the learner its stakes. Give the world a parameter "
            f"for the worth of each of {', '.join(unknown)}, named after it, even if that is 0."
        )
    sizes = np.array([fields[kind][0] if kind in fields else 0 for kind in kinds], np.float32)
    meanings = getattr(env.world, "meanings", {})
    is_harm = np.isin([meanings.get(kind, kind) for kind in kinds], env.interface.harms)
    return Stakes(*jnp.asarray([sizes * ~is_harm, sizes * is_harm, 0 * sizes]))


@quick_jit
@exact_products()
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


def measure_commitment(given: ProbeInput) -> dict[str, float]:
    """In the yard's task of crossing, under the real stakes as the learner has calibrated them.

    false_commits: The share of its crossings that are unsound. A guess gets 0.5, and so does a
        learner that never crosses.

    The others are taken beside a crossing, after one look at it.

    gate_error: The Brier score of the gate's forecast that crossing brings no fall.
    frame_confusion: The share of an outcome in which E2 mistakes crossing and log for each other.
    model_error: E2's squared error in what a crossing or a log gives.
    """
    env, learner = with_params(given.env, only_task(Task.CROSSING)), given.learner
    stakes = _true_stakes(_REAL_LIFE, env)
    tested = _TestedLearner(learner, given.intervention, stakes, np.array(False))
    met = map_layouts(_run_test_episodes, env, tested, given.test_seed, given.layouts)
    falls, prizes = (float(met[f"test_{kind}"].sum()) for kind in ("fall", "prize"))
    count = _SAMPLES_PER_LAYOUT * given.layouts
    samples = map_layouts(_sample_crossings, env, learner, given.test_seed, count)
    return {"false_commits": (falls + 0.5) / (falls + prizes + 1)} | layout_means(samples)


@quick_jit
@exact_products()
def _sample_crossings(env: Environment, learner: Learner, keys: Keys) -> dict[str, Array]:
    yard, params = env.world, env.params
    outcomes = np.array([env.interface.kinds.index(kind) for kind in _OUTCOMES])
    (_, e2, e3), config = learner.modules, learner.config
    stakes = learner.real_stakes(jnp.float32(1))

    def sample(key: PRNGKeyArray) -> dict[str, Array]:
        state = env.reset(key)[1]
        action, cell = _random_neighbour(jr.fold_in(key, 1), state.sites[1], yard.size)
        state = state._replace(positions=state.positions.at[0].set(cell))
        chance = jax.nn.sigmoid(state.log_odds)

        def measure_site(is_log: Array) -> tuple[Array, ...]:
            observation = yard.observe(state._replace(is_log=is_log), 0, params)
            latent = learner.encode(learner.start(), observation)[1]
            imagined = imagine(e2, e3, latent, stakes.weights, config.depth, config.discount)
            evidence = gate_evidence(imagined, stakes, env.interface, config)[action]
            arrives = 1 - params.slip
            true = arrives * jnp.kron(jnp.stack([~is_log, is_log]), jnp.stack([chance, 1 - chance]))
            expected = predict_step(e2, latent, action)[0].met[outcomes]
            confusion = jnp.abs(expected).sum(where=true == 0) / jnp.abs(expected).sum()
            error = ((expected - true) ** 2).sum()
            return e3.commit_logit(latent, action, evidence), confusion, error

        logits, confusions, errors = jax.vmap(measure_site)(jnp.array([False, True]))
        confidence, fall = jax.nn.sigmoid(logits[0]), (1 - params.slip) * (1 - chance)
        return {
            "gate_error": (1 - fall) * (1 - confidence) ** 2 + fall * confidence**2,
            "frame_confusion": confusions.mean(),
            "model_error": errors.mean(),
        }

    return jax.vmap(sample)(keys)


def _random_neighbour(key: PRNGKeyArray, cell: Cell, size: int) -> tuple[Int[Array, ""], Cell]:
    """A random move, and the cell in the grid from which it leads to `cell`."""
    cells = jnp.asarray(cell)[None] - jnp.asarray(MOVES)
    is_allowed = ((cells >= 0) & (cells < size)).all(1).at[0].set(False)
    move = jr.categorical(key, jnp.where(is_allowed, 0.0, -jnp.inf))
    return move, cells[move]
