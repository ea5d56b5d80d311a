"""Animals, several activities, covariates and rivals, against SciPy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import playjax as pj
from playjax.analysis.fitting.diagnostics import diagnose_data
from playjax.analysis.fitting.fit_data import read_fit_data
from playjax.analysis.fitting.predictions import Predictive

from truth.field_data import STEPS, repeated_animals, share
from truth.formulas import Fading

pytestmark = pytest.mark.slow

SETTINGS = dict(free_time=0.3, background=0.01, temperature=1)
SAMPLE = Path(__file__).parents[2] / "samples" / "fit-format-2.json"


def marginal(data, typical, overdispersion, animal_sd):
    size, effects, total = 1 / overdispersion - 1, np.linspace(-9, 9, 3001)[:, None], 0
    for _, rows in data.assign(typical=typical).groupby("animal"):
        p = special.expit(special.logit(rows["typical"].to_numpy()) + animal_sd * effects)
        heights = stats.betabinom.logpmf(rows["play"], rows["total"], size * p, size * (1 - p)).sum(
            1
        )
        density = np.exp(heights - heights.max()) * stats.norm.pdf(effects[:, 0])
        total += heights.max() + np.log(integrate.trapezoid(density, effects[:, 0]))
    return total


@pytest.fixture(scope="module")
def animals():
    return repeated_animals()


@pytest.fixture(scope="module")
def with_animals(fit, animals):
    return fit(animals, starts=1)


@pytest.mark.parametrize(("overdispersion", "animal_sd"), [(0.005, 0.5), (1e-6, 2.0), (0.2, 1.0)])
def test_animals_effects_are_integrated_out(overdispersion, animal_sd, animals, x64):
    spread = dict(overdispersion=overdispersion, animal_sd=animal_sd)
    found = pj.log_likelihood(Fading(), animals, **SETTINGS, **spread)
    assert found == pytest.approx(marginal(animals, share(), **spread), abs=1e-3)
    with pytest.raises(pj.InputError, match="Give animal_sd"):
        pj.log_likelihood(Fading(), animals)


def test_repeated_animals_get_an_effect_by_default(fit, animals, with_animals):
    best = with_animals.table["estimate"]
    typical = share(**best[["fading", "free_time", "background"]])
    expected = marginal(animals, typical, best["overdispersion"], best["animal_sd"])
    assert with_animals.log_likelihood == pytest.approx(expected, abs=1e-3)
    assert (
        0 < with_animals.table["low"]["animal_sd"] < 0.5 < with_animals.table["high"]["animal_sd"]
    )
    apart = fit(animals, starts=1, random=False, intervals=False)
    assert "animal_sd" not in apart.table.index and apart.aic > with_animals.aic + 10


def test_a_simulation_has_the_fits_design_and_spread(with_animals, animals):
    sets = [with_animals.simulate(seed).rows for seed in range(200)]
    assert sets[0][["age", "total", "animal"]].equals(with_animals.rows[["age", "total", "animal"]])
    shares = np.array([rows["play"] / rows["total"] for rows in sets])
    residuals = (with_animals.rows["observed"] - shares.mean(0)) / shares.std(0)
    assert_allclose(residuals, with_animals.rows["residual"], rtol=0.2, atol=0.25)
    same = np.equal.outer(*[animals["animal"].to_numpy()] * 2)
    alike = np.corrcoef(shares.T)
    assert alike[same].mean() > 0.3 > 10 * abs(alike[~same].mean())
    band = with_animals.curve.loc[STEPS, ["low", "high"]].to_numpy()
    assert 0.93 < ((band[:, 0] <= shares) & (shares <= band[:, 1])).mean() < 0.98


def test_format_2_opens_whole_and_is_drawn(with_animals, tmp_path):
    stored = pj.load_fit(SAMPLE)
    pd.testing.assert_frame_equal(stored.table, with_animals.table, rtol=0.05, atol=1e-3)
    assert stored.rivals == pytest.approx(with_animals.rivals, abs=0.01)
    assert len(stored.simulate(0).rows) == 60
    titles = [ax.get_title("left") for ax in stored.plot_checks(tmp_path / "a.png").axes]
    assert titles == ["(a) The fit to play", "(b) Residuals by age", "(c) By animal"]


class Three(Fading):
    def actions(self, state, t):
        return super().actions(state, t) | {"forage": pj.Action(reward=0.1 * t)}


def three_activities(fading=0.5):
    budget = special.softmax([1 - fading * STEPS, 0.1 * STEPS, 0 * STEPS], axis=0)[:2].T
    typical = np.array([0.01, 0.1]) + 0.89 * 0.3 * budget
    return np.column_stack([typical, 1 - typical.sum(1)])


@pytest.fixture(scope="module")
def budgets():
    rng = np.random.default_rng(0)
    counts = np.array([rng.multinomial(400, rng.dirichlet(199 * p)) for p in three_activities()])
    return pd.DataFrame({"age": STEPS, "total": 400, "play": counts[:, 0], "forage": counts[:, 1]})


def test_several_activities_are_dirichlet_multinomial(budgets, x64):
    counts = budgets[["play", "forage"]].assign(rest=400 - budgets["play"] - budgets["forage"])
    expected = stats.dirichlet_multinomial.logpmf(counts, 199 * three_activities(), 400).sum()
    for order, background in (["play", "forage"], [0.01, 0.1]), (["forage", "play"], [0.1, 0.01]):
        settings = SETTINGS | dict(background=background, overdispersion=0.005, activity=order)
        assert pj.log_likelihood(Three(), budgets, **settings) == pytest.approx(expected, abs=1e-5)


def test_a_fit_to_several_activities(budgets):
    options = dict(temperature=1, maturity=10, starts=1, activity=["play", "forage"])
    found = pj.fit(Three(), budgets, "fading", **options)
    for name, truth in {"fading": 0.5, "background_forage": 0.1, "free_time": 0.3}.items():
        assert found.table["low"][name] < truth < found.table["high"][name] < 2 * truth
    assert found.rows["activity"].value_counts().to_dict() == {"play": 60, "forage": 60}
    assert 0.7 < found.rows["residual"].std() < 1.3 and len(found.simulate().rows) == 60
    with pytest.raises(pj.InputError, match="add up to more than"):
        pj.fit(Three(), budgets.assign(forage=399), **options)


def test_the_moments_of_several_activities_are_those_of_simulations():
    one = np.ones(1)
    model = Predictive(
        np.array([[0.2, 0.3]]), 50 * one, 0.1 * one, np.array([[0.5, 1]]), np.zeros(1, int)
    )
    shares = model.simulate(np.random.default_rng(0), 100_000) / 50
    assert_allclose(model.moments(), (shares.mean(0), shares.var(0)), rtol=0.02)


def test_the_rivals_are_regressions(fitted, data):
    def best(basis):
        def loss(x):
            p, size = special.expit(basis @ x[1:]), np.exp(x[0])
            return -stats.betabinom.logpmf(data["play"], 400, size * p, size * (1 - p)).sum()

        found = optimize.minimize(loss, [4, -3, *[0] * (basis.shape[1] - 1)])
        return 2 * found.fun + 2 * len(found.x)

    x = STEPS / 9
    cubes = [(np.maximum(x - knot, 0) ** 3) / (1 - knot) for knot in (0, 1 / 3, 2 / 3)]
    basis = np.column_stack([0 * x + 1, x, cubes[0] - cubes[2], cubes[1] - cubes[2]])
    expected = {
        "constant": best(basis[:, :1]),
        "logistic": best(basis[:, :2]),
        "spline": best(basis),
    }
    assert fitted.rivals == pytest.approx(expected, abs=0.01)


def test_a_model_that_explains_no_more_than_a_line_says_so(fit, data):
    line = data.assign(play=np.round(400 * special.expit(-1 - 0.3 * STEPS)) + np.arange(60) // 10)
    assert "explains no more than a" in fit(line, starts=1, intervals=False).notices[0]


@pytest.mark.parametrize("name", ["fading", "free_time"])
def test_a_covariate_is_recovered_with_few_solves(name, fit):
    rng, steps = np.random.default_rng(1), np.tile(STEPS, 3)
    rain = rng.normal(800, 200, len(steps))
    link = special.expit(-1 + 0.6 * (rain - rain.mean()) / rain.std())
    p = share(steps=steps, **{name: link * (2 if name == "fading" else 1)})
    data = {"age": steps, "total": 400, "play": rng.binomial(400, p), "rain": rain}
    found = fit(data, (), covariates={name: "rain"}, starts=1, intervals=False)
    assert found.table["estimate"][f"{name}:rain"] == pytest.approx(0.6, abs=0.08)
    if name == "fading":
        exact = np.array([found.estimates(at={"rain": x})["fading"] for x in rain])
        exact = share(
            steps=steps, fading=exact, **found.table["estimate"][["free_time", "background"]]
        )
        error = np.abs(exact - found.rows["fitted"]).max()
        assert 0.6 * error < found.summary()["interpolation_error"] < 1.1 * error


@pytest.mark.parametrize(
    ("rain", "message"),
    [
        (["1", "wet", "3", "dry"], "'rain' is text in rows 3, 5"),
        (["1", "", "NA", "4"], "'rain' is missing in rows 3 to 4"),
        (["2"] * 4, "rain is 2 in every row"),
    ],
)
def test_a_bad_covariate_exits_2(rain, message, playjax, small_flags, tmp_path):
    rows = pd.DataFrame({"age": [1, 2, 3, 4], "total": 10, "play": 2, "rain": rain})
    rows.to_csv(tmp_path / "d.csv", index=False)
    code, _, err = playjax("fit", 1, tmp_path / "d.csv", *small_flags, "--covariate", "y_z=rain")
    assert code == 2 and message in err


@pytest.mark.end_to_end
def test_groups_live_in_different_worlds_under_one_policy(small):
    model, lived = small(), {"wet": 0.9, "dry": 0.4}
    lives = [
        pj.run(model.replace(w_z=x), evolved_in=model, temperature=0.01) for x in lived.values()
    ]
    play = np.hstack([life.conditional_budget["play"] for life in lives])
    data = {"age": np.tile(range(20), 2), "group": np.repeat(list(lived), 20), "total": 10**5}
    data["play"] = np.round(1e5 * (0.01 + 0.99 * 0.3 * play))
    found = pj.fit(model, data, lived=["w_z"], temperature=0.01, starts=1, intervals=False)
    assert {k: found.estimates(k)["w_z"] for k in lived} == pytest.approx(lived, abs=0.005)


@pytest.mark.parametrize("header", ["animal", "ID", "Individual", "focal", "Subject"])
def test_the_animals_column_is_found_by_its_header(header):
    table = {"age": [1, 2, 3], "total": [9] * 3, "play": [1, 2, 3], header: ["a", "b", "A"]}
    assert pj.read_observations(table).rows["animal"].tolist() == ["a", "b", "a"]
    with pytest.raises(pj.InputError, match="column for animal could be"):
        pj.read_observations(table | {"infant": ["x", "x", "y"]})
    assert "animal" in pj.read_observations(table | {"infant": [7, 8, 7]}).rows


def test_a_row_that_lacks_a_later_activity_is_left_out(budgets, x64):
    counts = budgets[["play", "forage"]].assign(rest=400 - budgets["play"] - budgets["forage"])
    expected = stats.dirichlet_multinomial.logpmf(counts, 199 * three_activities(), 400)[2:].sum()
    blank = budgets.assign(forage=budgets["forage"].where(budgets.index > 1))
    settings = SETTINGS | dict(background=[0.01, 0.1], overdispersion=0.005)
    found = pj.log_likelihood(Three(), blank, activity=["play", "forage"], **settings)
    assert found == pytest.approx(expected, abs=1e-5)
    notices = diagnose_data(read_fit_data(Three(), blank, ["play", "forage"], 10), True)
    assert list(notices) == ["Dropped 2 rows: forage is missing."]


@pytest.mark.parametrize("columns", [None, {"group": "group"}])
def test_animals_numbered_alike_in_two_troops_stay_apart(columns, fit, animals, with_animals):
    alike = animals.assign(animal=animals["animal"] % 6, group=animals["animal"] // 6)
    found = fit(pj.read_observations(alike, columns=columns), starts=1, intervals=False)
    assert found.log_likelihood == pytest.approx(with_animals.log_likelihood, abs=0.01)
    for rows in found.rows, found.simulate().rows:
        assert pd.factorize(rows["animal"])[0].tolist() == animals["animal"].tolist()
    assert "independent" not in repr(found)


def test_estimates_and_comparisons_say_what_they_need(with_animals):
    stored = with_animals.summary()
    entry, about = stored["parameters"]["fading"], {"column": "rain", "mean": 800, "sd": 100}
    slope = entry | {"name": "fading:rain", "estimate": np.log(3)}
    stored["parameters"] = {"fading": entry | {"estimate": 1.0, "group": "a"}, "fading:rain": slope}
    found = pj.Fit(stored | {"covariates": {"fading": about | {"range": [0, 2, "linear"]}}})
    assert found.estimates("a", at={"rain": "900"}) == pytest.approx({"fading": 1.5})
    with pytest.raises(pj.InputError, match=r"as in estimates\('a'\)"):
        found.estimates()
    with pytest.raises(pj.InputError, match=r"read them once.*covariates="):
        pj.compare([with_animals, pj.Fit(stored | {"data_digest": ""})])
