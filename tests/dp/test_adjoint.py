"""Derivatives of the smooth model, against finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import playjax as pj
from playjax.dp import totals
from playjax.dp.adjoint import function_of_budget
from playjax.dp.bellman import prepare

from truth import dense, random_models

pytestmark = [pytest.mark.usefixtures("x64"), pytest.mark.slow]
SCANS = dict(age=[0, 2.5, 7, 12, 19], total=[90] * 5, play=[9, 14, 6, 2, 0])


def differences(function, point, step=1e-6):
    def slope(name):
        up, down = (function(point | {name: point[name] * (1 + s)}) for s in (step, -step))
        return np.asarray(up - down)[()] / (2 * step * point[name])

    return {name: slope(name) for name in point}


class Unscaled(random_models.RandomModel):
    """Signed values, with gaps relative to the best."""

    payoff_scale = None


@pytest.mark.parametrize(
    ("family", "seed", "platform"),
    [
        (Unscaled, 0, "cpu"),
        (Unscaled, 0, "gpu"),
        pytest.param(random_models.RandomModel, 1, "cpu", marks=pytest.mark.end_to_end),
        pytest.param(random_models.RandomModel, 9, "gpu", marks=pytest.mark.end_to_end),
    ],
)
def test_gradients_of_random_models_match_differences_of_dense_matrices(
    family, seed, platform, monkeypatch
):
    monkeypatch.setenv("PLAYJAX_PLATFORM", platform)
    point = {"luck": 0.7, "stride": 1.37, "discount": 0.9, "temperature": 0.3}

    def split(point):
        settings = {name: point[name] for name in point if name != "temperature"}
        return family(seed=seed, **settings), point["temperature"]

    def truth(point):
        model, temperature = split(point)
        return dense.solve(random_models.dense(model), temperature)["budget"][1].mean()

    def ours(point):
        model, temperature = split(point)
        return pj.lifetime_share(model, activity="action 1", temperature=temperature)

    slopes, expected = jax.grad(ours)(point), differences(truth, point)
    assert min(map(abs, expected.values())) > 1e-5
    assert slopes == pytest.approx(expected, rel=1e-5)


def test_gradients_pass_through_pruned_windows_and_changes_of_unit(small, monkeypatch):
    monkeypatch.setattr(totals, "LEAST_WORK_TO_PRUNE", 0)
    point = {"s_p": 0.5, "w_z": 0.7, "omega_0": 0.2, "a_start": 2.5, "x_start": 9.3}

    def play(point):  # values fall past 1e-30, so their unit shrinks
        risks = dict.fromkeys(["m_f", "m_p", "m_r"], 0.99)
        return pj.play_fraction(small("3b", A=40, T=35, **risks, **point), temperature=0.01)

    assert pj.solve(small("3b", A=40, T=35, m_f=0.99, m_p=0.99, m_r=0.99)).value < 1e-60
    assert jax.grad(play)(point) == pytest.approx(differences(play, point), rel=1e-4)


def test_grad_jvp_hessian_vmap_and_jit_compose(small):
    def play(rates):
        return pj.play_fraction(small(s_p=rates[0], m_f=rates[1]), temperature=0.01)

    rates, steps = np.array([0.5, 0.05]), 1e-6 * np.eye(2)
    slopes = jax.jit(jax.vmap(jax.grad(play)))(jnp.vstack([rates, rates + steps, rates - steps]))
    assert_allclose(slopes[0], [(play(rates + s) - play(rates - s)) / 2e-6 for s in steps], 1e-5)
    assert_allclose(jax.jvp(play, (rates,), (jnp.array([1.0, 2.0]),))[1], slopes[0] @ np.r_[1, 2])
    assert_allclose(jax.hessian(play)(rates), (slopes[1:3] - slopes[3:]) / 2e-6, rtol=1e-4)


@pytest.mark.parametrize("platform", ["cpu", pytest.param("gpu", marks=pytest.mark.end_to_end)])
@pytest.mark.parametrize("risk", [0.05, 0.99])  # at the second, values and cohort change unit
def test_the_likelihoods_gradient_matches_differences(small, risk, platform, monkeypatch):
    monkeypatch.setenv("PLAYJAX_PLATFORM", platform)
    point = dict(
        s_p=0.5, w_z=0.7, x_start=9.3, safety=1.001 - risk, free_time=0.3, temperature=0.01
    )

    def likelihood(point):
        rates = {name: point[name] for name in ("s_p", "w_z", "x_start")}
        settings = {name: point[name] for name in ("free_time", "temperature")}
        model = small("3b", T=35, m_f=risk, m_p=1 - point["safety"], m_r=risk - 0.002, **rates)
        return pj.log_likelihood(model, SCANS, **settings)

    expected = differences(likelihood, point, 1e-5)
    assert min(map(abs, expected.values())) > 1e-4
    assert jax.grad(likelihood)(point) == pytest.approx(expected, rel=1e-5, abs=1e-7)


@pytest.mark.end_to_end
@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_the_likelihood_has_a_jvp_and_a_hessian_under_vmap(small, platform, monkeypatch):
    monkeypatch.setenv("PLAYJAX_PLATFORM", platform)

    def likelihood(x):
        return pj.log_likelihood(small(s_p=x[0], m_f=x[1]), SCANS, free_time=x[2], temperature=0.01)

    x, steps = np.array([0.5, 0.05, 0.3]), 1e-6 * np.eye(3)
    slopes = jax.jit(jax.vmap(jax.grad(likelihood)))(jnp.vstack([x, x + steps, x - steps]))
    assert_allclose(jax.jvp(likelihood, (x,), (np.ones(3),))[1], slopes[0].sum())
    assert_allclose(jax.hessian(likelihood)(x), (slopes[1:4] - slopes[4:]) / 2e-6, rtol=1e-4)


def test_an_age_curve_has_a_jacobian(small):
    def curve(point):
        model = small("3b", **point)
        return pj.propagate(model, pj.solve(model, temperature=0.01)).conditional_budget["play"]

    point = {"s_p": 0.5, "y_z": 0.6}
    slopes = jax.jacfwd(curve)(point)
    for name, expected in differences(curve, point).items():
        assert np.abs(expected).max() > 0.01
        assert_allclose(slopes[name], expected, rtol=1e-5, atol=1e-8)


def test_gradients_are_finite_at_the_edges(small):
    usual = dict(w_z=0.7, y_z=0.7, s_p=0.5, s_f=0.8, m_f=0.05, m_p=0.004, q=0.0, omega_0=1.0)
    usual |= dict(x_crit=18.0)
    edges = [{name: end} for name in usual if name not in ("q", "x_crit") for end in (0.0, 1.0)]
    edges += [{"x_crit": 31.0}, {"y_z": 0.0, "w_z": 0.0}]  # nobody has any hope
    edges += [{"y_z": tiny, "w_z": 0.0} for tiny in (1e-40, 1e-25, 0.01)]
    slope = jax.jit(jax.grad(lambda point: pj.play_fraction(small(**point), temperature=1e-5)))
    for edge in edges:
        assert np.isfinite(list(slope(usual | edge).values())).all(), edge


class Haven(pj.Model):
    """The cohort halves at each age, and never reaches the safe state x = 2."""

    T: int = pj.size(1200)
    luck: float = 0.4

    def axes(self):
        return {"x": pj.Axis(0, 2)}

    def actions(self, state, t):
        x = state["x"]
        survival = jnp.where(x == 2, 1, 0.5)
        up, down = pj.Event.maybe(self.luck * (x == 0), x=1), pj.Event.maybe(0.5 * (x == 1), x=-1)
        return {
            "play": pj.Action(up, survival=survival, reward=0.2 * x),
            "rest": pj.Action(down, survival=survival, reward=0.15),
        }

    def terminal(self, state):
        return 1.0

    def start(self):
        return {"x": 0}


def test_a_safe_state_that_a_dwindling_cohort_never_reaches_has_no_effect(x64):
    def late_play(luck):
        problem = prepare(Haven(luck=luck), pj.Smooth(0.3), None)
        return function_of_budget(last_play, problem, None)

    def last_play(budget, _):
        return budget[-1, 0]

    difference = (late_play(0.4 + 1e-6) - late_play(0.4 - 1e-6)) / 2e-6
    assert difference != 0 and jax.grad(late_play)(0.4) == pytest.approx(float(difference), 1e-6)
