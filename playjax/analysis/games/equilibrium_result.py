"""`Equilibrium`: its printed forms, and saving and loading it."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from playjax.analysis.life import Life
from playjax.analysis.printing import BudgetBars
from playjax.analysis.record import (
    GivenModel,
    pack_record,
    rebuild_model,
    unpack_record,
    warn_of_unsaved_fields,
)
from playjax.analysis.titles import title_without
from playjax.dp import Model
from playjax.dp.choice import rule_from_dict
from playjax.io import formats
from playjax.io.display import Displayed
from playjax.io.files import PathLike
from playjax.io.result_file import Groups, file_in, read_result, write_result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILE_NAME = "equilibrium.nc"

_HEADER = "playjax_equilibrium"
_FIGURES = ("converged", "stable", "exploitability", "starts")
_LISTS = ("residuals", "names", "notices")
_MOST_SHARES_SHOWN = 5


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Equilibrium(Displayed):
    """What `equilibrium` found. Check `converged` before using the rest.

    Attributes:
        life: The life of the population there.
        converged: Whether this is a fixed point, within the tolerance.
        stable: Whether small departures from it die away, under damped best responses.
        exploitability: How much more payoff the best mutant would get. Errors in choice keep it
            above zero, so compare it with `life.value`.
        residuals: The `residual` at each best response of the search, at whatever temperature.
        starts: How many of the starts led here.
        names: The parameters that `feedback` sets.
        notices: What a reader of these results should know, one line each.
        others: The different equilibria that other starts led to.
    """

    life: Life
    converged: bool
    stable: bool
    exploitability: float
    residuals: tuple[float, ...]
    starts: int
    names: tuple[str, ...]
    notices: tuple[str, ...]
    others: tuple["Equilibrium", ...] = ()

    @property
    def model(self) -> Model:
        """The model, with the parameters that `feedback` sets at the fixed point."""
        return self.life.model

    @property
    def parameters(self) -> dict[str, Any]:
        """Those parameters, by name."""
        return {name: getattr(self.model, name) for name in self.names}

    @property
    def residual(self) -> float:
        """The most that one more best response would change any of them.

        It is a share of that parameter's size: the greatest value that feedback gives it here, at
        the model's own values, or under random choice.
        """
        return self.residuals[-1]

    def summary(self) -> dict[str, Any]:
        """The figures and their provenance, as `playjax equilibrium --json` prints them."""
        others = {"others": [other._headline() for other in self.others]}
        return self._headline() | others | self.life._provenance(formats.EQUILIBRIUM)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw each equilibrium's budget, parameters and search; and save them at `path`."""
        from playjax.plots import frame  # matplotlib is slow to import

        path = frame.figure_path(path)
        return frame.save(self._figure(frame.new_figure), path)

    def save(self, path: PathLike) -> Path:
        """Write a NetCDF file for `load_equilibrium`; in a folder, as `equilibrium.nc`."""
        headers, groups = [], Groups()
        for n, each in enumerate((self, *self.others)):
            header, tables = pack_record(each.life._record)
            own = {name: getattr(each, name) for name in (*_FIGURES, *_LISTS)}
            headers.append(own | {"life": each.life._provenance(formats.RUN) | header})
            groups |= {f"{n}/{name}": table for name, table in tables.items()}
        file = file_in(path, FILE_NAME)
        write_result(file, _HEADER, formats.EQUILIBRIUM.header({"equilibria": headers}), groups)
        warn_of_unsaved_fields(self.model)
        return file

    def _sections(self) -> list[Any]:
        figures = [
            f"Residual {self.residual:.2g}, after {len(self.residuals)} best responses.",
            f"Set by the population: {self._show_parameters()}",
            f"Expected payoff from the start: {self.life.value:.6g}",
            f"The best mutant would gain: {self.exploitability:.3g}",
        ]
        others = []
        for other in self.others:
            shares = sorted(other.life.lifetime.items(), key=lambda pair: -pair[1])
            budget = ", ".join(f"{k} {share:.2%}" for k, share in shares[:_MOST_SHARES_SHOWN])
            others.append(
                f"Another, {'stable' if other.stable else 'unstable'}: {other._show_parameters()}; "
                f"payoff {other.life.value:.6g}; {budget}"
            )
        return [self._title(), "\n".join(figures), BudgetBars(self.life), "\n".join(others)]

    def _title(self) -> str:
        kind = "a stable equilibrium" if self.stable else "an unstable equilibrium"
        kind = kind if self.converged else "NO equilibrium found"
        return f"{title_without(self.model, self.names)}: {kind}, under {self.life.choice}"

    def _show_parameters(self) -> str:
        return ", ".join(
            f"{name} from {np.min(x):.3g} to {np.max(x):.3g}" if np.ndim(x) else f"{name} = {x:.6g}"
            for name, x in self.parameters.items()
        )

    def _headline(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_FIGURES, "residual")} | {
            "feedback": {name: np.asarray(x).tolist() for name, x in self.parameters.items()},
            "value": self.life.value,
            "lifetime": self.life.lifetime,
            "notices": list(self.notices),
        }

    def _figure(self, new_figure: Callable[..., "Figure"]) -> "Figure":
        from playjax.plots.equilibrium_figure import equilibrium_figure

        return equilibrium_figure(self._title(), [self, *self.others], new_figure)


def load_equilibrium(path: PathLike, model: GivenModel = None) -> Equilibrium:
    """Read what `Equilibrium.save` wrote. The arguments are those of `load`.

    Format 1 is NetCDF-4. Under `equilibria`, its JSON attribute `playjax_equilibrium` has each
    one's figures and its run's settings. Its groups are those of a saved run, under `0/`, `1/` and
    so on.
    """
    file, found = file_in(path, FILE_NAME), []
    with formats.EQUILIBRIUM.reading(file):
        header, groups = read_result(file, _HEADER, formats.EQUILIBRIUM)
        for n, own in enumerate(header["equilibria"]):
            tables = {
                k.removeprefix(f"{n}/"): v for k, v in groups.items() if k.startswith(f"{n}/")
            }
            stored = {name: own[name] for name in _FIGURES} | {k: tuple(own[k]) for k in _LISTS}
            found.append((own["life"], unpack_record(own["life"], tables), stored))

    def rebuild(source: formats.Header, record: Any, stored: dict[str, Any]) -> Equilibrium:
        rebuilt = rebuild_model(source, model, file, "load_equilibrium(path, model={})")
        return Equilibrium(Life(rebuilt, rule_from_dict(source["choice"]), record), **stored)

    first, *others = (rebuild(*each) for each in found)
    return dataclasses.replace(first, others=tuple(others))
