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
import optax

from playjax._version import __version__
from playjax.errors import InputError, check_format
from playjax.io.files import PathLike, staged_file, unreadable
from playjax.learner.agent import Learner, Memory, Modules, newborn
from playjax.learner.e1 import E1
from playjax.learner.e2 import E2
from playjax.learner.e3 import E3
from playjax.learner.experience import Experience, Store
from playjax.learner.history import History
from playjax.learner.layers import Dense
from playjax.learner.living import Scenes
from playjax.learner.settings import Anatomy
from playjax.learner.stakes import Calibration
from playjax.learner.stepping import Scene
from playjax.learner.update import State
from playjax.learner.worlds.environment import Interface, is_key
from playjax.learner.worlds.layout import Layout
from playjax.learner.worlds.meadow import MeadowState
from playjax.learner.worlds.pond import PondState
from playjax.learner.worlds.yard import YardState

FORMAT = 1
NAME = "checkpoint.npz"

_HEADER = "header.json"

# What format 1 stores of each of our types, in order. An entry is `attribute=stored_name`, or one
# word where the two agree. When an attribute is renamed, its stored name must stay as it is.
_STORED_NAMES: dict[type, str] = {
    State: "learner optimisers scenes store",
    Learner: "modules calibration residue centre spread",
    Modules: "e1 e2 e3",
    E1: "from_senses from_context hidden forecast",
    E2: "hidden by_action outputs",
    E3: "encoder hidden successors gate",
    Dense: "weight bias",
    Calibration: "products totals benefit damage",
    Scenes: "real playground fatigue",
    Scene: "state observation time memory",
    Memory: "context last_action",
    Store: "bouts written",
    Experience: "memory observation weights action evidence met ends is_cut is_play",
    MeadowState: "layout time place ripe energy has_key crossing is_cued has_inspected",
    Layout: "ground start resources key door crossing is_sound looks_sound patrol chases_first",
    PondState: "place speed plankton jellyfish headings",
    YardState: (
        "task thorns places sites energy age turn has_grasped is_log is_sound odds has_fallen luck"
    ),
    Interface: "senses actions pause goals harms objects",
    History: "seeds rows sums",
}
# Adam's state is found by name, so that it does not matter how Optax nests it.
_STORED_ADAM_NAMES = {"count": "0/1/count", "mu": "0/1/mu", "nu": "0/1/nu"}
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


def save(path: Path, header: dict[str, Any], by_seed: dict[int, State | Learner]) -> None:
    """Replace the file at one stroke, so that a kill leaves the last checkpoint whole."""
    header = {"format": FORMAT, "playjax_version": __version__} | header
    with (
        staged_file(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, json.dumps(header))
        for seed, tree in by_seed.items():
            leaves = jax.tree.leaves(tree)
            for name, index in leaf_indices(tree).items():
                leaf = leaves[index]
                with archive.open(f"{seed}/{name}.npy", "w", force_zip64=True) as file:
                    plain = jr.key_data(leaf) if is_key(leaf) else leaf
                    np.lib.format.write_array(file, np.asarray(plain), allow_pickle=False)


class Checkpoint:
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self.archive = path, archive
        self.header = json.loads(archive.read(_HEADER))
        check_format(path, self.header["format"], FORMAT)

    def restore(self, seed: int, like: Any) -> Any:
        """One seed's arrays, in the form of `like`, whose shapes and types they must have."""

        def read(member: str, leaf: Any) -> Any:
            with self.archive.open(member) as file:
                stored: Any = np.lib.format.read_array(file, allow_pickle=False)
                file.read()  # the checksum is tested only at a member's end
            value = jr.wrap_key_data(stored, impl="threefry2x32") if is_key(leaf) else stored
            if (value.shape, value.dtype) != (leaf.shape, leaf.dtype):
                raise ValueError(f"{member} has the wrong shape or type")
            return value

        leaves, structure = jax.tree.flatten(like)
        for name, index in leaf_indices(like).items():
            leaves[index] = read(f"{seed}/{name}.npy", leaves[index])
        return jax.tree.unflatten(structure, leaves)

    def learner(self, seed: int) -> Learner:
        names, settings = self.header["interface"], self.header["settings"]
        lists = {part: tuple(names[part]) for part in ("goals", "harms", "objects")}
        interface = from_stored(Interface, names | lists)
        anatomy = Anatomy(
            **{field.name: settings[field.name] for field in dataclasses.fields(Anatomy)}
        )
        with jax.enable_x64(False):
            like = jax.eval_shape(
                lambda: newborn(jr.key(0), interface, anatomy, jnp.zeros((1, interface.senses)))
            )
        return jax.device_put(self.restore(seed, like))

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


def leaf_indices(tree: State | Learner) -> dict[str, int]:
    """The stored name of each array, in the stored order, with its index among the leaves."""
    leaves, structure = jax.tree.flatten(tree)
    numbered = jax.tree.unflatten(structure, range(len(leaves)))
    if isinstance(numbered, Learner):
        indices = dict(_named_leaves(numbered, "learner/"))
    else:
        adams = [
            {stored: optax.tree.get(state, name) for name, stored in _STORED_ADAM_NAMES.items()}
            for state in numbered.optimisers
        ]
        indices = dict(_named_leaves(numbered._replace(optimisers=adams), ""))
    if missing := set(range(len(leaves))) - set(indices.values()):
        path = jax.tree_util.keystr(jax.tree.leaves_with_path(tree)[min(missing)][0])
        raise NotImplementedError(f"{path} has no stored name. Add it to _STORED_NAMES.")
    return indices


def to_stored(value: Any) -> dict[str, Any]:
    """The attributes of one of our types, by their stored names."""
    return {stored: getattr(value, name) for name, stored in _stored_names(type(value))}


def from_stored(kind: type, fields: dict[str, Any]) -> Any:
    return kind(**{name: fields[stored] for name, stored in _stored_names(kind)})


def _stored_names(kind: type) -> list[tuple[str, str]]:
    entries = [entry.split("=") for entry in _STORED_NAMES[kind].split()]
    return [(names[0], names[-1]) for names in entries]


def _named_leaves(node: Any, prefix: str) -> Iterator[tuple[str, int]]:
    """Other containers than ours, such as the state of a user's world, keep their own paths."""
    if isinstance(node, int):
        yield prefix.removesuffix("/"), node
        return
    if type(node) in _STORED_NAMES:
        children = to_stored(node)
    else:
        by_path = jax.tree.leaves_with_path(node, is_leaf=lambda child: child is not node)
        children = {jax.tree_util.keystr(path, simple=True): child for path, child in by_path}
    for name, child in children.items():
        yield from _named_leaves(child, f"{prefix}{name}/")
