"""`evaluate`: score any policy on the unseen layouts that `learn` tests on."""

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Key

from playjax.accelerator import exact_products
from playjax.errors import InputError
from playjax.io.display import Displayed
from playjax.io.files import PathLike
from playjax.learner.acting import Learner, require_same_world
from playjax.learner.config import RUN_FIELDS, parse_settings
from playjax.learner.evaluation import (
    baseline_returns,
    map_layouts,
    normalised_score,
    run_episode,
    score_notices,
)
from playjax.learner.worlds.environment import Environment
from playjax.learner.worlds.registry import make_world
from playjax.learner.worlds.world_checks import wrap_world
from playjax.user_code import wrap_user_errors

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Displayed):
    """How a policy did.

    Attributes:
        returns: The real return on each layout.
        harms: The true damage on each.
        baselines: The mean returns of the trivial policies and of the planner.
    """

    returns: Float[np.ndarray, " layouts"]
    harms: Float[np.ndarray, " layouts"]
    baselines: dict[str, float]

    @property
    def score(self) -> float:
        """0 at the best trivial baseline, and 1 at the planner. Without a planner it is NaN."""
        return float(normalised_score(self.returns.mean(), self.baselines))

    @property
    def notices(self) -> list[str]:
        return score_notices(self.score, self.baselines)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The returns over the layouts, with the baselines' means. Given a path, it saves them."""
        from playjax.plots.learning import plot_returns

        return plot_returns(self.returns, self.baselines, path)

    def _sections(self) -> list[Any]:
        score = "" if math.isnan(self.score) else f"Score {self.score:.3f}. "
        means = f"Mean return {self.returns.mean():.2f} and harm {self.harms.mean():.2f}"
        return [f"{score}{means}, on {len(self.returns):,} unseen layouts."]


def evaluate(
    policy: Any, world: Any = "meadow", *, layouts: int = 1000, test_seed: int = 0
) -> Evaluation:
    """Test a policy under real stakes, with no learning and no exploration.

    Args:
        policy: A `Learner`, or any object with pure methods `start()`, which gives a memory, and
            `act(memory, observation, drive)`, which gives an action and the next memory.
        world: As for `learn`, or the pair that `make_world` gives.
        layouts: How many unseen layouts.
        test_seed: Fixes them.
    """
    if not (hasattr(policy, "start") and hasattr(policy, "act")):
        raise InputError(
            f"This {type(policy).__name__} has no start and act. Give a Learner, such as "
            "result.learner or state.learner, or an object with those methods."
        )
    run = parse_settings(RUN_FIELDS, {"layouts": layouts, "test_seed": test_seed})
    with jax.enable_x64(False):
        if isinstance(world, Mapping):
            settings = dict(world)
            world = make_world(settings.pop("name", "meadow"), **settings)
        env = wrap_world(*(world if isinstance(world, tuple) else make_world(world)))
        if isinstance(policy, Learner):
            require_same_world(policy, env.interface, "This learner")
            measure, subject = _measure_learner, policy
        else:  # traced afresh, since its methods may read anything
            measure, subject = jax.jit(lambda env, _, keys: _measure(env, policy, keys)), None
        found = map_layouts(measure, env, subject, run["test_seed"], run["layouts"])
        if not found["is_valid"].all():
            last = env.interface.num_actions - 1
            raise InputError(f"The policy chose an action outside 0 to {last}. Mend its act.")
        baselines = baseline_returns(env, run["test_seed"], run["layouts"])
    return Evaluation(found["return"].astype(float), found["harm"].astype(float), baselines)


@exact_products()
def _measure(env: Environment, policy: Any, keys: Key[Array, " layouts"]) -> dict[str, Array]:
    def act(memory: Any, observation: Any, drive: Array, _: Any) -> tuple[Array, Any, Array]:
        action, memory = policy.act(memory, observation, drive)
        action = jnp.asarray(action)
        if action.shape or not jnp.issubdtype(action.dtype, jnp.integer):
            raise InputError(
                f"The policy's act gives {action.dtype}{list(action.shape)} as its action. Make it "
                "give one whole number."
            )
        return (
            action.astype(jnp.int32),
            memory,
            (action >= 0) & (action < env.interface.num_actions),
        )

    def on_layout(key: Array) -> dict[str, Array]:
        episode = run_episode(key, dataclasses.replace(env, flattens=False), act, policy.start())
        return {
            "return": episode.rewards.sum(),
            "harm": episode.signals.damage.sum(),
            "is_valid": (episode.extras | ~episode.is_running).all(),
        }

    with wrap_user_errors("The policy"):
        return jax.vmap(on_layout)(keys)


_measure_learner = jax.jit(_measure)
