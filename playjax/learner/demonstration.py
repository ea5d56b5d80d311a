"""A bout of play and then a real one on the same unseen layout, recorded for pictures."""

import functools

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from playjax.learner import rollout
from playjax.learner.agent import Learner
from playjax.learner.config_reader import Configuration
from playjax.learner.evaluation import layout_key
from playjax.learner.rollout import Setup, StepRecord, StreamState
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.render import draw_world
from playjax.plots.learning import StepPicture

_MAX_STEPS = 48


def demonstrate(configuration: Configuration, learner: Learner) -> list[list[StepPicture]]:
    """The steps of each bout, up to the end of its first episode."""
    setup, bouts = configuration.setup, []
    with jax.enable_x64(False):
        key = layout_key(configuration.run.test_seed, 0)
        for plays in (True, False):
            steps = jax.device_get(record_bout(key, setup, learner, plays))
            times = range(1 + np.argmax(steps.transition.is_last))
            bouts.append([_picture(setup.env, rollout.tree_index(steps, time)) for time in times])
    return bouts


@jax.jit
def record_bout(key: PRNGKeyArray, setup: Setup, learner: Learner, plays: Array) -> StepRecord:
    """A bout from a fresh episode, with no exploration."""
    reset_key, key = jr.split(key)
    episode, zero = rollout.start_episode(reset_key, setup.env, learner.config), jnp.float32(0)
    stream, length = StreamState(episode, episode, zero), min(setup.env.horizon, _MAX_STEPS)
    return rollout.roll_out_bout(key, setup, learner, stream, plays, zero, zero, length)[1]


def _picture(env: Environment, step: StepRecord) -> StepPicture:
    choice, (z_goal, z_harm, residue) = step.choice, step.stakes
    return StepPicture(
        is_play=bool(step.transition.is_play),
        is_synthetic=bool(step.frame.is_synthetic),
        commits=bool(choice.commits),
        kinds=env.interface.kinds,
        stakes=np.array(step.stakes),
        draw_world=functools.partial(
            draw_world,
            env=env,
            state=step.world_state,
            plans=np.asarray(choice.imagined.actions),
            values=np.asarray(choice.imagined.features @ (z_goal - z_harm - residue)),
            best=int(choice.best_action),
        ),
    )
