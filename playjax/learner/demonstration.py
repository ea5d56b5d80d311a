"""Pictures of a learner in its world, with the trajectories that it imagined from each state."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch

from playjax.accelerator import exact_products, quick_jit
from playjax.errors import InputError
from playjax.learner import rollout
from playjax.learner.acting import Learner
from playjax.learner.config_reader import Configuration
from playjax.learner.evaluation import layout_key
from playjax.learner.rollout import Setup, StepRecord, StreamState
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.gridworld import MOVES
from playjax.learner.worlds.meadow import Crossing, Meadow, MeadowState
from playjax.learner.worlds.meadow_layout import Ground
from playjax.learner.worlds.pond import CONTACT_RADIUS, Pond, PondState
from playjax.learner.worlds.world_checks import wrap_world
from playjax.plots.learning import StepPicture

_MAX_STEPS = 48

_GROUND_COLOURS = {
    Ground.GRASS: "#F6F6F0",
    Ground.WALL: "#555555",
    Ground.THORN: "#E08B57",
    Ground.NETTLE: "#F7D9A8",
    Ground.STICK: "#C9C9C9",
}
_FOOD, _JELLYFISH = "#009E73", _GROUND_COLOURS[Ground.THORN]
_IMAGINED, _BEST = "#CC79A7", "#7A1F57"


def demonstrate(configuration: Configuration, learner: Learner) -> list[list[StepPicture]]:
    """The steps of each bout, up to the end of its first episode."""
    if learner.config.is_baseline:
        raise InputError(
            "A baseline has no stakes and imagines nothing, so it has no such picture."
        )
    env, bouts = configuration.setup.env, []
    with jax.enable_x64(False):
        # The world may have been edited since training, and must not pass for the old one.
        setup = configuration.setup._replace(env=wrap_world(env.world, env.params))
        key = layout_key(configuration.run.test_seed, 0)
        for plays in (True, False):
            steps = jax.device_get(record_bout(key, setup, learner, plays))
            times = range(1 + np.argmax(steps.transition.is_last))
            bouts.append([_picture(setup.env, rollout.tree_index(steps, time)) for time in times])
    return bouts


@quick_jit
@exact_products()
def record_bout(key: PRNGKeyArray, setup: Setup, learner: Learner, plays: Array) -> StepRecord:
    """A bout from a fresh episode, with no exploration."""
    setup, (reset_key, key) = setup.with_intervention(), jr.split(key)
    episode, zero = rollout.start_episode(reset_key, setup.env, learner.config), jnp.float32(0)
    stream, length = StreamState(episode, episode, zero), min(setup.env.horizon, _MAX_STEPS)
    return rollout.roll_out_bout(key, setup, learner, stream, plays, zero, zero, length)[1]


def _picture(env: Environment, step: StepRecord) -> StepPicture:
    choice: Any = step.choice
    z_goal, z_harm, residue = step.stakes
    return StepPicture(
        is_play=bool(step.transition.is_play),
        is_synthetic=bool(step.frame.is_synthetic),
        commits=bool(choice.commits),
        kinds=env.interface.kinds,
        stakes=np.array(step.stakes),
        draw_world=functools.partial(
            _draw_world,
            env=env,
            state=step.world_state,
            plans=np.asarray(choice.imagined.actions),
            values=np.asarray(choice.imagined.features @ (z_goal - z_harm - residue)),
            best=int(choice.best_action),
        ),
    )


def _draw_world(
    ax: Axes, env: Environment, state: Any, plans: np.ndarray, values: np.ndarray, best: int
) -> list[Any]:
    """Draw a state, and return its legend's handles.

    Args:
        plans: The imagined sequences of actions, one in each row.
        values: What each is thought to be worth.
        best: The row that the learner prefers.
    """
    ax.set(xticks=[], yticks=[])
    if isinstance(env.world, Meadow):
        handles, moves = _draw_meadow(ax, env.world, state), MOVES[plans]
    elif isinstance(env.world, Pond):
        handles, moves = _draw_pond(ax, state), np.zeros(MOVES[plans].shape)
        velocity, params = state.velocity[None], env.params
        for depth, actions in enumerate(plans.T):
            velocity = (1 - params.drag) * velocity + params.thrust * MOVES[actions]
            moves[:, depth] = velocity
    else:
        return _draw_plan_values(ax, plans, values, best)

    paths = state.position + np.concatenate([np.zeros_like(moves[:, :1]), moves.cumsum(1)], axis=1)
    # Offset a little, so that none hides another.
    offsets = np.linspace(-0.018, 0.018, len(paths)) * abs(np.diff(ax.get_xlim()))
    for row, path in enumerate(paths):
        line = dict(color=_BEST, lw=1.8, zorder=4) if row == best else dict(color=_IMAGINED, lw=0.8)
        ax.plot(*(path + offsets[row]).T[::-1], marker="o", ms=2.5, markevery=[-1], **line)  # type: ignore[arg-type]
    return [
        *handles,
        *_draw_marker(ax, state.position, "learner", marker="o", color="black", ms=6, zorder=5),
        Line2D([], [], color=_IMAGINED, lw=0.8, label="imagined"),
        Line2D([], [], color=_BEST, lw=1.8, label="best imagined"),
    ]


def _draw_meadow(ax: Axes, meadow: Meadow, state: MeadowState) -> list[Any]:
    layout, colours = state.layout, ListedColormap(list(_GROUND_COLOURS.values()))
    ax.imshow(layout.ground, cmap=colours, vmin=0, vmax=max(Ground))
    ax.autoscale(False)
    handles: list[Any] = [
        Patch(color=_GROUND_COLOURS[kind], label=kind.name.lower())
        for kind in list(Ground)[1:]
        if (layout.ground == kind).any()
    ]
    for index, (name, marker) in enumerate([("berry", "o"), ("root", "D")]):
        fill, label = _FOOD if index == state.ripe else "none", f"{name} (filled if ripe)"
        _draw_marker(ax, layout.resources[index], name, marker=marker, color=_FOOD, ms=8, mfc=fill)
        handles.append(Line2D([], [], ls="", marker=marker, color=_FOOD, label=label))
    features = {
        "key": (meadow.door and not state.has_key, layout.key, "P"),
        "door": (meadow.door, layout.door, "s"),
        "crossing": (meadow.crossing and state.crossing == Crossing.UNTRIED, layout.crossing, "X"),
        "partner": (meadow.partner, meadow.partner_position(layout, state.time), "^"),
    }
    for name, (is_present, position, marker) in features.items():
        if is_present:
            handles += _draw_marker(ax, position, name, marker=marker, color="#56B4E9", ms=7)
    return handles


def _draw_pond(ax: Axes, state: PondState) -> list[Any]:
    ax.set(xlim=(-1, 1), ylim=(1, -1), aspect="equal", facecolor="#EEF6FA")
    for (y, x), colour in [(state.plankton, _FOOD), *((at, _JELLYFISH) for at in state.jellyfish)]:
        ax.add_patch(Circle((x, y), CONTACT_RADIUS, color=colour, alpha=0.7, lw=0))
    return [Patch(color=_FOOD, label="plankton"), Patch(color=_JELLYFISH, label="jellyfish")]


def _draw_plan_values(ax: Axes, plans: np.ndarray, values: np.ndarray, best: int) -> list[Any]:
    """For a world that has no map: each imagined sequence of actions, and its value."""
    rows = np.arange(len(plans))
    ax.barh(rows, values, color=np.where(rows == best, _BEST, _IMAGINED))
    ax.set_yticks(rows, [" ".join(map(str, actions)) for actions in plans], fontsize=6)
    return [
        Patch(color=_IMAGINED, label="worth of imagined actions"),
        Patch(color=_BEST, label="best imagined"),
    ]


def _draw_marker(ax: Axes, position: Any, label: str, **style: Any) -> list[Any]:
    return ax.plot(position[1], position[0], ls="", label=label, **style)
