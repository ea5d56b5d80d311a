import pickle

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import playjax as pj

from truth import dense


def test_labelled_results_match_dense_matrices(small_life):
    truth = dense.solve(dense.play_model(small_life.model))
    q = truth["action_values"]
    tied = (q >= q.max(0) * (1 - 1e-12)) & (q.max(0) > 0)

    assert small_life.values.dims == ("t", "x", "a")
    assert small_life.values.sel(t=0, x=10, a=0) == pytest.approx(truth["value"])
    assert_allclose(small_life.action_values.to_dataarray(), q, rtol=1e-12)
    assert_allclose(small_life.policy.to_dataarray(), truth["policy"])
    assert (small_life.best_actions.to_dataarray() == tied).all()
    lead = np.where(q.max(0) > 0, q.max(0) - np.median(q, 0), np.nan)
    assert_allclose(small_life.lead, lead, atol=1e-14)
    assert_allclose(small_life.distributions["x"], truth["mass"].sum(2), atol=1e-14)
    assert_allclose(small_life.distributions["a"], truth["mass"].sum(1), atol=1e-14)
    conditional = truth["budget"] / truth["budget"].sum(0)
    assert_allclose(small_life.conditional_budget.to_dataarray(), conditional, atol=1e-14)
    on_tie = (truth["mass"][:-1] * (tied.sum(0) > 1)).sum() / 20
    assert on_tie > 0.001 and small_life.tie_share == pytest.approx(on_tie)


def test_a_pickled_run_keeps_its_precision(small):
    life = pj.run(small())
    xr.testing.assert_identical(pickle.loads(pickle.dumps(life)).values, life.values)


def test_a_trailing_slash_names_a_folder(small_life, tmp_path):
    assert small_life.save(f"{tmp_path}/new/") == tmp_path / "new" / "life.nc"


def test_it_prints_its_headline_figures(small_life):
    for text in (repr(small_life), small_life._repr_html_()):
        assert f"{small_life.value:.6g}" in text
        assert f"{small_life.lifetime['play']:.2%}" in text
        assert "ties split equally" in text and "predated" in text


def test_a_users_text_is_not_read_as_html():
    life = pj.run(Coin())
    assert "&lt;b&gt;" in life._repr_html_() and "<b>bet" not in life._repr_html_()


class Coin(pj.Model):
    T: int = pj.size(3)
    heads: float = pj.parameter(0.6)

    def axes(self):
        return {"purse": pj.Axis(0, 4, death_at_low="ruined")}

    def actions(self, state, t):
        toss = pj.Event.one_of([self.heads, 1 - self.heads], purse=[1, -1])
        return {"<b>bet": pj.Action(toss), "wait": pj.Action()}

    def terminal(self, state):
        return state["purse"]

    def start(self):
        return {"purse": 1}


@pytest.mark.parametrize("rule", [pj.SplitTies(1e-9), pj.Priority(["play"]), pj.Smooth(0.01)])
def test_a_saved_run_loads_whole_and_is_solved_again(rule, small, tmp_path):
    life = pj.run(small("3a", c_p="c_f + 1", s_p=1 / 3), rule)
    loaded = pj.load(life.save(tmp_path / "new" / "run.nc"))
    assert loaded.summary() == life.summary() and repr(loaded) == repr(life)
    assert loaded.model.replace(c_f=5).c_p == 6
    for name in ("budget", "no_payoff", "ties", "policy"):
        xr.testing.assert_identical(getattr(loaded, name), getattr(life, name))
    xr.testing.assert_identical(loaded.distributions["a"], life.distributions["a"])


def test_a_users_model_loads_given_its_class_and_is_refused_if_changed(tmp_path):
    class Altered(Coin):
        def terminal(self, state):
            return 2 * state["purse"]

    life = pj.run(Coin(heads=0.7))
    life.save(tmp_path)
    with pytest.raises(pj.InputError, match="model=Coin"):
        pj.load(tmp_path)
    xr.testing.assert_identical(pj.load(tmp_path, Coin).values, life.values)
    xr.testing.assert_identical(pj.load(tmp_path, Coin()).values, life.values)
    with pytest.raises(pj.InputError, match="the model has changed"):
        _ = pj.load(tmp_path, Altered).policy
