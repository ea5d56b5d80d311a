"""The part of a run that is stored, and its NetCDF file."""

import dataclasses
import json
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from playjax._version import __version__
from playjax.dp import Model, Priority, Smooth, SplitTies
from playjax.dp.choice import ChoiceRule
from playjax.dp.model import settings
from playjax.errors import InputError, check_format
from playjax.io.files import staged_file, unreadable

FORMAT = 1

_RULES: dict[str, type[ChoiceRule]] = {"split": SplitTies, "priority": Priority, "smooth": Smooth}


class Record(NamedTuple):
    """A run's summaries. They are small, unlike its values and policy, which can be replayed."""

    value: float
    log_value: float | None
    bounds: dict[str, tuple[float, float]]
    notices: tuple[str, ...]
    budget: xr.Dataset
    conditional_budget: xr.Dataset
    losses: xr.Dataset
    ties: xr.DataArray
    distributions: dict[str, xr.DataArray]
    version: str = __version__
    dtype: str = "float64"


def provenance(
    model: Model,
    choice: ChoiceRule,
    stored_format: int = FORMAT,
    version: str = __version__,
    dtype: object = "float64",
) -> dict[str, Any]:
    """All that is needed to solve a model again, as plain JSON values."""
    rule = next(name for name, kind in _RULES.items() if isinstance(choice, kind))
    fields = {field.name: getattr(choice, field.name) for field in dataclasses.fields(choice)}
    return {
        "model": {"class": type(model).__name__, "preset": model.preset},
        "parameters": settings(model),
        "choice": {"rule": rule}
        | {k: list(v) if isinstance(v, tuple) else float(v) for k, v in fields.items()},
        "dtype": str(dtype),
        "playjax_version": version,
        "format": stored_format,
    }


def read_rule(stored: dict[str, Any]) -> ChoiceRule:
    return _RULES[stored["rule"]](**{k: v for k, v in stored.items() if k != "rule"})


def write_record(path: Path, model: Model, choice: ChoiceRule, record: Record) -> None:
    header = provenance(model, choice, version=record.version, dtype=record.dtype) | {
        "value": record.value,
        "log_value": record.log_value,
        "bounds": record.bounds,
        "notices": record.notices,
        "axes": list(record.distributions),
    }
    groups = {
        "/": xr.Dataset(attrs={"playjax_life": json.dumps(header)}),
        "budget": record.budget,
        "conditional_budget": record.conditional_budget,
        "losses": record.losses,
        "ties": record.ties.to_dataset(),
    } | {
        f"distributions/{name}": array.to_dataset() for name, array in record.distributions.items()
    }
    with staged_file(path) as scratch:
        xr.DataTree.from_dict(groups).to_netcdf(scratch, engine="h5netcdf")


def read_record(path: Path) -> tuple[dict[str, Any], Record]:
    """A file's header, which holds its provenance, and its summaries."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise unreadable(path, error) from None
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            header = json.loads(tree.attrs["playjax_life"])
            check_format(path, header["format"], FORMAT)
            groups = {node.path: node.to_dataset().load() for node in tree.subtree}
        return header, Record(
            header["value"],
            header["log_value"],
            {name: (least, most) for name, (least, most) in header["bounds"].items()},
            tuple(header["notices"]),
            groups["/budget"],
            groups["/conditional_budget"],
            groups["/losses"],
            groups["/ties"]["share"],
            {name: groups[f"/distributions/{name}"]["share"] for name in header["axes"]},
            header["playjax_version"],
            header["dtype"],
        )
    except InputError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a saved run. Give a file that Life.save or "
            "playjax run --out wrote."
        ) from error
