"""Forward propagation of a cohort that lives by a solved policy.

mass(·, t + 1) = Σ_k E_kᵀ (π_k · mass(·, t))
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from playjax.dp.backward import Solution, scan_choices, solve_problem, value_from_start
from playjax.dp.bellman import Choices, Problem
from playjax.dp.choice import LEAST_TOTAL_WEIGHT, is_hopeful
from playjax.dp.description import HOPELESS, NO_PAYOFF
from playjax.dp.edges import edge_notices, find_pressures, noise_notices
from playjax.dp.grid import Grid
from playjax.dp.kernels.interface import Deaths, Period, is_level
from playjax.dp.memory import require_memory
from playjax.dp.numerics import add_up, headroom, mean_or_nan, power_of_two


class Cohort(eqx.Module):
    """What becomes of a cohort. Every share is of the starting cohort.

    Attributes:
        losses: The share lost to each cause so far, at ages 0 … T. Their sum is `no_payoff`.
        endings: The share that has left so far by each action's `ends`, likewise.
        distributions: For each axis, the share not lost at each of its points, at ages 0 … T.
        ties: The share whose best options are tied, at ages 0 … T−1.
        means: Each level and recorded quantity by age, among those whose action has it; else NaN.
        totals: Its expected sum over a starting animal's life.
        payoff: The cohort's expected payoff. In the world that was solved it is the solution's
            value, unless a loose tolerance has let worse actions count as tied.
    """

    actions: tuple[str, ...] = eqx.field(static=True)
    acting: Float[Array, "T actions"]
    conditional: Float[Array, "T actions"]
    tied: Float[Array, "T actions"]
    no_payoff: Float[Array, "T"]
    losses: dict[str, Float[Array, "ages"]]
    endings: dict[str, Float[Array, "ages"]]
    distributions: dict[str, Float[Array, "ages _"]]
    ties: Float[Array, "T"]
    means: dict[str, Float[Array, "T"]]
    totals: dict[str, Float[Array, ""]]
    payoff: Float[Array, ""]
    joint: Float[Array, "ages *grid"] | None

    @property
    def budget(self) -> dict[str, Any]:
        """The share taking each action, that has left, and with `no_payoff`, at ages 0 … T−1."""
        left = {name: share[..., :-1] for name, share in self.endings.items()}
        return self._by_name(self.acting) | left | {NO_PAYOFF: self.no_payoff}

    @property
    def conditional_budget(self) -> dict[str, Any]:
        """The actions' shares among those with a choice; NaN if there are none."""
        return self._by_name(self.conditional)

    @property
    def ties_with(self) -> dict[str, Any]:
        """The share for which each action is tied for best with another, at ages 0 … T−1."""
        return self._by_name(self.tied)

    @property
    def lifetime(self) -> dict[str, Any]:
        """The budget's mean over age."""
        return {name: share.mean(-1) for name, share in self.budget.items()}

    def _by_name(self, table: Any) -> dict[str, Any]:
        return {name: table[..., n] for n, name in enumerate(self.actions)}


class CohortStep(NamedTuple):
    """A cohort at one age. Its shares of the starting cohort are these numbers times `unit`.

    Attributes:
        mass: That in each state, under each combination of the cues.
        acting: That which takes each option.
        rows: The sums of `acting` along the last axis.
        budget: Its sum by action.
        hopeless: The mass without a choice.
        growth: This age's unit over the next one's.
    """

    choices: Choices
    mass: Array
    acting: list[Array]
    rows: list[Array]
    budget: Array
    hopeless: Array
    deaths: Deaths
    unit: Array
    growth: Array


def scan_cohort(
    problem: Problem, solution: Solution | None, observe: Callable[[CohortStep], Any]
) -> tuple[Deaths, Any, Array]:
    """Those dead from the start; what `observe` finds at each age; and the mass at the end."""
    options, grid = problem.plan.options, problem.plan.grid

    def step(carry: tuple[Any, ...], choices: Choices) -> tuple[Any, Any]:
        (arrived, growth, unit, scratch), (period, policy, _, has_choice) = carry, choices
        mass = period.split_by_cue(arrived * growth)
        # Without a choice the weights are zero, and the total is its floor.
        part = period.cache(lambda: mass / policy.total())
        acting = [weight * part for weight in policy.weights]
        *rows, hopeless = period.row_sums([*acting, jnp.where(has_choice, 0, part)])
        budget = options.sum_by_action(rows)
        arrived, deaths, scratch = period.advance(acting, scratch)
        # A dwindling cohort is scaled up, so that its conditional budget never underflows.
        growth = power_of_two(headroom(budget.sum()), grid.dtype)
        sums = rows, budget, hopeless.sum() * LEAST_TOTAL_WEIGHT, deaths
        seen = observe(CohortStep(choices, mass, acting, *sums, unit, growth))
        return (arrived, growth, unit / growth, scratch), seen

    start, dead_at_start = grid.apply_edges(problem.start(grid.whole()), grid.fatal)
    one = jnp.ones((), grid.dtype)
    first = start, one, one, problem.plan.kernel.scratch(grid.living())
    (arrived, growth, unit, _), seen = scan_choices(problem, solution, step, first)
    return dead_at_start, seen, arrived * growth * unit


@eqx.filter_jit
def follow_cohort(problem: Problem, solution: Solution | None, keep_joint: bool = False) -> Cohort:
    """The problem is the solved one, perhaps from another start; or else it has a guide."""
    model, options, grid = problem.model, problem.plan.options, problem.plan.grid

    def census(hopeless: Array, mass: Array, rows: Array) -> dict[str, Any]:
        joint = grid.as_declared(mass) if keep_joint else None
        return {"hopeless": hopeless, "marginals": _marginals(mass, rows, grid), "joint": joint}

    def observe(step: CohortStep) -> dict[str, Any]:
        period, _, tied, has_choice = step.choices

        def total(by_block: Iterable[Array | None]) -> Array:
            parts = zip(step.acting, step.rows, by_block, strict=True)
            return add_up(
                jnp.sum(x * (rows if is_level(x) else acting))
                for acting, rows, x in parts
                if x is not None
            )

        killed = step.deaths.get(model.death_cause, 0) + total(1 - t.survival for t in period.terms)
        ends = list(zip(period.terms, options.block_ends, strict=True))
        hopeful = period.sum_over_cues(jnp.where(has_choice, step.mass, 0))
        rows = period.sum_over_cues(options.total(step.rows))
        record: dict[str, Any] = {
            "census": census(step.hopeless, hopeful, rows),
            "deaths": step.deaths | {model.death_cause: killed},
            "endings": {
                name: total(terms.survival if end == name else None for terms, end in ends)
                for name in options.endings
            },
            "budget": step.budget,
            "reward": total(terms.reward for terms in period.terms),
            "ties": _ties(period, step.mass, tied),
            "totals": {
                name: total(terms.record.get(name) for terms in period.terms)
                for name in options.quantities
            },
        }
        means = {
            name: mean_or_nan(amount, jnp.sum(step.budget, where=options.has_quantity(name)))
            for name, amount in record["totals"].items()
        }
        return jax.tree.map(lambda share: share * step.unit, record) | {
            "conditional": mean_or_nan(step.budget, step.budget.sum()),
            "means": means,
            "discount": period.discount,
        }

    dead_at_start, record, mass = scan_cohort(problem, solution, observe)
    terminal = problem.terminal(grid.living())
    has_hope = is_hopeful(terminal, model.zero_is_hopeless)
    hopeful = jnp.where(has_hope, mass, 0)
    counted = jax.tree.map(
        lambda before, at_end: jnp.concatenate([before, at_end[None]]),
        record["census"],
        census(jnp.where(has_hope, 0, mass).sum(), hopeful, hopeful.sum(-1, keepdims=True)),
    )
    losses, endings = (
        {name: jnp.cumsum(jnp.hstack([dead_at_start.get(name, 0), each[name]])) for name in each}
        for each in (record["deaths"], record["endings"])
    )
    if model.zero_is_hopeless:
        losses[HOPELESS] = jnp.cumsum(counted["hopeless"])
    payoffs = jnp.append(record["reward"], jnp.sum(mass * terminal))
    discounts = jnp.cumprod(jnp.hstack([1, record["discount"]]))
    payoff = jnp.sum(payoffs * discounts)
    if options.breeds:  # the young are not followed, so their worth is read from the values
        solved = solution or solve_problem(problem)
        payoff = value_from_start(problem, solved.first_values, solved.exponents[0])[0]
    return Cohort(
        actions=options.names,
        acting=record["budget"],
        conditional=record["conditional"],
        tied=record["ties"][1],
        no_payoff=jnp.stack(list(losses.values())).sum(0)[:-1],
        losses=losses,
        endings=endings,
        distributions=counted["marginals"],
        ties=record["ties"][0],
        means=record["means"],
        totals={name: by_age.sum() for name, by_age in record["totals"].items()},
        payoff=payoff,
        joint=counted["joint"],
    )


def joint_distribution(solution: Solution) -> Float[Array, "ages *grid"]:
    problem = solution.problem
    require_memory(problem.model, problem.plan, fields_per_age=3)
    return follow_cohort(problem, solution, keep_joint=True).joint  # type: ignore[return-value]


def _marginals(mass: Array, rows: Array, grid: Grid) -> dict[str, Array]:
    def along(d: int) -> Array:
        others = [other for other in range(mass.ndim) if other != d]
        return jnp.pad((mass if d == mass.ndim - 1 else rows).sum(others), grid.fatal[d])

    return {name: along(d) for d, name in enumerate(grid.names)}


def _ties(period: Period, mass: Array, tied: Sequence[Array]) -> tuple[Array, Array]:
    """The mass whose best options are tied; and by action, that where it ties with another."""
    options = period.options

    def on_tie(blocks: Sequence[Array]) -> Array:
        return jnp.where(options.total(each.astype(mass.dtype) for each in blocks) > 1, mass, 0)

    by_action = options.by_action(tied, greatest=True)
    between, states = on_tie(by_action), range(bool(options.rank), mass.ndim)
    total, *rows = period.row_sums([on_tie(tied), *(jnp.where(x, between, 0) for x in by_action)])
    return total.sum(), options.in_order([row.sum(states) for row in rows])


def notices_of_edges(problem: Problem, cohort: Cohort | None = None) -> list[str]:
    """Where the grid may have shaped a problem's results. It is solved only if that is in doubt."""
    notices = noise_notices(problem.model)
    if not (pressures := find_pressures(problem.model)):
        return notices
    cohort = cohort or follow_cohort(problem, solve_problem(problem))
    return edge_notices(pressures, cohort.distributions) + notices
