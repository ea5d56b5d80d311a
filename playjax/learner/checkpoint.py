"""A run's checkpoint: a zip of JSON and plain arrays, from which no code is ever run."""

import contextlib
import dataclasses
import itertools
import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np

from playjax._version import __version__
from playjax.errors import InputError, check_format
from playjax.io.files import PathLike, staged_file, unreadable
from playjax.learner.agent import Learner, newborn
from playjax.learner.settings import Anatomy
from playjax.learner.worlds.environment import Interface, is_key

FORMAT = 1
NAME = "checkpoint.npz"

_HEADER = "header.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    OSError,
    RuntimeError,
    AttributeError,
)


def save(path: Path, header: dict[str, Any], by_seed: dict[int, dict[str, Any]]) -> None:
    """Replace the file at one stroke, so that a kill leaves the last checkpoint whole."""
    header = {"format": FORMAT, "playjax_version": __version__} | header
    with (
        staged_file(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, json.dumps(header))
        for seed, parts in by_seed.items():
            for where, leaf in jax.tree.leaves_with_path(parts):
                with archive.open(_member(seed, where), "w", force_zip64=True) as file:
                    plain = jr.key_data(leaf) if is_key(leaf) else leaf
                    np.lib.format.write_array(file, np.asarray(plain), allow_pickle=False)


class Checkpoint:
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self.archive = path, archive
        self.header = json.loads(archive.read(_HEADER))
        check_format(path, self.header["format"], FORMAT)

    def restore(self, seed: int, like: dict[str, Any]) -> dict[str, Any]:
        """One seed's arrays, in the form of `like`, whose shapes and types they must have."""

        def read(where: Any, leaf: Any) -> Any:
            with self.archive.open(_member(seed, where)) as file:
                stored: Any = np.lib.format.read_array(file, allow_pickle=False)
                file.read()  # the checksum is tested only at a member's end
            value = jr.wrap_key_data(stored, impl="threefry2x32") if is_key(leaf) else stored
            if (value.shape, value.dtype) != (leaf.shape, leaf.dtype):
                raise ValueError(f"{_member(seed, where)} has the wrong shape or type")
            return value

        return jax.tree.map_with_path(read, like)

    def learner(self, seed: int) -> Learner:
        names, settings = self.header["interface"], self.header["settings"]
        lists = {part: tuple(names[part]) for part in ("goals", "harms", "objects")}
        interface = Interface(**names | lists)
        anatomy = Anatomy(
            **{field.name: settings[field.name] for field in dataclasses.fields(Anatomy)}
        )
        with jax.enable_x64(False):
            like = jax.eval_shape(
                lambda: newborn(jr.key(0), interface, anatomy, jnp.zeros((1, interface.senses)))
            )
        return jax.device_put(self.restore(seed, {"learner": like})["learner"])

    def require_same(self, header: dict[str, Any]) -> None:
        """Raise unless it has the `settings`, `interface` and `behaviour` of `header`."""
        if difference := next(_differences(self.header, json.loads(json.dumps(header))), None):
            raise InputError(
                f"The checkpoint {self.path} is from other settings: {difference}. Restore that "
                "to resume, or name another folder to start again."
            )


def _differences(stored: dict[str, Any], header: dict[str, Any]) -> Iterator[str]:
    def compare(part: str, names: Iterable[str], owner: str = "its") -> Iterator[str]:
        for name in names:
            before, now = (side[part].get(name, "unset") for side in (stored, header))
            if json.dumps(before) != json.dumps(now):
                yield f"{owner} {name} is {before}, not {now}"

    # Only a user's world has a behaviour. It is known by that, so that its file may move.
    if not (stored["behaviour"] and header["behaviour"]):
        yield from compare("settings", ["world.name"])
    names = {**header["settings"], **stored["settings"]}
    yield from compare("settings", (name for name in names if name != "world.name"))
    yield from compare("interface", header["interface"], "its world's")
    pairs = itertools.zip_longest(stored["behaviour"], header["behaviour"], fillvalue=math.nan)
    if not all(math.isclose(before, now, rel_tol=1e-5) for before, now in pairs):
        yield "its world behaved differently"


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Checkpoint]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            yield Checkpoint(path, archive)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"The checkpoint {path} is truncated, damaged or not a learner's ({error}). Restore "
            "it from a copy, or delete it to train again."
        ) from error


def load_learner(path: PathLike, seed: int | None = None) -> Learner:
    """The learner in a checkpoint or in a run's folder, as far as it has been trained.

    Args:
        seed: Which one, if the run had several; the first if unset.
    """
    path = Path(path).expanduser()
    with opened(path / NAME if path.is_dir() else path) as checkpoint:
        settings = checkpoint.header["settings"]
        seeds = range(settings["seed"], settings["seed"] + settings["seeds"])
        if seed is not None and seed not in seeds:
            raise InputError(f"{path} has no seed {seed!r}. Choose from {seeds[0]} to {seeds[-1]}.")
        return checkpoint.learner(seeds[0] if seed is None else int(seed))


def _member(seed: int, where: Any) -> str:
    return f"{seed}/{jax.tree_util.keystr(where, simple=True, separator='/')}.npy"
