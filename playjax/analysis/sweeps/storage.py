"""A sweep's result in a file: NetCDF, or a tidy table with its provenance beside it."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from playjax.analysis.sweeps.design import POINT, VARIED
from playjax.errors import InputError, check_format
from playjax.io.files import PathLike, require_writable, staged, unreadable
from playjax.io.table_writer import write_csv

FORMAT = 1
HEADER = "playjax_sweep"
REASON = "reason"


def save_sweep(result: xr.Dataset, path: PathLike) -> Path:
    """Write a sweep as NetCDF (`.nc`), or as a table (`.csv`) with its settings in `.csv.json`."""
    file, header = destination(path), header_of(result)
    is_table = file.suffix.lower() == ".csv"
    with staged(file.parent, [file.name, *([f"{file.name}.json"] if is_table else [])]) as scratch:
        if is_table:
            write_csv(tidy(result), scratch / file.name)
            (scratch / f"{file.name}.json").write_text(json.dumps(header, indent=2) + "\n", "utf-8")
        else:
            result.to_netcdf(scratch / file.name, engine="h5netcdf")
    return file


def load_sweep(path: PathLike) -> xr.Dataset:
    """Read a sweep that was saved as NetCDF."""
    file = Path(path).expanduser()
    try:
        file.open("rb").close()
    except OSError as error:
        raise unreadable(file, error) from None
    try:
        result = xr.load_dataset(file, engine="h5netcdf")
        stored_format = json.loads(result.attrs[HEADER])["format"]
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{file} is damaged, or is not a sweep saved as NetCDF. Give a .nc file from "
            "save_sweep or playjax sweep; pandas.read_csv reads a table."
        ) from error
    check_format(file, stored_format, FORMAT)
    return result


def destination(path: PathLike) -> Path:
    """`path`, once it is sure that a sweep can be written there."""
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".csv", ".nc"):
        raise InputError(f"Cannot save a sweep as {str(path)!r}. End its name in .csv or .nc.")
    require_writable(file)
    if file.suffix.lower() == ".csv":
        require_writable(file.with_name(f"{file.name}.json"))
    return file


def header_of(result: object) -> dict[str, Any]:
    if not isinstance(result, xr.Dataset) or HEADER not in result.attrs:
        raise InputError("This is not a sweep. Give the Dataset from sweep, with its attrs.")
    return json.loads(result.attrs[HEADER])


def tidy(result: xr.Dataset) -> pd.DataFrame:
    """A row for each point, and for each age if an output has ages."""
    varied = header_of(result)["varied"]
    order = [name for name in (POINT, *varied, "t") if name in result.dims]
    order += [str(name) for name in result.dims if name not in order]
    flat = (result if order else result.expand_dims(POINT)).to_dataframe(order or None)
    labels = [name for name in (VARIED, *varied, "t") if name in result.coords]
    labels += [name for name in order if name not in (POINT, *labels)]
    return flat.reset_index()[[*labels, *result.data_vars]]
