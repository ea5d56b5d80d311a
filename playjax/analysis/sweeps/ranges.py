"""The values that a parameter takes in a sweep, as users write them."""

import collections
import itertools
import math
import re
from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from playjax.dp import Model
from playjax.dp.array_parameters import Entry, is_list_text, list_text
from playjax.dp.expressions import read_value
from playjax.dp.memory import host_memory, require_bytes
from playjax.dp.model import names_within, parameter_values, read_name, value_of
from playjax.dp.parameters import Declaration, declarations, is_list, read_count, read_number
from playjax.errors import InputError, show_number, unknown_name
from playjax.user_code import wrap_user_errors

SCALES = ("linear", "log", "whole")

_WRONG_SUM = re.compile(r"\bsum to 1\b")


class Range(NamedTuple):
    """From `low` to `high`, both included, on one of `SCALES`."""

    low: float
    high: float
    scale: str

    def at(self, share: Any) -> Any:
        """The values at these shares of the way along. The ends are exact."""
        if self.scale == "log":
            inner = self.low * (self.high / self.low) ** np.asarray(share)
        else:
            inner = self.low + (self.high - self.low) * np.asarray(share)
        inner = np.clip(np.round(inner) if self.scale == "whole" else inner, self.low, self.high)
        return np.where(share == 1, self.high, inner) + 0.0  # the sum turns -0.0 into 0.0

    def spaced(self, count: int) -> np.ndarray:
        """Evenly spaced values, as a person would type them. Whole ones may be fewer."""
        spaced = self.at(np.linspace(0, 1, count))
        extent = spaced if self.scale == "log" else max(abs(self.low), abs(self.high), 1e-100)
        unit = 10.0 ** np.clip(11 - np.floor(np.log10(extent)), 0, 22)
        typed = np.round(spaced * unit) / unit
        spaced = np.where(np.abs(typed - spaced) <= 16 * np.spacing(extent), typed, spaced)
        return np.unique(spaced) if self.scale == "whole" else spaced

    def __str__(self) -> str:
        scale = {"linear": "", "log": ", log scale", "whole": ", whole numbers"}[self.scale]
        return f"{show_number(self.low)} to {show_number(self.high)}{scale}"


def declaration_of(model: Model, name: str) -> Declaration:
    """That of a parameter, or of the one that has this entry."""
    return declarations(type(model))[read_name(model, name).name]


def require_number(model: Model, name: str, purpose: str) -> None:
    """Raise unless a parameter is one real number, and so can be varied smoothly."""
    declared, stored = declaration_of(model, name), vars(model)[Entry.read(name).name]
    if declared.is_size or declared.shapes:
        kind = "a size" if declared.is_size else "a curve"
        raise InputError(f"{name} is {kind}, so it cannot be {purpose}. Try its values in turn.")
    if stored is None or np.ndim(value_of(model, name)):
        state = "is off" if stored is None else "varies with age"
        raise InputError(f"{name} {state}, so it cannot be {purpose}. Set it to a number first.")


def read_values(model: Model, name: str, given: Any) -> np.ndarray:
    """Floats, whole numbers for a size, or text if any value is a word, a link or an array."""
    is_size = declaration_of(model, name).is_size
    takes_arrays = declaration_of(model, name).rank and not Entry.read(name).position
    if isinstance(given, str):
        given = _read_spacing(name, given, is_size) if ":" in given else _read_list(name, given)
    elif not np.iterable(given):
        given = [given]
    is_numeric = getattr(given, "ndim", 0) == 1 and np.asarray(given).dtype.kind in "iuf"
    if is_numeric and not takes_arrays:
        array = np.asarray(given, np.float64)
    else:
        array = _read_each(model, name, given)
    if not array.size:
        raise InputError(f"{name} has no values to take. Give it one or more.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"{name} is given {array[~np.isfinite(array)][0]}. Give finite numbers.")
    if is_size:
        for size in np.unique(array):
            read_count(name, size, -math.inf)  # a size out of range only makes its points invalid
        return array.astype(np.int64)
    return array


def read_ranges(model: Model, given: Any, *, with_sizes: bool) -> dict[str, Range]:
    """Ranges by name. A name alone gets the model's own range; no name at all, each of those."""
    usual = _scan_ranges(model)
    if given is None:
        declared = {name: declaration_of(model, name) for name in usual}
        names = [name for name in usual if with_sizes or not declared[name].is_size]
        given = dict.fromkeys(
            entry for k in names for entry in (names_within(model, k) if declared[k].rank else [k])
        )
    else:
        given = ranges_by_entry(model, given)
    if not given:
        raise InputError("There is nothing to vary. Name a parameter and its range, LOW:HIGH.")
    ranges = {k: _read_range(model, k, v, _usual_range(model, k, usual)) for k, v in given.items()}
    for name in (name for name in ranges if given[name] is not None):
        low, high = (np.nan if isinstance(e, str) else e for e in declaration_of(model, name).ends)
        if ranges[name].low < low or ranges[name].high > high:
            raise InputError(
                f"The range of {name} is {ranges[name]}, but {name} must be "
                f"{declaration_of(model, name).allowed({})}, so narrow the ranges."
            )
    return {k: _within_bounds(model, k, ranges) if given[k] is None else ranges[k] for k in ranges}


def ranges_by_entry(model: Model, given: Any) -> dict[str, Any]:
    if not isinstance(given, Iterable):
        raise InputError("Give the ranges by name, as in {'s_p': (0.1, 0.9)}, or a list of names.")
    return by_entry(model, given)


def has_usual_range(model: Model, name: str) -> bool:
    return _usual_range(model, name, _scan_ranges(model)) is not None


def read_names(given: Iterable[str] | str) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    for name, count in collections.Counter(map(str, names)).items():
        if count > 1:
            raise InputError(f"{name} is named twice. Name it once.")
    return names


def by_entry(model: Model, given: Iterable[str], others: Container[str] = ()) -> dict[str, Any]:
    """Names, or anything by name, with an array or a list by age spelt out as its entries.

    Args:
        others: Names that are allowed although the model has no such parameter.
    """
    given = given if isinstance(given, Mapping) else dict.fromkeys(read_names(given))
    pairs = [
        (entry, value)
        for name, value in given.items()
        for entry in ([name] if name in others else names_within(model, name))
    ]
    read_names(entry for entry, _ in pairs)
    return dict(pairs)


def breaks_a_sum(names: Iterable[str], fault: str) -> bool:
    """Whether entries of an array were varied, and chances then no longer summed to 1."""
    return any(Entry.read(name).position for name in names) and bool(_WRONG_SUM.search(fault))


def remedy_for_range(names: Iterable[str], fault: str, usual: str) -> str:
    """No range is narrow enough for an entry that must keep a sum with others."""
    if not breaks_a_sum(names, fault):
        return usual
    return (
        "Each entry moves alone here, so declare the free chances as parameters, and work out the "
        "rest in the model, as in [1 - self.p, self.p]."
    )


def _scan_ranges(model: Model) -> dict[str, Range]:
    with wrap_user_errors(f"{type(model).__name__}.scan_ranges"):
        return {
            str(read_name(model, k)): _read_range(model, k, v, None)
            for k, v in model.scan_ranges().items()
        }


def _usual_range(model: Model, name: str, usual: Mapping[str, Range]) -> Range | None:
    """An entry without a range of its own has its array's, or else the declared bounds."""
    entry, ends = Entry.read(name), declaration_of(model, name).ends
    is_bounded = all(not isinstance(end, str) and math.isfinite(end) for end in ends)
    found = usual.get(name) or usual.get(entry.name)
    return make_range(name, *ends) if not found and entry.position and is_bounded else found


def _read_list(name: str, text: str) -> list[str]:
    depths = itertools.accumulate((mark == "[") - (mark == "]") for mark in text)
    commas = [n for n, depth in enumerate(depths) if text[n] == "," and not depth]
    cuts = itertools.pairwise([-1, *commas, len(text)])
    parts = [text[first + 1 : last].strip() for first, last in cuts] if text.strip() else []
    if not all(parts):
        raise InputError(f"The list {name}={text} has an empty entry. Remove the spare comma.")
    return parts


def _read_each(model: Model, name: str, given: Iterable[Any]) -> np.ndarray:
    declared = declarations(type(model))
    read: list[Any] = []
    for entry in given:
        if name not in declared:  # an entry of an array
            read.append(read_number(name, entry))
        elif declared[name].rank or is_list(entry) or is_list_text(entry):
            read.append(_read_whole_array(name, entry, declared))
        elif isinstance(entry, str) or entry is None:
            setting = read_value(name, entry, declared)
            is_text = not (isinstance(setting, float) or declared[name].is_size)
            read.append((entry or "off").strip() if is_text else read_number(name, entry))
        else:
            read.append(read_number(name, entry))
    if any(isinstance(entry, str) for entry in read):
        return np.array([e if isinstance(e, str) else show_number(e) for e in read], object)
    return np.array(read, np.float64)


def _read_whole_array(name: str, given: Any, declared: Mapping[str, Declaration]) -> str:
    try:
        return list_text(read_value(name, given, declared))
    except InputError as error:
        advice = " A sweep takes a list of such arrays." * bool(declared[name].rank)
        raise InputError(f"{error}{advice}") from None


def _read_spacing(name: str, text: str, is_size: bool) -> np.ndarray:
    parts = text.split(":")
    if len(parts) not in (3, 4) or "," in text:
        raise InputError(
            f"Cannot read {name}={text}. Write LOW:HIGH:COUNT, LOW:HIGH:COUNT:log, or A,B,C, with "
            "decimal points."
        )
    count = read_count(f"the count for {name}", parts.pop(2))
    require_bytes(64.0 * count, f"{name} with {count:,} values", "Ask for fewer.", host_memory())
    if count == 1 and parts[0] == parts[1]:
        return np.array([read_number(name, parts[0])])
    return make_range(name, *parts).spaced(count) if not is_size else _sizes(name, parts, count)


def _sizes(name: str, parts: list[str], count: int) -> np.ndarray:
    make_range(name, parts[0], parts[1], "whole")
    return np.unique(make_range(name, *parts).spaced(count).round())


def _read_range(model: Model, name: str, given: Any, usual: Range | None) -> Range:
    declared = declaration_of(model, name)
    if declared.shapes:
        raise InputError(f"{name} is a curve, which has no range. Compare its shapes in a sweep.")
    if given is None:
        if usual is None:
            raise InputError(f"{name} has no usual range. Give it one, as in {name}=LOW:HIGH.")
        return usual
    parts = given.split(":") if isinstance(given, str) else given
    if not hasattr(parts, "__len__") or len(parts) not in (2, 3):
        raise InputError(
            f"Cannot read the range {name}={given}. Give LOW:HIGH, and then log, whole or linear "
            "if you wish."
        )
    low, high = make_range(name, *parts)[:2]
    suits = {"log": low > 0, "whole": low % 1 == high % 1 == 0, "linear": True}
    scale = parts[2] if len(parts) == 3 else usual.scale if usual and suits[usual.scale] else None
    return make_range(name, low, high, "whole" if declared.is_size else scale or "linear")


def make_range(name: str, low: Any, high: Any, scale: Any = "linear") -> Range:
    span = Range(read_number(name, low), read_number(name, high), str(scale).strip().lower())
    if span.scale not in SCALES:
        raise InputError(f"In the range of {name}: {unknown_name('scale', scale, SCALES)}")
    if not np.isfinite(float(span.high) - float(span.low)):
        raise InputError(f"The range of {name} is {span}. Give it finite ends.")
    if span.low >= span.high:
        raise InputError(f"The range of {name}, {span}, is empty. Put its low end below its high.")
    if span.scale == "log" and span.low <= 0:
        raise InputError(f"The range of {name} is {span}. Start a log scale above zero.")
    if span.scale == "whole" and (span.low % 1 or span.high % 1):
        raise InputError(f"The range of {name} is {span}. Give it whole numbers as ends.")
    return Range(float(span.low), float(span.high), span.scale)


def _within_bounds(model: Model, name: str, ranges: Mapping[str, Range]) -> Range:
    """The model's own range, cut to what the parameters that bound it allow at every point."""
    span, current = ranges[name], parameter_values(model)
    low, high = declaration_of(model, name).ends
    if isinstance(low, str):
        low = ranges[low].high if low in ranges else float(np.max(current[low]))
    if isinstance(high, str):
        high = ranges[high].low if high in ranges else float(np.min(current[high]))
    return make_range(name, max(span.low, low), min(span.high, high), span.scale)
