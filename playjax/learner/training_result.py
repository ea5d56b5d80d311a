"""What a training run gives back."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd

from playjax._version import __version__
from playjax.io.files import PathLike
from playjax.learner.agent import Learner
from playjax.learner.configuration import Configuration
from playjax.learner.evaluation import PLANNER, floor_of, score_of
from playjax.learner.history import LOSSES, History
from playjax.learner.report import describe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Training:
    """Trained learners and how they did. `learn` makes one.

    Attributes:
        learners: By seed.
        curve: A row for each test of each seed; docs/learner.md lists its columns.
        baselines: The mean real returns of the trivial policies and of the planner.
    """

    learners: dict[int, Learner]
    curve: pd.DataFrame
    baselines: dict[str, float]
    _configuration: Configuration

    @property
    def learner(self) -> Learner:
        """That of the first seed."""
        return next(iter(self.learners.values()))

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._configuration.settings)

    @property
    def final(self) -> pd.DataFrame:
        """The last row of `curve` for each seed."""
        return self.curve.groupby("seed").tail(1).set_index("seed")

    @property
    def score(self) -> float:
        """The median over seeds. It is NaN in a world that has no planner."""
        return float(np.median(self.final["score"]))

    @property
    def real_harm(self) -> float:
        """All the true harm taken during training; the mean over seeds."""
        return float(self.final["real_harm"].mean())

    @property
    def notices(self) -> list[str]:
        notices = []
        if PLANNER not in self.baselines:
            notices.append("This world has no planner, so there is no score. Compare the returns.")
        elif math.isnan(self.score):
            notices.append("A trivial baseline does as well as the planner, so there is no score.")
        if self.final["return"].median() <= floor_of(self.baselines):
            notices.append(
                "The learner does no better than a trivial baseline. It may need more steps."
            )
        if not self.final["real_steps"].any():
            notices.append(
                "No step had real stakes, so the test used the learner's prior for them."
            )
        return notices

    def summary(self) -> dict[str, Any]:
        """The results and their settings, as `playjax learn --json` prints them."""
        final = self.final.drop(columns=["steps", *LOSSES, "imagined_gain"])
        seeds = [
            {"seed": seed} | row | _stakes(self.learners[seed])
            for seed, row in zip(self.learners, final.to_dict("records"), strict=True)
        ]
        returns = {"learner": float(final["return"].median())} | self.baselines
        summary = {
            "score": self.score,
            "real_harm": self.real_harm,
            "returns": returns | {"floor": floor_of(self.baselines)},
            "steps": int(self.curve["steps"].max()),
            "seeds": seeds,
            "notices": self.notices,
            "settings": self.settings,
            "dtype": "float32",
            "playjax_version": __version__,
            "format": FORMAT,
        }
        return without_nan(summary)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The learning curves, with harm beside score. Given a path, it saves them."""
        from playjax.plots.learning import plot_curves

        return plot_curves(self, path)

    def plot_episode(self, path: PathLike | None = None) -> "Figure":
        """Moments from a bout of play and a real episode. A path that ends in .gif saves a film."""
        from playjax.plots.episode import plot_episode

        return plot_episode(self._configuration, self.learner, path)

    def __repr__(self) -> str:
        return describe(self)


def training_from(
    configuration: Configuration,
    baselines: dict[str, float],
    history: History,
    learners: list[Learner],
) -> Training:
    curve = pd.DataFrame(history.rows).sort_values(["seed", "steps"], ignore_index=True)
    for place, variant in enumerate(("", "_without_rollouts"), start=2):
        curve.insert(place, f"score{variant}", score_of(curve[f"return{variant}"], baselines))
    by_seed = dict(zip(history.seeds, learners, strict=True))
    return Training(by_seed, curve, baselines, configuration)


def _stakes(learner: Learner) -> dict[str, dict[str, float]]:
    parts = {
        "benefit": learner.calibration.benefit,
        "damage": learner.calibration.damage,
        "residue": learner.residue,
    }
    kinds = learner.interface.kinds
    return {
        name: dict(zip(kinds, part.tolist(), strict=True))
        for name, part in jax.device_get(parts).items()
    }


def without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nan(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [without_nan(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
