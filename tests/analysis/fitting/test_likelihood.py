import jax
import numpy as np
import pytest
from scipy import special, stats

import playjax as pj

from truth.field_data import scipy_log_likelihood, share, simulate
from truth.formulas import Fading

pytestmark = pytest.mark.slow


def test_the_likelihood_is_scipys_and_is_pure(x64):
    data, settings = simulate(), dict(free_time=0.3, background=0.01, temperature=1)

    def log_likelihood(fading, spread):
        return pj.log_likelihood(Fading(fading=fading), data, overdispersion=spread, **settings)

    spreads = np.array([0.3, 0.005, 1e-5, 0, -0.1])
    found = jax.jit(jax.vmap(log_likelihood, (None, 0)))(0.5, spreads)
    binomial = stats.binom.logpmf(data["play"], 400, share()).sum()
    expected = [*(scipy_log_likelihood(data, spread) for spread in spreads[:3]), binomial, -np.inf]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    value_and_grad = jax.jit(jax.value_and_grad(log_likelihood))
    above, below = (scipy_log_likelihood(data, 0.01, fading=at) for at in (0.50001, 0.49999))
    slope = (above - below) / 2e-5
    assert value_and_grad(0.5, 0.01)[1] == pytest.approx(slope, rel=1e-4)
    assert value_and_grad(3.0, 0.01)[0] == -np.inf


def test_the_groups_likelihoods_add_up(x64):
    table = {"age": [1, 2, 3], "total_s": [100, 200, 900], "play_s": [5, 9, 7], "sex": list("ffm")}
    data = pj.read_observations(table, columns={"group": "sex"})
    every, *each = (pj.log_likelihood(Fading(), data, group=name) for name in (None, "f", "m"))
    assert every == pytest.approx(sum(each)) and max(each) < 0
    with pytest.raises(pj.InputError, match="no group 'x'"):
        pj.log_likelihood(Fading(), data, group="x")


def test_ages_map_to_steps_and_a_class_takes_its_mean(x64):
    def likelihood(age, **options):
        data = pj.read_observations({"age": [age], "total": [1], "play": [1]}, **options)
        return np.exp(
            pj.log_likelihood(Fading(), data, maturity=50, background=1e-6, temperature=1)
        )

    curve = special.expit(1 - 0.5 * np.arange(10))
    assert likelihood(12.5) == pytest.approx(curve[2:4].mean(), 1e-4)
    assert likelihood(50) == pytest.approx(curve[9], 1e-4)
    assert likelihood("J", age_classes={"J": (5, 20)}) == pytest.approx(
        np.trapezoid(curve[1:5]) / 3, 1e-4
    )
