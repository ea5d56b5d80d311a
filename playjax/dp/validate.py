"""Refusing a model before it is solved, for a mistake in its numbers."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import checkify
from jaxtyping import Array

from playjax.dp import description
from playjax.dp.blocks import Block, level_at
from playjax.dp.events import Form
from playjax.dp.grid import Axis, Grid
from playjax.dp.model import Model, require_model
from playjax.dp.parameters import is_traced
from playjax.dp.traced import RULE, TracedModel
from playjax.errors import InputError
from playjax.tracing import hoisted

_NUDGES = 1 - 1e-6, 1 + 1e-6  # well past the tolerance on a sum of chances


class Requirement(NamedTuple):
    """What must hold of some numbers. The arrays broadcast over a block's options and states.

    Attributes:
        subject: What the numbers are, if they are the model's own.
        message: The rest of what to say if it is broken. It may have a `{value}` and a `{where}`.
        block: The block that the numbers are of. Both texts may then have an `{action}`.
        excused: Where the numbers do not matter.
    """

    subject: str
    message: str
    holds: Any
    value: Any = 0.0
    excused: Any = False
    block: int | None = None

    def always_holds(self) -> bool:
        return isinstance(self.holds, np.ndarray) and bool(self.holds.all())

    def is_met(self) -> Any:
        if self.always_holds():
            return np.True_  # constants need no check at run time
        return functools.reduce(jnp.logical_or, jnp.broadcast_arrays(self.holds, self.excused))


class Violation(eqx.Module):
    """Whether a requirement is broken, and if so at which option, cue and state, and by what."""

    message: str = eqx.field(static=True)
    block: int | None = eqx.field(static=True)
    broken: Array
    cell: Array
    value: Array


class Validity(NamedTuple):
    """Whether a model's numbers meet every requirement, and any read past the end of an array."""

    holds: Any
    index_error: checkify.Error

    def on_host(self) -> np.ndarray:
        """Whether the model is valid, or which in a batch of models are."""
        holds, error = jax.device_get(self)
        if not error.get():
            return np.asarray(holds)
        if np.ndim(holds) == 0:
            return np.asarray(False)
        return holds & [not _select(error, row).get() for row in range(len(holds))]


def validate_model(model: Model) -> Model:
    """Check the parameters, which tree functions can change unseen, and what figures will need."""
    if any(map(is_traced, jax.tree.leaves(require_model(model)))):
        raise InputError(
            "This function returns plain numbers, so it cannot run under jit, vmap or grad. "
            "Use solve, propagate, lifetime_share or play_fraction there."
        )
    model = model.replace()
    description.horizon_of(model)
    for axis in ("t", *description.axes_of(model)):
        description.landmarks_of(model, axis)
    return model


def check_numbers(model: TracedModel) -> None:
    """Raise at the first mistake. Under jit, vmap or grad the numbers are unknown and unchecked."""
    if any(map(is_traced, jax.tree.leaves(model))):
        return
    validity = check_validity(model)
    if is_traced(validity.holds) or validity.on_host():
        return
    (index_errors, by_age), (index_error, once) = jax.device_get(_find_violations(model))
    for t in range(model.T) if index_errors.get() else ():
        _raise_index_error(f"At t = {t}, {model.name}.actions", _select(index_errors, t))
    _raise_index_error("The terminal payoff or the start", index_error)
    if fault := _first_broken(by_age, once, model):
        raise InputError(fault)


@eqx.filter_jit
def check_validity(model: TracedModel) -> Validity:
    """The verdict alone, which compiles several times faster than the violations do."""

    def all_hold(requirements: Iterator[Requirement]) -> Array:
        alike: dict[Any, Requirement] = {}
        for each in requirements:
            if not each.always_holds():
                key = np.shape(each.holds), None if each.excused is False else each.block
                alike[key] = each._replace(holds=alike.get(key, each).holds & each.holds)
        return jnp.array(list(map(_is_met_everywhere, alike.values())), bool).all()

    def hold_at_every_age() -> Array:
        ages = jnp.arange(model.T, dtype=jnp.int32)
        by_age = lax.map(hoisted(lambda t: all_hold(_requirements_at_age(model, t))), ages)
        return by_age.all() & all_hold(_requirements_at_the_ends(model))

    error, holds = _with_index_checks(hold_at_every_age)
    return Validity(holds, error)


def must_keep_its_sum(model: TracedModel, name: str) -> bool:
    """Whether an array may be neither a little smaller nor a little larger, as with chances."""
    scaled = (model.with_numbers({name: factor * model.numbers[name]}) for factor in _NUDGES)
    return not any(check_validity(each).on_host() for each in scaled)


def _is_met_everywhere(requirement: Requirement) -> Array:
    """Often only the excuse depends on age, so most of the work comes before it is applied."""
    holds, excused = jnp.asarray(requirement.holds), jnp.asarray(requirement.excused)
    rank = max(holds.ndim, excused.ndim)
    holds, excused = (lax.broadcast_to_rank(x, rank) for x in (holds, excused))
    level = [d for d in range(rank) if excused.shape[d] == 1]
    return (holds.all(level, keepdims=True) | excused).all()


@eqx.filter_jit
def _find_violations(model: TracedModel) -> Any:
    def find(requirements: Iterator[Requirement]) -> tuple[checkify.Error, list[Violation]]:
        return _with_index_checks(
            lambda: [_first_violation(each, model.grid) for each in requirements]
        )

    ages = jnp.arange(model.T, dtype=jnp.int32)
    by_age = lax.map(lambda t: find(_requirements_at_age(model, t)), ages)
    return by_age, find(_requirements_at_the_ends(model))


def locate_infinite_slope(model: TracedModel, tangent: Mapping[str, Any]) -> str | None:
    """The first number that has no finite derivative as the parameters move along `tangent`."""
    by_age, once = jax.device_get(_find_infinite_slopes(model, dict(tangent)))
    return _first_broken(by_age, once, model)


@eqx.filter_jit
def _find_infinite_slopes(model: TracedModel, tangent: dict[str, Any]) -> Any:
    def find(requirements: Callable[[TracedModel], Iterator[Requirement]]) -> list[Violation]:
        named = [each for each in requirements(model) if each.subject]

        def values(numbers: dict[str, Any]) -> list[Any]:
            return [
                each.value for each in requirements(model.with_numbers(numbers)) if each.subject
            ]

        grid, slopes = model.grid, jax.jvp(values, (model.numbers,), (tangent,))[1]
        return [
            _first_violation(each._replace(message=" at {where}", holds=jnp.isfinite(slope)), grid)
            for each, slope in zip(named, slopes, strict=True)
        ]

    ages = jnp.arange(model.T, dtype=jnp.int32)
    by_age = lax.map(lambda t: find(lambda moved: _requirements_at_age(moved, t)), ages)
    return by_age, find(_requirements_at_the_ends)


def _first_broken(by_age: list[Violation], once: list[Violation], model: TracedModel) -> str | None:
    if broken := [(found.broken.argmax(), found) for found in by_age if found.broken.any()]:
        t, violation = min(broken, key=lambda pair: pair[0])
        return _explain(_select(violation, t), model, int(t))
    return next((_explain(found, model, None) for found in once if found.broken), None)


def _with_index_checks(compute: Callable[[], Any]) -> tuple[checkify.Error, Any]:
    """JAX clamps an index that is out of range, which would hide a table of the wrong length."""
    return checkify.checkify(compute, checkify.index_checks)()


def _requirements_at_age(model: TracedModel, t: Array) -> Iterator[Requirement]:
    stacked = model.stacked(t)
    for (name, _), chances in zip(model.options.cues, stacked.cues, strict=True):
        subject = f"the cue {_escape(repr(name))}"
        yield _is_chance(f"A chance of {subject}", chances, model.grid)
        message = f"The chances of {subject} sum to {{value}} at {{where}}. Make them sum to 1."
        yield _sums_to_one(message, chances, model.grid)
    for n, block in enumerate(stacked.as_given):
        excused = block.allowed is not True and ~block.is_allowed()
        for requirement in _requirements_of_block(model, block):
            yield requirement._replace(excused=excused, block=n)
    each = (jnp.atleast_1d(block.is_allowed()).any(0, keepdims=True) for block in stacked.blocks)
    if all(block.allowed is not True for block in stacked.blocks):
        message = "No action is allowed at {where}. Allow one in every living state"
        message += f", or prevent less of {_escape(', '.join(model.bans))}." if model.bans else "."
        yield Requirement("", message, functools.reduce(jnp.logical_or, each))
    if RULE in model.methods:
        yield from _requirements_of_rule(model, t)
    discount = model.discount(t)
    message = " is {value} at {where}. Make it a number, 0 or more."
    yield Requirement("discounting()", message, (discount >= 0) & (discount < jnp.inf), discount)


def _requirements_of_rule(model: TracedModel, t: Array) -> Iterator[Requirement]:
    given, options, grid = model.rule_of_thumb(t), model.options, model.grid
    total = jnp.zeros((), grid.dtype)
    for name, value in given.items():
        if name in options.names:
            yield _is_chance(f"In the policy, the chance of {_escape(repr(name))}", value, grid)
            total += value
        else:
            yield _is_on_axis(f"In the policy, {_escape(name)}", value, options.level_axes[name])
    message = "The policy's chances sum to {value} at {where}. Make them sum to 1."
    yield _sums_to_one(message, total[None], grid)


def _requirements_of_block(model: TracedModel, block: Block) -> Iterator[Requirement]:
    def require(label: str, holds: Any, value: Any, remedy: str) -> Requirement:
        return Requirement(prefix + label, f" is {{value}} at {{where}}. {remedy}.", holds, value)

    def finite(label: str, value: Any) -> Requirement:
        return require(
            label, abs(value) < np.inf, value, "Keep it finite, or forbid the action there"
        )

    grid, prefix, reward = model.grid, "In action {action}, ", block.reward
    yield _is_chance(prefix + "survival", block.survival, grid)
    if model.zero_is_hopeless:
        remedy = "Keep it finite, and leave zero_is_hopeless off if it can be negative"
        yield require("reward", (reward >= 0) & (reward < np.inf), reward, remedy)
    else:
        yield finite("reward", reward)
    if block.allowed is not True:
        remedy = "Make it True or False; ~ negates only JAX arrays"
        yield require("allowed", block.allowed == 1, block.allowed, remedy)
    for name, quantity in block.record.items():
        yield finite(f"the record of {_escape(name)}", quantity)
    if (young := block.offspring) is not None:
        yield require("offspring", (young >= 0) & (young < np.inf), young, "Make it 0 or more")
    for name, at in block.born.items():
        subject = f"{prefix}a newborn's {_escape(name)}"
        on_axis = _is_on_axis(subject, at, dict(grid.declared)[name])
        yield on_axis._replace(holds=on_axis.holds | (young == 0) & (abs(at) < np.inf))
    for number, form, chance, changes, spread in block.events:
        axis = _escape(next(iter(changes), ""))
        if form is Form.NORMAL:
            label = f"the standard deviation of {axis} in event {number}"
            yield require(label, (spread >= 0) & (spread < np.inf), spread, "Make it 0 or more")
        elif form is Form.MARKOV:
            yield _is_chance(f"{prefix}a chance in the Markov matrix for {axis}", chance, grid)
            message = (
                f"{prefix}the row of the Markov matrix for {axis} sums to {{value}} at {{where}}. "
                "Make each row sum to 1: it holds the chances of going from one point to each."
            )
            yield _sums_to_one(message, chance, grid)
        else:
            yield _is_chance(f"{prefix}a chance of event {number}", chance, grid)
            message = (
                f"{prefix}the chances of event {number} sum to {{value}} at {{where}}. "
                "Make them sum to 1; a chance of death belongs in survival=."
            )
            yield _sums_to_one(message, chance, grid)
        for name, change in changes.items():
            yield finite(f"the change to {_escape(name)} in event {number}", change)


def _is_chance(subject: str, value: Any, grid: Grid) -> Requirement:
    holds = (value >= -_tolerance(grid)) & (value <= 1 + _tolerance(grid))
    return Requirement(subject, " is {value} at {where}. Keep it from 0 to 1.", holds, value)


def _is_on_axis(subject: str, value: Any, axis: Axis) -> Requirement:
    slack = 16 * float(np.finfo(value.dtype).eps) * max(abs(axis.low), abs(axis.high))
    message = (
        f" is {{value}} at {{where}}, which is off the grid. Keep it from {axis.low:g} to "
        f"{axis.high:g}, or widen the axis."
    )
    holds = (value >= axis.low - slack) & (value <= axis.high + slack)
    return Requirement(subject, message, holds, value)


def _sums_to_one(message: str, chances: Any, grid: Grid) -> Requirement:
    total = chances.sum(0)
    return Requirement("", message, abs(total - 1) <= _tolerance(grid), total)


def _escape(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _requirements_at_the_ends(model: TracedModel) -> Iterator[Requirement]:
    grid = model.grid
    payoff = grid.living().take(model.terminal())
    yield Requirement(
        "The terminal payoff",
        " is {value} at {where}. Keep it finite.",
        jnp.isfinite(payoff),
        payoff,
    )
    if model.zero_is_hopeless:
        message = (
            "The terminal payoff is {value} at {where}. With payoffs of either sign, leave "
            "zero_is_hopeless off."
        )
        yield Requirement("", message, payoff >= 0, payoff)
    start = model.start()
    if isinstance(start, dict):
        for name, axis in grid.declared:
            message = (
                f" has {_escape(name)} = {{value}}. Keep it from {axis.low:g} to {axis.high:g}."
            )
            yield Requirement(
                "The start",
                message,
                (start[name] >= axis.low) & (start[name] <= axis.high),
                start[name],
            )
    else:
        message = "The starting distribution has a share of {value}. Make each 0 or more."
        yield Requirement("", message, start.min() >= 0, start.min())
        message = " sums to {value}. Make it sum to 1."
        yield Requirement(
            "The starting distribution",
            message,
            jnp.abs(start.sum() - 1) <= _tolerance(grid),
            start.sum(),
        )


def _tolerance(grid: Grid) -> float:
    return 1e-9 if grid.dtype == np.float64 else 1e-5


def _first_violation(requirement: Requirement, grid: Grid) -> Violation:
    holds, value = jnp.broadcast_arrays(requirement.is_met(), requirement.value)
    rank = 2 + len(grid.shape)
    first = jnp.argmin(holds.ravel())
    cell = jnp.stack(jnp.unravel_index(first, (1,) * rank + holds.shape)[-rank:])
    message = requirement.subject + requirement.message
    return Violation(message, requirement.block, ~holds.all(), cell, value.ravel()[first])


def _explain(violation: Violation, model: TracedModel, t: int | None) -> str:
    grid, options = model.grid, model.options
    option, cue, *cell = np.asarray(violation.cell).tolist()
    index = dict(zip(grid.names, np.add(cell, grid.living().corner), strict=True))
    place, action = {name: axis.labels()[index[name]] for name, axis in grid.declared}, ""
    if t is not None:
        seen = np.unravel_index(cue, [count for _, count in options.cues])
        place |= {k: each[n] for (k, each), n in zip(model.cue_labels().items(), seen, strict=True)}
    if violation.block is not None:
        owners = options.owners(options.blocks[violation.block])
        action, level = options.names[owners[option]], option - np.argmax(owners == owners[option])
        place |= level_at(dict(options.levels[owners[option]]), int(level))
    where = ", ".join(f"{k} = {x if isinstance(x, str) else f'{x:.6g}'}" for k, x in place.items())
    where += "" if t is None else f" and t = {t}"
    return violation.message.format(
        value=f"{violation.value:.12g}", where=where, action=repr(action)
    )


def _raise_index_error(subject: str, error: checkify.Error) -> None:
    if detail := error.get():
        raise InputError(
            f"{subject} reads past the end of an array ({detail.strip().rstrip('.')}). Make the "
            "array long enough, or clip the index."
        )


def _select(batch: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], batch)
