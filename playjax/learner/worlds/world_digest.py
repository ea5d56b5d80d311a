"""Telling whether a user's world still computes what it did, whatever code or data it reads."""

import hashlib
from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr

from playjax.learner.worlds.environment import Environment, StaticWorld
from playjax.learner.worlds.symmetry import symmetries_of
from playjax.learner.worlds.yard import Yard
from playjax.tracing import constant_bytes, fresh_traces
from playjax.user_code import wrap_user_errors


def identify_by_trace(env: Environment) -> StaticWorld:
    """The world, known by a digest of its methods as they are now, constants included.

    Floats and arrays among the parameters are arguments, so their values make no difference.
    """
    with wrap_user_errors(type(env.world).__name__):
        with fresh_traces():
            text, state = _lower(env)
        if "_callback" in text:  # it calls Python as it runs, which no trace can see into
            return env.static
        # JAX keeps its own trace of a helper under `jit` or `scan`, even once its globals change.
        if _lower(env)[0] != text:
            jax.clear_caches()
    digest = hashlib.sha256(f"{env.horizon}\n{text}".encode()).hexdigest()
    # A class of state that has been defined anew does not fit programs made for the old one.
    return StaticWorld(env.world, env.static.params, (digest, jax.tree.structure(state)), digest)


def _lower(env: Environment) -> tuple[str, Any]:
    """One program that calls every method, as text, and the shapes of a state."""
    world, key = env.world, jr.key(0, impl="threefry2x32")

    def every_method(env: Environment, key: Any, state: Any, action: Any, amount: Any) -> Any:
        results: list[Any] = [env.reset(key), env.step(key, state, action), env.drive(state)]
        results += [env.tire(state, amount), env.distort(amount).array_params]
        if hasattr(world, "survival_of_damage"):
            results.append(world.survival_of_damage(amount, env.params))
        if hasattr(world, "planned_returns"):
            results.append(world.planned_returns(state, env.params))
        for image, actions in symmetries_of(world):
            results += [image(results[0][0]), jnp.array(actions)]
        if isinstance(world, Yard):  # whose second player has methods of its own
            results.append(world.step_together(key, state, action + jnp.arange(2), env.params))
            for side in (0, 1):
                results.append(world.observe(state, side, env.params, amount > 0))
                results.append(world.drive(state, env.params, side))
        return results

    state = jax.eval_shape(lambda: env.reset(key)[1])
    action, amount = (jax.ShapeDtypeStruct((), dtype) for dtype in (jnp.int32, jnp.float32))
    # With unused arguments dropped, reading one parameter would look like reading another.
    traced = jax.jit(every_method, keep_unused=True).trace(env, key, state, action, amount)
    # Newer JAX passes large constants as arguments, so the text alone would miss an edit to one.
    constants = hashlib.sha256(b"".join(constant_bytes(traced.jaxpr))).hexdigest()
    return traced.lower().as_text() + constants, state
