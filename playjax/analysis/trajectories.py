"""Sampled lives, as a table."""

from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float, PRNGKeyArray

from playjax.dp import Model, Solution
from playjax.dp.memory import require_bytes
from playjax.dp.parameters import read_count
from playjax.dp.sampling import sample_paths, statuses
from playjax.errors import InputError, show_given
from playjax.io.display import Displayed, NumberTable
from playjax.io.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BYTES_PER_ROW = 150
_BYTES_PER_OPTION = 32
_MOST_ROWS_SHOWN = 10


class Lives(Displayed):
    """Individual lives drawn from a policy. `Life.sample` makes them.

    Attributes:
        model: The model.
        table: A row for each `life` and age `t`, with a column for each axis and cue, then
            `action`, any levels and records, `status` and `payoff`. A life's last row is at age T,
            or at the age when it is lost or has left. There its status is its fate, and it has no
            action. `payoff` is the discounted reward, or at age T the discounted terminal payoff.
        notices: Those of the run that they were drawn from.
    """

    def __init__(
        self, model: Model, table: pd.DataFrame, endings: tuple[str, ...], notices: tuple[str, ...]
    ) -> None:
        self.model = model
        self.table = table
        self.notices = notices
        self._endings = endings

    @property
    def payoffs(self) -> Float[np.ndarray, " lives"]:
        """Each life's total payoff. Their mean estimates the run's value."""
        return self.table.groupby("life")["payoff"].sum().to_numpy()

    def plot(self, path: PathLike | None = None, *, most: int = 20) -> "Figure":
        """Draw the first `most` lives on each axis, level and record; and save that at `path`."""
        from playjax.plots import frame  # matplotlib is slow to import
        from playjax.plots.lives_figure import lives_figure

        most = read_count("most", most)
        path, table = frame.figure_path(path), self.table[self.table["life"] < most]
        return frame.save(lives_figure(self.model, table, self._endings), path)

    def _sections(self) -> list[Any]:
        payoffs = self.payoffs
        caption = f"{len(payoffs):,} sampled lives, with a mean payoff of {payoffs.mean():.4g}"
        return [NumberTable(self.table, caption, ".6g", most_rows=_MOST_ROWS_SHOWN)]


def sample_lives(
    model: Model, solution: Solution, key: Any, count: int, notices: tuple[str, ...]
) -> Lives:
    count, traced = read_count("count", count), solution.problem.model
    grid, options = traced.grid, traced.options
    needed = (_BYTES_PER_ROW + 16 * len(options.quantities)) * (len(solution.ages) + 1)
    needed = count * (needed + _BYTES_PER_OPTION * sum(options.sizes))
    require_bytes(needed, f"A sample of {count:,} lives", "Draw fewer.")
    paths = jax.device_get(sample_paths(solution, _read_key(key), count))

    was_alive = np.vstack([np.ones((1, count), bool), paths.status[:-1] == 0])
    life, t = np.nonzero(was_alive.T)
    action, columns = paths.action[t, life], {"life": life, "t": t}
    for name, axis in grid.declared:
        columns[name] = _column(axis.labels(), paths.cells[t, life, grid.names.index(name)])
    cues = traced.cue_labels()
    seen = np.unravel_index(paths.cue[t, life].clip(0), [*map(len, cues.values()), 1])
    for (name, labels), index in zip(cues.items(), seen, strict=False):
        columns[name] = _column(labels, np.where(action < 0, -1, index))
    columns["action"] = _column(np.array(solution.actions, object), action)
    for name in options.quantities:
        columns[name] = paths.record[name][t, life]
        if name in options.level_axes and (axis := options.level_axes[name]).categories:
            columns[name] = _column(axis.labels(), np.nan_to_num(columns[name], nan=-1).astype(int))
    columns["status"] = _column(np.array(statuses(solution.problem), object), paths.status[t, life])
    table = pd.DataFrame(columns | {"payoff": paths.payoff[t, life]})
    return Lives(model, table, options.endings, notices)


def _column(labels: np.ndarray, index: np.ndarray) -> Any:
    """The labels at these indices, with a blank for −1."""
    if labels.dtype == object:
        return pd.Categorical.from_codes(index, pd.Index(labels.tolist()))
    return np.where(index < 0, np.nan, labels[index]) if (index < 0).any() else labels[index]


def _read_key(key: Any) -> PRNGKeyArray:
    if isinstance(key, int | np.integer) and abs(int(key)) < 2**63:
        return jax.random.key(key)
    if isinstance(key, jax.Array):
        if key.shape == (2,) and key.dtype == np.uint32:
            return jax.random.wrap_key_data(key)
        if key.shape == () and jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key):
            return key
    raise InputError(f"{show_given(key)} is not a PRNG key. Give jax.random.key(0), or a seed.")
