"""Declaring a model's parameters."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax

from playjax.errors import InputError, show_number

AGE = "T"


@dataclasses.dataclass(frozen=True)
class Declaration:
    """What a parameter means and which values it may take.

    Attributes:
        low: The least value, or the name of the parameter that gives it. Likewise `high`.
        is_size: Whether it is a whole number that JAX must not trace.
        can_be_off: Whether it may be `None`.
        over: The size along which a function given for it is tabulated.
        shapes: For a curve, the words that it may be.
    """

    meaning: str
    low: float | str = -math.inf
    high: float | str = math.inf
    is_size: bool = False
    can_be_off: bool = False
    over: str = AGE
    shapes: tuple[str, ...] = ()

    @property
    def ends(self) -> tuple[float | str, float | str]:
        return self.low, self.high

    def allowed(self, values: Mapping[str, Any]) -> str:
        """The allowed values in words, given those of the parameters that bound them."""

        def show(bound: float | str) -> str:
            if not isinstance(bound, str):
                return show_number(bound)
            known = isinstance(values.get(bound), int | float)
            return f"{bound} ({show_number(values[bound])})" if known else bound

        if self.shapes:
            return f"{', '.join(self.shapes)}, or a function from 0 … 1 to 0 … 1"
        kind = "a whole number" if self.is_size else "a number"
        if self.low == -math.inf and self.high == math.inf:
            text = kind if self.is_size else "any finite number"
        elif self.high == math.inf:
            text = f"{kind}, {show(self.low)} or more"
        elif self.low == -math.inf:
            text = f"{kind}, {show(self.high)} or less"
        else:
            text = f"{kind} from {show(self.low)} to {show(self.high)}"
        return f"{text}, or off" if self.can_be_off else text

    def holds(self, value: Any, values: Mapping[str, Any]) -> Any:
        """Where `value` is in range. The answer is traced if anything it depends on is."""
        if value is None or isinstance(value, str):
            return True
        low, high = (values[b] if isinstance(b, str) else b for b in self.ends)
        return (abs(value) < math.inf) & (value >= low) & (value <= high)

    def refusal(self, name: str, shown: str, values: Mapping[str, Any]) -> InputError:
        meaning = f" ({self.meaning})" if self.meaning else ""
        return InputError(
            f"{name} = {shown} is not allowed. Set {name}{meaning} to {self.allowed(values)}."
        )


def parameter(
    default: float | str | None,
    meaning: str = "",
    *,
    low: float | str = -math.inf,
    high: float | str = math.inf,
) -> Any:
    """Declare a real-valued field of a `Model`. Changing it compiles nothing.

    Args:
        default: A number; a link to another parameter, such as `"c_f + 1"`; or `None`, for a
            part of the model that is off until the parameter is given a value.
        meaning: A few words, shown in listings and error messages.
        low: The least allowed value, or the name of the parameter that gives it.
        high: The greatest allowed value, likewise.
    """
    return _field(default, Declaration(meaning, low, high, can_be_off=default is None))


def size(default: int, meaning: str = "") -> Any:
    """Declare a whole-number field of a `Model` that fixes an array's shape, such as `T`."""
    return _field(default, Declaration(meaning, low=1, is_size=True))


def curve(shapes: Sequence[str], meaning: str = "", *, over: str) -> Any:
    """Declare a field of a `Model` that holds a curve from 0 … 1 to 0 … 1.

    Users give it one of `shapes`, the first by default, or a function. The model reads that word,
    or else the function's values at 0, 1/n … 1, where n is the size named by `over`.
    """
    return _field(shapes[0], Declaration(meaning, 0, 1, over=over, shapes=tuple(shapes)))


@functools.cache
def declarations(family: type) -> dict[str, Declaration]:
    """The parameters of a model class, in the order of their fields."""
    found = {field.name: _declaration_of(field) for field in dataclasses.fields(family)}
    return {name: declaration for name, declaration in found.items() if declaration}


def _declaration_of(field: dataclasses.Field) -> Declaration | None:
    """A field's declaration. One merely annotated `float` or `int` needs none of its own."""
    if "playjax" in field.metadata:
        return field.metadata["playjax"]
    if field.type in (int, "int"):
        return Declaration("", is_size=True)
    is_real = field.type in (float, "float") or isinstance(field.default, float)
    return Declaration("") if is_real and not field.metadata.get("static") else None


def is_traced(value: object) -> bool:
    return isinstance(value, jax.core.Tracer)


def _field(default: object, declaration: Declaration) -> Any:
    return eqx.field(default=default, metadata={"playjax": declaration})
