"""A training run as text for a terminal."""

import math
from typing import TYPE_CHECKING

import numpy as np

from playjax.learner.evaluation import floor_of

if TYPE_CHECKING:
    from playjax.learner.training_result import Training

_LABELS = {"blind": "planner blind to hazards", "random": "random walk", "still": "staying still"}


def describe(result: "Training") -> str:
    final, settings, floor = result.final, result.settings, floor_of(result.baselines)
    first, last = final.index[[0, -1]]

    def row(label: str, column: str, style: str = ".2f", middle: float | None = None) -> str:
        """The median unless told otherwise, and the range over seeds."""
        values = final[column]
        ends = f"  ({values.min():{style}} to {values.max():{style}})" if first < last else ""
        return f"{label:<28}{np.median(values) if middle is None else middle:>10{style}}{ends}"

    seeds = f"seed {first}" if first == last else f"seeds {first} to {last}"
    lines = [f"{settings['world.name']}, {seeds}: {settings['schedule']}", ""]
    if not math.isnan(result.score):
        lines.append(row("Score", "score", ".3f"))
    lines += [
        row("Real harm in training", "real_harm", ",.0f", result.real_harm),
        f"\nMean real return on {settings['layouts']:,} unseen layouts",
        row("  learner", "return"),
        row("  learner without rollouts", "return_without_rollouts"),
    ]
    for name, value in sorted(result.baselines.items(), key=lambda pair: -pair[1]):
        remark = "  the floor" if value == floor else ""
        lines.append(f"  {_LABELS.get(name, name):<26}{value:>10.2f}{remark}")
    lines += [
        '\nSquared error, as a share of that of "nothing changes"',
        row("  E1", "e1_error"),
        row("  E2", "e2_error"),
        *(f"\nNotice: {notice}" for notice in result.notices),
    ]
    return "\n".join(lines)
