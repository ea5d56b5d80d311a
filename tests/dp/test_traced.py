"""A result belongs to the model as it was at the call, whatever the model reads."""

import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import playjax as pj
from playjax.analysis.fitting.curves import _Program
from playjax.dp.traced import trace_model

WAGE = 2.0
TABLE = np.array([2.0])


def wage():
    return WAGE


@jax.jit
def jitted_wage(t):
    return WAGE + 0 * t


def branch():
    return WAGE


class Worker(pj.Model):
    """Four periods of work at a wage, or of idling for 1."""

    T: int = 4
    rate: float = 1.0
    source: str = "helper"
    job: object = None

    bonus = 2.0

    def axes(self):
        return {"x": pj.Axis(0, 1)}

    def actions(self, state, t):
        earned = {
            "helper": wage,
            "attribute": lambda: self.bonus,
            "object": lambda: self.job.wage,
            "table": lambda: jnp.asarray(TABLE)[0],
            "jit": lambda: jitted_wage(t),
            "cond": lambda: lax.cond(t > 1, branch, branch),
        }[self.source]()
        return {"work": pj.Action(reward=self.rate * earned), "idle": pj.Action(reward=1)}

    def terminal(self, state):
        return 0.0

    def start(self):
        return {"x": 0}


@pytest.fixture
def cut_wages(monkeypatch):
    job = types.SimpleNamespace(wage=2.0)
    monkeypatch.setitem(globals(), "TABLE", TABLE.copy())

    def cut():
        monkeypatch.setitem(globals(), "WAGE", 0.5)
        monkeypatch.setattr(Worker, "bonus", 0.5)
        job.wage = TABLE[0] = 0.5

    return job, cut


@pytest.mark.parametrize("source", ["helper", "attribute", "object", "table", "jit", "cond"])
def test_an_edit_is_seen_by_the_next_call(source, cut_wages, x64):
    job, cut = cut_wages
    model = Worker(source=source, job=job)
    before, as_fitted = pj.solve(model), _Program(model, {}, [], [])
    assert as_fitted == _Program(model, {}, [], [])
    cut()
    assert (before.value, pj.solve(model).value) == (8, 4)
    assert as_fitted != _Program(model, {}, [], [])


def test_an_earlier_result_keeps_its_model_and_spoils_no_later_one(cut_wages):
    earlier = pj.run(Worker())
    cut_wages[1]()
    assert earlier.policy["work"].all() and earlier.action_values["work"].sel(t=3, x=0) == 2
    later = pj.run(Worker())
    assert later.lifetime["work"] == 0 and not later.policy["work"].any()


def test_a_sweep_sees_an_edit(cut_wages):
    def values():
        return pj.sweep(Worker(), {"rate": [1, 4]}, outputs="value")["value"].values.tolist()

    assert values() == [8, 32]
    cut_wages[1]()
    assert values() == [4, 8]


def test_an_unchanged_model_compiles_nothing_even_if_defined_again(compilations, x64):
    def define(slope):
        @jax.custom_jvp
        def step(x):
            return jnp.round(x)

        step.defjvp(lambda x, dx: (step(*x), slope * dx[0]))

        class Again(Worker):
            def terminal(self, state):
                return jax.nn.relu(step(self.rate)) + lax.cond(self.rate > 0, branch, branch)

        return Again

    assert pj.solve(define(1)()).value == 11
    compilations.clear()
    assert pj.solve(define(1)(rate=2)).value == 20 and not compilations
    one, other = (trace_model(define(slope)(), np.dtype(float)) for slope in (1, 2))
    assert jax.tree.structure(one) != jax.tree.structure(other)


def test_a_sweep_refuses_to_vary_what_shapes_the_grid():
    class Stretched(Worker):
        def axes(self):
            return {"x": pj.Axis(0, self.rate, 3)}

    with pytest.raises(pj.InputError, match="axis cannot depend on a real parameter"):
        pj.sweep(Stretched(), {"rate": [1, 2]})
