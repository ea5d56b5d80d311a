"""The open core: a learner's `init` and `step` as pure functions, for a loop of your own."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from playjax.accelerator import exact_products
from playjax.errors import InputError, show_given, unknown_name
from playjax.learner.acting import require_same_world
from playjax.learner.config import parse_number
from playjax.learner.config_reader import configure
from playjax.learner.metrics import RoundMetrics
from playjax.learner.rollout import Setup, tree_where
from playjax.learner.schedule import Mode
from playjax.learner.update import TrainState, init_state, run_round

_init = jax.jit(exact_products()(init_state))
_step_in_one_mode = jax.jit(exact_products()(run_round), static_argnums=3)
_step_in_any_mode = jax.jit(exact_products()(run_round))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Agent:
    """A learner in a world, as pure functions to which `jit`, `scan` and `vmap` apply.

    Attributes:
        settings: Every setting, by name.
        modes: The modes, in the order of their numbers.
    """

    settings: dict[str, Any]
    _setup: Setup
    modes: ClassVar[tuple[str, ...]] = tuple(map(str, Mode))

    def init(self, key: Any) -> TrainState:
        """The state of training, a pytree. Its `learner` is a `Learner`."""
        if not hasattr(key, "dtype"):
            raise InputError(f"key is {show_given(key)}. Give one such as jax.random.key(0).")
        with jax.enable_x64(False):
            return _init(key, self._setup)

    def step(
        self, key: PRNGKeyArray, state: Any, mode: Any, progress: Any = 0.0
    ) -> tuple[TrainState, RoundMetrics]:
        """One round, and its metrics.

        The metrics are the round's true `real_harm` and `intake`, its `real_steps` and
        `play_steps`, and the `losses` of E1, E2 and E3. Replay does nothing until something has
        been stored.

        Args:
            mode: A name, for which only that mode is compiled; or its index in `modes`, which may
                be traced. One that is then out of range changes nothing, and gives NaN losses.
            progress: The share of your run that is done. The default optimiser's rate falls to 0
                as it rises to 1.
        """
        if not isinstance(state, TrainState):
            raise InputError(f"state is a {type(state).__name__}. Give what init or step gave.")
        require_same_world(state.learner, self._setup.env.interface, "This state")
        if not isinstance(progress, jax.core.Tracer):
            progress = parse_number("progress", progress, 0, 1, whole=False)
        with jax.enable_x64(False):
            arguments, progress = (key, self._setup, state), jnp.clip(jnp.float32(progress), 0, 1)
            if not isinstance(mode, jax.core.Tracer):
                return _step_in_one_mode(*arguments, _read_mode(mode), progress)
            if mode.shape or not jnp.issubdtype(mode.dtype, jnp.integer):
                raise InputError(
                    "A traced mode must be one whole number. Use jax.vmap for several."
                )
            is_known = (mode >= 0) & (mode < len(Mode))
            mode = jnp.where(is_known, mode.astype(jnp.int32), Mode.SIMULATION)
            after, metrics = _step_in_any_mode(*arguments, mode, progress)
            after = after._replace(plan=tree_where(is_known, after.plan, state.plan))
            return after, metrics._replace(losses=jnp.where(is_known, metrics.losses, jnp.nan))

    def __repr__(self) -> str:
        return f"Agent({self.settings['algorithm']}, in {self.settings['world.name']})"


def agent(world: Any = "meadow", **settings: Any) -> Agent:
    """A learner's `init` and `step`. It computes in float32.

    Args:
        world: As for `learn`.
        settings: Those of `learn`, with `e1`, `e2`, `e3`, `optimiser` and `init`. The schedule,
            the seeds and the tests are left to your loop.
    """
    with jax.enable_x64(False):
        configuration = configure(None, {"world": world} | settings)
    return Agent(configuration.settings, configuration.setup)


def _read_mode(given: Any) -> Mode:
    if isinstance(given, str):
        if given not in Agent.modes:
            raise unknown_name("mode", given, Agent.modes)
        return Mode[given.upper()]
    if np.shape(given) or np.asarray(given).dtype.kind not in "iu" or not 0 <= given < len(Mode):
        raise InputError(
            f"There is no mode {show_given(given)}. Give one of {', '.join(Agent.modes)}, or its "
            "index."
        )
    return Mode(int(given))
