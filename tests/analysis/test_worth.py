import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import playjax as pj

from truth import dense, random_models
from truth.populations import Breeder, banned, live
from truth.random_models import RandomModel

SAMPLE = Path(__file__).parents[1] / "samples" / "worth-format-1.nc"


def assert_matches_a_ban_at_each_age(found, problem, action, temperature=None, births=None):
    def value(*world):
        return live(*world, temperature, births=births, old_births=births)["value"]

    ages, whole = range(len(problem.survival)), value(problem, None)
    assert_allclose(
        found.selection, 1 - value(banned(problem, action, 0, None), None) / whole, 1e-9
    )
    costs = [1 - value(banned(problem, action, t, t + 1), problem) / whole for t in ages]
    assert_allclose(found.by_age, costs, atol=1e-11)
    assert np.abs(costs).max() > 1e-4


@pytest.fixture(scope="module")
def play(small):
    return pj.worth(small())


def test_the_play_model(play):
    assert_matches_a_ban_at_each_age(play, dense.play_model(play.model), 1)
    assert play.peak_age == play.by_age.values.argmax() and not play.notices


@pytest.mark.parametrize(("seed", "temperature"), [(1, None), (4, 0.3)])
def test_random_models(seed, temperature):
    model = RandomModel(seed=seed)
    found = pj.worth(model, "action 1", temperature=temperature)
    assert_matches_a_ban_at_each_age(found, random_models.dense(model), 1, temperature)
    assert any("negative" in text for text in found.notices) == (found.value < 0)


def test_a_ban_falls_on_the_young_too():
    problem, births = (model := Breeder(T=3, discount=0.9)).dense()
    assert_matches_a_ban_at_each_age(pj.worth(model, "breed"), problem, 1, births=births)


class Chore(pj.Model):
    """It must work once, at any age, and the values are too small for a float."""

    T: int = pj.size(3)
    survival: float = 1e-150

    zero_is_hopeless = True

    def axes(self):
        return {"done": pj.Axis(0, 1, limit_at_high=True)}

    def actions(self, state, t):
        work = pj.Action(pj.Event.always(done=1), survival=self.survival)
        return {"work": work, "idle": pj.Action(survival=self.survival)}

    def terminal(self, state):
        return 1 + 3 * state["done"]

    def start(self):
        return {"done": 0}


def test_ties_leave_the_curve_open():
    found = pj.worth(Chore(survival=1e-9), "work")
    assert found.selection == pytest.approx(0.75) and found.depends_on_ties
    assert_allclose(found.table.to_dataarray()[:, -1], [0.75 / 4, 0, 0.75])
    assert "Ties leave" in found.notices[0]


def test_values_too_small_for_a_float_keep_their_ratios():
    found = pj.worth(Chore(T=48, survival=1e-9), "work")
    assert found.value == 0 and found.selection == pytest.approx(0.75)
    assert found.table["ties_against"][-1] == pytest.approx(0.75)


def test_the_command_writes_what_load_reads(playjax, small_flags, play, tmp_path):
    code, out, _ = playjax("worth", "1", *small_flags, "--json", "--out", tmp_path)
    assert code == 0 and json.loads(out) == play.summary() == pj.load_worth(tmp_path).summary()
    assert_allclose(pd.read_csv(tmp_path / "by_age.csv")["by_age"], play.by_age)
    assert (tmp_path / "figure.png").exists() and "Selection" in play._repr_html_()


def test_format_1_opens_whole(play):
    stored = pj.load_worth(SAMPLE)
    assert stored.model == play.model and stored.selection == pytest.approx(play.selection)
    assert_allclose(stored.table.to_dataarray(), play.table.to_dataarray(), atol=1e-12)


@pytest.mark.parametrize(
    ("model", "activity", "cause"),
    [
        (Chore(), None, "Name the activity"),
        (Chore(), "wrok", "Did you mean 'work'"),
        (Chore(survival=0.0), "work", "payoff from this start is 0"),
        (RandomModel(seed=1), "action 0", "No action is allowed"),
    ],
)
def test_what_has_no_worth_is_refused(model, activity, cause):
    with pytest.raises(pj.InputError, match=cause):
        pj.worth(model, activity)
