"""The result of a training run, and its report."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd

from playjax.io.display import Displayed, WordTable
from playjax.io.files import PathLike
from playjax.io.formats import TRAINING_SUMMARY, nan_to_none
from playjax.learner.acting import Learner
from playjax.learner.baselines import QLearner
from playjax.learner.config_reader import Configuration
from playjax.learner.evaluation import floor_return, normalised_score, score_notices
from playjax.learner.metrics import LOSSES, History

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BASELINE_LABELS = {
    "blind": "planner blind to hazards",
    "random": "random walk",
    "still": "staying still",
}


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Training(Displayed):
    """Trained learners and how they did. `learn` makes one.

    The columns of `curve` are:

    - `seed`, `steps`: whose test it is, and when.
    - `score`, `return`: the mean real return on unseen layouts, and that as a score.
    - `score_without_rollouts`, `return_without_rollouts`: the same weights, choosing without E2.
    - `commit_rate`: the share of steps at which the gate commits.
    - `e1_error`, `e2_error`: squared error of prediction, as a share of that of "nothing changes".
      E2's is in latent space.
    - `real_harm`, `intake`: true damage and benefit in training so far, which the learner cannot
      see.
    - `real_steps`, `play_steps`: steps so far at truly real and truly synthetic stakes.
    - `exposed_steps`: steps so far at real stakes that the learner took for play.
    - `e1_loss`, `e2_loss`, `e3_loss`, `imagined_gain`: means since the last test.

    Attributes:
        learners: By seed.
        curve: A row for each test of each seed.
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
        """The last row of `curve` for each seed, with all its columns, indexed by seed."""
        final = self.curve.groupby("seed").tail(1).set_index("seed", drop=False)
        return final.rename_axis(None)  # or groupby("seed") would be ambiguous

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
        notices = score_notices(self.score, self.baselines)
        if self.final["return"].median() <= floor_return(self.baselines):
            notices.append(
                "The learner does no better than a trivial baseline. It may need more steps."
            )
        if not self.final["real_steps"].any() and self._configuration.setup.initial is None:
            notices.append(
                "No step had real stakes, so the test used the learner's prior for them."
            )
        return notices

    def summary(self) -> dict[str, Any]:
        """The results and their settings, as `playjax learn --json` prints them.

        Format 1 has `score`, `real_harm`, `returns`, `steps`, `seeds`, `notices`, `settings`,
        `dtype`, `playjax_version` and `format`. Each entry of `seeds` has that seed's last test,
        and its calibrated `benefit` and `damage` and its `residue` by kind. A baseline has its
        `multiplier` instead.
        """
        final = self.final.drop(columns=["steps", *LOSSES, "imagined_gain"])
        seeds = [
            {"seed": seed} | row | _learnt_stakes(self.learners[seed])
            for seed, row in zip(self.learners, final.to_dict("records"), strict=True)
        ]
        returns = {"learner": float(final["return"].median())} | self.baselines
        summary = {
            "score": self.score,
            "real_harm": self.real_harm,
            "returns": returns | {"floor": floor_return(self.baselines)},
            "steps": int(self.curve["steps"].max()),
            "seeds": seeds,
            "notices": self.notices,
            "settings": self.settings,
            "dtype": "float32",
        }
        return nan_to_none(summary | TRAINING_SUMMARY.footer())

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The learning curves, with harm beside score. Given a path, it saves them."""
        from playjax.plots.frame import figure_path

        checked = figure_path(path)
        return plot_training_curves(self, [checked] if checked else [])

    def plot_episode(self, path: PathLike | None = None) -> "Figure":
        """Moments from a bout of play and a real episode. A path that ends in .gif saves a film."""
        from playjax.learner.demonstration import demonstrate
        from playjax.plots.learning import episode_paths, plot_episode

        paths = episode_paths(path)
        return plot_episode(demonstrate(self._configuration, self.learner), paths)

    def _sections(self) -> list[Any]:
        return _describe(self)


def make_training(
    configuration: Configuration,
    baselines: dict[str, float],
    history: History,
    learners: list[Learner],
) -> Training:
    by_seed = dict(zip(history.seeds, learners, strict=True))
    return Training(by_seed, scored_rows(history.rows, baselines), baselines, configuration)


def scored_rows(rows: list[dict[str, Any]], baselines: dict[str, float]) -> pd.DataFrame:
    curve = pd.DataFrame(rows).sort_values(["seed", "steps"], ignore_index=True)
    for column, variant in enumerate(("", "_without_rollouts"), start=2):
        curve.insert(
            column, f"score{variant}", normalised_score(curve[f"return{variant}"], baselines)
        )
    return curve


def plot_training_curves(result: Training, paths: Sequence[Path]) -> "Figure":
    from playjax.plots.learning import LearningCurves, plot_learning_curves

    settings, schedule = result.settings, result._configuration.schedule
    count, first = len(result.learners), settings["seed"]
    seeds = f"seed {first}" if count == 1 else f"{count} seeds, with their median and range"
    phases = [
        ([str(mode) for mode in modes], rounds * schedule.steps_in_round)
        for modes, rounds in schedule.phases
    ]
    title, has_score = f"{settings['world.name']}: {seeds}", not math.isnan(result.score)
    curves = LearningCurves(title, result.curve, has_score, result.baselines, phases)
    return plot_learning_curves(curves, paths)


def _learnt_stakes(learner: Learner) -> dict[str, Any]:
    if isinstance(learner, QLearner):
        return {"multiplier": float(learner.multiplier)}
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


def _describe(result: Training) -> list[Any]:
    final, settings, floor = result.final, result.settings, floor_return(result.baselines)
    first, last = final.index[[0, -1]]

    def row(label: str, column: str, style: str = ".2f", middle: float | None = None) -> list[str]:
        """The median unless told otherwise, and the range over seeds."""
        values = final[column]
        span = f"({values.min():{style}} to {values.max():{style}})" if first < last else ""
        return [label, f"{np.median(values) if middle is None else middle:{style}}", span]

    seeds = f"seed {first}" if first == last else f"seeds {first} to {last}"
    has_models = not result.learner.config.is_baseline
    headline = [row("Score", "score", ".3f")] * (not math.isnan(result.score))
    headline.append(row("Real harm in training", "real_harm", ",.0f", result.real_harm))
    returns = [row("learner", "return")]
    returns += [row("learner without rollouts", "return_without_rollouts")] * has_models
    for name, value in sorted(result.baselines.items(), key=lambda pair: -pair[1]):
        returns.append(
            [
                _BASELINE_LABELS.get(name, name),
                f"{value:.2f}",
                "the floor" if value == floor else "",
            ]
        )
    tables = {
        "Result": headline,
        f"Mean real return on {settings['layouts']:,} unseen layouts": returns,
    }
    if has_models:
        errors = [row("E1", "e1_error"), row("E2", "e2_error")]
        tables['Squared error, as a share of that of "nothing changes"'] = errors
    return [
        f"{settings['world.name']}, {seeds}: {settings['schedule']}",
        *(WordTable([title, "", ""], rows) for title, rows in tables.items()),
    ]
