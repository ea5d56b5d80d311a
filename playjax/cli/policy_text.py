"""A coarse policy map in plain characters."""

import string
from collections.abc import Sequence

import numpy as np

from playjax.analysis.life import Life
from playjax.analysis.policy_map import policy_map

_MOST_ROWS = 12
_MOST_COLUMNS = 60


def policy_text(life: Life) -> str:
    shown = policy_map(life)
    [_, (axis, points)] = shown.points.items()
    key = dict(zip(_letters(life.actions), life.actions, strict=False))
    letter_of: dict[tuple[str, ...], str] = {(name,): letter for letter, name in key.items()}
    letter_of[()] = "."
    symbols = np.array([letter_of.get(kind, "=" if len(kind) > 1 else "?") for kind in shown.kinds])
    key |= {s: name for s, name in (("=", "tie"), (".", "no payoff possible")) if s in symbols}

    ages, rows = _sample(life.model.T, _MOST_COLUMNS), _sample(len(points), _MOST_ROWS)
    where = f" at {shown.where}" if shown.where else ""
    lines = [f"Best action{where}, sampled by {axis} (rows) and age (columns)"]
    for row in rows[::-1]:
        lines.append(f"{points[row]:>7.6g} |{''.join(symbols[shown.cells[ages, row]])}")
    lines.append(f"{'':>9}t = 0{f' to {ages[-1]}':>{max(len(ages) - 5, 0)}}")
    lines.append(f"{'':>9}{'   '.join(f'{symbol} {name}' for symbol, name in key.items())}")
    return "\n".join(lines)


def _letters(actions: tuple[str, ...]) -> Sequence[str]:
    """The names' first characters if they differ, else their last, else the alphabet."""
    for position in (0, -1):
        letters = [name[position] for name in actions]
        if len(set(letters)) == len(letters) and all(map(str.isalnum, letters)):
            return letters
    return string.ascii_letters


def _sample(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
