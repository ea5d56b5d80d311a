import functools
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import playjax as pj

from truth.dense import spread
from truth.populations import Breeder, projection

SAMPLE = Path(__file__).parents[1] / "samples" / "stationary-format-1.nc"


def leading(matrices):
    """Growth in each period, and the stable population at the first, over a cycle's matrices."""
    values, vectors = np.linalg.eig(functools.reduce(np.matmul, matrices).T)
    vector = vectors[:, values.real.argmax()].real
    return values.real.max() ** (1 / len(matrices)), vector / vector.sum()


def assert_is_the_eigenvector(found, by_action):
    policy = found.policy.to_dataarray().values.swapaxes(0, 1).reshape(by_action.shape[:3])
    matrices = np.einsum("tks,tksn->tsn", policy, by_action)
    growth, population = leading(matrices)
    assert_allclose(found.growth_rate, growth, 1e-9)
    for t, matrix in enumerate(matrices):
        acting = policy[t] * population / (policy[t] * population).sum()
        assert_allclose(found.distribution[t].values.ravel(), acting.sum(0), atol=1e-9)
        assert_allclose(found.budget.to_dataarray()[:, t], acting.sum(1), atol=1e-9)
        population = population @ matrix


@pytest.mark.parametrize(("fertility", "discount"), [(0.9, 1), (0.2, 0.5), (3, 1)])
def test_no_policy_grows_faster(fertility, discount):
    problem, births = (model := Breeder(fertility=fertility, discount=discount)).dense()
    found = pj.stationary(model)
    by_action = np.array([projection(problem, t, births) * problem.alive[:, None] for t in (0, 1)])
    assert found.status == "converged" and not found.notices
    assert_is_the_eigenvector(found, by_action)
    living = np.flatnonzero(problem.alive)
    rates = [
        leading([by_action[t, actions[t], living][:, living] for t in (0, 1)])[0]
        for actions in np.reshape(list(itertools.product((0, 1), repeat=8)), (-1, 2, 4))
    ]
    assert_allclose(max(rates), found.growth_rate, 1e-9)
    assert min(rates) < 0.9 * max(rates)


class Biennial(pj.Model):
    """Grows, seeds and dies: λ² = 0.5 · seeds. Alone, a cohort would cycle for ever."""

    T: int = pj.size(1)
    seeds: float = 8.0
    pay: float = 0.0
    born: float = 0.0

    def axes(self):
        return {"age": pj.Axis(0, 1)}

    def actions(self, state, t):
        birth = dict(offspring=self.seeds, born={"age": self.born}, reward=self.pay)
        return {
            "grow": pj.Action(pj.Event.always(age=1), survival=0.5, allowed=state["age"] == 0),
            "seed": pj.Action(allowed=state["age"] == 1, ends="seeded", **birth),
        }

    def terminal(self, state):
        return 0.0

    def start(self):
        return {"age": 0}


def test_a_population_that_cycles_still_has_its_eigenvector():
    found = pj.stationary(Biennial())
    assert found.growth_rate == pytest.approx(2) and found.status == "converged"
    assert_allclose([found.distribution[0], found.values], [[0.8, 0.2], [0.25, 1]])


class Salmon(Biennial):
    """Spawns once: one young at age 1, or three at age 2."""

    def axes(self):
        return {"age": pj.Axis(0, 2)}

    def actions(self, state, t):
        age = state["age"]
        return {
            "wait": pj.Action(pj.Event.always(age=1), survival=0.8, allowed=age < 2),
            "spawn": pj.Action(
                allowed=age > 0, ends="spent", offspring=2 * age - 1, born={"age": 0}
            ),
        }


def test_breeding_at_one_age_makes_no_false_ties():
    found, growth = pj.stationary(Salmon()), (3 * 0.8**2) ** (1 / 3)
    survivors = (0.8 / growth) ** np.arange(3)
    assert found.growth_rate == pytest.approx(growth, 1e-10)
    assert found.policy["spawn"].values.tolist() == [[0, 0, 1]]
    assert_allclose(
        [found.values, found.distribution[0]], [survivors[::-1], survivors / survivors.sum()]
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (dict(born=2.0), "newborn's age is 2 at age = 1 and t = 0, which is off the grid"),
        (dict(seeds=-1.0), "offspring is -1"),
        (dict(pay=1.0), "both rewards and offspring"),
    ],
)
def test_a_bad_birth_is_refused(settings, cause):
    with pytest.raises(pj.InputError, match=cause):
        pj.stationary(Biennial(**settings))


def test_the_slopes_in_a_birth_equal_differences():
    slopes = pj.gradient(Breeder(), ["fertility", "newborn"], output="value", temperature=0.1)
    for name in slopes:
        at = getattr(Breeder(), name) + np.array([-1e-6, 1e-6])
        below, above = (pj.run(Breeder(**{name: x}), temperature=0.1).value for x in at)
        assert_allclose(slopes[name], (above - below) / 2e-6, 1e-6)


@pytest.fixture(scope="module")
def routine():
    return pj.stationary(pj.load_model("annual_routine"))


def test_the_annual_routine_against_its_projection_matrices(routine):
    m, shape = routine.model, (21, 3)
    by_action, spend = np.zeros((m.T, 3, 63, 63)), m.upkeep
    for t, (s, (x, e)) in itertools.product(range(m.T), enumerate(np.ndindex(shape))):
        supply = m.food - m.season * np.cos(2 * np.pi * t / m.T)
        fed = supply * (m.novice + (1 - m.novice) * e / 2)
        for meal, gain in itertools.product((0, 1), repeat=2):
            chance = (fed if meal else 1 - fed) * (m.learning if gain else 1 - m.learning)
            chance *= 1 - m.background - m.risk * (20 + x) / 40
            by_action[t, 0, s] += chance * spread((x - spend + meal * m.meal, e + gain), shape)
        by_action[t, 1, s] = (1 - m.background) * spread((x - spend, e), shape)
        by_action[t, 2, s] = (1 - m.background) * spread((x - spend - m.brood_cost, e), shape)
        by_action[t, 2, s] += m.brood * spread((m.fledging, 0), shape)
    assert_is_the_eigenvector(routine, by_action)
    assert routine.budget["breed"].max() > 0 == routine.budget["breed"].min()


def test_the_command_writes_what_load_reads(playjax, routine, tmp_path):
    code, out, _ = playjax("stationary", "annual_routine", "--json", "--out", tmp_path)
    loaded = pj.load_stationary(tmp_path)
    assert code == 0 and json.loads(out) == routine.summary() == loaded.summary()
    for name in ("values", "policy", "best_actions", "distribution", "budget"):
        xr.testing.assert_identical(getattr(loaded, name), getattr(routine, name))


def test_format_1_opens_whole():
    stored = pj.load_stationary(SAMPLE, Biennial)
    assert stored.growth_rate == pytest.approx(2) and stored.model == Biennial()
    assert_allclose(stored.budget["seed"], 0.2)
    assert stored.policy["seed"].sel(age=1).all() and stored.notices
