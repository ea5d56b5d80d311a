"""Declaring a model's parameters, and reading the values that users give them."""

import dataclasses
import math
import numbers
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import equinox as eqx
import jax
import numpy as np

from playjax.errors import InputError, show_number

_LARGEST_SIZE = 2**53  # past this a float no longer holds every whole number
_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LINK = re.compile(
    rf"(?:(?P<times>-?{_UNSIGNED})\*)?(?P<name>[^\W\d]\w*)(?P<plus>[-+]{_UNSIGNED})?"
)


@dataclasses.dataclass(frozen=True)
class Declaration:
    """What a parameter means and which values it may take. A bound may name another parameter."""

    meaning: str
    low: float | str = -math.inf
    high: float | str = math.inf
    is_size: bool = False

    def allowed(self, values: Mapping[str, Any]) -> str:
        """The allowed range in words, given the values of the parameters that bound it."""

        def show(bound: float | str) -> str:
            if not isinstance(bound, str):
                return show_number(bound)
            return bound if is_traced(values[bound]) else f"{bound} ({show_number(values[bound])})"

        kind = "a whole number" if self.is_size else "a number"
        if self.high == math.inf:
            if self.low == -math.inf:
                return "any finite number"
            return f"{kind}, {show(self.low)} or more"
        if self.low == -math.inf:
            return f"{kind}, {show(self.high)} or less"
        return f"{kind} from {show(self.low)} to {show(self.high)}"

    def holds(self, value: Any, values: Mapping[str, Any]) -> Any:
        """Whether `value` is in range. The answer is traced if anything it depends on is."""
        low, high = (values[b] if isinstance(b, str) else b for b in (self.low, self.high))
        return (abs(value) < math.inf) & (value >= low) & (value <= high)


def parameter(
    default: float | str,
    meaning: str = "",
    *,
    low: float | str = -math.inf,
    high: float | str = math.inf,
) -> Any:
    """Declare a real-valued field of a `Model`. Changing it compiles nothing.

    Args:
        default: A number, or a link to another parameter such as `"c_f + 1"`.
        meaning: A few words, shown in listings and error messages.
        low: The least allowed value, or the name of the parameter that gives it.
        high: The greatest allowed value, likewise.
    """
    return eqx.field(default=default, metadata={"playjax": Declaration(meaning, low, high)})


def size(default: int, meaning: str = "") -> Any:
    """Declare a whole-number field of a `Model` that fixes an array's shape, such as `T`."""
    declaration = Declaration(meaning, low=1, is_size=True)
    return eqx.field(default=default, static=True, metadata={"playjax": declaration})


class Link(eqx.Module):
    """Stands in a field whose value follows another's.

    It has no leaves, so a gradient with respect to the other parameter is a total derivative.
    """

    name: str = eqx.field(static=True)
    times: float = eqx.field(static=True, default=1.0)
    plus: float = eqx.field(static=True, default=0.0)

    def apply(self, value: Any) -> Any:
        return value if (self.times, self.plus) == (1, 0) else self.times * value + self.plus

    def __str__(self) -> str:
        text = self.name if self.times == 1 else f"{show_number(self.times)} * {self.name}"
        if self.plus:
            text += f" {'+' if self.plus > 0 else '-'} {show_number(abs(self.plus))}"
        return text


def is_traced(value: object) -> bool:
    return isinstance(value, jax.core.Tracer)


def read_value(name: str, given: object, declarations: Mapping[str, Declaration]) -> Any:
    """`given` in its stored form: an int for a size, else a float64, a link or a tracer."""
    declaration = declarations[name]
    value: Any = _read_link(given, declarations) or given
    if not (isinstance(value, Link) or (is_traced(value) and value.ndim == 0)):
        value = read_number(name, value)
    if not declaration.is_size:
        return value
    if isinstance(value, Link) or is_traced(value):
        raise InputError(
            f"{name} sets an array's shape, so it cannot be traced or follow another parameter. "
            "Give it a whole number, 1 or more."
        )
    if not (value.is_integer() and value >= 1):
        raise out_of_range(name, show_number(value), declaration, {})
    if value > _LARGEST_SIZE:
        raise InputError(
            f"{name} = {value:g} needs more bytes of memory than any machine has. Make it smaller."
        )
    return int(value)


def read_number(name: str, given: Any) -> np.float64:
    """One real number as a NumPy float64, which keeps its digits whatever JAX's precision is."""
    if isinstance(given, str):
        given = _read_text(name, given)
    if isinstance(given, np.ndarray | jax.Array) and given.ndim == 0:
        given = given.item()
    if isinstance(given, list | tuple | np.ndarray | jax.Array):
        raise InputError(f"{name} was given several values. Give it one number for each run.")
    if isinstance(given, bool) or not isinstance(given, numbers.Real | Decimal):
        raise InputError(f"{name} = {given!r} is not a number. Give it one, such as 0.5 or 3.")
    try:
        return np.float64(given)
    except OverflowError:
        raise InputError(f"{name} has too many digits. Give it a number under 1e308.") from None


def out_of_range(
    name: str, shown: str, declaration: Declaration, values: Mapping[str, Any]
) -> InputError:
    meaning = f" ({declaration.meaning})" if declaration.meaning else ""
    return InputError(
        f"{name} = {shown} is not allowed. Set {name}{meaning} to {declaration.allowed(values)}."
    )


def _read_link(given: object, declarations: Mapping[str, Declaration]) -> Link | None:
    if not isinstance(given, str):
        return None
    link = _LINK.fullmatch(re.sub(r"\s*([-+*])\s*", r"\1", given.strip().replace("−", "-")))
    if not link or link["name"] not in declarations:
        return None
    return Link(link["name"], float(link["times"] or 1), float(link["plus"] or 0))


def _read_text(name: str, given: str) -> float:
    text = given.strip().replace("−", "-")
    try:
        return float(text)
    except ValueError:
        remedy = "Give it one, such as 0.5 or 3."
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", text):
        remedy = "Write decimals with a point, and thousands without a separator."
    elif re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", text):
        remedy = f"Write decimals with a point, as in {name}={text.replace(',', '.')}."
    raise InputError(f"{name} = {given!r} is not a number. {remedy}")
