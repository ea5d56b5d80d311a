"""Backward induction over every state, and the solution that it leaves."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt8

from playjax.dp.bellman import Choices, Decision, Exponents, Problem, guard_budget
from playjax.dp.choice import ChoiceRule, Policy
from playjax.dp.kernels.interface import Field, Period
from playjax.dp.memory import require_memory
from playjax.dp.numerics import (
    add_up,
    mean_or_nan,
    power_of_two,
    value_and_logarithm,
)
from playjax.errors import InputError


class Solution(eqx.Module):
    """The value of every state at every age.

    Each method works its answer out from the stored values when it is called. Arrays are over age
    and the axes; and all but `values` over the cues too.

    Attributes:
        value: The expected payoff from the model's start.
        log_value: Its natural logarithm, which stays finite where the value underflows to zero.
    """

    value: Float[Array, ""]
    log_value: Float[Array, ""]
    problem: Problem
    ages: Int[Array, "T"]
    first_values: Float[Array, "*grid"]
    next_values: Float[Array, "T *grid"] | None  # `with_values` finds them again
    exponents: Int[Array, "ages"]  # the true values at age t are the stored ones · 2^exponent[t]
    # Bit k says that action k is tied for best. For exact choice among a few plain actions, a
    # cohort needs nothing else.
    best: UInt8[Array, "T *grid"] | None
    has_tiny_values: Bool[Array, ""]

    @property
    def actions(self) -> tuple[str, ...]:
        """The actions' names, in the model's order."""
        return self.problem.plan.actions

    def values(self) -> Float[Array, "ages *grid"]:
        """V at the ages 0 … T."""
        self._require_memory(1)
        return _values(self)

    def action_values(self) -> dict[str, Float[Array, "T *grid"]]:
        """Q for each action at its best level: zero without a choice, and −inf if forbidden."""
        return self._by_action(_action_values, 1, in_units=True)

    def policy(self) -> dict[str, Float[Array, "T *grid"]]:
        """The chance of taking each action. All are zero in dead and hopeless states."""
        policy = guard_budget(self._by_action(_policy, 1), self.problem.choice)
        return {name: policy[name] for name in self.actions}  # JAX sorts a dict

    def best_actions(self) -> dict[str, Bool[Array, "T *grid"]]:
        """Where each action is the best or tied for best. None is in dead and hopeless states."""
        return self._by_action(_best_actions, 1 / 8)

    def lead(self) -> Float[Array, "T *grid"]:
        """The best action's value minus the runner-up's: NaN without a choice."""
        self._require_memory(self.problem.plan.options.cue_count)
        return _at_every_age(self, _action_gap, jnp.nan, in_units=True)[0][0]

    def levels(self) -> dict[str, Float[Array, "T *grid"]]:
        """Each level's mean when an action that has it is taken, and NaN where none is."""
        options = self.problem.plan.options
        if not options.level_axes:
            return {}
        self._require_memory(len(options.level_axes) * options.cue_count)
        means = (rows[0] for rows in _at_every_age(self, _mean_levels, jnp.nan, in_units=False))
        return guard_budget(dict(zip(options.level_axes, means, strict=True)), self.problem.choice)

    def with_values(self) -> "Solution":
        """The solution with its values at every age, if they were not kept."""
        return solve_problem(self.problem) if self.next_values is None else self

    def _by_action(self, read: Any, size: float, in_units: bool = False) -> dict[str, Array]:
        options = self.problem.plan.options
        self._require_memory(size * len(self.actions) * options.cue_count)
        blocks = zip(options.blocks, _at_every_age(self, read, 0, in_units), strict=True)
        found = {n: row for block, rows in blocks for n, row in zip(block, rows, strict=True)}
        return {name: found[n] for n, name in enumerate(self.actions)}

    def _require_memory(self, more_fields: float) -> None:
        if self.value.ndim:
            raise InputError("This is a batch of solutions. Call its methods inside jax.vmap.")
        model, plan = self.problem.model, self.problem.plan
        share_of_horizon = len(self.ages) / plan.horizon
        require_memory(model, plan, fields_per_age=(1 + more_fields) * share_of_horizon)


@eqx.filter_jit
def solve_problem(problem: Problem, for_cohort: bool = False) -> Solution:
    """`for_cohort` leaves out the values by age, where a cohort can do without them."""
    terminal = problem.terminal(problem.plan.grid.living())
    solution = backward_induction(problem, terminal, problem.ages())
    is_spare = for_cohort and (solution.best is not None or problem.guide)
    return dataclasses.replace(solution, next_values=None) if is_spare else solution


@eqx.filter_jit
def backward_induction(
    problem: Problem,
    terminal: Float[Array, "..."],
    ages: Int[Array, "T"],
    lived: Problem | None = None,
) -> Solution:
    """Work back over `ages`, from these values after the last of them.

    Args:
        lived: Another world. `best` is then the best of the actions that it allows.
    """
    scan = _scan_values if problem.choice.is_smooth else _scan_exact_values
    first_values, (next_values, exponents, best, tiny) = scan(problem, terminal, ages, lived)
    value, log_value = value_from_start(problem, first_values, exponents[0])
    by_age = next_values, jnp.pad(exponents, (0, 1)), best
    return Solution(value, log_value, problem, ages, first_values, *by_age, tiny.any())


def _scan_values(
    problem: Problem, terminal: Array, ages: Array, lived: Problem | None, materialise: bool = False
) -> tuple[Array, Any]:
    kernel, periods = problem.plan.kernel, problem.periods(problem.plan.grid.living())
    tiny = jnp.finfo(terminal.dtype).tiny ** 0.5
    as_lived = lived.periods(lived.plan.grid.living()) if lived else None

    def step(carry: tuple[Field, Array], t: Array) -> tuple[Any, Any]:
        (later, exponent), period = carry, periods(t)
        exponents = problem.choose_units(period, later.headroom(t), exponent)
        decision, field = problem.decide(period, later, exponents, materialise)
        field = field.write(decision.value, t)
        is_tiny = period.any((field.read() > 0) & (field.read() < tiny))
        if lived and as_lived:
            decision = lived.restrict(decision, as_lived(t))
        record = later.snapshot(t), exponents.now, _pack_best(problem, decision), is_tiny
        return (field, exponents.now), record

    last = (kernel.field(terminal), jnp.int32(0))
    (first, _), by_age = kernel.scan(step, last, ages, reverse=True)
    return first.read(), by_age


def _pack_best(problem: Problem, decision: Decision) -> Array | None:
    if problem.choice.is_smooth or problem.plan.options.rank or problem.guide:
        return None
    tied = decision.tied_for_best(problem.choice)
    # A sum of floats vectorises with the action values, and narrow integers do not.
    bits = add_up(jnp.where(is_tied, 2.0**k, 0) for k, is_tied in enumerate(tied))
    return bits.astype(jnp.int32).astype(jnp.uint8)


_scan_exact_values = eqx.filter_custom_jvp(_scan_values)


@_scan_exact_values.def_jvp
def _scan_exact_values_jvp(primals: Any, tangents: Any) -> Any:
    """Reverse mode asks once for each action whether it is the best.

    At a tie, values that were rounded differently each time could answer yes twice, or never.
    """
    return eqx.filter_jvp(functools.partial(_scan_values, materialise=True), primals, tangents)


def value_from_start(problem: Problem, values: Array, exponent: Array) -> tuple[Array, Array]:
    """The expected payoff and its logarithm, from the stored values of the living at age 0."""
    start = problem.start(problem.plan.grid.living())
    return value_and_logarithm(jnp.sum(start * values), exponent)


def scan_decisions(
    solution: Solution, step: Callable[[Any, Decision], tuple[Any, Any]], carry: Any = None
) -> tuple[Any, Any]:
    """Scan `step(carry, decision)` forward in age. No policy is stored, so each is found again."""
    problem = solution.problem
    periods, is_smooth = problem.periods(problem.plan.grid.living()), problem.choice.is_smooth

    def at_age(carried: tuple[Any, Field], age: tuple[Any, ...]) -> tuple[Any, Any]:
        (carry, field), (t, later, exponents) = carried, age
        decision, field = problem.decide(periods(t), field.write(later, t), exponents, is_smooth)
        carry, output = step(carry, decision)
        return (carry, field), output

    field = problem.plan.kernel.field(solution.first_values)
    exponents = Exponents(solution.exponents[:-1], solution.exponents[1:])
    by_age = (solution.ages, solution.next_values, exponents)
    (carry, _), outputs = problem.plan.kernel.scan(at_age, (carry, field), by_age)
    return carry, outputs


def scan_choices(
    problem: Problem, solution: Solution | None, step: Callable[[Any, Choices], Any], carry: Any
) -> tuple[Any, Any]:
    """Scan `step(carry, choices)` forward in age. A problem with a guide needs no solution."""
    plan, choice = problem.plan, problem.choice
    if problem.guide:
        periods, choose = problem.periods(plan.grid.living()), problem.guide.chooser(problem)
        return plan.kernel.scan(lambda c, t: step(c, choose(periods(t))), carry, problem.ages())
    assert solution
    if solution.best is None:
        return scan_decisions(solution, lambda c, found: step(c, choices_in(found, choice)), carry)
    periods = problem.periods(plan.grid.living())

    def from_bits(carry: Any, age: tuple[Array, Array]) -> tuple[Any, Any]:
        return step(carry, choices_from_bits(age[1], periods(age[0]), choice))

    return plan.kernel.scan(from_bits, carry, (solution.ages, solution.best))


def choices_from_bits(bits: Array, period: Period, choice: ChoiceRule) -> Choices:
    tied = [bits & (1 << k) > 0 for k in range(len(period.options.names))]
    policy = choice.among_tied(tied, period.options, period.window.grid.dtype)
    return Choices(period, policy, tied, bits > 0)


def choices_in(decision: Decision, choice: ChoiceRule, materialise: bool = False) -> Choices:
    """Only if the weights round alike in every use do the shares sum to one.

    Args:
        materialise: Whether to ensure that under a smooth rule too. `scan_decisions` already has.
    """

    def choose() -> tuple[Policy, list[Array], Array]:
        return decision.policy, decision.tied_for_best(choice), decision.has_choice()

    period = decision.period
    is_stored = choice.is_smooth and not materialise
    return Choices(period, *(choose() if is_stored else period.materialise(choose)))


def underflows(solution: Solution) -> bool:
    """Whether some state counts as hopeless only because its value is too small for a float."""
    if not solution.problem.model.zero_is_hopeless or not solution.has_tiny_values:
        return False
    return bool(_hopeless_reaches_hopeful(solution.with_values()))


@eqx.filter_jit
def _values(solution: Solution) -> Array:
    assert solution.next_values is not None
    values = jnp.concatenate([solution.first_values[None], solution.next_values])
    return _from_units(solution, solution.problem.plan.grid.as_declared(values))


def _from_units(solution: Solution, by_age: Array) -> Array:
    factor = power_of_two(solution.exponents[: len(by_age)], by_age.dtype)
    factor = jnp.expand_dims(factor, range(1, by_age.ndim))
    return by_age * jnp.where(jnp.isinf(by_age), 1, factor)


@eqx.filter_jit
def _at_every_age(
    solution: Solution, read: Callable[..., list[Array]], for_the_dead: float, in_units: bool
) -> list[list[Array]]:
    """The rows of each block that `read` finds. `in_units` says that it is in the values' units."""
    problem = solution.problem
    grid, options = problem.plan.grid, problem.plan.options

    def step(_: None, decision: Decision) -> tuple[None, Any]:
        blocks = decision.period.materialise(lambda: read(problem, decision))
        return None, [grid.as_declared(block, for_the_dead) for block in blocks]

    def rows(by_age: Array) -> list[Array]:
        by_age = _from_units(solution, by_age) if in_units else by_age
        if not options.rank:
            return [by_age]
        shape = (*by_age.shape[:2], *by_age.shape[3:], *(count for _, count in options.cues))
        return list(jnp.unstack(jnp.moveaxis(by_age, 2, -1).reshape(shape), axis=1))

    return list(map(rows, scan_decisions(solution, step)[1]))


def _action_values(problem: Problem, decision: Decision) -> list[Array]:
    values = problem.plan.options.by_action(decision.q.values, greatest=True)
    return [jnp.where(decision.has_choice(), value, 0) for value in values]


def _policy(problem: Problem, decision: Decision) -> list[Array]:
    return problem.plan.options.by_action(decision.policy.shares())


def _best_actions(problem: Problem, decision: Decision) -> list[Array]:
    tied = decision.tied_for_best(problem.choice)
    return problem.plan.options.by_action(tied, greatest=True)


def _action_gap(problem: Problem, decision: Decision) -> list[Array]:
    options = problem.plan.options
    values = options.by_action(decision.q.values, greatest=True)
    if options.rank:  # only a block's best two count
        values = [row[None] for block in values for row in jnp.sort(block, axis=0)[-2:]]
    best = second = jnp.array(-jnp.inf, problem.plan.grid.dtype)
    for value in values:
        best, second = jnp.maximum(best, value), jnp.maximum(second, jnp.minimum(best, value))
    return [jnp.where(decision.has_choice(), best - second, jnp.nan)]


def _mean_levels(problem: Problem, decision: Decision) -> list[Array]:
    options, means = problem.plan.options, []
    blocks = list(zip(decision.policy.weights, decision.period.terms, strict=True))
    for name in options.level_axes:
        own = [(weight, terms.record[name]) for weight, terms in blocks if name in terms.record]
        total = options.total(weight for weight, _ in own)
        means.append(mean_or_nan(options.total(weight * level for weight, level in own), total))
    return means


@eqx.filter_jit
def _hopeless_reaches_hopeful(solution: Solution) -> Array:
    def step(_: None, decision: Decision) -> tuple[None, Array]:
        period, q = decision.period, decision.q
        assert solution.next_values is not None
        hope = (solution.next_values[period.t] > 0).astype(solution.value.dtype)
        chances = period.expect(period.begin_expectation(solution.problem.plan.kernel.field(hope)))
        pairs = zip(chances, q.values, strict=True)
        can_reach_hope = q.options.greatest((chance > 0) & (value == 0) for chance, value in pairs)
        return None, jnp.any(can_reach_hope & ~q.has_choice())

    return jnp.any(scan_decisions(solution, step)[1])
