"""The base class of every model: parameters as fields, dynamics as methods."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int

from playjax.dp.actions import Action, Cue
from playjax.dp.array_parameters import Entry, entry_names, with_entries
from playjax.dp.expressions import (
    Link,
    StaticValue,
    TabulatedFunction,
    read_value,
    tabulate,
    tabulation_points,
)
from playjax.dp.grid import Axis, State
from playjax.dp.parameters import AGE, declarations, is_list, is_traced
from playjax.dp.settings import describe_changes
from playjax.errors import InputError, require_known, show_given, show_number
from playjax.user_code import wrap_value_errors

AnyModel = TypeVar("AnyModel", bound="Model")


class Model(eqx.Module):
    """A decision problem over the ages t = 0 … T-1.

    Declare fields with `parameter` and `size`, among them the horizon `T`, and write `axes`,
    `actions`, `terminal` and `start`. That one description feeds every pass of the engine.

    Set the attributes below in the class, without a type annotation. A field that is not a number
    or a declared parameter is data, which is set only in Python. A run saves text, numbers, lists
    and arrays of up to 100,000 numbers; for other data, give `load` the model.

    Attributes:
        zero_is_hopeless: Whether a state in which no action is worth more than zero has no choice,
            and counts as `hopeless`. Set it for values like a chance of survival. Payoffs then
            cannot be negative.
        payoff_scale: What ties and temperatures are relative to. `None` means the size of the
            best action's value; give a constant if payoffs have either sign.
        death_cause: The name under which deaths by an action's `survival` are reported.
        focus: The action whose bounds and ties a run reports, if any.
        time_label: What figures call t.
    """

    if TYPE_CHECKING:
        T: int

    preset: str = eqx.field(static=True, default="", kw_only=True)

    zero_is_hopeless: ClassVar[bool] = False
    payoff_scale: ClassVar[float | None] = None
    death_cause: ClassVar[str] = "killed"
    focus: ClassVar[str | None] = None
    time_label: ClassVar[str] = "Age, t"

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
    def start(self) -> Mapping[str, ArrayLike | str] | ArrayLike:
        """The state at age 0, by axis; or the share of the cohort that starts in each state."""

    def cues(self, state: State, t: Int[Array, ""]) -> Mapping[str, Cue]:
        """What is drawn each period before the choice. `actions` finds its value in `state`."""
        return {}

    def discounting(self) -> ArrayLike:
        """The worth now of one unit of payoff in the next period."""
        return 1.0

    def feedback(self, cohort: Any) -> Mapping[str, ArrayLike]:
        """The parameters that the population's behaviour sets, for `equilibrium`.

        Args:
            cohort: A `Cohort` that follows the best policy at the present parameters.

        Returns:
            By parameter, a number, an array, or a number for each age.
        """
        return {}

    def landmarks(self) -> Mapping[str, Mapping[str, float]]:
        """Labelled values for figures to mark, by axis name or `"t"`: `{"t": {"weaning": 50}}`."""
        return {}

    def scan_ranges(self) -> Mapping[str, tuple[float, float] | tuple[float, float, str]]:
        """The ranges that `sensitivity` and `thresholds` explore unless they are given others.

        Each is `(low, high)`, `(low, high, "log")` or `(low, high, "whole")`. Unless you override
        this, they are those of the numbers that are declared with both a low and a high.
        """
        return {
            name: (declared.low, declared.high)  # type: ignore[misc]
            for name, declared in declarations(type(self)).items()
            if isinstance(vars(self)[name], float)
            and all(not isinstance(end, str) and abs(end) < np.inf for end in declared.ends)
        }

    def title(self) -> str:
        """What to call this model in summaries and figures."""
        return describe_changes(type(self).__name__, self, {})

    def cycle_length(self) -> int:
        """The number of periods after which the dynamics repeat, for `stationary`."""
        return 1

    def replace(self: AnyModel, /, **changes: Any) -> AnyModel:
        """A copy with some fields changed, and all of them validated together.

        A parameter may be given a number, a traced scalar, a link such as `"c_f + 1"`, a
        function of age, or a list of its values by age. Giving a number to one that followed
        another breaks that link. One entry of an array or a list is set as in
        `replace(**{"switching[0,1]": 0.2})`.
        """
        changes = _whole_values(self, changes)
        check_names(type(self), changes)
        stored = {field.name: vars(self)[field.name] for field in dataclasses.fields(self)}
        for name in changes.keys() - declarations(type(self)).keys():
            if isinstance(changes[name], str) and not isinstance(stored[name], str):
                raise InputError(f"{name} is not a parameter, so set it in Python, not as text.")
        with wrap_value_errors():
            return type(self)(**(stored | changes))

    def __post_init__(self) -> None:
        for name in declarations(type(self)).keys() & vars(Model).keys():
            raise InputError(
                f"A parameter cannot be called {name}, which Model uses. Rename it; or, to set "
                f"Model's own {name}, leave out the type annotation."
            )
        _read_fields(self)
        _check_ranges(self)

    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            value = super().__getattribute__(name)
            return (
                _resolve(self, [name])
                if isinstance(value, Link | StaticValue | TabulatedFunction)
                else value
            )


def check_names(family: type[Model], names: Iterable[str]) -> None:
    """Answer a name that is not a field with the nearest one that is."""
    known = {field.name for field in dataclasses.fields(family)} - {"preset"}
    require_known("parameter", (name for name in names if name not in known), declarations(family))


def require_model(given: object) -> Model:
    if isinstance(given, type) and issubclass(given, Model):
        raise InputError(f"{given.__name__} is a class. Make a model from it: {given.__name__}().")
    if not isinstance(given, Model):
        raise InputError(
            f"{show_given(given)} is not a model. Build one first, as in playjax.paper_model('1')."
        )
    return given


def parameter_values(model: Model) -> dict[str, Any]:
    """Each parameter's value. One that varies with age is an array over the ages 0 … T."""
    values = {}
    for name, declaration in declarations(type(model)).items():
        value = values[name] = getattr(model, name)
        if declaration.over == AGE and getattr(value, "ndim", 0) == 1 and len(value) == model.T:
            values[name] = value[np.minimum(np.arange(model.T + 1), model.T - 1)]
    return values


def read_name(model: Model, given: str) -> Entry:
    """A parameter of this model, or an entry of one."""
    entry = Entry.read(given)
    require_known("parameter", [entry.name], declarations(type(model)))
    if entry.position:
        entry.require_in(vars(model)[entry.name])
    return entry


def value_of(model: Model, name: str) -> Any:
    """The value of a parameter, or of an entry such as `"food[2]"`."""
    entry = Entry.read(name)
    value = getattr(model, entry.name)
    return value[entry.position] if entry.position else value


def names_within(model: Model, given: str) -> list[str]:
    """Each entry of an array or a list by age. Any other name stands for itself."""
    entry = read_name(model, given)
    if entry.position:
        return [str(entry)]
    return entry_names(entry.name, getattr(vars(model)[entry.name], "shape", ()))


def chain_of(model: Model, name: str) -> list[str]:
    """A parameter, the one that it follows, the one which that follows, and so on."""
    chain = [name]
    while isinstance(link := vars(model)[chain[-1]], Link) and link.name not in chain:
        chain.append(link.name)
    return chain


def _whole_values(model: Model, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The changes, with those to single entries made in a copy of their array."""
    declared, whole = declarations(type(model)), {}
    by_array: dict[str, dict[tuple[int, ...], Any]] = {}
    for key, value in changes.items():
        name, position = Entry.read(key)
        if position:
            by_array.setdefault(name, {})[position] = value
        else:
            whole[name] = value
    require_known("parameter", by_array, declared)
    for name, entries in by_array.items():
        array = read_value(name, whole.get(name, vars(model)[name]), declared)
        whole[name] = with_entries(name, array, entries)
    return whole


def with_fields(model: AnyModel, fields: Mapping[str, Any]) -> AnyModel:
    """A copy with these fields stored as they are, unchecked."""
    copy = object.__new__(type(model))
    vars(copy).update(vars(model) | dict(fields))
    return copy


def with_numbers(model: AnyModel, numbers: Mapping[str, Any]) -> AnyModel:
    """A copy with these traced values, spared a user's checks, which may need plain numbers."""
    if derives_fields(type(model)):
        return model.replace(**numbers)
    return with_fields(model, _whole_values(model, numbers))


@functools.cache
def derives_fields(family: type[Model]) -> bool:
    """Whether building one runs a user's code that may set fields, so that each must be built."""
    converts = any(field.metadata.get("converter") for field in dataclasses.fields(family))
    own_init = getattr(family.__init__, "__code__", None)
    written = own_init is not None and not own_init.co_filename.startswith("<")
    return converts or written or family.__post_init__ is not Model.__post_init__


def replace_unchecked(model: AnyModel, changes: Mapping[str, Any]) -> AnyModel:
    """`replace`, for a model that need not be valid yet. `check_parameters` finishes the job."""
    copy = with_fields(model, _whole_values(model, changes))
    _read_fields(copy)
    return copy


def check_parameters(model: Model) -> None:
    """Raise what building this model would raise."""
    _check_ranges(model)
    for check in own_checks(type(model)):
        check(model)


def own_checks(family: type[Model]) -> list[Callable[[Model], None]]:
    """The `__check_init__` methods that Equinox calls after building one of this class."""
    return [
        vars(base)["__check_init__"] for base in family.__mro__ if "__check_init__" in vars(base)
    ]


def canonical(model: AnyModel) -> AnyModel:
    """The model without its links, functions or preset name, so that none causes a compilation."""
    plain = {
        k: v
        for k, v in parameter_values(model).items()
        if not isinstance(vars(model)[k], StaticValue)
    }
    return with_fields(model, plain | {"preset": ""})


def at_age(model: AnyModel, t: Any) -> AnyModel:
    """The model with each parameter that varies with age at its value for `t`."""
    declared = declarations(type(model))
    now = {
        name: value[t] if isinstance(t, int) else jnp.asarray(value)[t]
        for name, value in parameter_values(model).items()
        if getattr(value, "ndim", 0) and declared[name].over == AGE
    }
    return with_fields(model, now) if now else model


def _read_fields(model: Model) -> None:
    declared, stored = declarations(type(model)), vars(model)
    for name in declared:
        stored[name] = read_value(name, stored[name], declared)
    for name, declaration in declared.items():
        if isinstance(stored[name], TabulatedFunction):
            length = getattr(model, declaration.over)
            stored[name] = tabulate(name, stored[name], declaration, length)
        elif declaration.over == AGE and is_list(stored[name]):
            _check_ages(name, len(stored[name]), model.T)


def _check_ages(name: str, count: int, horizon: int) -> None:
    if count not in (horizon, horizon + 1):
        raise InputError(
            f"{name} has {count:,} value{'s' * (count > 1)} by age, and T is {horizon}. Give it "
            f"{horizon} or {horizon + 1}, or one number for all ages. To try several values in "
            "turn, use sweep."
        )


def _check_ranges(model: Model) -> None:
    current = parameter_values(model)
    # A link's fault usually lies in the parameter that it follows, so name that one first.
    for name in sorted(current, key=lambda name: isinstance(vars(model)[name], Link)):
        _check_range(model, name, current)


def _check_range(model: Model, name: str, current: Mapping[str, Any]) -> None:
    declaration, value = declarations(type(model))[name], current[name]
    holds = declaration.holds(value, current)
    if is_traced(holds) or np.all(holds):
        return
    first = np.argmin(holds)
    shown = show_number(np.broadcast_to(value, np.shape(holds)).flat[first])
    if isinstance(link := vars(model)[name], Link):
        shown = f"{link} = {shown}"
    if declaration.rank:
        name = entry_names(name, value.shape)[first]
    elif np.ndim(holds):
        point = tabulation_points(declaration, len(holds) - 1)[first]
        shown += f" at {'age ' if declaration.over == AGE else ''}{point:g}"
    raise declaration.error_for(name, shown, current)


def _resolve(model: Model, chain: list[str]) -> Any:
    value = vars(model)[chain[-1]]
    if isinstance(value, StaticValue):
        return value.value
    if isinstance(value, TabulatedFunction):
        return value.values
    if not isinstance(value, Link):
        return value
    if value.name in chain:
        raise InputError(
            f"These parameters follow each other in a circle: {' → '.join([*chain, value.name])}. "
            "Give one of them a number."
        )
    followed = _resolve(model, [*chain, value.name])
    if followed is None:
        raise InputError(f"{chain[-1]} follows {value.name}, which is off. Give one a number.")
    # A plain int would pass for a constant of the model.
    return value.apply(np.float64(followed) if isinstance(followed, int) else followed)
