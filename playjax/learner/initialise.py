"""A learner before training: a new one, or one that starts from another."""

import dataclasses
import hashlib
from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from playjax.learner.acting import Learner, Modules
from playjax.learner.baselines import QLearner, init_baseline_modules
from playjax.learner.config import NetworkConfig
from playjax.learner.marks import init_marks
from playjax.learner.own_parts import OwnParts, build_modules, check_own_parts
from playjax.learner.rollout import Setup
from playjax.learner.stakes import init_calibration
from playjax.learner.worlds.environment import Interface
from playjax.learner.worlds.registry import software_versions


def init_learner(
    key: PRNGKeyArray,
    interface: Interface,
    config: NetworkConfig,
    parts: OwnParts,
    observations: Float[Array, "samples observation"],
) -> Learner:
    """An untrained learner. It will standardise observations by the sample given here."""
    mean = observations.mean(0)
    deviation = jnp.abs(observations - mean[None]).max(0)
    varies = observations.max(0) > observations.min(0)
    scale = jnp.where(varies, deviation / 2, jnp.maximum(jnp.abs(mean), 0.5))
    shared: dict[str, Any] = dict(
        calibration=init_calibration(interface),
        residue=jnp.zeros(len(interface.kinds)),
        observation_mean=mean,
        observation_scale=scale,
        interface=interface,
        config=config,
    )
    if config.is_baseline:
        return QLearner(init_baseline_modules(key, interface, config), marks=None, **shared)
    modules = build_modules(key, interface, config, parts)
    marks = init_marks(interface) if config.marks else None
    return Learner(modules, marks=marks, own=parts.modules, identity=parts.identity, **shared)


def init_from_setup(key: PRNGKeyArray, setup: Setup, observations: Array) -> Learner:
    new = init_learner(key, setup.env.interface, setup.network, setup.parts, observations)
    return new if setup.initial is None else _start_from(setup.initial, new, own_modules(setup))


def own_modules(setup: Setup) -> tuple[str, ...]:
    """The names of those that are a user's, whether given now or kept from a warm start."""
    kept = () if setup.initial is None else setup.initial.own
    return tuple(name for name in Modules._fields if name in (*kept, *setup.parts.modules))


def check_and_identify(setup: Setup) -> list[str]:
    """Check any own parts. The digests tell them, and a warm start's learner, from others."""
    interface, digests = setup.env.interface, []
    if setup.parts.identity is not None:

        def modules() -> Modules:
            return init_from_setup(
                jr.key(0), setup, jnp.zeros((1, interface.observation_size))
            ).modules

        digest = check_own_parts(modules, interface, setup.network, setup.parts)
        digests.append(f"module/optimiser ({software_versions()}): {digest}")
    if setup.initial is not None:
        weights = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(setup.initial))
        digests.append(f"init (weights): {hashlib.sha256(weights).hexdigest()[:16]}")
    return digests


def _start_from(trained: Learner, new: Learner, own: tuple[str, ...]) -> Learner:
    """All that was learnt, under the new learner's settings, and with any own modules of its."""
    modules = trained.modules._replace(**{name: getattr(new.modules, name) for name in new.own})
    has_marks = new.marks is not None and trained.marks is not None
    return dataclasses.replace(
        trained,
        modules=modules,
        marks=trained.marks if has_marks else new.marks,
        interface=new.interface,
        config=new.config,
        own=own,
        identity=new.identity,
    )
