"""Totals on growing windows against the forward pass, which covers every state."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import playjax as pj
from playjax.dp.bellman import prepare
from playjax.dp.totals import reachable_spans


class Wanderer(pj.Model):
    """Big enough to be pruned, along two axes, in both directions and by a fractional step."""

    T: int = pj.size(40)
    u_start: float = pj.parameter(0)
    v_start: float = pj.parameter(0)

    def axes(self):
        return {"u": pj.Axis(0, 199), "v": pj.Axis(0, 139)}

    def actions(self, state, t):
        wind = pj.Event.maybe(0.3, u=-1)
        ripple = (state["u"] * 0.37 + state["v"] * 0.21) % 1
        return {
            "east": pj.Action(wind, pj.Event.maybe(0.9, u=2), reward=ripple),
            "north": pj.Action(wind, pj.Event.one_of([0.6, 0.4], v=[1.5, -1]), reward=1 - ripple),
        }

    def terminal(self, state):
        return state["u"] / 50

    def start(self):
        return {"u": self.u_start, "v": self.v_start}


@pytest.mark.parametrize("start", [(0, 0), (100.5, 70.25), (199, 139), (190, 3)])
def test_pruning_changes_no_total(start, x64):
    model = Wanderer(u_start=start[0], v_start=start[1])
    spans = reachable_spans(prepare(model, pj.SplitTies(), None))
    assert len(spans) > 1 and np.prod(spans[0].window.shape) < 200 * 140 / 3

    forward = pj.propagate(model, pj.solve(model)).lifetime["east"]
    assert 0.001 < forward < 0.999
    assert_allclose(pj.lifetime_share(model, activity="east"), forward, atol=1e-12)


@pytest.mark.optimised
def test_a_traced_start_moves_the_window(x64):
    model = pj.paper_model("1")
    solution = pj.solve(model)
    play = jax.jit(lambda a: pj.play_fraction(model.replace(a_start=a)))
    for ability in (30.5, 80.0, 100.0):
        forward = pj.propagate(model.replace(a_start=ability), solution).lifetime["play"]
        assert_allclose(play(ability), forward, atol=1e-9)


class Frail(pj.Model):
    """Almost sure to die at each of many ages. Resting is safer at odd ones."""

    T: int = pj.size(600)
    prize: float = pj.parameter(0)

    def axes(self):
        return {"x": pj.Axis(0, 3)}

    def actions(self, state, t):
        rest = pj.Action(survival=0.01 + 0.02 * (t % 2), reward=self.prize * (t == 301))
        return {"work": pj.Action(survival=0.02), "rest": rest}

    def terminal(self, state):
        return 1.0

    def start(self):
        return {"x": 1}


def test_a_long_life_on_a_tiny_grid_does_not_underflow():
    found = pj.sweep(Frail(), {"prize": [0, 1]}, outputs=["log_value", "rest"])
    pair = np.log(0.02 * 0.03)
    assert_allclose(found["log_value"], [300 * pair, 150 * pair + np.log(0.02)], rtol=1e-12)
    assert_allclose(found["rest"], 0.02 / (1 - 0.02 * 0.03) / 600, rtol=1e-12)


class HarshEnd(pj.Model):
    T: int = pj.size(512)

    zero_is_hopeless = True

    def axes(self):
        return {"x": pj.Axis(0, 1)}

    def actions(self, state, t):
        return {"wait": pj.Action(survival=jnp.where(t >= 480, 1e-3, 1))}

    def terminal(self, state):
        return 1.0

    def start(self):
        return {"x": 0}


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_values_that_fall_fast_do_not_underflow_in_float32(platform, monkeypatch):
    monkeypatch.setenv("PLAYJAX_PLATFORM", platform)
    with pytest.warns(UserWarning, match="float32"):
        share = pj.lifetime_share(HarshEnd(), activity="wait", dtype="float32")
    assert share == pytest.approx((480 + 1 / 0.999) / 512, 1e-5)
