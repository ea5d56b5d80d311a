"""A sweep's figure: a panel for each parameter that varies alone, or a map over two."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Float, Real
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from playjax.dp.description import NO_PAYOFF
from playjax.dp.parameters import read_number
from playjax.errors import InputError, unknown_name
from playjax.io.files import PathLike
from playjax.io.sweep_file import POINT, VARIED, sweep_header
from playjax.plots import frame, style

_COLUMNS = 4
_DEFAULT_SHARE = 0.05  # the paper's threshold for play


def plot_sweep(
    result: xr.Dataset,
    path: PathLike | None = None,
    *,
    output: str | None = None,
    share: float | None = _DEFAULT_SHARE,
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
    return frame.save(sweep_figure(result, frame.new_figure, output, share, ax), path)


def sweep_figure(
    result: xr.Dataset,
    new_figure: Callable[..., Figure] = frame.offscreen_figure,
    output: str | None = None,
    share: float | None = _DEFAULT_SHARE,
    ax: Axes | None = None,
) -> Figure:
    header, panels = sweep_header(result), _split_into_panels(result)
    measures = {k: measure for k, (measure, _) in header["outputs"].items() if k in result}
    drawable = [name for name in measures if "t" not in result[name].dims]
    if not drawable:
        raise InputError("Every output is by age. Choose one age first, as in result.sel(t=50).")
    if output is not None and output not in drawable:
        raise unknown_name("output to draw", output, drawable)
    shares = [name for name in drawable if measures[name] == "share"]
    shown = [output] if output else shares or drawable[:1]
    is_share = shown[0] in shares
    level = read_number("share", share) if share is not None and is_share else None
    if ax and len(panels) > 1:
        raise InputError(f"This sweep has {len(panels)} panels, and ax= holds one. Leave it out.")

    with style.context(style.TEXT_AS_TEXT if ax else style.SETTINGS):
        axes = [ax] if ax else _new_axes(new_figure, len(panels), header["title"])
        for panel, (names, part) in zip(axes, panels, strict=True):
            if len(names) == 2:
                name = header["focus"] if header["focus"] in shown else shown[0]
                _draw_map(panel, part[name].transpose(*names[::-1]), level, is_share)
            else:
                _draw_lines(panel, part, names[0], shown, header["actions"], level)
                if is_share:
                    panel.set_ylim(-0.02, 1.02)
        if len(panels[0][0]) == 1:
            _add_legend(axes, "Lifetime share" if is_share else shown[0])
    return axes[0].get_figure(root=True)  # type: ignore[return-value]


def require_drawable(design: str, names: Sequence[str]) -> None:
    """Raise unless a sweep of this design over these parameters can be drawn."""
    if design != "one_at_a_time" and not 1 <= len(names) <= (2 if design == "grid" else 1):
        raise InputError(
            f"A sweep over {', '.join(names) or 'one point'} cannot be drawn. Draw a one-at-a-time "
            "sweep, or a grid over one or two parameters; result.sel slices a larger grid."
        )


def _split_into_panels(result: xr.Dataset) -> list[tuple[list[str], xr.Dataset]]:
    """For each panel, the parameters that vary in it and its part of the result."""
    header = sweep_header(result)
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
    figure.suptitle(frame.wrap_title(title, 65 if count == 1 else 90))
    return [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def _draw_lines(
    ax: Axes, part: xr.Dataset, name: str, shown: list[str], actions: list[str], level: float | None
) -> None:
    is_text = _is_text(part[name])
    part = part if is_text else part.sortby(name)
    outline = [patheffects.withStroke(linewidth=2.2, foreground="#00000055")]
    for output in shown:
        colour = style.NO_PAYOFF_LINE if output == NO_PAYOFF else "black"
        if output in actions:
            colour, _ = style.colour_and_label((output,), actions)
        options: dict[str, Any] = {"ms": 4, "ls": ""} if is_text else {"ms": 1.6, "lw": 1.3}
        label = "no payoff" if output == NO_PAYOFF else output
        ax.plot(
            part[name].values,
            part[output],
            marker="o",
            color=colour,
            label=label,
            path_effects=outline,
            **options,
        )
    if level is not None:
        ax.axhline(level, color="black", lw=0.6, ls=":", label=f"{100 * level:g}%")
    _label_axis(ax, "x", part[name])


def _draw_map(ax: Axes, field: xr.DataArray, level: float | None, is_share: bool) -> None:
    field = field.sortby([name for name in field.dims if not _is_text(field[name])])
    vertical, horizontal = (field[name] for name in field.dims)
    edges = [_edges(horizontal), _edges(vertical)]
    limits: dict[str, Any] = {"vmin": 0} if is_share else {}
    mesh = ax.pcolormesh(*edges, field.values, cmap="viridis", rasterized=True, **limits)
    label = f"Lifetime share of {field.name}" if is_share else str(field.name)
    bar = ax.figure.colorbar(mesh, ax=ax, label=label)
    if level is not None and float(field.min()) < level < float(field.max()):
        centres = [_centres(horizontal), _centres(vertical)]
        contour = ax.contour(*centres, field.values, [level], colors="white", linewidths=1.2)
        bar.add_lines(contour)
        ax.set_title(f"The white line is {100 * level:g}%")
    for side, along in (("x", horizontal), ("y", vertical)):
        _label_axis(ax, side, along, with_meaning=True)
        if _is_text(along):
            getattr(ax, f"set_{side}ticks")(_centres(along), along.values.tolist())


def _label_axis(ax: Axes, side: str, along: xr.DataArray, with_meaning: bool = False) -> None:
    meaning = along.attrs.get("long_name", along.name) if with_meaning else along.name
    label = (
        along.name if meaning == along.name else frame.wrap_title(f"{along.name}: {meaning}", 55)
    )
    ax.set(**{f"{side}label": label})
    if _is_logarithmic(along):
        frame.use_log_scale(ax, side)


def _add_legend(axes: list[Axes], label: str) -> None:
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


def _is_text(along: xr.DataArray) -> bool:
    return along.dtype.kind in "OU"


def _is_logarithmic(along: xr.DataArray) -> bool:
    """Whether the values span a decade, and are spaced more evenly in their logarithms."""
    if along.dtype.kind != "f" or len(values := np.unique(along)) < 3 or values[0] <= 0:
        return False
    log_gap, linear_gap = (np.diff(v).max() / np.ptp(v) for v in (np.log(values), values))
    return bool(values[-1] >= 10 * values[0] and log_gap < linear_gap)


def _centres(along: xr.DataArray) -> Real[np.ndarray, " cells"]:
    return np.arange(len(along)) if _is_text(along) else along.values


def _edges(along: xr.DataArray) -> Float[np.ndarray, " edges"]:
    """The borders of cells that are centred on the values, on their own scale."""
    is_log = _is_logarithmic(along)
    centres = np.log(along.values) if is_log else _centres(along)
    padded = np.pad(centres.astype(float), 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if is_log else edges
