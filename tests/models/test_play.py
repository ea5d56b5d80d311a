"""The play model against reference values, the paper's equations and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import playjax as pj

from truth import dense

# From an independent NumPy implementation: value, the lifetime budget, and the bounds on play.
REFERENCE = {
    "1": (0.834189061897, [0.488553, 0.328694, 0.094313, 0.088441], [0.328694, 0.328694]),
    "2": (0.792376256401, [0.494643, 0.082819, 0.322520, 0.100018], [0.082819, 0.082819]),
    "3a": (0.321482253346, [0.532591, 0.347659, 0.001465, 0.118284], [0.315495, 0.354690]),
    "3b": (0.731920835846, [0.434688, 0.203109, 0.237748, 0.124455], [0.196436, 0.204131]),
}

EDGES = [
    dict(c_r=-1),
    dict(c_p=14),
    dict(w_e=10, y_e=10),
    dict(c_p=1e300, w_e=16),
    dict(w_e=45, c_p=50, c_f=44),
    dict(tau=20),
    dict(tau=-1),
    dict(x_crit=30),
    dict(x_crit=0, q=1.5),
    dict(y_z=1, y_z_A=1, w_z=1, s_f=1, s_p=1),
    dict(y_z=0.3, y_z_A=0, w_z=0, s_f=0, s_p=0),
    dict(m_f=0, m_p=0, m_r=0),
    dict(m_f=0.1, m_f_A=1, m_r=1),
    dict(y_z=0, y_z_A=0, w_z=0),
    dict(x_start=0),
    dict(x_start=30, a_start=8),
    dict(x_start=0.25, a_start=2.5, tau=3.5),
    dict(w_e=0.3, y_e=2.7, c_f=1, c_p=0.3),
]


def random_settings(seed):
    rng = np.random.default_rng(seed)
    draw = rng.uniform if seed % 3 == 2 else rng.integers
    ranges = dict(tau=(0, 25), w_e=(0, 6), y_e=(2, 10), c_f=(0, 4), c_p=(0, 6), c_r=(-1, 3))
    ranges |= dict(x_crit=(1, 30), x_start=(1, 30), a_start=(0, 8))
    chances = ["w_z", "y_z", "y_z_A", "s_f", "s_p", "omega_0", "omega_A"]
    return (
        {name: draw(*ends) for name, ends in ranges.items()}
        | {name: rng.uniform() for name in chances}
        | {name: rng.uniform(0, 0.1) for name in ("m_f", "m_f_A", "m_p", "m_r")}
        | {"q": rng.uniform(0, 2) * (seed % 2)}
    )


@pytest.mark.optimised
@pytest.mark.parametrize("name", REFERENCE)
def test_presets_give_the_reference_values(name, x64):
    value, lifetime, bounds = REFERENCE[name]
    model = pj.paper_model(name)
    life = pj.run(model)
    assert life.value == pytest.approx(value, abs=1e-12)
    assert list(life.lifetime) == ["forage", "play", "rest", "no_payoff"]
    assert_allclose(list(life.lifetime.values()), lifetime, atol=2e-6)
    assert_allclose(pj.play_bounds(model), bounds, atol=2e-6)
    assert_allclose(pj.play_fraction(model), lifetime[1], atol=2e-6)
    assert_allclose(life.budget.to_dataarray().sum("variable"), 1, rtol=1e-13)
    assert any("timing of play" in text for text in life.notices) == name.startswith("3")


@pytest.mark.parametrize("settings", EDGES + [random_settings(seed) for seed in range(15)])
def test_edges_and_random_models_match_the_papers_equations(settings, small, x64):
    model = small("3b", **settings)
    truth = dense.solve(dense.play_model(model))
    solution = pj.solve(model)
    cohort = pj.propagate(model, solution)

    assert_allclose(solution.values(), truth["values"], rtol=1e-9)
    assert_allclose([cohort.budget[n] for n in solution.actions], truth["budget"], atol=1e-6)
    assert_allclose(cohort.losses["predated"], truth["killed"], atol=1e-6)
    for distribution in cohort.distributions.values():
        assert_allclose(distribution.sum(1) + sum(cohort.losses.values()), 1, rtol=1e-13)
    assert_allclose([cohort.payoff, solution.value], truth["value"], rtol=1e-9)
    assert_allclose(pj.play_fraction(model), cohort.lifetime["play"], atol=1e-9)


def test_an_animal_with_enough_reserves_just_rests(small):
    life = pj.run(small(x_start=30, x_crit=10))
    assert life.value == pytest.approx(0.998**20, rel=1e-13)
    assert_allclose(life.budget["rest"], 0.998 ** np.arange(20), rtol=1e-13)
    assert life.fate == pytest.approx({"predated": 1 - 0.998**20, "starved": 0, "hopeless": 0})


@pytest.mark.parametrize(("x_start", "cause"), [(2, "starved"), (3, "hopeless")])
def test_a_failed_gamble_is_put_down_to_its_cause(x_start, cause, small):
    # Only twenty meals in a row are enough, and the first miss costs 2.
    settings = dict(w_z=0, y_e=3, y_z=0.5, x_start=x_start, x_crit=x_start + 20, m_f=0.1)
    life = pj.run(small("3b", **settings))
    expected = {"predated": 0.1, "starved": 0, "hopeless": 0} | {cause: 0.45}
    assert {name: float(share[1]) for name, share in life.no_payoff.items()} == pytest.approx(
        expected
    )


def test_benefits_follow_their_base_rates_until_set():
    assert pj.paper_model("1").replace(m_p=0.001).m_f_A == 0.001
    assert pj.paper_model("2", m_f=0.03).m_f_A == 0.03
    assert pj.paper_model("2", y_z=0.2).y_z_A == 0.9
    assert pj.paper_model("3a", y_z=0.2).y_z_A == 0.2
    assert pj.paper_model("1", m_f_A=0.002).replace(m_p=0.001).m_f_A == 0.002


def test_a_title_names_what_was_changed():
    assert pj.paper_model(1).title() == "Model 1"
    model = pj.paper_model("3B", s_f=0.3, c_p="c_f+1")
    assert model.title() == "Model 3b with c_p = c_f + 1, s_f = 0.3"
