"""`Sweep`: a sweep's Dataset, with the notices and the figure that other results have."""

from typing import TYPE_CHECKING, Any

import xarray as xr
from xarray.plot.accessor import DatasetPlotAccessor

from playjax.dp.numerics import CAVEAT
from playjax.io.display import as_html, as_text
from playjax.io.files import PathLike
from playjax.io.sweep_file import HEADER, read_sweep, sweep_header

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SweepPlots(DatasetPlotAccessor):
    """Callable, unlike xarray's own, whose methods such as `plot.scatter` it keeps."""

    def __call__(self, path: PathLike | None = None, **options: Any) -> "Figure":  # type: ignore[override]
        from playjax.plots.sweep_figure import plot_sweep  # matplotlib is slow to import

        return plot_sweep(self._ds, path, **options)


class Sweep(xr.Dataset):
    """An `xarray.Dataset` with a variable for each output. `sweep` and `load_sweep` make one."""

    __slots__ = ()

    @property
    def notices(self) -> tuple[str, ...]:
        """What a reader of the whole sweep should know, one line each."""
        header = sweep_header(self) if HEADER in self.attrs else {}
        return (*header.get("notices", ()), *[CAVEAT] * (header.get("dtype") == "float32"))

    @property
    def plot(self) -> SweepPlots:  # type: ignore[override]
        """`plot(path=None, ...)` draws it, as `plot_sweep` does."""
        return SweepPlots(self)

    def __repr__(self) -> str:
        return as_text([super().__repr__()], self.notices)

    def _repr_html_(self) -> str:
        return as_html([super()], self.notices)


def load_sweep(path: PathLike) -> Sweep:
    """Read a sweep that was saved as NetCDF."""
    stored = read_sweep(path)
    return Sweep(stored.data_vars, stored.coords, stored.attrs)
