import sys

import pytest
from numpy.testing import assert_allclose

import playjax as pj

from truth.hunter import Hunter


def assert_same(life, expected):
    assert_allclose(life.value, expected.value, rtol=1e-12)
    for name, share in expected.budget.items():
        assert_allclose(life.budget[name], share, atol=1e-9)


def test_a_slider_gives_that_run_and_compiles_nothing(small, compilations):
    """Whole, fractional and long moves each have a program of their own in `run`."""
    model = small("1", c_p="c_f + 1")
    explorer = pj.explore(model, {"c_f": (0, 25), "s_p": None, "m_p": None, "x_start": None})
    compilations.clear()
    changes, seen, pictures = {}, [], {explorer._figure.value.hex()}
    for name, value in [("s_p", 0.9), ("c_f", 1.5), ("m_p", 1e-3), ("x_start", 29), ("c_f", 20)]:
        explorer.sliders[name].value = changes[name] = value
        seen.append((explorer.life, dict(changes)))
        pictures.add(explorer._figure.value.hex())
    assert not compilations and len(pictures) == 6
    for life, settings in seen[:2] + seen[-1:]:
        assert_same(life, pj.run(model.replace(**settings)))
    assert explorer.life.model.c_p == 21
    explorer.sliders["m_p"].value = 10**-2.53  # as a slider on a log scale gives
    assert explorer.life.model.m_p == 0.00295


def test_a_users_model_gets_a_slider_for_each_number(compilations):
    class Bird(pj.Model):
        T: int = pj.size(4)
        risk: float = pj.parameter(0.1, "<b>risk</b>", low=0, high=0.5)
        meal: float = 1.5
        unused: float = 1.0
        debt: float = pj.parameter(-2, high=-1)
        food: float = pj.parameter([1, 2])

        def axes(self):
            return {"fat": pj.Axis(0, 6)}

        def actions(self, state, t):
            meal = pj.Event.maybe(0.5, fat=self.meal * self.food[1])
            return {"feed": pj.Action(meal, survival=1 - self.risk), "rest": pj.Action()}

        def terminal(self, state):
            return state["fat"] - self.debt

        def start(self):
            return {"fat": 1}

    explorer = pj.explore(Bird())
    ends = {name: (each.min, each.value, each.max) for name, each in explorer.sliders.items()}
    assert ends == {"risk": (0, 0.1, 0.5), "meal": (0, 1.5, 3), "debt": (-4, -2, -1)}
    assert "application/vnd.jupyter.widget-view+json" in explorer._repr_mimebundle_()
    entries = pj.explore(Bird(), ["food"], prevent={"feed": (0, 1)}, evolved_in={"risk": 0.4})
    compilations.clear()
    entries.sliders["food[1]"].value = 0.3
    assert not compilations
    expected = pj.run(Bird(food=[1, 0.3]), prevent={"feed": (0, 1)}, evolved_in={"risk": 0.4})
    assert_same(entries.life, expected)


def test_levels_and_cues_compile_nothing_either(compilations):
    explorer = pj.explore(Hunter())
    compilations.clear()
    name, slider = next(iter(explorer.sliders.items()))
    slider.value *= 0.9
    assert not compilations
    assert_same(explorer.life, pj.run(Hunter().replace(**{name: slider.value})))


def test_values_that_cannot_be_run_hide_the_old_figure(monkeypatch):
    explorer = pj.explore(pj.load_model("forager", T=3), ["switching[0,0]"])
    slider = explorer.sliders["switching[0,0]"]
    usual, slider.value = slider.value, 0.5
    assert explorer.life is None and explorer._figure.layout.display == "none"
    assert "sum to" in explorer._summary.value
    slider.value = usual
    assert explorer.life.value > 0 and explorer._figure.layout.display is None
    monkeypatch.setattr(explorer, "_run", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        slider.value = 0.4
    assert explorer.life is None and explorer._figure.layout.visibility == "hidden"


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        (["m_p", "m_f_A"], "m_f_A follows m_p"),
        (["T"], "T is a size"),
        (["decay"], "decay is off"),
        (["s_q"], "no parameter 's_q'"),
        ({"s_p": (0, 2)}, "narrow the ranges"),
        ([], "0 sliders"),
        (3, "Give the ranges by name"),
    ],
)
def test_bad_sliders_are_refused(small, ranges, message):
    with pytest.raises(pj.InputError, match=message):
        pj.explore(small(), ranges)


def test_without_ipywidgets_it_says_what_to_install(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(pj.InputError, match=r"\[notebooks\]"):
        pj.explore(small())
