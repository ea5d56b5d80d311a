"""A sweep's Dataset and its files: NetCDF, or a tidy table with its header beside it."""

import json
from pathlib import Path

import pandas as pd
import xarray as xr

from playjax.errors import InputError
from playjax.io import formats
from playjax.io.files import PathLike, require_writable, staged, write_json
from playjax.io.netcdf_writer import write_netcdf
from playjax.io.table_writer import write_csv

HEADER = "playjax_sweep"  # the attribute that holds the header, as JSON
POINT, VARIED, REASON = "point", "varied", "reason"


def save_sweep(result: xr.Dataset, path: PathLike) -> Path:
    """Write a sweep as NetCDF (`.nc`), or as a table (`.csv`) with its settings in `.csv.json`.

    In format 1, NetCDF-4 holds the Dataset, with its settings as JSON in the attribute
    `playjax_sweep`. A table has a column for each varied parameter, and then for each output. It
    has a row for each point, and for each age `t` if an output has ages.

    The settings are `format`, `playjax_version`, `dtype`, `model`, `parameters`, `choice`,
    `design`, `varied`, `outputs`, `actions`, `focus` and `title`; and any `evolved_in`, `prevent`,
    `policy`, `equilibrium` or `notices`.
    """
    file, header = sweep_destination(path), sweep_header(result)
    names = _file_names(file)
    with staged(file.parent, names) as scratch:
        if _is_table(file):
            write_csv(sweep_table(result), scratch / names[0])
            write_json(header, scratch / names[1])
        else:
            write_netcdf(result, scratch / file.name)
    return file


def read_sweep(path: PathLike) -> xr.Dataset:
    file = Path(path).expanduser()
    with formats.SWEEP.reading(file):
        result = xr.load_dataset(file, engine="h5netcdf")
        formats.SWEEP.check(file, json.loads(result.attrs[HEADER]))
    return result


def sweep_destination(path: PathLike) -> Path:
    """`path`, once it is sure that a sweep can be written there."""
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".csv", ".nc"):
        raise InputError(f"Cannot save a sweep as {str(path)!r}. End its name in .csv or .nc.")
    paths = [file.with_name(name) for name in _file_names(file)]
    require_writable(*paths)
    for beside in paths[1:]:  # the user named the table, but not this
        if beside.exists() and not _is_sweep_header(beside):
            raise InputError(
                f"{beside} is not a sweep's, and the settings of {file.name} would replace it. "
                "Move it, or name another file."
            )
    return file


def sweep_header(result: object) -> formats.Header:
    if not isinstance(result, xr.Dataset) or HEADER not in result.attrs:
        raise InputError("This is not a sweep. Give the Dataset from sweep, with its attrs.")
    return json.loads(result.attrs[HEADER])


def sweep_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each point, and for each age if an output has ages."""
    varied = sweep_header(result)["varied"]
    order = [name for name in (POINT, *varied, "t") if name in result.dims]
    order += [str(name) for name in result.dims if name not in order]
    flat = (result if order else result.expand_dims(POINT)).to_dataframe(order or None)
    labels = [name for name in (VARIED, *varied, "t") if name in result.coords]
    labels += [name for name in order if name not in (POINT, *labels)]
    return flat.reset_index()[[*labels, *result.data_vars]]


def _is_sweep_header(path: Path) -> bool:
    try:
        return {"playjax_version", "varied"} <= formats.SWEEP.read_json(path).keys()
    except InputError:
        return False


def _is_table(file: Path) -> bool:
    return file.suffix.lower() == ".csv"


def _file_names(file: Path) -> list[str]:
    return [file.name, f"{file.name}.json"] if _is_table(file) else [file.name]
