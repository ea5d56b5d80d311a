"""Choice rules: how the values of the actions in a state become behaviour."""

import abc
import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from playjax.dp.numerics import rough_reciprocal
from playjax.dp.parameters import Declaration, is_traced, read_argument
from playjax.errors import InputError, show_number, unknown_name

DEFAULT_TOLERANCE = 1e-12
USUAL_TEMPERATURE = 1e-5  # for gradients and fits; ten times this already distorts Model 2

_TOLERANCE = Declaration("the relative gap within which actions are tied", 0, 1)
_TEMPERATURE = Declaration("the softness of smooth choice; leave it out for exact choice", 1e-14)


class Options(NamedTuple):
    """What an animal has to choose from, in every state.

    Attributes:
        names: The actions' names.
        values: Each action's value Q: −inf where it is not allowed.
        best: The greatest of those values.
        scale: The model's constant scale for gaps between values, or `None` for |best|.
        zero_is_hopeless: Whether there is no choice unless the best value is positive.
        forbids: Whether any value can be −inf.
    """

    names: tuple[str, ...]
    values: list[Array]
    best: Array
    scale: float | None
    zero_is_hopeless: bool
    forbids: bool = True

    def has_choice(self) -> Bool[Array, "..."]:
        return hopeful(self.best, self.zero_is_hopeless)

    def finite_values(self) -> list[Array]:
        return [jnp.where(q > -jnp.inf, q, 0) if self.forbids else q for q in self.values]

    def tied(self, tolerance: Any) -> list[Bool[Array, "..."]]:
        """Where each action is as good as the best. None is, without a choice."""
        limits = jnp.finfo(self.best.dtype)
        # XLA may compute a value twice and round it differently, so the best action itself could
        # miss a tolerance of zero.
        tolerance = jnp.maximum(tolerance, 8 * limits.eps)
        bar = self.best - tolerance * (jnp.abs(self.best) if self.scale is None else self.scale)
        if self.zero_is_hopeless:
            bar = larger(bar, limits.tiny)
        return [q >= bar for q in self.values]


class Weights(NamedTuple):
    """Each action's share of a state's time, up to a common factor."""

    weights: list[Array]

    def total(self) -> Float[Array, "..."]:
        """The weights' sum. The best action weighs 1, so the floor only spares 0 / 0."""
        return larger(functools.reduce(operator.add, self.weights), 0.5)

    def shares(self) -> list[Float[Array, "..."]]:
        total = self.total()
        return [weight / total for weight in self.weights]

    def mean(self, by_action: Sequence[Any]) -> Float[Array, "..."]:
        terms = (w * term for w, term in zip(self.weights, by_action, strict=True))
        return functools.reduce(operator.add, terms) / self.total()


class ChoiceRule(eqx.Module):
    """The base of `SplitTies`, `Priority` and `Smooth`."""

    stored_name: ClassVar[str]

    @abc.abstractmethod
    def weigh(self, options: Options) -> Weights:
        """The actions' weights in each state. All are zero where no action is available."""

    def in_range(self) -> Any:
        """The check that a traced setting could not get earlier."""
        softness = _TEMPERATURE.holds(getattr(self, "temperature", None), {})
        return softness & _TOLERANCE.holds(self.tie_tolerance(), {})

    def as_dict(self) -> dict[str, Any]:
        """The rule as plain JSON values, which `rule_from_dict` reads back."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        plain = {k: list(v) if isinstance(v, tuple) else float(v) for k, v in fields.items()}
        return {"rule": self.stored_name} | plain

    def tie_tolerance(self) -> Any:
        """The tolerance at which results report ties."""
        return getattr(self, "tolerance", DEFAULT_TOLERANCE)


class SplitTies(ChoiceRule):
    """Take the best action, and share time equally among those tied for best. The default.

    Args:
        tolerance: Actions are tied if Q_best − Q ≤ tolerance · scale.
    """

    tolerance: Any
    stored_name = "split"

    def __init__(self, tolerance: object = DEFAULT_TOLERANCE) -> None:
        self.tolerance = _read("tolerance", tolerance, _TOLERANCE)

    def weigh(self, options: Options) -> Weights:
        return _indicators(options.tied(self.tolerance), options)

    def __str__(self) -> str:
        return f"exact choice, ties split equally{_unusual(self.tolerance)}"


class Priority(ChoiceRule):
    """Take the best action, and give a tie to the action that comes first in `order`.

    Args:
        order: Action names, most favoured first. Those left out follow in the model's order.
        tolerance: As for `SplitTies`.
    """

    order: tuple[str, ...] = eqx.field(static=True)
    tolerance: Any
    stored_name = "priority"

    def __init__(self, order: Sequence[str], tolerance: object = DEFAULT_TOLERANCE) -> None:
        self.order = (order,) if isinstance(order, str) else tuple(order)
        self.tolerance = _read("tolerance", tolerance, _TOLERANCE)
        if not self.order or len(set(self.order)) < len(self.order):
            raise InputError(
                f"The priority order {', '.join(self.order)!r} is not allowed. "
                "Name one action or more, each once."
            )

    def weigh(self, options: Options) -> Weights:
        tied = dict(zip(options.names, options.tied(self.tolerance), strict=True))
        taken = jnp.array(False)
        for name in dict.fromkeys((*self.order, *options.names)):
            if name not in tied:
                raise unknown_name("action", name, options.names)
            tied[name], taken = tied[name] & ~taken, taken | tied[name]
        return _indicators(list(tied.values()), options)

    def __str__(self) -> str:
        return f"exact choice, ties go to {', then '.join(self.order)}{_unusual(self.tolerance)}"


class Smooth(ChoiceRule):
    """Take action k with a chance ∝ exp((Q_k − Q_best) / (temperature · scale)).

    A state's value is the mean of Q under those chances, so it stays the expected payoff.
    This is the only rule whose budgets can be differentiated.
    """

    temperature: Any
    stored_name = "smooth"

    def __init__(self, temperature: object) -> None:
        self.temperature = _read("temperature", temperature, _TEMPERATURE)

    def weigh(self, options: Options) -> Weights:
        weights = []
        for q, finite in zip(options.values, options.finite_values(), strict=True):
            exponent = self.per_unit(finite - options.best, options)
            counts = options.has_choice() & (exponent > -700)
            counts &= q > -jnp.inf if options.forbids else True
            # XLA stores what exp gives, but would repeat a mask on it in every use.
            weights.append(jnp.exp(jnp.where(counts, exponent, -jnp.inf)))
        return Weights(weights)

    def per_unit(self, gap: Array, options: Options) -> Array:
        """gap / (temperature · scale), with finite derivatives however small the values are."""
        if options.scale is not None:
            return gap * (1 / (self.temperature * options.scale))
        # The quotient rule squares its denominator, which underflows, so divide by a number near 1.
        size = larger(jnp.abs(options.best), jnp.finfo(gap.dtype).tiny)
        factor = rough_reciprocal(size)
        gap, size = (
            jnp.where(is_differentiable(options), x, lax.stop_gradient(x)) for x in (gap, size)
        )
        return gap * factor * ((1 / self.temperature) / (size * factor))

    def __str__(self) -> str:
        return f"smooth choice at temperature {show_number(self.temperature)}"


def choose_rule(choice: object, temperature: object) -> ChoiceRule:
    """The rule that a function's `choice` and `temperature` arguments ask for."""
    if temperature is not None:
        if choice is not None:
            raise InputError("Give either a choice rule or a temperature, not both.")
        return Smooth(temperature)
    if choice is None:
        return SplitTies()
    if not isinstance(choice, ChoiceRule):
        raise InputError(
            f"{choice!r} is not a choice rule. Give SplitTies(), Priority([...]) or Smooth(1e-5)."
        )
    return choice


def rule_from_dict(stored: dict[str, Any]) -> ChoiceRule:
    rules = {rule.stored_name: rule for rule in (SplitTies, Priority, Smooth)}
    return rules[stored["rule"]](**{k: v for k, v in stored.items() if k != "rule"})


def hopeful(value: Array, zero_is_hopeless: bool) -> Bool[Array, "..."]:
    if zero_is_hopeless:
        return value >= jnp.finfo(value.dtype).tiny
    return jnp.ones(value.shape, bool)


def larger(a: Array, b: Any) -> Array:
    """One instruction on a CPU, where `jnp.maximum` needs several to pass on a NaN."""
    return jnp.where(a > b, a, b)


def is_differentiable(options: Options) -> Any:
    """Where a smooth choice passes on its derivative.

    Even 1 / best overflows on its way through a gradient when best is near the smallest float.
    """
    floor = jnp.finfo(options.best.dtype).tiny ** 0.8
    return options.scale is not None or jnp.abs(options.best) > floor


def _indicators(chosen: list[Array], options: Options) -> Weights:
    one, zero = jnp.ones((), options.best.dtype), jnp.zeros((), options.best.dtype)
    return Weights([jnp.where(where, one, zero) for where in chosen])


def _read(name: str, given: object, declaration: Declaration) -> Any:
    return given if is_traced(given) else read_argument(name, given, declaration)


def _unusual(tolerance: float) -> str:
    return "" if tolerance == DEFAULT_TOLERANCE else f" (tolerance {show_number(tolerance)})"
