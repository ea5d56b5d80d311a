"""What a fit estimates. Each unknown is a place from 0 to 1 along its range."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playjax.analysis.derivatives import require_number
from playjax.analysis.fitting.likelihood import OBSERVATION_MODEL, read_setting
from playjax.analysis.sweeps.ranges import Range, make_range, read_ranges, require_distinct
from playjax.dp import Model, Smooth
from playjax.dp.bellman import prepare
from playjax.dp.description import grid_of
from playjax.dp.introspect import ParameterKind, classify_parameter
from playjax.dp.parameters import declarations
from playjax.errors import InputError, show_number, unknown_name

TEMPERATURE = "temperature"

_TEMPERATURES = Range(1e-7, 0.1, "log")


class Unknown(NamedTuple):
    """`group` is `None` for one that all groups share."""

    name: str
    group: str | None
    span: Range

    @property
    def label(self) -> str:
        return self.name if self.group is None else f"{self.name}[{self.group}]"

    @property
    def shapes_curve(self) -> bool:
        """Whether a change needs the model to be solved again."""
        return self.name not in OBSERVATION_MODEL


class Layout(NamedTuple):
    """`places` gives, for each name and each group, the index of its unknown."""

    unknowns: list[Unknown]
    places: dict[str, np.ndarray]

    @classmethod
    def of(
        cls, spans: Mapping[str, Range], separate: Iterable[str], groups: Sequence[Any]
    ) -> "Layout":
        unknowns, places = list[Unknown](), {}
        for name, span in spans.items():
            own = groups if name in separate else [None]
            places[name] = len(unknowns) + np.arange(len(groups)) % len(own)
            unknowns += [Unknown(name, group, span) for group in own]
        return cls(unknowns, places)

    @property
    def curve_names(self) -> list[str]:
        return [name for name in self.places if name not in OBSERVATION_MODEL]

    @property
    def is_movable(self) -> np.ndarray:
        """False for a setting of the observation model that the user has fixed."""
        return np.array([unknown.span.low < unknown.span.high for unknown in self.unknowns])

    @property
    def shapes_curve(self) -> np.ndarray:
        return np.array([unknown.shapes_curve for unknown in self.unknowns])


def value_at(span: Range, place: Any) -> Any:
    """`Range.at` for traced places. Rounding must not carry a value out of its range."""
    if span.scale == "log":
        value = span.low * jnp.exp(place * math.log(span.high / span.low))
    else:
        value = span.low + (span.high - span.low) * place
    return value + jax.lax.stop_gradient(jnp.clip(value, span.low, span.high) - value)


def place_of(span: Range, value: float) -> float:
    warp = np.log if span.scale == "log" else np.asarray
    low, at, high = (warp(x) for x in (span.low, np.clip(value, span.low, span.high), span.high))
    return float((at - low) / (high - low)) if high > low else 0.0


def read_spans(model: Model, free: Any, fixed: Mapping[str, Any]) -> dict[str, Range]:
    """The range of each name in `free`, and then of each setting of the observation model."""
    if not isinstance(free, Iterable):
        raise InputError("Give free as a list of names, or as ranges by name.")
    if not isinstance(free, Mapping):
        free = dict.fromkeys(require_distinct([free] if isinstance(free, str) else free))
    declared = declarations(type(model))
    for name in free:
        if name not in (known := [*declared, TEMPERATURE, *OBSERVATION_MODEL]):
            raise unknown_name("parameter", name, known)
        if known.count(name) > 1:
            raise InputError(f"A fit has a {name} of its own. Rename the model's to estimate it.")
        if fixed.get(name) is not None:
            raise InputError(f"{name} is both free and fixed. Make it one or the other.")
    spans = _parameter_spans(model, {k: v for k, v in free.items() if k in declared})
    if TEMPERATURE in free:
        spans[TEMPERATURE] = _own_span(TEMPERATURE, free[TEMPERATURE], _TEMPERATURES)
        Smooth(spans[TEMPERATURE].low)
    for name, declaration in OBSERVATION_MODEL.items():
        span = _own_span(name, free.get(name), Range(*declaration.ends, "linear"))  # type: ignore[arg-type]
        ends = [span.low, span.high] if fixed[name] is None else [fixed[name]] * 2
        spans[name] = Range(read_setting(name, ends[0]), read_setting(name, ends[1]), "linear")
    return spans


def _own_span(name: str, given: Any, usual: Range) -> Range:
    if given is None:
        return usual
    parts = given.split(":") if isinstance(given, str) else given
    if not hasattr(parts, "__len__") or len(parts) not in (2, 3):
        raise InputError(f"Cannot read the range {name}={given}. Give LOW:HIGH.")
    return make_range(name, parts[0], parts[1], usual.scale)


def _parameter_spans(model: Model, free: Mapping[str, Any]) -> dict[str, Range]:
    for name in free:
        require_number(model, name, "fitted")
    grid, usual = grid_of(model, np.dtype(np.float64)), model.scan_ranges()
    for name in free:
        if classify_parameter(model, grid, name).kind == ParameterKind.THRESHOLD:
            raise InputError(
                f"{name} acts only in steps, so it has no derivative and cannot be fitted. Set it "
                "to each value in turn, and compare the fits."
            )
    wanted = {
        name: _declared_range(model, name) if given is None and name not in usual else given
        for name, given in free.items()
    }
    spans = read_ranges(model, wanted, with_sizes=False) if wanted else {}
    for name, (low, high, scale) in spans.items():
        value = float(getattr(model, name))
        if free[name] is None and (value > 0 or scale != "log"):
            low, high = min(low, value), max(high, value)
        spans[name] = Range(low, high, "log" if scale == "log" else "linear")
        for end in (low, high):
            require_valid(model, {name: end})
    return spans


def _declared_range(model: Model, name: str) -> tuple[Any, ...] | None:
    ends = declarations(type(model))[name].ends
    low, high = (np.min(getattr(model, end)) if isinstance(end, str) else end for end in ends)
    if not math.isfinite(high - low):
        return None
    return low, high, "log" if 0 < 1000 * low <= high else "linear"


def require_valid(model: Model, values: Mapping[str, float]) -> None:
    """Traced values escape a model's checks, so these are put through them as plain numbers."""
    try:
        prepare(model.replace(**values), Smooth(1), None)
    except InputError as error:
        shown = ", ".join(f"{name} = {show_number(value)}" for name, value in values.items())
        raise InputError(f"The fit would reach {shown}. {error} Narrow the range.") from None
