"""Running many actions that one loop of Python made as one, so the program does not grow with them.

Such actions have the same operations, and differ in their literals. Those become tables.
"""

import copy
import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from playjax.dp.actions import Action
from playjax.dp.events import Event, Form, Outcome, axes_moved
from playjax.tracing import Symbol, Trace

_MOST_FORMS = 4  # each is worked out for all the actions
_DEEPEST = 60  # well inside Python's limit on recursion


@dataclasses.dataclass(frozen=True)
class OneOf:
    """Stands for a symbol or a constant for each option."""

    parts: tuple[Any, ...]

    @property
    def symbols(self) -> list[Symbol]:
        return [part for part in self.parts if isinstance(part, Symbol)]


def reroll(actions: Sequence[Action]) -> Action | None:
    """One action with a `OneOf` for each number that differs; or `None` if they do not line up."""

    def one_of(*parts: Any) -> Any:
        return parts[0] if len(set(parts)) == 1 else OneOf(parts)

    def outcome(names: Sequence[str], *alike: Outcome) -> Outcome:
        changes = {name: one_of(*(o.change.get(name, 0) for o in alike)) for name in names}
        return Outcome(one_of(*(o.chance for o in alike)), changes)

    def layout(event: Event) -> Any:
        chance, change = event.outcomes[0]
        return event.form is Form.LISTED or (
            chance.shape,
            *(change[k].shape for k in sorted(change)),
        )

    merged = copy.copy(actions[0])
    merged.events = []
    for alike in zip(*(action.events for action in actions), strict=True):
        if len(set(map(layout, alike))) > 1:
            return None
        rows = itertools.zip_longest(*(event.outcomes for event in alike), fillvalue=Outcome(0, {}))
        outcomes = tuple(outcome(axes_moved(alike[0]), *row) for row in rows)
        merged.events.append(Event(outcomes, alike[0].form, one_of(*(e.spread for e in alike))))
    for term in ("survival", "reward", "allowed", "offspring"):
        setattr(merged, term, one_of(*(getattr(action, term) for action in actions)))
    merged.record = {name: one_of(*(a.record[name] for a in actions)) for name in merged.record}
    merged.born = {name: one_of(*(a.born[name] for a in actions)) for name in merged.born}
    return merged


def run_rerolled(
    program: Trace,
    inputs: Sequence[Any],
    wanted: Sequence[Symbol | OneOf],
    option: Any,
    dtype: np.dtype,
    apply: Callable[..., Any],
) -> list[Any]:
    """As `Trace.run`, where a `OneOf` takes the value of its part for this option."""
    values = program.given(inputs)
    program.evaluate(values, {x.variable for x in wanted if isinstance(x, Symbol)}, apply)
    makers = {variable: op for op in program.operations for variable in op.outputs}

    def form(variable: int) -> Any:
        if variable in program.literals:
            return "literal" if np.ndim(program.literals[variable]) == 0 else variable
        if (op := makers.get(variable)) is None or len(op.outputs) > 1:
            return variable
        return op.primitive, tuple(op.params.items()), tuple(program.types[n] for n in op.inputs)

    @functools.cache
    def chosen(variables: tuple[int, ...], depth: int = 0) -> Any:
        first, forms = variables[0], list(map(form, variables))
        if len(set(variables)) == 1:
            return program.evaluate(values, {first}, apply)[first]
        distinct = list(dict.fromkeys(forms))
        if distinct == ["literal"]:
            table = np.array([program.literals[n] for n in variables], program.types[first].dtype)
            is_level = table.tobytes() == table[:1].tobytes() * len(table)
            return table[0] if is_level else _look_up(table, option)
        if len(distinct) > _MOST_FORMS or depth > _DEEPEST:
            program.evaluate(values, set(variables), apply)
            return _look_up(jnp.stack([values[n] for n in variables]), option)
        if len(distinct) > 1:
            return _select(variables, forms, option, lambda alike: chosen(alike, depth + 1))
        operands = zip(*(makers[n].inputs for n in variables), strict=True)
        result = apply(makers[first], *(chosen(each, depth + 1) for each in operands))
        return result[0] if makers[first].primitive.multiple_results else result

    def of_one_type(parts: tuple[Any, ...]) -> Any:
        if isinstance(parts[0], Symbol):
            return jnp.asarray(chosen(tuple(part.variable for part in parts)), dtype)
        return _look_up(np.array(parts, dtype), option)

    def value(given: Symbol | OneOf) -> Any:
        if isinstance(given, Symbol):
            return values[given.variable]
        types = [isinstance(part, Symbol) and program.types[part.variable] for part in given.parts]
        return _select(given.parts, types, option, of_one_type)

    return list(map(value, wanted))


def _select(parts: Sequence[Any], kinds: list[Any], option: Any, find: Callable[..., Any]) -> Any:
    """`find` takes parts of one kind, so it gets a stand-in for each part of another."""
    distinct, pairs = list(dict.fromkeys(kinds)), list(zip(parts, kinds, strict=True))
    cases = [
        find(tuple(part if own == kind else parts[kinds.index(kind)] for part, own in pairs))
        for kind in distinct
    ]
    which = _look_up(np.array(list(map(distinct.index, kinds)), np.int32), option)
    return lax.select_n(which, *jnp.broadcast_arrays(*cases))


def _look_up(table: Any, index: Any) -> Any:
    return jnp.asarray(table).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
