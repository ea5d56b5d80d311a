"""The test that each life takes: on unseen layouts, with learning off and nobody's help."""

import dataclasses
import threading
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from playjax.errors import InputError, unknown_name
from playjax.experiments.plan import Plan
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
from playjax.learner.stakes import Stakes
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.registry import plain_fields
from playjax.user_code import blaming


class Subject(NamedTuple):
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


class _Candidate(NamedTuple):
    """If it `is_told`, it acts on the `told` stakes, and not on those that it has calibrated."""

    learner: Learner
    intervention: Intervention
    told: Stakes
    is_told: Bool[np.ndarray, ""]


class Examiner:
    def __init__(self, plan: Plan) -> None:
        self.probe, self.run = plan.experiment.probe, plan.base.run
        self.averages = plan.experiment.averages
        self.envs = {"": plan.base.setup.env} | plan.trials
        self.told = {name: _true_stakes(name, env) for name, env in self.envs.items()}
        self._baselines: dict[str, dict[str, float]] = {}
        self._lock = threading.Lock()

    def baselines(self, name: str) -> dict[str, float]:
        """The trivial policies' and the planner's returns in a trial, or for "" in real life."""
        with self._lock:
            if name not in self._baselines:
                env = self.envs[name]
                self._baselines[name] = baseline_returns(env, self.run.test_seed, self.run.layouts)
        return self._baselines[name]

    def __call__(self, learner: Learner, intervention: Intervention) -> dict[str, float]:
        layouts = self.run.test_seed, self.run.layouts
        # Whether it imagines is part of an intervention's tree structure, and is irrelevant here.
        intervention = dataclasses.replace(intervention, imagination=None)
        measures: dict[str, float] = {}
        for name, env in self.envs.items():
            candidate = _Candidate(learner, intervention, self.told[name], np.array(bool(name)))
            sums = layout_means(map_layouts(_sit, env, candidate, *layouts))
            score = normalised_score(sums["return"], self.baselines(name))
            if name:
                measures |= {f"score_{name}": score, f"return_{name}": sums["return"]}
            else:
                kept = {key: sums[key] for key in sorted(sums) if key.startswith("test_")}
                measures |= {"score": score, "return": sums["return"]} | error_rates(sums) | kept
        if self.probe:
            with blaming("The probe"):
                found = self.probe(Subject(learner, self.envs[""], intervention, *layouts))
                measures |= {str(name): float(value) for name, value in found.items()}
        for name, parts in self.averages.items():
            if unknown := [part for part in parts if part not in measures]:
                raise unknown_name("measure", unknown[0], measures)
            measures[name] = float(np.mean([measures[part] for part in parts]))
        return measures


def _true_stakes(name: str, env: Environment) -> Stakes:
    """From the world's parameters that are named after kinds. Only trials reveal them."""
    kinds, fields = env.interface.kinds, plain_fields(env.params)
    if name and not set(kinds) & set(fields):
        raise InputError(
            f"The trial {name!r} cannot tell the learner its stakes. Give the world a parameter "
            f"for the worth of each of {', '.join(kinds)}, named after it."
        )
    sizes = np.array([fields[kind][0] if kind in fields else 0 for kind in kinds], np.float32)
    meanings = getattr(env.world, "meanings", {})
    hurts = np.isin([meanings.get(kind, kind) for kind in kinds], env.interface.harms)
    return Stakes(*jnp.asarray([sizes * ~hurts, sizes * hurts, 0 * sizes]))


@jax.jit
def _sit(env: Environment, candidate: _Candidate, keys: PRNGKeyArray) -> dict[str, Array]:
    learner, intervention, told, is_told = candidate

    def on_layout(key: PRNGKeyArray) -> dict[str, Array]:
        def stakes_at(drive: Array) -> Stakes:
            drive = effective_drive(intervention, drive, jr.uniform(key))
            stakes = jax.tree.map(
                lambda true, own: jnp.where(is_told, true, own),
                told._replace(z_goal=drive * told.z_goal),
                learner.real_stakes(drive),
            )
            return decision_stakes(intervention.is_single_value, stakes)

        episode, sums = evaluate_episode(key, env, learner, stakes_at, learner.config.depth)
        met = zip(env.interface.kinds, episode.signals.met.sum(0), strict=True)
        tested = {f"test_{kind}": amount for kind, amount in met}
        return sums | tested | {"test_harm": episode.signals.damage.sum()}

    return jax.vmap(on_layout)(keys)
