"""Residue's marks: where, and by what action, real harm was worse than its kind explains.

They are a linear map from what was seen and done to that excess, written directly from real,
committed steps. No gradient reaches them, so they hold even when the networks are frozen.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from playjax.learner.worlds.environment import Interface, Observation

Marks = Float[Array, "inputs actions"]

_INERTIA = 300.0  # in steps: how much the old marks count against a round's new evidence
_ITERATIONS = 8


def init_marks(interface: Interface) -> Marks:
    return jnp.zeros((interface.observation_size + 1, interface.num_actions))


def marked_harm(marks: Marks, observation: Observation) -> Float[Array, " actions"]:
    """The excess damage to expect of each action. The observation is standardised."""
    return jnp.maximum(jnp.append(observation, 1) @ marks, 0)


def update_marks(
    marks: Marks,
    observations: Float[Array, "steps observation"],
    actions: Int[Array, " steps"],
    excess: Float[Array, " steps"],
    counts: Bool[Array, " steps"],
) -> Marks:
    """A proximal step of least squares, on the steps that count. With none, nothing changes."""
    seen = jnp.pad(observations, ((0, 0), (0, 1)), constant_values=1)
    done = jax.nn.one_hot(actions, marks.shape[1]) * counts[:, None]

    def normal_equations(change: Marks) -> Marks:
        return seen.T @ (done * (seen @ change)) + _INERTIA * change

    errors = seen.T @ (done * (excess[:, None] - seen @ marks))
    return marks + jax.scipy.sparse.linalg.cg(normal_equations, errors, maxiter=_ITERATIONS)[0]
