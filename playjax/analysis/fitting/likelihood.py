"""The observation model, which joins a model's conditional budget to field data.

    p_k = background_k + (1 − Σ background) · free_time · budget_k(T · age / maturity)
    counts ~ Dirichlet-multinomial(trials, means p, correlation overdispersion)

That is a product of beta-binomials: each activity out of what the earlier ones left. An animal adds
a normal effect of its own to the log odds of each, which is integrated out.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import gammaln, logsumexp
from jaxtyping import Array, ArrayLike, Float

from playjax.analysis.fitting.fit_data import Sample, read_fit_data
from playjax.dp import Model, Smooth
from playjax.dp.adjoint import function_of_budget
from playjax.dp.bellman import prepare
from playjax.dp.choice import USUAL_TEMPERATURE
from playjax.dp.model import require_model
from playjax.dp.parameters import Declaration, is_list, is_traced, read_argument
from playjax.errors import InputError

ByActivity = Float[np.ndarray | Array, "rows activities"]

FREE_TIME, BACKGROUND, OVERDISPERSION = "free_time", "background", "overdispersion"
ANIMAL_SD = "animal_sd"
OBSERVATION_MODEL = {
    FREE_TIME: Declaration("the share of observed time that the model covers", 0, 1),
    BACKGROUND: Declaration("the rate that the model does not explain", 1e-6, 1 - 1e-6),
    OVERDISPERSION: Declaration("the correlation between trials in one row", 0, 0.99),
    ANIMAL_SD: Declaration("the spread between animals, in log odds", 0, 3),
}
FOR_EACH_ACTIVITY = (BACKGROUND, ANIMAL_SD)

_LEAST_OVERDISPERSION = 1e-10
_LEAST_SHARE = 1e-12
_SHIFT = 8  # from here, four terms of Stirling's series are good to 1e-11
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_ROUGH_STEPS, _NEWTON_STEPS = 8, 2


class Spread(NamedTuple):
    """How rows vary around their expected shares. `animal_sd` is `None` for independent rows."""

    overdispersion: Float[np.ndarray | Array, " rows"]
    animal_sd: ByActivity | None


def log_likelihood(
    model: Model,
    observations: Any,
    *,
    maturity: float | None = None,
    free_time: ArrayLike = 1.0,
    background: Any = 1e-3,
    overdispersion: ArrayLike = 0.01,
    animal_sd: Any = None,
    temperature: ArrayLike = USUAL_TEMPERATURE,
    activity: Any = None,
    group: str | None = None,
) -> Float[Array, ""]:
    """The log-likelihood that `fit` maximises. Pure JAX: jit, vmap and grad apply.

    It is −inf where a traced value is out of its range. Rows older than `maturity` are left out.

    Args:
        model: The model.
        observations: What `read_observations` gives, or anything that it reads. It is not traced.
        maturity: The age that is step T. If not given, ages are steps.
        free_time: The share of observed time that the model covers.
        background: The rate that the model does not explain: one number, or one for each activity.
        overdispersion: The correlation between trials in one row.
        animal_sd: The spread between animals in log odds, likewise. It is required if an animal has
            several rows; 0 takes them as independent.
        temperature: That of the smooth choice rule.
        activity: The action that was observed, or a list of them; the model's focus, if not given.
        group: Count only this group's rows. The groups' terms add up to those of all the rows.
    """
    is_independent = isinstance(animal_sd, int | float) and animal_sd == 0
    model = require_model(model)
    data = read_fit_data(model, observations, activity, maturity, random=not is_independent)
    if data.animals and animal_sd is None:
        raise InputError(
            "Some animals have several rows. Give animal_sd, the spread between them in log odds; "
            "or animal_sd=0, to take the rows as independent."
        )
    sample = (data.sample if group is None else data.of_group(group)).merge_duplicates()
    given = {FREE_TIME: free_time, BACKGROUND: background, OVERDISPERSION: overdispersion}
    given |= {ANIMAL_SD: animal_sd} if data.animals else {}
    settings = {k: _read_for_activities(k, v, len(data.activities)) for k, v in given.items()}
    problem = prepare(model, Smooth(temperature), None, fields_per_age=1)
    arguments = np.array(list(map(problem.plan.action_index, data.activities))), sample, settings
    total = function_of_budget(_of_budget, problem, jax.tree.map(jnp.asarray, arguments))
    allowed = [jnp.all(OBSERVATION_MODEL[name].holds(x, {})) for name, x in settings.items()]
    return jnp.where(jnp.array(allowed).all() & ~jnp.isnan(total), total, -jnp.inf)


def _read_for_activities(name: str, given: Any, count: int) -> Array:
    def read(value: Any) -> Any:
        return value if is_traced(value) else read_setting(name, value)

    if name not in FOR_EACH_ACTIVITY or not is_list(given):
        return jnp.asarray(read(given))
    if len(given) != count:
        raise InputError(f"Give {name} one value, or one for each of the {count} activities.")
    return jnp.array(list(map(read, given)))


def _of_budget(budget: Float[Array, "T actions"], arguments: Any) -> Float[Array, ""]:
    actions, sample, settings = arguments
    by_row = {
        name: jnp.broadcast_to(
            x, (sample.successes if name in FOR_EACH_ACTIVITY else sample.trials).shape
        )
        for name, x in settings.items()
    }
    budgets = interpolate_rows(budget[None, :, actions], sample, jnp.zeros_like(sample.group))
    shares = expected_shares(budgets, by_row[FREE_TIME], by_row[BACKGROUND])
    return log_likelihoods(
        sample, shares, Spread(by_row[OVERDISPERSION], by_row.get(ANIMAL_SD))
    ).sum()


def read_setting(name: str, given: Any) -> float:
    return float(read_argument(name, given, OBSERVATION_MODEL[name]))


def interpolate_rows(
    curves: Float[np.ndarray | Array, "worlds T activities"], sample: Sample, world: Any
) -> ByActivity:
    """Each row's world's curve at its step, or its mean over its steps. Lines join the steps."""
    values = jnp.concatenate([curves, curves[:, -1:]], axis=1)
    areas = jnp.cumsum(values, axis=1) - (values + values[:, :1]) / 2

    def value_and_area(step: Any) -> tuple[Array, Array]:
        t = jnp.minimum(jnp.floor(step), curves.shape[1] - 1).astype(int)
        left, right, along = values[world, t], values[world, t + 1], (step - t)[:, None]
        value = left + along * (right - left)
        return value, areas[world, t] + along * (left + value) / 2

    (value, before), (_, after) = map(value_and_area, (sample.first_step, sample.last_step))
    span = (sample.last_step - sample.first_step)[:, None]
    return jnp.where(span > 0, (after - before) / jnp.where(span > 0, span, 1), value)


def expected_shares(budgets: Any, free_time: Any, background: Any) -> Any:
    """A typical animal's. The last axis is of activities. No count is ever impossible."""
    total = background.sum(-1, keepdims=True)
    background = background / jnp.maximum(total / (1 - 1e-6), 1)
    left = 1 - background.sum(-1, keepdims=True)
    return (background + left * free_time[..., None] * budgets) * (1 - 1e-9)


def beta_parameters(shares: Any, overdispersion: Any) -> tuple[Any, Any]:
    """The mean and the size of each activity's beta, by stick-breaking. For NumPy or JAX."""
    left = (1 - (shares.cumsum(1) - shares)).clip(_LEAST_SHARE)
    size = (1 - overdispersion) / (overdispersion + _LEAST_OVERDISPERSION)
    return (shares / left).clip(_LEAST_SHARE, 1 - _LEAST_SHARE), size[:, None] * left


class Sticks(NamedTuple):
    """Each activity as a beta-binomial, out of the trials that the earlier ones left."""

    successes: ByActivity
    trials: ByActivity
    chance: ByActivity
    size: ByActivity

    @classmethod
    def of(cls, sample: Sample, shares: ByActivity, overdispersion: Any) -> "Sticks":
        counts = sample.successes
        trials = sample.trials[:, None] - (counts.cumsum(1) - counts)
        return cls(counts, trials, *beta_parameters(shares, overdispersion))

    @property
    def effective_trials(self) -> ByActivity:
        """As many independent trials would vary as much."""
        return self.trials * (self.size + 1) / (self.size + jnp.maximum(self.trials, 1))

    def kernel(self, chance: Any, against: Any) -> Array:
        """The part of each log-probability that depends on the chance."""
        failures = self.trials - self.successes
        return _log_rising(chance, self.size, self.successes) + _log_rising(
            against, self.size, failures
        )

    def constant(self) -> Array:
        n, k = self.trials, self.successes
        ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        return ways - _log_rising(1.0, self.size, n)


def log_likelihoods(sample: Sample, shares: ByActivity, spread: Spread) -> Float[Array, " rows"]:
    """A term for each row, times its weight; or one for each animal, followed by zeros."""
    sticks, weight = Sticks.of(sample, shares, spread.overdispersion), sample.weight[:, None]
    if sample.animal is None or spread.animal_sd is None:
        terms = sticks.kernel(sticks.chance, 1 - sticks.chance) + sticks.constant()
        return jnp.sum(weight * terms, 1)

    animal = sample.animal

    def by_animal(rows: Array) -> Array:
        return jax.ops.segment_sum(weight * rows, animal, len(weight))

    def chances(sticks: Sticks, sd: Any, effects: Array) -> tuple[Array, Array]:
        raised = sticks.chance * jnp.exp(sd * effects[animal])
        total = raised + (1 - sticks.chance)
        return raised / total, (1 - sticks.chance) / total

    def log_density(sticks: Sticks, sd: Any, effects: Array) -> Array:
        return by_animal(sticks.kernel(*chances(sticks, sd, effects))) - effects**2 / 2

    # Adaptive Gauss-Hermite quadrature. Its nodes need only be near the mode, so are held fixed.
    fixed, sd = lax.stop_gradient((sticks, spread.animal_sd))
    longest = 1 / jnp.maximum(sd.max(), 1e-3)

    def rough_step(_: Any, effects: Array) -> Array:
        chance, against = chances(fixed, sd, effects)
        observed, trials = fixed.successes / jnp.maximum(fixed.trials, 1), fixed.effective_trials
        slope = by_animal(sd * trials * (observed - chance)) - effects
        curvature = by_animal(sd**2 * trials * chance * against) + 1
        return effects + jnp.clip(slope / curvature, -longest, longest)

    def newton_step(_: Any, state: tuple[Array, Array]) -> tuple[Array, Array]:
        gradient = jax.grad(lambda effects: log_density(fixed, sd, effects).sum())
        slope, bend = jax.jvp(gradient, (state[0],), (jnp.ones_like(state[0]),))
        curvature = jnp.maximum(-bend, 1)
        return state[0] + jnp.clip(slope / curvature, -2 * longest, 2 * longest), curvature

    mode = lax.fori_loop(0, _ROUGH_STEPS, rough_step, jnp.zeros(shares.shape))
    mode, curvature = lax.fori_loop(0, _NEWTON_STEPS, newton_step, (mode, jnp.ones_like(mode)))
    width = curvature**-0.5
    heights = jax.vmap(lambda x: log_density(sticks, spread.animal_sd, mode + width * x))(_NODES)
    log_weights = np.log(_WEIGHTS) + _NODES**2 / 2 - math.log(2 * math.pi) / 2
    integrals = logsumexp(heights + log_weights[:, None, None], 0) + jnp.log(width)
    return jnp.sum(integrals + by_animal(sticks.constant()), 1)


def _log_rising(chance: Any, size: Any, k: Any) -> Array:
    """log(a (a + 1) … (a + k − 1) / size^k), for a = chance · size.

    Gamma functions would cancel for a large size, and take several times as long. This is
    Stirling's series, at an argument that is first raised by the recurrence.
    """
    a = chance * size
    raised = a + _SHIFT

    def remainder(x: Array) -> Array:
        r = 1 / (x * x)
        return (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / x

    def product(x: Array) -> Array:
        pair = x * (x + _SHIFT - 1)  # terms from the two ends pair up
        return pair * (pair + 6) * (pair + 10) * (pair + 12)

    series = (raised + k - 0.5) * jnp.log1p(k / raised) + remainder(raised + k) - remainder(raised)
    return series - k + k * jnp.log(raised / size) - jnp.log(product(a + k) / product(a))
