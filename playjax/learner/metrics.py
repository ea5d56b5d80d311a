"""What really happened in each round, and a run's learning curves. The learner sees none of it."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from playjax.learner.play_frame import LEARNER
from playjax.learner.rollout import StepRecord
from playjax.learner.schedule import Mode

TOTALS = ("real_harm", "intake", "real_steps", "play_steps", "exposed_steps")
LOSSES = ("e1_loss", "e2_loss", "e3_loss")


class RoundMetrics(NamedTuple):
    """One round, summed over its streams.

    Attributes:
        real_harm: True damage, whatever the learner believed.
        leaked_harm: The part of it that was done at truly synthetic stakes.
        intake: True benefit, not scaled by drive.
        real_steps: Steps in the world at truly real stakes.
        play_steps: Steps in the world at truly synthetic stakes.
        exposed_steps: Steps at real stakes that the learner took for play.
        imagined_gain: In simulation, the mean return of a bout taken through E2.
        losses: Those of E1, E2 and E3.
        is_world_valid: Whether the world gave only finite numbers, and no negative damage.
    """

    real_harm: Float[Array, "*rounds"]
    leaked_harm: Float[Array, "*rounds"]
    intake: Float[Array, "*rounds"]
    real_steps: Float[Array, "*rounds"]
    play_steps: Float[Array, "*rounds"]
    exposed_steps: Float[Array, "*rounds"]
    imagined_gain: Float[Array, "*rounds"]
    losses: Float[Array, "*rounds 3"]
    is_world_valid: Bool[Array, "*rounds"]


def empty_metrics() -> RoundMetrics:
    zero = jnp.zeros(())
    return RoundMetrics(zero, zero, zero, zero, zero, zero, zero, jnp.zeros(3), jnp.array(True))


def measure_round(steps: StepRecord) -> RoundMetrics:
    signals, is_synthetic = steps.signals, steps.frame.is_synthetic
    from_world = (steps.transition.observation, steps.reward, *signals)
    is_finite = jnp.array([jnp.isfinite(values).all() for values in from_world]).all()
    return empty_metrics()._replace(
        real_harm=signals.damage.sum(),
        leaked_harm=signals.damage.sum(where=is_synthetic),
        intake=signals.benefit.sum(),
        real_steps=(~is_synthetic).sum(dtype=float),
        play_steps=is_synthetic.sum(dtype=float),
        exposed_steps=(steps.frame.believes[..., LEARNER] & ~is_synthetic).sum(dtype=float),
        is_world_valid=is_finite & (signals.damage >= 0).all(),
    )


@dataclasses.dataclass
class History:
    """Learning curves as plain lists and numbers, which a checkpoint's JSON holds.

    Metrics are summed as they come, so a long run takes no more memory.

    Attributes:
        rows: One for each test of each seed.
        sums: By seed: `TOTALS` since the start, and other sums since the last test.
    """

    seeds: list[int]
    rows: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    sums: dict[str, list[float]] = dataclasses.field(default_factory=dict)

    def add_rounds(self, metrics: RoundMetrics, modes: np.ndarray) -> None:
        """`metrics` are by seed and round."""
        is_simulation = np.tile(modes == Mode.SIMULATION, (len(self.seeds), 1))
        columns = {name: getattr(metrics, name) for name in (*TOTALS, "imagined_gain")}
        columns |= dict(zip(LOSSES, metrics.losses.transpose(2, 0, 1), strict=True))
        columns |= {"imagining": is_simulation, "learning": ~is_simulation}
        for name, column in columns.items():
            self.sums[name] = (self._sum(name) + column.sum(1, dtype=float)).tolist()

    def add_test(self, steps: int, results: list[dict[str, float]]) -> None:
        """`results` are by seed."""
        counts = dict.fromkeys(LOSSES, "learning") | {"imagined_gain": "imagining"}
        with np.errstate(invalid="ignore"):
            means = {name: self._sum(name) / self._sum(count) for name, count in counts.items()}
        totals = {name: self._sum(name) for name in TOTALS}
        for index, (seed, result) in enumerate(zip(self.seeds, results, strict=True)):
            training = {name: float(column[index]) for name, column in (totals | means).items()}
            self.rows.append({"seed": seed, "steps": steps} | result | training)
        self.sums = {name: total.tolist() for name, total in totals.items()}

    def _sum(self, name: str) -> np.ndarray:
        return np.array(self.sums.get(name, np.zeros(len(self.seeds))))
