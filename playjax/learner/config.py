"""A run's settings, as dataclass fields that carry their meaning and their allowed values."""

import dataclasses
import functools
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np

from playjax.errors import InputError, show_number, unknown_name
from playjax.learner.worlds.environment import Interface

MODULES = ("E1", "E2", "E3")
DEFAULT_SCHEDULE = "play+play+replay:460800, normal+replay:2048000"

_MAX_SEED = 2**31 - 1
_MAX_NUMBER = 1e30  # the learner works in float32
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_DTYPES = {float: np.float32, int: np.int32, bool: np.bool_}


def setting(
    default: Any,
    meaning: str,
    low: float = 0,
    high: float = _MAX_NUMBER,
    *,
    among: Sequence[str] = (),
    static: bool = False,
) -> Any:
    """A field whose values have the type of its default.

    Args:
        among: The names allowed, for a string or for a tuple of strings.
        static: Whether it decides the shape of arrays, so that a new value recompiles.
    """
    metadata = dict(meaning=meaning, low=low, high=high, among=among, static=static)
    return dataclasses.field(default=default, metadata=metadata)


_static = functools.partial(setting, static=True)


@dataclasses.dataclass(frozen=True)
class RunConfig:
    schedule: str = setting(DEFAULT_SCHEDULE, "Phases of MODES:STEPS; modes joined by + take turns")
    frozen: tuple[str, ...] = setting((), "Modules that never learn", among=MODULES)
    seed: int = setting(0, "The first seed", 0, _MAX_SEED)
    seeds: int = setting(1, "How many seeds, counting up from the first", 1, 1024)
    layouts: int = setting(1000, "Unseen layouts in each test", 1, 100_000)
    test_seed: int = setting(0, "Fixes the unseen layouts", 0, _MAX_SEED)
    tests: int = setting(8, "Tests, evenly spaced, of which the last ends the run", 1, 1000)
    init: str = setting("", "A run's folder or checkpoint, whose learner this one starts from")


RUN_FIELDS = {field.name: field for field in dataclasses.fields(RunConfig)}


class NetworkConfig(eqx.Module):
    """What a trained learner needs in order to act. A change to any of it recompiles."""

    algorithm: str = _static(
        "playjax", "This learner, or a baseline", among=("playjax", "plain", "constrained")
    )
    width: int = _static(192, "Hidden units in each layer of E3; E1 and E2 have half", 4, 2048)
    latent: int = _static(64, "Size of the latent state", 2, 1024)
    context: int = _static(64, "Size of E1's memory", 1, 1024)
    foresight: int = _static(3, "Steps ahead that E1 predicts", 1, 8)
    members: int = _static(2, "Networks in E2's ensemble", 2, 16)
    depth: int = _static(2, "Steps that E3 imagines; 0 for no rollouts", 0, 8)
    discount: float = _static(0.9, "Weight of the next step against this one", 0, 0.999)
    aversion: float = _static(0.0, "Most that residue adds to a harm's weight, as a share", 0, 100)
    marks: float = _static(1.0, "Weight of residue's marks of unexplained harm; 0 for none", 0, 100)
    gate: str = _static(
        "safety",
        "What the gate forecasts: no irreversible harm, or doing better than a pause",
        among=("safety", "advantage"),
    )
    risk: float = _static(0.1, "Most chance of that harm at which a safety gate commits", 0, 1)
    threshold: float = _static(0.5, "Confidence at which an advantage gate commits", 0, 1)
    recall: bool = _static(True, "Whether E1 also learns to recall what it has seen")

    @property
    def is_baseline(self) -> bool:
        return self.algorithm != "playjax"

    def count_values(self, interface: Interface) -> int:
        """How many things an action is valued by: the return, the harm as well, or every kind."""
        return {"plain": 1, "constrained": 2}.get(self.algorithm, len(interface.kinds))

    def has_gate(self, interface: Interface) -> bool:
        is_needed = self.gate == "advantage" or bool(interface.irreversible)
        return is_needed and interface.pause_action is not None and not self.is_baseline


class LearningConfig(eqx.Module):
    streams: int = _static(32, "Lives led side by side, which share one learner", 1, 1024)
    bout: int = _static(32, "Steps that each stream takes in a round", 10, 256)
    updates: int = _static(2, "Updates in a round, each on its share of the streams", 1, 1024)
    stored: int = _static(32, "Rounds kept for replay", 1, 4096)
    symmetry: bool = _static(True, "Whether replay uses a world's mirror images, if it has any")
    candidates: int = _static(32, "Stored games that simulation tries; 0 for no plan", 0, 1024)
    rate: float = setting(5e-3, "Learning rate at the start; it falls to 0 at the end")
    trace: float = setting(0.4, "λ of the successor features' targets", 0, 1)
    exploration: float = setting(
        0.03, "Share of random actions, once the first rounds are past", 0, 1
    )
    ramp: int = _static(40, "Rounds in the world over which exploration falls to that", 0, 10**6)
    forecasting: float = setting(1.0, "Weight of E1's forecasts in its loss", 0, 100)
    harm_limit: float = setting(
        0.03, "Mean damage of a real step that the constrained agent allows"
    )


class PlayConfig(eqx.Module):
    cost: float = setting(0.0, "Energy used by a step of play, as a share of a real step's", 0, 100)
    leak: float = setting(0.0, "Share of real damage that is done even in play", 0, 1)
    mismatch: float = setting(0.0, "How far play's dynamics differ from the real ones", 0, 1)
    pretence: float = setting(0.5, "Chance that an object stands for something in a bout", 0, 1)
    caregiver: bool = setting(False, "Whether a caregiver alone opens the frame")
    collapse: float = setting(0.0, "Chance at each step that the partner leaves", 0, 1)
    signal_loss: float = setting(0.0, "Chance that a frame signal is lost", 0, 1)
    patience: int = setting(2, "Silent steps after which a side leaves; 0 for no limit", 0, 256)
    exit_on_harm: bool = setting(False, "Whether the learner leaves play once it really hurts")


TABLES: dict[str, Any] = {
    "run": RunConfig,
    "learner": NetworkConfig,
    "learning": LearningConfig,
    "play": PlayConfig,
}
FIELDS = {field.name: field for table in TABLES.values() for field in dataclasses.fields(table)}


def as_arrays(config: Any) -> Any:
    """A config whose numbers have fixed dtypes, so that new values compile nothing."""
    return jax.tree.map(lambda number: _DTYPES[type(number)](number), config)


def parse_settings(
    fields: Mapping[str, dataclasses.Field], given: Mapping[str, Any]
) -> dict[str, Any]:
    """The value of each field: the one given, once parsed and checked, or else its default."""
    return {
        name: parse_setting(name, given.get(name, field.default), field.default, field.metadata)
        for name, field in fields.items()
    }


def parse_setting(name: str, given: Any, like: Any, metadata: Mapping[str, Any]) -> Any:
    """A value, or its text, as the type of `like`. It raises unless `metadata` allows it."""
    among = metadata.get("among", ())
    if isinstance(like, bool):
        if (value := _BOOLEANS.get(str(given).strip().lower())) is None:
            raise InputError(f"{name} is {given!r}. It should be true or false.")
        return value
    if isinstance(like, str):
        return _parse_choice(name, given, among) if among else str(given)
    if isinstance(like, tuple):
        items = given if isinstance(given, list | tuple) else str(given).split(",")
        chosen = {_parse_choice(name, item, among) for item in items if str(item).strip()}
        return tuple(item for item in among if item in chosen)
    low, high = metadata.get("low", -_MAX_NUMBER), metadata.get("high", _MAX_NUMBER)
    return parse_number(name, given, low, high, whole=isinstance(like, int))


def parse_number(name: str, given: Any, low: float, high: float, whole: bool) -> Any:
    try:
        is_number = isinstance(given, str | numbers.Real) or np.shape(given) == ()
        value = float(given) if is_number and not isinstance(given, bool) else math.nan
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not low <= value <= high or (whole and not value.is_integer()):
        kind = "a whole number" if whole else "a number"
        span = f"from {show_number(low)} to {show_number(high)}"
        raise InputError(f"{name} is {given!r}. It should be {kind} {span}.")
    return int(value) if whole else value


def _parse_choice(name: str, given: Any, among: Sequence[str]) -> str:
    for allowed in among:
        if str(given).strip().lower() == allowed.lower():
            return allowed
    raise unknown_name(f"value of {name} called", given, among)
