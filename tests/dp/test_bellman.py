"""jit, vmap, grad, precision and lowering for a GPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import playjax as pj

from truth import dense

pytestmark = pytest.mark.usefixtures("x64")


def test_a_traced_amount_of_any_size_is_right(small):
    model, costs = small("3a", x_start=28), np.array([-40, 0.5, 3, 14, 17, 27, 100])
    batch = jax.vmap(lambda c: pj.play_fraction(model.replace(c_p=c)))(costs)
    truth = [dense.solve(dense.play_model(model.replace(c_p=c)))["budget"][1].mean() for c in costs]
    assert np.ptp(truth) > 0.1
    assert_allclose(batch, truth, atol=1e-9)


def test_a_batch_of_whole_models_maps(small):
    models = [small(s_p=0.2, tau=3), small(s_p=0.9, w_e=2, x_start=14.5)]
    batch = jax.tree.map(lambda *leaves: jnp.stack(leaves), *models)
    assert_allclose(
        jax.vmap(pj.play_fraction)(batch), list(map(pj.play_fraction, models)), atol=1e-9
    )


def test_a_traced_value_out_of_range_gives_nan(small):
    play = jax.jit(lambda s_p: pj.play_fraction(small(s_p=s_p)))
    assert np.isfinite(play(1.0)) and np.isnan(play(1.2)) and np.isnan(play(np.nan))
    assert np.isnan(jax.jit(lambda q: pj.solve(small(q=q)).value)(400.0))
    assert np.isnan(jax.jit(lambda theta: pj.play_fraction(small(), temperature=theta))(0.0))


@pytest.mark.parametrize(
    "output",
    [
        lambda model: pj.solve(model).value,
        lambda model: pj.play_fraction(model, temperature=0.01),
        lambda model: pj.propagate(model, pj.solve(model, temperature=0.01)).budget["play"][4],
    ],
    ids=["value", "carried", "forward"],
)
def test_gradients_are_total_derivatives(output, small):
    point = {"m_p": 0.004, "s_p": 0.5, "c_p": 2.3}  # m_f_A follows m_p

    def at(changes):
        return output(small(**changes))

    slopes = jax.grad(at)(point)
    for name, value in point.items():
        difference = (at(point | {name: value + 1e-6}) - at(point | {name: value - 1e-6})) / 2e-6
        assert_allclose(slopes[name], difference, rtol=1e-5)


def test_the_gradient_of_the_value_counts_tied_actions_once(small):
    def value(name, m_p):
        return pj.solve(small(name, m_p=m_p)).value

    for name in ("1", "3a"):
        difference = (value(name, 0.004001) - value(name, 0.003999)) / 2e-6
        assert_allclose(jax.grad(value, 1)(name, 0.004), difference, rtol=1e-7)


def test_the_slope_at_the_top_edge_looks_downward(small):
    def value(x_start):
        return pj.solve(small(x_start=x_start)).value

    assert_allclose(jax.grad(value)(30.0), value(30) - value(29), rtol=1e-9)


@pytest.mark.parametrize(
    "output",
    [pj.play_fraction, lambda model: pj.propagate(model, pj.solve(model)).lifetime["play"]],
)
def test_differentiating_an_exact_budget_names_the_remedy(output, small):
    with pytest.raises(ValueError, match="temperature="):
        jax.grad(lambda s_p: output(small(s_p=s_p)))(0.5)


@pytest.mark.filterwarnings("ignore:In float32")
def test_pure_functions_do_not_drop_to_float32_unasked(small):
    exact = pj.solve(small()).value
    with jax.enable_x64(False):
        with pytest.raises(ValueError, match=r"jax_enable_x64.*float32"):
            pj.play_fraction(small())
        rough = pj.solve(small(), dtype="float32").value
    assert rough.dtype == np.float32
    assert float(rough) == pytest.approx(float(exact), rel=1e-5)
    assert pj.play_fraction(small(), dtype="float32").dtype == np.float32


def test_front_doors_refuse_tracers(small):
    with pytest.raises(ValueError, match="cannot run under jit"):
        jax.jit(lambda s_p: pj.run(small(s_p=s_p)).value)(0.5)


def test_every_pass_lowers_for_a_gpu_without_callbacks(small):
    def passes(s_p):
        model = small(s_p=s_p)
        return pj.play_fraction(model), pj.propagate(model, pj.solve(model)).payoff

    program = jax.export.export(jax.jit(passes), platforms=["cuda"])(0.5).mlir_module()
    assert program.count("stablehlo.while") >= 3
    assert "custom_call" not in program


def test_one_solution_serves_other_starts_and_worlds(small):
    solution = pj.solve(small())
    moved = small(x_start=20, a_start=3)
    assert_allclose(pj.propagate(moved, solution).payoff, pj.solve(moved).value, rtol=1e-12)
    changed = small(m_f=0.0001, m_f_A=0.0001)
    assert solution.value < pj.propagate(changed, solution).payoff < pj.solve(changed).value
    with pytest.raises(ValueError, match="then a Solution"):
        pj.propagate(solution, moved)
    with pytest.raises(ValueError, match="differ in their axis"):
        pj.propagate(small(X=31), solution)
