"""The base class of every model: parameters as fields, dynamics as methods."""

import abc
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int

from playjax.dp.actions import Action
from playjax.dp.grid import Axis, State
from playjax.dp.parameters import Declaration, Link, is_traced, out_of_range, read_value
from playjax.errors import InputError, show_number, unknown_name

AnyModel = TypeVar("AnyModel", bound="Model")


class Model(eqx.Module):
    """A decision problem over the ages t = 0 … T-1.

    Declare fields with `parameter` and `size`, among them the horizon `T`, and write `axes`,
    `actions`, `terminal` and `start`. That one description feeds every pass of the engine.

    Attributes:
        zero_is_hopeless: Whether a state in which no action is worth more than zero has no
            choice. Set it for values like a chance of survival, not for signed payoffs.
        payoff_scale: What ties and temperatures are relative to. `None` means the size of the
            best action's value; give a constant if payoffs have either sign.
        hazard: The name under which deaths by an action's `survival` are reported.
        focus: The action whose bounds and ties a run reports, if any.
    """

    if TYPE_CHECKING:
        T: int

    preset: str = eqx.field(static=True, default="", kw_only=True)

    zero_is_hopeless: ClassVar[bool] = False
    payoff_scale: ClassVar[float | None] = None
    hazard: ClassVar[str] = "killed"
    focus: ClassVar[str | None] = None

    @abc.abstractmethod
    def axes(self) -> Mapping[str, Axis]:
        """The state variables by name."""

    @abc.abstractmethod
    def actions(self, state: State, t: Int[Array, ""]) -> Mapping[str, Action]:
        """The actions by name. `state` maps each axis to an array that broadcasts over the grid."""

    @abc.abstractmethod
    def terminal(self, state: State) -> ArrayLike:
        """The payoff for being alive in each state at age `T`."""

    @abc.abstractmethod
    def start(self) -> Mapping[str, ArrayLike] | ArrayLike:
        """The state at age 0, by axis; or the share of the cohort that starts in each state."""

    def discounting(self) -> ArrayLike:
        """The worth now of one unit of payoff in the next period."""
        return 1.0

    def landmarks(self) -> Mapping[str, Mapping[str, float]]:
        """Labelled values for figures to mark, by axis name or `"t"`."""
        return {}

    def title(self) -> str:
        """What to call this model in summaries and figures."""
        return describe_changes(type(self).__name__, self, {})

    def replace(self: AnyModel, /, **changes: Any) -> AnyModel:
        """A copy with some fields changed, and all of them validated together.

        A value may be a number, a traced scalar, or a link such as `"c_f + 1"`. Giving a number
        to a parameter that followed another breaks that link.
        """
        check_names(type(self), changes)
        stored = {field.name: vars(self)[field.name] for field in dataclasses.fields(self)}
        return type(self)(**(stored | changes))

    def __post_init__(self) -> None:
        declared = declarations(type(self))
        for name in declared:
            object.__setattr__(self, name, read_value(name, vars(self)[name], declared))
        current = values(self)
        # A link's fault usually lies in the parameter that it follows, so name that one first.
        for name in sorted(declared, key=lambda name: isinstance(vars(self)[name], Link)):
            holds = declared[name].holds(current[name], current)
            if not is_traced(holds) and not holds:
                shown = show_number(current[name])
                if isinstance(link := vars(self)[name], Link):
                    shown = f"{link} = {shown}"
                raise out_of_range(name, shown, declared[name], current)

    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            value = super().__getattribute__(name)
            return _follow(self, [name]) if isinstance(value, Link) else value


@functools.cache
def declarations(family: type[Model]) -> dict[str, Declaration]:
    """The declared parameters of a model class, in the order of their fields."""
    fields = dataclasses.fields(family)
    return {f.name: f.metadata["playjax"] for f in fields if "playjax" in f.metadata}


def check_names(family: type[Model], names: Iterable[str]) -> None:
    """Answer a name that is not a field with the nearest one that is."""
    known = {field.name for field in dataclasses.fields(family)} - {"preset"}
    for name in names:
        if name not in known:
            raise unknown_name("parameter", name, declarations(family))


def require_model(given: object) -> Model:
    if not isinstance(given, Model):
        raise InputError(
            f"{given!r} is not a model. Build one first, as in playjax.paper_model('1')."
        )
    return given


def values(model: Model) -> dict[str, Any]:
    """Each parameter's value, with links followed."""
    return {name: getattr(model, name) for name in declarations(type(model))}


def settings(model: Model) -> dict[str, int | float | str]:
    """Each parameter as a plain number, or as text if it is a link. `replace` reads these back."""

    def plain(value: Any) -> int | float | str:
        if isinstance(value, Link):
            return str(value)
        return value if isinstance(value, int) else float(value)

    return {name: plain(vars(model)[name]) for name in declarations(type(model))}


def describe_changes(name: str, model: Model, baseline: Mapping[str, Any]) -> str:
    """`name`, and the parameters that differ from the class's defaults updated by `baseline`."""
    declared = declarations(type(model))
    defaults = {field.name: field.default for field in dataclasses.fields(model)} | dict(baseline)

    def show(value: Any) -> str:
        return str(value) if isinstance(value, Link) else show_number(value)

    changes = [
        f"{key} = {shown}"
        for key in declared
        if (shown := show(vars(model)[key])) != show(read_value(key, defaults[key], declared))
    ]
    return f"{name} with {', '.join(changes)}" if changes else name


def canonical(model: AnyModel) -> AnyModel:
    """The model without its links or preset name, so that neither can cause a compilation."""
    plain = object.__new__(type(model))
    vars(plain).update(vars(model) | values(model) | {"preset": ""})
    return plain


def in_range(model: Model) -> Bool[Array, ""]:
    """Whether every parameter is allowed: the check that traced values could not get earlier."""
    current = values(model)
    checks = [d.holds(current[name], current) for name, d in declarations(type(model)).items()]
    return jnp.all(jnp.array(checks, bool))


def _follow(model: Model, chain: list[str]) -> Any:
    value = vars(model)[chain[-1]]
    if not isinstance(value, Link):
        return value
    if value.name in chain:
        raise InputError(
            f"These parameters follow each other in a circle: {' → '.join([*chain, value.name])}. "
            "Give one of them a number."
        )
    return value.apply(_follow(model, [*chain, value.name]))
