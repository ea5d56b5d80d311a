"""A sweep's picture: a panel for each parameter that varies alone, or a map over two."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from playjax.analysis.sweeps.design import POINT, VARIED
from playjax.analysis.sweeps.outputs import SHARE
from playjax.analysis.sweeps.storage import header_of
from playjax.analysis.thresholds import USUAL_SHARE
from playjax.dp.description import NO_PAYOFF
from playjax.dp.parameters import read_number
from playjax.errors import InputError, unknown_name
from playjax.io.files import PathLike
from playjax.plots import frame, style

_COLUMNS = 4


def plot_sweep(
    result: xr.Dataset,
    path: PathLike | None = None,
    *,
    output: str | None = None,
    share: float | None = USUAL_SHARE,
    ax: Axes | None = None,
) -> Figure:
    """Draw a sweep: lines for a parameter that varies alone, or a map for a grid over two.

    Args:
        result: What `sweep` returned. Slice a larger grid first, with `result.sel`.
        path: Where to save the figure, as PNG, SVG or PDF.
        output: What to draw. Otherwise lines show every lifetime share, and a map the focus.
        share: The level of the dotted line or the contour on a lifetime share; `None` for none.
        ax: Where to draw, if there is one panel.
    """
    path = frame.figure_path(path)
    return frame.save(draw_sweep(result, frame.new_figure, output, share, ax), path)


def draw_sweep(
    result: xr.Dataset,
    new_figure: Callable[..., Figure],
    output: str | None = None,
    share: float | None = USUAL_SHARE,
    ax: Axes | None = None,
) -> Figure:
    header, panels = header_of(result), _panels(result)
    measures = {k: measure for k, (measure, _) in header["outputs"].items() if k in result}
    drawable = [name for name in measures if "t" not in result[name].dims]
    if not drawable:
        raise InputError("Every output is by age. Choose one age first, as in result.sel(t=50).")
    if output is not None and output not in drawable:
        raise unknown_name("output to draw", output, drawable)
    shares = [name for name in drawable if measures[name] == SHARE]
    shown = [output] if output else shares or drawable[:1]
    level = read_number("share", share) if share is not None and shown[0] in shares else None
    if ax and len(panels) > 1:
        raise InputError(f"This sweep has {len(panels)} panels, and ax= holds one. Leave it out.")

    with style.applied(style.TEXT_AS_TEXT if ax else style.SETTINGS):
        axes = [ax] if ax else _new_axes(new_figure, len(panels), header["title"])
        for each, (names, part) in zip(axes, panels, strict=True):
            if len(names) == 2:
                name = header["focus"] if header["focus"] in shown else shown[0]
                _draw_map(each, part[name].transpose(*names[::-1]), level, name in shares)
            else:
                _draw_lines(each, part, names[0], shown, header["actions"], level)
                if shown[0] in shares:
                    each.set_ylim(-0.02, 1.02)
        if len(panels[0][0]) == 1:
            _add_key(axes, "Lifetime share" if shown[0] in shares else shown[0])
    return axes[0].get_figure(root=True)  # type: ignore[return-value]


def require_drawable(kind: str, names: Sequence[str]) -> None:
    """Raise unless a sweep of this design over these parameters has a picture."""
    if kind != "one_at_a_time" and not 1 <= len(names) <= (2 if kind == "grid" else 1):
        raise InputError(
            f"A sweep over {', '.join(names) or 'one point'} has no picture. Draw a one-at-a-time "
            "scan, or a grid over one or two parameters; result.sel slices a larger grid."
        )


def _panels(result: xr.Dataset) -> list[tuple[list[str], xr.Dataset]]:
    header = header_of(result)
    if VARIED in result.coords:
        varied = result[VARIED].values
        return [([name], result.isel({POINT: varied == name})) for name in dict.fromkeys(varied)]
    names = [name for name in header["varied"] if name in result.coords and result[name].size > 1]
    require_drawable(header["design"], names)
    return [(names, result.squeeze())]


def _new_axes(new_figure: Callable[..., Figure], count: int, title: str) -> list[Axes]:
    columns = min(count, _COLUMNS)
    rows = math.ceil(count / columns)
    figure = new_figure(figsize=(5.2, 3.8) if count == 1 else (7.2, 0.9 + 1.45 * rows), dpi=150)
    figure.suptitle(frame.wrapped(title, 65 if count == 1 else 90))
    return [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def _draw_lines(
    ax: Axes, part: xr.Dataset, name: str, shown: list[str], actions: list[str], level: Any
) -> None:
    is_text = part[name].dtype.kind in "OU"
    part = part if is_text else part.sortby(name)
    outline = [patheffects.withStroke(linewidth=2.2, foreground="#00000055")]
    for output in shown:
        colour = style.NO_PAYOFF_LINE if output == NO_PAYOFF else "black"
        if output in actions:
            colour, _ = style.colour_and_label((output,), actions)
        look: dict[str, Any] = {"ms": 4, "ls": ""} if is_text else {"ms": 1.6, "lw": 1.3}
        label = "no payoff" if output == NO_PAYOFF else output
        ax.plot(
            part[name].values,
            part[output],
            marker="o",
            color=colour,
            label=label,
            path_effects=outline,
            **look,
        )
    if level is not None:
        ax.axhline(level, color="black", lw=0.6, ls=":", label=f"{100 * level:g}%")
    _label(ax, "x", part[name])


def _draw_map(ax: Axes, field: xr.DataArray, level: Any, is_share: bool) -> None:
    field = field.sortby([name for name in field.dims if field[name].dtype.kind not in "OU"])
    vertical, horizontal = (field[name] for name in field.dims)
    edges = [_edges(horizontal.values), _edges(vertical.values)]
    limits: dict[str, Any] = {"vmin": 0} if is_share else {}
    mesh = ax.pcolormesh(*edges, field.values, cmap="viridis", rasterized=True, **limits)
    label = f"Lifetime share of {field.name}" if is_share else str(field.name)
    bar = ax.figure.colorbar(mesh, ax=ax, label=label)
    if level is not None and float(field.min()) < level < float(field.max()):
        centres = [_places(horizontal.values), _places(vertical.values)]
        contour = ax.contour(*centres, field.values, [level], colors="white", linewidths=1.2)
        bar.add_lines(contour)
        ax.set_title(f"The white line is {100 * level:g}%")
    for side, along in (("x", horizontal), ("y", vertical)):
        _label(ax, side, along, with_meaning=True)
        if along.dtype.kind in "OU":
            getattr(ax, f"set_{side}ticks")(_places(along.values), along.values.tolist())


def _label(ax: Axes, side: str, along: xr.DataArray, with_meaning: bool = False) -> None:
    meaning = along.attrs.get("long_name", along.name) if with_meaning else along.name
    label = along.name if meaning == along.name else frame.wrapped(f"{along.name}: {meaning}", 55)
    ax.set(**{f"{side}label": label})
    if _is_logarithmic(along.values):
        frame.use_log_scale(ax, side)


def _add_key(axes: list[Axes], label: str) -> None:
    for ax in axes[::_COLUMNS]:
        ax.set_ylabel(label)
    handles = axes[0].get_lines()
    labels = [str(line.get_label()) for line in handles]
    if len(axes) == 1:
        axes[0].legend(handles, labels, loc="center left", bbox_to_anchor=(1.02, 0.5))
    else:
        axes[0].figure.legend(
            handles, labels, loc="outside lower center", ncols=min(len(labels), 6)
        )


def _is_logarithmic(values: np.ndarray) -> bool:
    """Whether the values span a decade, and are spaced more evenly in their logarithms."""
    if values.dtype.kind != "f" or len(values := np.unique(values)) < 3 or values[0] <= 0:
        return False
    widest = [np.diff(v).max() / np.ptp(v) for v in (np.log(values), values)]
    return bool(values[-1] >= 10 * values[0] and widest[0] < widest[1])


def _places(values: np.ndarray) -> np.ndarray:
    return np.arange(len(values)) if values.dtype.kind in "OU" else values


def _edges(values: np.ndarray) -> np.ndarray:
    """The borders of cells that are centred on the values, on their own scale."""
    is_log = _is_logarithmic(values)
    at = np.log(values) if is_log else _places(values)
    padded = np.pad(at.astype(float), 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if is_log else edges
