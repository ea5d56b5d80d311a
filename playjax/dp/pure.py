"""The public functions that work under jit, vmap and grad."""

from typing import Any

from jaxtyping import Array, Float

from playjax.dp.adjoint import share_of_actions
from playjax.dp.backward import Solution, solve_problem
from playjax.dp.bellman import guard_budget
from playjax.dp.choice import SplitTies, choose_rule
from playjax.dp.forward import Cohort, follow_cohort
from playjax.dp.guides import follow_solution
from playjax.dp.numerics import warn_if_single
from playjax.dp.scenario import Scenario
from playjax.errors import InputError


def solve(
    model: object,
    choice: object = None,
    *,
    temperature: object = None,
    dtype: Any = None,
    prevent: object = None,
) -> Solution:
    """Find the value of every state at every age. Pure JAX: jit, vmap and grad apply.

    It keeps 8 bytes for each state and age, or 9 under exact choice among a few plain actions. On
    such a model with over a million of them, `run` keeps only that last byte, and solves again when
    you first ask for values, a policy or sampled lives. `values` and `lead` each take 8 bytes more,
    and `policy` and `action_values` take that for each action.

    `lifetime_share` needs no more memory for a longer horizon, but its gradient keeps two such
    fields, as does the likelihood's. A fit keeps one on each core, or for up to 64 points on a GPU.

    Args:
        model: The model.
        choice: A choice rule; `SplitTies()` if not given.
        temperature: Short for `choice=Smooth(temperature)`.
        dtype: `"float32"` to accept single precision. Otherwise JAX must have float64 enabled.
        prevent: Bans that the animal foresees, as for `run`.
    """
    scenario, rule = Scenario.read(prevent=prevent), choose_rule(choice, temperature)
    problem = scenario.prepare(model, rule, dtype, fields_per_age=1).lived
    warn_if_single(problem.plan.grid.dtype)
    return solve_problem(problem)


def propagate(
    model: object, solution: object = None, *, policy: object = None, prevent: object = None
) -> Cohort:
    """Follow a cohort from the model's start, as it acts by the solution's policy. Pure JAX.

    `model` may differ from the one that was solved, in its start or in its rates, but not in its
    grid, horizon, actions or cues. The animals then keep the old policy in the new world. Where
    their favourite action is not allowed there, they take the best that is.

    Args:
        model: The world that the cohort lives in.
        solution: What `solve` gave.
        policy: A rule of thumb in place of a solution, as for `run`. It needs float64.
        prevent: Bans that the animals did not foresee, as for `run`.
    """
    scenario = Scenario.read(policy=policy, prevent=prevent)
    if solution is None and policy is not None:
        return follow_cohort(scenario.prepare(model, SplitTies(), None).lived, None)
    if not isinstance(solution, Solution) or policy is not None:
        raise InputError(
            "propagate takes a model and then a Solution, as in propagate(m, solve(m)); or a model "
            "and policy=."
        )
    solved = solution.problem
    problem = scenario.prepare(model, solved.choice, solved.plan.grid.dtype).lived
    return guard_budget(follow_cohort(follow_solution(problem, solution), None), problem.choice)


def lifetime_share(
    model: object,
    choice: object = None,
    *,
    activity: str,
    temperature: object = None,
    dtype: Any = None,
    evolved_in: object = None,
    policy: object = None,
    prevent: object = None,
) -> Float[Array, ""]:
    """The mean over age of the share of the starting cohort that does `activity`. Pure JAX.

    The other arguments are those of `run`. Only smooth choice, or a rule of thumb, can be
    differentiated.
    """
    scenario = Scenario.read(evolved_in, policy, prevent)
    problem = scenario.prepare(model, choose_rule(choice, temperature), dtype).problem()
    warn_if_single(problem.plan.grid.dtype)
    share = share_of_actions(problem, (problem.plan.action_index(activity),))
    return share if scenario.policy else guard_budget(share, problem.choice)
