"""A coarse policy map in plain characters."""

import string

import numpy as np

from playjax.analysis.life import Life
from playjax.analysis.policy_map import policy_map

_MOST_ROWS = 12
_MOST_COLUMNS = 60


def policy_text(life: Life) -> str:
    shown = policy_map(life, level=0)
    initials = [name[0] for name in life.actions]
    letters = initials if len(set(initials)) == len(initials) else string.ascii_letters
    key = dict(zip(letters, life.actions, strict=False))
    letter_of: dict[tuple[str, ...], str] = {(name,): letter for letter, name in key.items()}
    letter_of[()] = "."
    symbols = np.array([letter_of.get(kind, "=") for kind in shown.kinds])
    key |= {"=": "tie", ".": "no payoff possible"}

    ages, rows = _sample(life.model.T, _MOST_COLUMNS), _sample(len(shown.points), _MOST_ROWS)
    where = f" at {shown.where}" if shown.where else ""
    lines = [f"Best action{where}, sampled by {shown.axis} (rows) and age (columns)"]
    for row in rows[::-1]:
        lines.append(f"{shown.points[row]:>7.6g} |{''.join(symbols[shown.cells[ages, row]])}")
    lines.append(f"{'':>9}t = 0{f' to {ages[-1]}':>{max(len(ages) - 5, 0)}}")
    lines.append(f"{'':>9}{'   '.join(f'{symbol} {name}' for symbol, name in key.items())}")
    return "\n".join(lines)


def _sample(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
