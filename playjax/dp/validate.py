"""Finding the mistakes in a model's numbers, at every state and age, before it is solved."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import checkify
from jaxtyping import Array

from playjax.dp.description import actions_of, discount_of, parts_of, start_of, terminal_of
from playjax.dp.grid import Grid
from playjax.dp.model import Model
from playjax.dp.parameters import is_traced
from playjax.errors import InputError


class Finding(eqx.Module):
    """Whether one rule is broken, and if so in which living state first, and by what value."""

    message: str = eqx.field(static=True)
    broken: Array
    cell: Array | None
    value: Array


class Rule(NamedTuple):
    """`message` has a `{value}` and a `{where}`. The arrays broadcast over the living states."""

    message: str
    holds: Any
    value: Any = 0.0


def check_numbers(model: Model, grid: Grid) -> None:
    """Raise at the first mistake. Under jit, vmap or grad the numbers are unknown and unchecked."""
    if any(map(is_traced, jax.tree.leaves(model))):
        return
    sound = is_sound(model, grid)
    if is_traced(sound) or sound:
        return
    (by_age, index_errors), (once, index_error) = jax.device_get(_inspect(model, grid))
    if index_errors.get():
        errors = (jax.tree.map(lambda leaf, t=t: leaf[t], index_errors) for t in range(model.T))
        t, error = next((t, error) for t, error in enumerate(errors) if error.get())
        raise _index_error(f"At t = {t}, {type(model).__name__}.actions", error)
    if index_error.get():
        raise _index_error("The terminal payoff or the start", index_error)
    broken = [(finding.broken.argmax(), finding) for finding in by_age if finding.broken.any()]
    if broken:
        t, finding = min(broken, key=lambda pair: pair[0])
        raise _refusal(jax.tree.map(lambda leaf: leaf[t], finding), grid, f" and t = {t}")
    for finding in once:
        if finding.broken:
            raise _refusal(finding, grid, "")


@eqx.filter_jit
def is_sound(model: Model, grid: Grid) -> Array:
    """The verdict alone, which compiles several times faster than the report."""

    def verdict(rules: Any, *arguments: Any) -> Array:
        def holds() -> Array:
            by_shape: dict[tuple[int, ...], Array] = {}
            for rule in rules(model, grid, *arguments):
                by_shape[rule.holds.shape] = by_shape.get(rule.holds.shape, True) & rule.holds
            return functools.reduce(jnp.logical_and, map(jnp.all, by_shape.values()))

        error, sound = checkify.checkify(holds, checkify.index_checks)()
        flags = [leaf for leaf in jax.tree.leaves(error) if leaf.dtype == bool]
        return functools.reduce(jnp.logical_and, [~flag for flag in flags], sound)

    ages = jnp.arange(model.T, dtype=jnp.int32)
    by_age = lax.map(functools.partial(verdict, _rules_at_age), ages)
    return by_age.all() & verdict(_rules_at_the_ends)


@eqx.filter_jit
def _inspect(model: Model, grid: Grid) -> Any:
    def apply(rules: Any, *arguments: Any) -> tuple[list[Finding], Any]:
        def find() -> list[Finding]:
            return [_first_breach(rule, grid) for rule in rules(model, grid, *arguments)]

        # JAX clamps an index that is out of range, which would hide a table of the wrong length.
        error, findings = checkify.checkify(find, checkify.index_checks)()
        return findings, error

    ages = jnp.arange(model.T, dtype=jnp.int32)
    return lax.map(functools.partial(apply, _rules_at_age), ages), apply(_rules_at_the_ends)


def _rules_at_age(model: Model, grid: Grid, t: Array) -> Iterator[Rule]:
    slack, living = _slack(grid), grid.living()
    actions = actions_of(model, grid, grid.state(), t)

    def field(given: Any) -> Array:
        return living.take(jnp.asarray(given, grid.dtype))

    for name, action in actions.items():
        forbidden = field(action.allowed) == 0
        subject = f"In action {name!r}".replace("{", "{{").replace("}", "}}")
        for part, given in parts_of(action):
            value = field(given)
            if part == "survival" or part.startswith("a chance"):
                holds, remedy = (value >= -slack) & (value <= 1 + slack), "Keep it from 0 to 1"
            elif part == "allowed":
                holds, remedy = value == 1, "Make it True or False; ~ negates only JAX arrays"
            elif part == "reward" and model.zero_is_hopeless:
                holds = (value >= 0) & (value < jnp.inf)
                remedy = "Keep it finite, and leave zero_is_hopeless off if it can be negative"
            else:
                holds, remedy = jnp.isfinite(value), "Keep it finite, or forbid the action there"
            message = f"{subject}, {part} is {{value}} at {{where}}. {remedy}."
            yield Rule(message, holds | forbidden, value)
        for number, event in enumerate(action.events, 1):
            total = sum(field(outcome.chance) for outcome in event.outcomes)
            message = (
                f"{subject}, the chances of event {number} sum to {{value}} at {{where}}. "
                "Make them sum to 1; a chance of death belongs in survival=."
            )
            yield Rule(message, (jnp.abs(total - 1) <= slack) | forbidden, total)
    allowed = functools.reduce(jnp.logical_or, (field(a.allowed) != 0 for a in actions.values()))
    yield Rule("No action is allowed at {where}. Allow one in every living state.", allowed)
    discount = discount_of(model, grid, t)
    message = "discounting() is {value} at {where}. Make it a number, 0 or more."
    yield Rule(message, (discount >= 0) & (discount < jnp.inf), discount)


def _rules_at_the_ends(model: Model, grid: Grid) -> Iterator[Rule]:
    payoff = grid.living().take(terminal_of(model, grid))
    yield Rule(
        "The terminal payoff is {value} at {where}. Keep it finite.", jnp.isfinite(payoff), payoff
    )
    if model.zero_is_hopeless:
        message = (
            "The terminal payoff is {value} at {where}. With payoffs of either sign, leave "
            "zero_is_hopeless off."
        )
        yield Rule(message, payoff >= 0, payoff)
    start = start_of(model, grid)
    if isinstance(start, dict):
        for name, axis in grid.declared:
            message = (
                f"The start has {name} = {{value}}. Keep it from {axis.low:g} to {axis.high:g}."
            )
            yield Rule(message, (start[name] >= axis.low) & (start[name] <= axis.high), start[name])
    else:
        message = "The starting distribution has a share of {value}. Make each 0 or more."
        yield Rule(message, start.min() >= 0, start.min())
        message = "The starting distribution sums to {value}. Make it sum to 1."
        yield Rule(message, jnp.abs(start.sum() - 1) <= _slack(grid), start.sum())


def _slack(grid: Grid) -> float:
    return 1e-9 if grid.dtype == np.float64 else 1e-5


def _first_breach(rule: Rule, grid: Grid) -> Finding:
    holds, value = jnp.broadcast_arrays(rule.holds, rule.value)
    if holds.ndim == 0:
        return Finding(rule.message, ~holds, None, value)
    first = jnp.argmin(holds)
    cell = jnp.stack(jnp.unravel_index(first, holds.shape)) + np.array(grid.living().corner)
    return Finding(rule.message, ~holds.all(), cell, value.ravel()[first])


def _refusal(finding: Finding, grid: Grid, when: str) -> InputError:
    cell = grid.living().corner if finding.cell is None else np.asarray(finding.cell).tolist()
    index = dict(zip(grid.names, cell, strict=True))
    state = ", ".join(
        f"{n} = {axis.low + index[n] * axis.spacing:.6g}" for n, axis in grid.declared
    )
    return InputError(finding.message.format(value=f"{finding.value:.12g}", where=state + when))


def _index_error(subject: str, error: checkify.Error) -> InputError:
    detail = str(error.get()).strip().rstrip(".")
    return InputError(
        f"{subject} reads past the end of an array ({detail}). Make the array long enough, or "
        "clip the index."
    )
