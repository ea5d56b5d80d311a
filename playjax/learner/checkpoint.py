"""A run's checkpoint: a zip of JSON and plain arrays, from which no code is ever run."""

import dataclasses
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax

from playjax.errors import InputError
from playjax.io import formats
from playjax.io.files import PathLike, require_writable, staged_file
from playjax.io.formats import Header
from playjax.io.resumable import ResumableResults, value_differences, world_differences
from playjax.learner import format_1
from playjax.learner.acting import Learner, Memory, Modules
from playjax.learner.baselines import QLearner, QNetwork
from playjax.learner.config import NetworkConfig
from playjax.learner.initialise import init_learner, own_modules
from playjax.learner.metrics import History
from playjax.learner.networks import E1, E2, E3, GRU, Dense
from playjax.learner.own_parts import Builder, read_own_parts
from playjax.learner.replay_buffer import ReplayBuffer, Transition
from playjax.learner.rollout import EpisodeState, Setup, StreamState
from playjax.learner.stakes import Calibration
from playjax.learner.update import TrainState, init_state
from playjax.learner.worlds.environment import Interface, is_key
from playjax.learner.worlds.meadow import MeadowState
from playjax.learner.worlds.meadow_layout import MeadowLayout
from playjax.learner.worlds.pond import PondState
from playjax.learner.worlds.registry import world_fingerprint
from playjax.learner.worlds.yard_tasks import YardState

CHECKPOINT_FILE = "checkpoint.npz"

_HEADER_FILE = "header.json"
_OF_A_LEARNER = "modules calibration residue marks observation_mean=centre observation_scale=spread"
# What is stored of each of our types, in order. An entry is `attribute=stored_name`, or one
# word where the two agree. When an attribute is renamed, its stored name must stay as it is.
_STORED_NAMES: dict[type, str] = {
    TrainState: "learner optimiser_states=optimisers streams=scenes replay_buffer=store plan",
    Learner: _OF_A_LEARNER,
    QLearner: f"{_OF_A_LEARNER} multiplier",
    QNetwork: "see mix out",
    GRU: "from_input=from_senses from_context",
    Modules: "e1 e2 e3",
    E1: "from_input=from_senses from_context hidden forecast past",
    E2: "hidden by_action outputs",
    E3: "encoder hidden successors gate",
    Dense: "weight bias",
    Calibration: "gram=products moments=totals benefit damage",
    StreamState: "real playground fatigue",
    EpisodeState: "world_state=state observation time memory",
    Memory: "context last_action",
    ReplayBuffer: "bouts written",
    Transition: (
        "memory observation weights action evidence met is_terminal=ends is_last=is_cut is_play"
    ),
    MeadowState: "layout time position=place ripe energy has_key crossing is_cued has_inspected",
    MeadowLayout: (
        "ground start resources key door crossing is_sound looks_sound patrol chases_first"
    ),
    PondState: "position=place velocity=speed plankton jellyfish headings",
    YardState: (
        "task thorns positions=places sites energy age turn has_grasped is_log is_sound "
        "log_odds=odds has_fallen seed=luck"
    ),
    Interface: (
        "observation_size=senses num_actions=actions pause_action=pause goals harms objects "
        "irreversible"
    ),
    History: "seeds rows sums",
}
# Adam's state is found by name, so that it does not matter how Optax nests it.
_STORED_ADAM_NAMES = {"count": "0/1/count", "mu": "0/1/mu", "nu": "0/1/nu"}


class RunState(NamedTuple):
    """How far a run has come.

    Attributes:
        states: Each seed's `TrainState`, or once it is finished only the much smaller `Learner`.
    """

    baselines: dict[str, float]
    rounds: int
    is_finished: bool
    history: History
    states: list[Any]


def run_header(settings: dict[str, Any], setup: Setup, fingerprint: list[str]) -> Header:
    """What a run must share with a checkpoint in order to resume from it."""
    return {
        "settings": settings,
        "interface": _to_stored(setup.env.interface),
        "behaviour": world_fingerprint(setup.env),
        "own": list(own_modules(setup)),
        "parts": fingerprint,
    }


def stored_settings(folder: Path | None) -> dict[str, Any] | None:
    """Those of the run in a folder, if it holds one."""
    if folder is None or not (path := folder / CHECKPOINT_FILE).exists():
        return None
    with LearnerCheckpoint.format.reading(path):
        return dict(LearnerCheckpoint(path).read_header()["settings"])


class LearnerCheckpoint(ResumableResults):
    format = formats.LEARNING_CHECKPOINT

    def read_header(self) -> Header:
        with self.format.reading(self.path), zipfile.ZipFile(self.path) as archive:
            header = json.loads(archive.read(_HEADER_FILE))
            self.format.check(self.path, header)
            if header["format"] == 1:
                header |= {"own": [], "parts": []}
        return header

    def resume(self, header: Header) -> Header | None:
        require_writable(self.path)
        return super().resume(header)

    def differences(self, stored: Header, header: Header) -> Iterator[str]:
        with self.format.reading(self.path):
            before, now = dict(stored["settings"]), dict(header["settings"])
            worlds = before.pop("world.name"), now.pop("world.name")
            # Only a user's world has a fingerprint. It is known by that, so that its file may move.
            if not (stored["behaviour"] and header["behaviour"]):
                yield from value_differences(*worlds, "world.name")
            yield from value_differences(before, now, "settings")
            for name, part in header["interface"].items():
                was = stored["interface"].get(name, part if name == "irreversible" else "unset")
                yield from value_differences(was, part, name, "its world's")
            yield from world_differences(stored["behaviour"], header["behaviour"])
            yield from world_differences(stored["parts"], header["parts"])

    def save_run(self, header: Header, run: RunState) -> None:
        """Replace the file atomically, so that a kill leaves the last checkpoint whole."""
        header = header | {
            "baselines": run.baselines,
            "rounds": run.rounds,
            "finished": run.is_finished,
            "history": _to_stored(run.history),
        }
        with (
            staged_file(self.path) as scratch,
            zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr(_HEADER_FILE, json.dumps(self.format.header(header)))
            for seed, state in zip(run.history.seeds, run.states, strict=True):
                leaves = jax.tree.leaves(state)
                for name, index in leaf_indices(state, header).items():
                    array = jr.key_data(leaves[index]) if is_key(leaves[index]) else leaves[index]
                    with archive.open(f"{seed}/{name}.npy", "w", force_zip64=True) as file:
                        np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)

    def load_run(self, setup: Setup, seeds: list[int]) -> RunState:
        header = self.read_header()
        like = jax.eval_shape(init_state, jr.key(0, impl="threefry2x32"), setup)
        with self.format.reading(self.path):
            like = like.learner if header["finished"] else like
            states = [self.load_arrays(seed, like, header) for seed in seeds]
            history = _from_stored(History, header["history"])
            rounds, is_finished = header["rounds"], header["finished"]
            return RunState(header["baselines"], rounds, is_finished, history, states)

    def load_arrays(self, seed: int, like: Any, header: Header) -> Any:
        """One seed's arrays, in the form of `like`, whose shapes and types they must have."""
        leaves, structure = jax.tree.flatten(like)
        with zipfile.ZipFile(self.path) as archive:
            for name, index in leaf_indices(like, header).items():
                with archive.open(f"{seed}/{name}.npy") as file:
                    array: Any = np.lib.format.read_array(file, allow_pickle=False)
                    file.read()  # the checksum is tested only at a member's end
                if is_key(leaves[index]):
                    array = jr.wrap_key_data(array, impl="threefry2x32")
                if (array.shape, array.dtype) != (leaves[index].shape, leaves[index].dtype):
                    raise self.format.damaged_error(self.path, f"{name} has another shape or type")
                leaves[index] = array
        return jax.tree.unflatten(structure, leaves)


def load_learner(
    path: PathLike,
    seed: int | None = None,
    *,
    e1: Builder | None = None,
    e2: Builder | None = None,
    e3: Builder | None = None,
) -> Learner:
    """The learner in a checkpoint or in a run's folder, as far as it has been trained.

    A checkpoint, format 2, is a zip file, and is refused if it fails zip's checksums. Nothing is
    pickled, and loading needs no world. Each array is a `.npy` member named by its seed and its
    path in the training state, such as `0/learner/residue.npy`. An unfinished run also has
    `optimisers`, `scenes` and `store` beside `learner`. `header.json` has:

    - `format`, `playjax_version`, `interface`, `baselines`, `rounds`, `finished` and `history`.
    - `settings`. Here, and for an experiment or a bridge, `world.frailty` is left out when it is 0.
    - `behaviour`, by which a world of your own is known on resuming: sums over a few random walks,
      and a digest of its traced methods and its parameters. The digest is compared only under the
      versions of playjax and JAX, and the kind of device, that made it.
    - `own`, which lists the modules that are yours; and `parts`, with digests of those, of your
      optimiser, and of a warm start's learner.

    Args:
        seed: Which one, if the run had several; the first if unset.
        e1: What built a module of your own, since no code is stored. So too `e2` and `e3`. Only its
            arrays' names and shapes can be checked, so give the code that was trained.
    """
    path = Path(path).expanduser()
    checkpoint = LearnerCheckpoint(path / CHECKPOINT_FILE if path.is_dir() else path)
    header = checkpoint.read_header()
    with checkpoint.format.reading(checkpoint.path):
        settings, stored = format_1.UNSTATED | header["settings"], header["interface"]
        parts = read_own_parts({"e1": e1, "e2": e2, "e3": e3})
        for name in sorted(set(parts.modules) ^ set(header["own"])):
            raise InputError(
                f"{path} has an {name} of your own. Give load_learner what built it, as {name}=. "
                "For a warm start, give the result as init."
                if name in header["own"]
                else f"{path} has playjax's own {name}. Leave {name} unset."
            )
        seeds = range(settings["seed"], settings["seed"] + settings["seeds"])
        if seed is not None and seed not in seeds:
            raise InputError(f"{path} has no seed {seed!r}. Choose from {seeds[0]} to {seeds[-1]}.")
        kinds = {name: tuple(stored[name]) for name in ("goals", "harms", "objects")}
        kinds["irreversible"] = tuple(stored.get("irreversible", ()))
        interface = _from_stored(Interface, stored | kinds)
        names = [field.name for field in dataclasses.fields(NetworkConfig)]
        config = NetworkConfig(**{name: settings[name] for name in names})
        with jax.enable_x64(False):
            sample = jax.ShapeDtypeStruct((1, interface.observation_size), jnp.float32)
            like = jax.eval_shape(
                lambda x: init_learner(jr.key(0), interface, config, parts, x), sample
            )
        return jax.device_put(
            checkpoint.load_arrays(seeds[0] if seed is None else int(seed), like, header)
        )


def leaf_indices(tree: TrainState | Learner, header: Header) -> dict[str, int]:
    """The stored name of each array, in the stored order, with its index among the leaves."""
    leaves, structure = jax.tree.flatten(tree)
    numbered = jax.tree.unflatten(structure, range(len(leaves)))
    if isinstance(numbered, Learner):
        indices = dict(_named_leaves(numbered, "learner/"))
    elif "optimiser" in header.get("settings", ()):
        indices = dict(_named_leaves(numbered, ""))
    else:
        adams = [
            state
            and {stored: optax.tree.get(state, name) for name, stored in _STORED_ADAM_NAMES.items()}
            for state in numbered.optimiser_states
        ]
        indices = dict(_named_leaves(numbered._replace(optimiser_states=adams), ""))
    if missing := set(range(len(leaves))) - set(indices.values()):
        path = jax.tree_util.keystr(jax.tree.leaves_with_path(tree)[min(missing)][0])
        raise NotImplementedError(f"{path} has no stored name. Add it to _STORED_NAMES.")
    return indices


def _named_leaves(node: Any, prefix: str) -> Iterator[tuple[str, int]]:
    """Other containers than ours, such as the state of a user's world, keep their own paths."""
    if isinstance(node, int):
        yield prefix.removesuffix("/"), node
        return
    if type(node) in _STORED_NAMES:
        children = _to_stored(node)
    else:
        by_path = jax.tree.leaves_with_path(node, is_leaf=lambda child: child is not node)
        children = {jax.tree_util.keystr(path, simple=True): child for path, child in by_path}
    for name, child in children.items():
        yield from _named_leaves(child, f"{prefix}{name}/")


def _to_stored(value: Any) -> dict[str, Any]:
    """The attributes of one of our types, by their stored names."""
    return {stored: getattr(value, name) for name, stored in _stored_names(type(value))}


def _from_stored(kind: type, fields: dict[str, Any]) -> Any:
    return kind(**{name: fields[stored] for name, stored in _stored_names(kind)})


def _stored_names(kind: type) -> list[tuple[str, str]]:
    entries = [entry.split("=") for entry in _STORED_NAMES[kind].split()]
    return [(names[0], names[-1]) for names in entries]
