"""What a fit estimates, and over which ranges."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from playjax.analysis.fitting.layout import slope_name
from playjax.analysis.fitting.likelihood import FREE_TIME, OBSERVATION_MODEL, read_setting
from playjax.analysis.sweeps.ranges import (
    Range,
    by_entry,
    declaration_of,
    make_range,
    read_names,
    read_ranges,
    remedy_for_range,
    require_number,
)
from playjax.dp import Model, Smooth
from playjax.dp.array_parameters import Entry
from playjax.dp.description import grid_of
from playjax.dp.introspect import ParameterKind, classify_parameters
from playjax.dp.model import value_of
from playjax.dp.parameters import declarations
from playjax.dp.traced import trace_model
from playjax.dp.validate import check_numbers
from playjax.errors import InputError, require_known, show_number

TEMPERATURE = "temperature"

_TEMPERATURES = Range(1e-7, 0.1, "log")
_SLOPES = Range(-3.0, 3.0, "linear")  # in log odds, for a standard deviation of the covariate
_MOST_FREE = 1000


def read_free(free: Any) -> dict[str, Any]:
    """A range, or `None`, by name."""
    if not isinstance(free, Iterable):
        raise InputError("Give free as a list of names, or as ranges by name.")
    return dict(free) if isinstance(free, Mapping) else dict.fromkeys(read_names(free))


def read_free_ranges(
    model: Model, free: Mapping[str, Any], fixed: Mapping[str, Any], covariates: Mapping[str, str]
) -> dict[str, Range]:
    """The range of each name in `free`, each covariate's slope, and the observation model."""
    slopes = [slope_name(*pair) for pair in covariates.items()]
    given, free = free, {name: span for name, span in free.items() if name not in slopes}
    declared = declarations(type(model))
    known = [*declared, TEMPERATURE, *OBSERVATION_MODEL]
    require_known("parameter", (Entry.read(name).name for name in free), known)
    for name in free:
        if known.count(name) > 1:
            raise InputError(f"A fit has a {name} of its own. Rename the model's to estimate it.")
        if fixed.get(name) is not None:
            raise InputError(f"{name} is both free and fixed. Make it one or the other.")
    own = by_entry(model, {k: v for k, v in free.items() if Entry.read(k).name in declared})
    if len(own) > _MOST_FREE:
        raise InputError(
            f"A fit can estimate {_MOST_FREE:,} numbers, and these are {len(own):,}. Name single "
            "entries, or work the array out from a few parameters."
        )
    for name in covariates.keys() - {FREE_TIME, *own}:
        raise InputError(f"A covariate acts on one number, and {name} has several. Name an entry.")
    ranges = _read_model_ranges(model, own)
    if TEMPERATURE in free:
        ranges[TEMPERATURE] = _read_setting_range(TEMPERATURE, free[TEMPERATURE], _TEMPERATURES)
        Smooth(ranges[TEMPERATURE].low)  # raises if it is not a temperature
    ranges |= {name: _read_setting_range(name, given.get(name), _SLOPES) for name in slopes}
    for name, declaration in OBSERVATION_MODEL.items():
        least, most = map(float, declaration.ends)
        low, high, _ = _read_setting_range(name, free.get(name), Range(least, most, "linear"))
        if fixed.get(name) is not None:
            low = high = fixed[name]
        ranges[name] = Range(read_setting(name, low), read_setting(name, high), "linear")
    return ranges


def read_separate(
    model: Model, separate: Sequence[str] | str, slopes: Sequence[str] = ()
) -> list[str]:
    """The names that differ between groups, with an array spelt out as its entries."""
    return list(by_entry(model, separate, others=[TEMPERATURE, *OBSERVATION_MODEL, *slopes]))


def require_valid(model: Model, values: Mapping[str, float]) -> None:
    """Traced values escape a model's checks, so these are put through them as plain numbers."""
    try:
        check_numbers(trace_model(model.replace(**values), np.dtype(np.float64)))
    except InputError as error:
        shown = ", ".join(f"{name} = {show_number(value)}" for name, value in values.items())
        remedy = remedy_for_range(values, str(error), "Narrow the range.")
        raise InputError(f"The fit would reach {shown}. {error} {remedy}") from None


def _read_setting_range(name: str, given: Any, default: Range) -> Range:
    if given is None:
        return default
    parts = given.split(":") if isinstance(given, str) else given
    if not hasattr(parts, "__len__") or len(parts) not in (2, 3):
        raise InputError(f"Cannot read the range {name}={given}. Give LOW:HIGH.")
    if len(parts) == 3 and str(parts[2]).strip().lower() != default.scale:
        raise InputError(
            f"The range of {name} is always on a {default.scale} scale. Give LOW:HIGH."
        )
    return make_range(name, parts[0], parts[1], default.scale)


def _read_model_ranges(model: Model, free: Mapping[str, Any]) -> dict[str, Range]:
    for name in free:
        require_number(model, name, "fitted")
    usual = set(map(Entry.read, model.scan_ranges()))
    for name, smoothness in classify_parameters(model, grid_of(model), free).items():
        if smoothness.kind == ParameterKind.THRESHOLD:
            raise InputError(
                f"{name} acts only in steps, so it has no derivative and cannot be fitted. Set it "
                "to each value in turn, and compare the fits."
            )
    wanted = dict(free)
    for entry in (Entry.read(name) for name in free if free[name] is None):
        if usual.isdisjoint([entry, Entry(entry.name, ())]):
            wanted[str(entry)] = _declared_range(model, str(entry))
    ranges = read_ranges(model, wanted, with_sizes=False) if wanted else {}
    for name, (low, high, scale) in ranges.items():
        value = float(value_of(model, name))
        if free[name] is None and (value > 0 or scale != "log"):
            low, high = min(low, value), max(high, value)
        ranges[name] = Range(low, high, "log" if scale == "log" else "linear")
        for end in (low, high):
            require_valid(model, {name: end})
    return ranges


def _declared_range(model: Model, name: str) -> tuple[Any, ...] | None:
    ends = declaration_of(model, name).ends
    low, high = (np.min(getattr(model, end)) if isinstance(end, str) else end for end in ends)
    if not math.isfinite(high - low):
        return None
    return low, high, "log" if 0 < 1000 * low <= high else "linear"
