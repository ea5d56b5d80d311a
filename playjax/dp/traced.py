"""A model as the passes see it: its methods traced once, and its numbers as their inputs.

Compiled programs are keyed on those traces. So an edit to a helper, a global or an object in a
field is never missed, a new rate compiles nothing, and a solution keeps the model that it solved.
"""

import dataclasses
import functools
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from playjax.accelerator import exact_products
from playjax.dp import description
from playjax.dp.actions import Action, cue_values
from playjax.dp.blocks import AGE, FIRST_AXIS, Stacked, forbid, stack_actions, zero_unless
from playjax.dp.categories import with_labels
from playjax.dp.events import Event, Outcome
from playjax.dp.grid import Grid
from playjax.dp.model import Model, canonical, parameter_values, with_fields
from playjax.dp.numerics import cast
from playjax.dp.options import Options
from playjax.dp.parameters import Declaration, declarations, is_traced
from playjax.dp.rerolling import OneOf, run_rerolled
from playjax.dp.strong_zeros import apply_with_strong_zeros, can_be_undefined
from playjax.tracing import Operation, Symbol, Trace, frozen_copy, trace

ACTIONS, STACKED, RULE = "actions", "stacked", "policy"


class Method(eqx.Module):
    """A trace whose inputs are the age, an option, a cue, the state, the numbers, and `constants`.

    Attributes:
        constants: The model's other arrays, and any that the method finds elsewhere.
        guarded: Whether it may give NaN or infinity where they do not matter.
    """

    trace: Trace = eqx.field(static=True)
    guarded: bool = eqx.field(static=True)
    constants: list[Any]


class TracedModel(eqx.Module):
    """`trace_model` makes one. It has the attributes of `Model` that the passes read.

    Attributes:
        numbers: The real parameters that are not off.
        bans: For each action that is prevented, the ages at which it is.
        sizes: The whole-number parameters, as pairs.
        declared: The declaration of each of `numbers`, as pairs.
    """

    numbers: dict[str, Any]
    methods: dict[str, Method]
    bans: dict[str, Any]
    name: str = eqx.field(static=True)
    grid: Grid = eqx.field(static=True)
    options: Options = eqx.field(static=True)
    T: int = eqx.field(static=True)
    sizes: tuple[tuple[str, int], ...] = eqx.field(static=True)
    declared: tuple[tuple[str, Declaration], ...] = eqx.field(static=True)
    zero_is_hopeless: bool = eqx.field(static=True)
    payoff_scale: float | None = eqx.field(static=True)
    death_cause: str = eqx.field(static=True)

    def with_numbers(self, numbers: Mapping[str, Any]) -> "TracedModel":
        """The model at other values, unchecked."""
        return dataclasses.replace(
            self, numbers=self.numbers | cast(dict(numbers), self.grid.dtype)
        )

    @property
    def forbids(self) -> bool:
        """Whether any action may be forbidden somewhere."""
        return bool(self.bans) or any(a.allowed is not True for a in self.outline().values())

    def actions(self, t: Any) -> dict[str, Action]:
        """Actions without levels or cues, over the whole grid. A forbidden one has no NaN."""
        actions = self.as_written(t, 0, 0)[0]
        actions = _zero_where_forbidden(actions) if self.methods[ACTIONS].guarded else actions
        for name, ages in self.bans.items():
            actions[name].allowed = ~jnp.asarray(ages)[t] & jnp.asarray(actions[name].allowed, bool)
        return actions

    def as_written(self, t: Any, option: Any, cue: Any) -> tuple[dict[str, Action], list[Any]]:
        """The actions at one level and one combination of the cues; and the cues' chances."""
        actions, cues = self.run(ACTIONS, t, option, cue)
        return _unpack(actions), [chances for _, _, chances in cues.values()]

    def stacked(self, t: Any) -> Stacked:
        """The actions in blocks, over the living states. A forbidden one has no NaN."""
        stacked, options = self.run(STACKED, t), self.options
        blocks = list(stacked.blocks)
        for name, ages in self.bans.items():
            masks = options.by_option([int(each == name) for each in options.names])
            for n, mask in ((n, mask) for n, mask in enumerate(masks) if np.any(mask)):
                blocks[n] = forbid(blocks[n], jnp.asarray(ages)[t] & (np.ravel(mask) > 0))
        return stacked._replace(blocks=blocks)

    def rule_of_thumb(self, t: Any) -> dict[str, Array]:
        """What the rule gives for each action or level that it names, as (1, cues, *living)."""
        living = self.grid.living()

        def laid_out(given: Any) -> Array:
            on_window = living.take(jnp.asarray(given, self.grid.dtype))
            return lax.broadcast_to_rank(on_window, len(living.shape))

        def at_cue(cue: Array) -> dict[str, Array]:
            return {name: laid_out(given) for name, given in self.run(RULE, t, 0, cue).items()}

        by_cue = jax.vmap(at_cue)(jnp.arange(self.options.cue_count, dtype=jnp.int32))
        return {name: array[None] for name, array in by_cue.items()}

    def discount(self, t: Any) -> Float[Array, ""]:
        return jnp.asarray(self.run("discounting", t), self.grid.dtype)

    def terminal(self) -> Float[Array, "..."]:
        return jnp.asarray(self.run("terminal", self.T), self.grid.dtype)

    def start(self) -> dict[str, Array] | Float[Array, "..."]:
        """A point, by axis, or a distribution over the whole grid."""
        return jax.tree.map(lambda x: jnp.asarray(x, self.grid.dtype), self.run("start", 0))

    def cue_labels(self) -> dict[str, np.ndarray]:
        """What results call each cue's values."""
        cues = self.methods[ACTIONS].trace.result[1]
        values = self.evaluate(ACTIONS, [values for _, values, _ in cues.values()])
        return {
            name: np.array(cues[name][0], object) if cues[name][0] else np.asarray(numbers)
            for name, numbers in zip(cues, values, strict=True)
        }

    def in_range(self) -> Bool[Array, ""]:
        """Whether every parameter is allowed, which traced values could not be asked earlier."""
        current = dict(self.sizes) | self.numbers
        holds = [jnp.all(each.holds(current[name], current)) for name, each in self.declared]
        return jnp.array(holds, bool).all()

    def outline(self) -> dict[str, Action]:
        """The actions, with a `Symbol` for each number that is not a constant."""
        return _unpack(self.methods[ACTIONS].trace.result[0])

    def stacked_outline(self) -> Stacked:
        """The blocks, with a `Symbol` for each array."""
        return self.methods[STACKED].trace.result

    def knowable(self, method: str, numbers: Iterable[Any]) -> list[Symbol]:
        """The symbols that depend on neither state nor age, nor on a value that JAX is tracing."""
        inputs = self._inputs(method)
        unknown = {n for n, value in enumerate(inputs) if value is None or is_traced(value)}
        symbols = dict.fromkeys(x for x in numbers if isinstance(x, Symbol))
        return [symbol for symbol in symbols if unknown.isdisjoint(symbol.sources)]

    def evaluate(self, method: str, symbols: Sequence[Symbol]) -> list[Any]:
        """The values of `knowable` symbols."""
        program, sources = self.methods[method].trace, {n for x in symbols for n in x.sources}
        inputs = [x if n in sources else None for n, x in enumerate(self._inputs(method))]
        given = program.given(inputs)
        if method == STACKED and any(symbol.variable not in given for symbol in symbols):
            return _run_compiled(program, inputs, tuple(symbols))
        return program.run(inputs, list(symbols))

    def parameters_in(self, method: str, part: Any = None) -> set[str]:
        """Those that may reach a method's result, or a part of it."""
        leaves = jax.tree.leaves(self.methods[method].trace.result if part is None else part)
        sources = frozenset().union(*(x.sources for x in leaves if isinstance(x, Symbol)))
        first = FIRST_AXIS + len(self.grid.declared)
        return {name for n, name in enumerate(sorted(self.numbers), first) if n in sources}

    def run(self, name: str, t: Any, option: Any = 0, cue: Any = 0) -> Any:
        method, indices = self.methods[name], map(jnp.asarray, (t, option, cue))
        inputs = self._inputs(name, *indices, *self.grid.state().values())
        return method.trace.run(inputs, method.trace.result, _how_to_apply(method.guarded))

    def _inputs(self, method: str, *first: Any) -> list[Any]:
        """With `None` for the indices and the state, unless they are given."""
        first = first or (None,) * (FIRST_AXIS + len(self.grid.declared))
        return [*first, *jax.tree.leaves(self.numbers), *self.methods[method].constants]


def trace_model(
    model: Model, dtype: np.dtype, rule: Callable[..., Any] | None = None
) -> TracedModel:
    """Call each of the model's methods once, abstractly, and check the form of its answer.

    Args:
        rule: A rule of thumb, which is traced as one more method.
    """
    description.check_class(model)
    model = canonical(model)
    horizon, grid = description.horizon_of(model), description.grid_of(model, dtype)
    arrays, rest = eqx.partition(cast(model, dtype), eqx.is_array)
    values, declared = parameter_values(arrays), declarations(type(model))
    numbers = {name: frozen_copy(value) for name, value in values.items() if eqx.is_array(value)}
    data, structure = jax.tree.flatten(with_fields(arrays, dict.fromkeys(numbers)))
    data = list(map(frozen_copy, data))
    state = jax.eval_shape(grid.state)
    arguments = [*[np.zeros((), np.int32)] * FIRST_AXIS, *(state[n] for n, _ in grid.declared)]
    first_table = len(arguments) + len(numbers)
    arguments += [*jax.tree.leaves(numbers), *data]

    def trace_method(ask: Callable[..., Any]) -> Method:
        @exact_products()
        def call(t: Any, option: Any, cue: Any, *inputs: Any) -> Any:
            remaining = iter(inputs)
            state = {n: with_labels(n, next(remaining), a.categories) for n, a in grid.declared}
            fields = {name: next(remaining) for name in sorted(numbers)}
            filled = eqx.combine(jax.tree.unflatten(structure, remaining), rest)
            return ask(with_fields(filled, fields), state, t, option, cue)

        program, constants = trace(call, arguments)
        guarded = can_be_undefined(program, range(first_table, len(program.inputs)))
        return Method(program, guarded, data + constants)

    def ask_for_actions(m: Model, state: dict[str, Any], t: Any, option: Any, cue: Any) -> Any:
        cues = description.cues_of(m, grid, state, t)
        seen = state | cue_values(cues, cue, dtype) if cues else state
        packed = OrderedDict((k, (c.labels, c.values, c.chances)) for k, c in cues.items())
        return _pack(description.actions_of(m, grid, seen, t, option)), packed

    methods = {
        ACTIONS: (actions := trace_method(ask_for_actions)),
        "discounting": trace_method(lambda m, _, t, *__: description.discount_of(m, t)),
        "terminal": trace_method(lambda m, state, *_: description.terminal_of(m, grid, state)),
        "start": trace_method(lambda m, *_: description.start_of(m, grid)),
    }
    options, stacked = _trace_blocks(actions.trace, actions.guarded, grid, jax.enable_x64.value)

    def ask_rule(m: Model, state: dict[str, Any], t: Any, _: Any, cue: Any) -> Any:
        assert rule
        cues = description.cues_of(m, grid, state, t)
        seen = state | cue_values(cues, cue, dtype) if cues else state
        return OrderedDict(description.rule_of_thumb_at(rule, options, grid, seen, t))

    if rule:
        methods[RULE] = trace_method(ask_rule)
    return TracedModel(
        numbers,
        methods | {STACKED: Method(stacked, False, actions.constants)},
        {},
        type(model).__name__,
        grid,
        options,
        horizon,
        tuple((name, values[name]) for name in declared if declared[name].is_size),
        tuple((name, declared[name]) for name in numbers),
        bool(model.zero_is_hopeless),
        model.payoff_scale,
        model.death_cause,
    )


@functools.lru_cache(64)
def _trace_blocks(program: Trace, guarded: bool, grid: Grid, x64: bool) -> tuple[Options, Trace]:
    """From the trace of `actions`, one with the same inputs that gives its blocks."""
    actions, cues = _unpack(program.result[0]), program.result[1]
    first_number = FIRST_AXIS + len(grid.declared)
    for name, (_, values, _) in cues.items():
        if min(values.sources, default=first_number) < first_number:
            raise description.varying_cue(name)
    counts = {name: values.shape[0] for name, (_, values, _) in cues.items()}
    options = Options.of(actions, counts, len(grid.declared))

    def stacked(*inputs: Any) -> Stacked:
        others = [*grid.state().values(), *inputs[first_number:]]

        def run(option: Any, cue: Any, wanted: list[Symbol | OneOf]) -> list[Any]:
            given, apply = [inputs[AGE], option, cue, *others], _how_to_apply(guarded)
            return run_rerolled(program, given, wanted, option, grid.dtype, apply)

        chances = [chances for _, _, chances in cues.values()]
        return stack_actions(list(actions.values()), chances, run, options, grid, guarded)

    blocks, constants = trace(stacked, program.inputs)
    blocks.fix_constants(constants)
    return options, blocks


@functools.partial(jax.jit, static_argnums=(0, 2))
def _run_compiled(program: Trace, inputs: list[Any], symbols: tuple[Symbol, ...]) -> list[Any]:
    """Run one at a time, each of the many operations that stack an array would be compiled."""
    return program.run(inputs, list(symbols))


def _how_to_apply(guarded: bool) -> Callable[..., Any]:
    return apply_with_strong_zeros if guarded else Operation.apply


def _pack(actions: Mapping[str, Action]) -> Any:
    """A pytree that keeps the order of names, and which events are one object."""
    events = list(dict.fromkeys(event for action in actions.values() for event in action.events))
    index = {event: n for n, event in enumerate(events)}

    def pack(action: Action) -> Any:
        terms: Any = action.survival, action.reward, OrderedDict(action.record)
        terms += action.offspring, OrderedDict(action.born)
        form = action.ends, action._numbers, OrderedDict(action._levels)
        return [index[event] for event in action.events], terms, action.allowed, form

    return (
        [
            ([(o.chance, OrderedDict(o.change)) for o in e.outcomes], e.form, e.spread)
            for e in events
        ],
        OrderedDict((name, pack(action)) for name, action in actions.items()),
    )


def _unpack(packed: Any) -> dict[str, Action]:
    events = [Event(tuple(Outcome(*o) for o in outcomes), *rest) for outcomes, *rest in packed[0]]
    actions = {}
    for name, (indices, (survival, reward, record, *birth), allowed, form) in packed[1].items():
        terms = dict(survival=survival, reward=reward, allowed=allowed, record=record)
        actions[name] = action = Action(*(events[n] for n in indices), **terms)
        action.offspring, action.born = birth
        action.ends, action._numbers, action._levels = form
    return actions


def _zero_where_forbidden(actions: Mapping[str, Action]) -> dict[str, Action]:
    """A forbidden action's numbers may be NaN, which even a weight of zero would spread."""
    events, parts = _pack(actions)

    def masked(tree: Any, users: list[Action]) -> Any:
        if any(action.allowed is True for action in users):
            return tree
        allowed = functools.reduce(jnp.logical_or, (jnp.asarray(a.allowed, bool) for a in users))
        return jax.tree.map(lambda x: zero_unless(allowed, x) if eqx.is_array(x) else x, tree)

    for n, (outcomes, *rest) in enumerate(events):
        users = [actions[name] for name in parts if n in parts[name][0]]
        if all(action.allowed is not True for action in users):
            finite = [_with_finite_change(*outcome) for outcome in outcomes]
            events[n] = ([(masked(chance, users), change) for chance, change in finite], *rest)
    for name, (indices, terms, *rest) in parts.items():
        parts[name] = (indices, masked(terms, [actions[name]]), *rest)
    return _unpack((events, parts))


def _with_finite_change(chance: Any, change: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A NaN moves to the chance, so that a change need not depend on when it is allowed."""
    finite = dict(change)
    for name in (name for name in change if eqx.is_array(change[name])):
        is_finite = jnp.isfinite(change[name])
        chance = jnp.where(is_finite, chance, jnp.nan)
        finite[name] = jnp.where(is_finite, change[name], 0)
    return chance, finite
