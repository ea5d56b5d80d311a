"""A result as one NetCDF file: a header of JSON, and a group for each table."""

import json
from collections.abc import Mapping
from pathlib import Path

import xarray as xr

from playjax.io.files import PathLike, staged_file
from playjax.io.formats import Format, Header
from playjax.io.netcdf_writer import write_netcdf

Groups = dict[str, xr.Dataset]


def file_in(path: PathLike, name: str) -> Path:
    """`path`; or if that is a folder, the file called `name` in it."""
    file = Path(path).expanduser()
    return file / name if file.is_dir() or str(path).endswith(("/", "\\")) else file


def write_result(path: Path, key: str, header: Header, groups: Mapping[str, xr.Dataset]) -> None:
    """`key` names the attribute that holds the header, and so tells the kinds of result apart."""
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs={key: json.dumps(header)}), **groups})
    with staged_file(path) as scratch:
        write_netcdf(tree, scratch)


def read_result(path: Path, key: str, stored_format: Format) -> tuple[Header, Groups]:
    """Call it inside the format's `reading`."""
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        header = json.loads(tree.attrs[key])
        stored_format.check(path, header)
        return header, {node.path[1:]: node.to_dataset().load() for node in tree.subtree}
