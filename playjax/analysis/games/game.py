"""A model with `feedback`, as a map from the parameters that it sets to their next values."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from playjax.analysis.games.fixed_point import Vector
from playjax.dp import Cohort, Model, Smooth, SplitTies
from playjax.dp.backward import solve_problem
from playjax.dp.bellman import Problem, prepare
from playjax.dp.choice import ChoiceRule
from playjax.dp.description import grid_of
from playjax.dp.events import is_numeric
from playjax.dp.forward import follow_cohort
from playjax.dp.kernels.plan import knowable_amounts
from playjax.dp.model import canonical, chain_of, derives_fields, parameter_values, with_numbers
from playjax.dp.parameters import AGE, declarations
from playjax.dp.validate import check_numbers, must_keep_its_sum
from playjax.errors import InputError, unknown_name
from playjax.user_code import wrap_user_errors

_RANDOM_CHOICE = 1e12  # a temperature
_ROUNDING = 1e-9  # a share that should be 1 may pass it by rounding alone


class Population:
    """A `Cohort` as `feedback` sees it. Its `joint` is large, so it is found only if it is read."""

    def __init__(self, follow: Callable[[bool], Cohort]) -> None:
        self._follow, self._cohort = follow, follow(False)

    @functools.cached_property
    def joint(self) -> Any:
        return self._follow(True).joint

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cohort, name)


def population_of(problem: Problem) -> Population:
    return Population(functools.partial(follow_cohort, problem, solve_problem(problem)))


def made_up_population(problem: Problem) -> Population:
    """One of the right shapes, with seeded numbers. It needs no solve."""

    def follow(keep_joint: bool) -> Cohort:
        shapes = eqx.filter_eval_shape(
            lambda p: follow_cohort(p, solve_problem(p), keep_joint), problem
        )
        rng = np.random.default_rng(0)
        return jax.tree.map(lambda x: jnp.asarray(rng.uniform(0.1, 0.3, x.shape)), shapes)

    return Population(follow)


def feedback_of(model: Model, population: Population) -> dict[str, Any]:
    """What the model's `feedback` gives, checked for its form."""
    subject, declared = f"{type(model).__name__}.feedback", declarations(type(model))
    with wrap_user_errors(subject):
        given = model.feedback(population)
    if not isinstance(given, Mapping) or not given:
        raise InputError(
            f"{subject} names no parameter, so there is no game. Define it to return a dict of the "
            'parameters that the population sets, as in {"rivals": cohort.budget["fight"]}.'
        )
    for name, value in given.items():
        if name not in declared:
            raise InputError(f"In {subject}: {unknown_name('parameter', name, declared)}")
        own, shape = declared[name], np.shape(value) if is_numeric(value) else None
        if own.is_size or own.shapes or vars(model)[name] is None:
            raise InputError(
                f"{subject} sets {name}, which is a size, a curve or off. It can set only "
                "parameters that have real values."
            )
        by_age = [(), (model.T,), (model.T + 1,)]
        if shape not in (by_age if own.over == AGE else [np.shape(vars(model)[name])]):
            wanted = f"one number, or {model.T} by age" if own.over == AGE else "its own shape"
            found = f"a {type(value).__name__}" if shape is None else f"the shape {shape}"
            raise InputError(f"{subject} gives {name} {found}. Give it {wanted}.")
    return dict(given)


def feedback_digest(model: Model) -> float:
    """A weighted sum of what `feedback` gives, by which an edit to it can be noticed."""
    given = feedback_of(model, made_up_population(prepare(model, SplitTies(), None)))
    numbers = np.nan_to_num(np.hstack([np.ravel(value) for value in given.values()]))
    return float(np.arcsinh(numbers) @ np.random.default_rng(0).uniform(1, 2, len(numbers)))


class Game:
    """The parameters that `feedback` sets, end to end in one vector. Use it under float64.

    Attributes:
        shapes: Those of the parameters, by name.
        low: The least value of each entry, and likewise `high`.
    """

    def __init__(self, model: Model, rule: ChoiceRule) -> None:
        self.model, self.rule = model, rule
        problem = prepare(model, rule, None, fields_per_age=1)
        sample = feedback_of(model, made_up_population(problem))
        self.shapes = {name: np.shape(value) for name, value in sample.items()}
        declared, current = declarations(type(model)), parameter_values(model)

        def bound(end: float | str, side: int) -> Any:
            if not isinstance(end, str):
                return end
            is_set = chain_of(model, end)[-1] in self.shapes
            return side * np.inf if is_set else side * np.min(side * np.asarray(current[end]))

        self.low = self.vector({name: bound(declared[name].low, -1) for name in sample})
        self.high = self.vector({name: bound(declared[name].high, 1) for name in sample})
        self.start = np.clip(self.vector(current), self.low, self.high)
        first = self.model_at(self.start)
        self._problem = prepare(first, rule, None, fields_per_age=1)
        traced = self._problem.model
        moving = {name for name in declared if chain_of(first, name)[-1] in self.shapes}
        shapes_plan = traced.parameters_in(*knowable_amounts(traced)) & moving
        self._needs_planning = bool(shapes_plan) or derives_fields(type(model))

    @functools.cached_property
    def scale(self) -> Vector:
        """The size of what feedback gives each parameter, at the start and under random choice.

        A declared range says little, since it may be far wider than any value that is reached.
        """
        temperatures = self.rule.as_dict()["temperature"], _RANDOM_CHOICE
        given = self.by_name(np.abs([self.respond(self.start, t) for t in temperatures]).max(0))
        return self.vector({name: sizes.max() or 1 for name, sizes in given.items()})

    @functools.cached_property
    def _chances(self) -> list[str]:
        """The arrays whose rows the model requires to sum to 1."""
        traced, declared = self._problem.model, declarations(type(self.model))
        return [
            name
            for name, value in self.by_name(self.start).items()
            if declared[name].rank
            and np.allclose(value.sum(-1), 1)
            and must_keep_its_sum(traced, name)
        ]

    def nearest_valid(self, vector: Vector) -> Vector:
        values = self.by_name(np.clip(vector, self.low, self.high))
        for name in self._chances:
            rows = np.maximum(values[name], 0)
            rows = rows + (rows.sum(-1, keepdims=True) == 0)
            values[name] = rows / rows.sum(-1, keepdims=True)
        return self.vector(values)

    def random_shares(self, rng: np.random.Generator) -> Vector:
        """From 0 to 1: for each entry of an array, or along a line by age."""
        declared = declarations(type(self.model))
        return self.vector(
            {
                name: rng.random(shape)
                if declared[name].rank or not shape
                else np.linspace(rng.random(), rng.random(), *shape)
                for name, shape in self.shapes.items()
            }
        )

    def vector(self, values: Mapping[str, Any]) -> Vector:
        """From values by name. One by age is cut or averaged to fit what `feedback` gives."""

        def fitted(value: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
            if value.ndim == 1 and value.shape != shape:
                value = value[np.minimum(range(*shape), len(value) - 1)] if shape else value.mean()
            return np.broadcast_to(value, shape).ravel()

        return np.hstack([fitted(np.asarray(values[k], float), s) for k, s in self.shapes.items()])

    def by_name(self, vector: Any) -> dict[str, Any]:
        ends = np.cumsum([0, *(int(np.prod(shape)) for shape in self.shapes.values())])
        parts = zip(self.shapes.items(), ends, ends[1:], strict=False)
        return {name: vector[first:last].reshape(shape) for (name, shape), first, last in parts}

    def model_at(self, vector: Vector) -> Model:
        return self.model.replace(**self.by_name(vector))

    def respond(self, vector: Vector, temperature: float) -> Vector:
        """The parameters that a population would set if it adapted to these."""
        model = self.model_at(vector)
        problem = self._problem_for(model).with_choice(Smooth(temperature))
        response = self.vector(feedback_of(model, population_of(problem)))
        inside = np.clip(response, self.low, self.high)
        response = np.where(np.abs(response - inside) <= _ROUNDING, inside, response)
        try:
            self.model_at(response)
        except InputError as error:
            hint = ""
            if np.isnan(response).any():
                hint = " A conditional budget or a mean is NaN at ages when nobody has it."
            raise InputError(
                f"{type(model).__name__}.feedback leaves a parameter's range: {error}{hint}"
            ) from None
        return response

    def read_by_feedback(self, names: Iterable[str]) -> set[str]:
        """Those of these parameters that `feedback` itself has a slope in."""

        def total(numbers: dict[str, Any]) -> Any:
            given = feedback_of(
                with_numbers(self.model, numbers), made_up_population(self._problem)
            )
            return sum(jnp.sum(jnp.cos(1.0 + value)) for value in given.values())

        with jax.enable_x64(True):
            slopes = jax.grad(total)({k: np.asarray(getattr(self.model, k), float) for k in names})
        return {name for name, slope in slopes.items() if np.any(slope)}

    def _problem_for(self, model: Model) -> Problem:
        """Tracing takes longer than a small solve, so new rates go into the first trace."""
        first = self._problem
        if self._needs_planning or grid_of(model) != first.plan.grid:
            return prepare(model, self.rule, None, fields_per_age=1)
        values = parameter_values(canonical(model))
        problem = first.with_numbers({k: np.asarray(values[k]) for k in first.model.numbers})
        check_numbers(problem.model)
        return problem
