"""The general engine against dense matrices, on one to four axes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import playjax as pj

from truth import dense, random_models

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(7))
def test_every_pass_matches_dense_matrices(seed, x64):
    temperature = 0.05 if seed in (1, 6) else None
    for luck in (0.6, 1):
        model = random_models.RandomModel(seed=seed, stride=1 + seed % 3, luck=luck)
        truth = dense.solve(random_models.dense(model), temperature)
        solution = pj.solve(model, temperature=temperature)
        cohort = pj.propagate(model, solution)
        names = solution.actions

        assert_allclose(solution.values(), truth["values"], atol=1e-10)
        assert_allclose([solution.policy()[n] for n in names], truth["policy"], atol=1e-9)
        assert_allclose([cohort.budget[n] for n in names], truth["budget"], atol=1e-10)
        assert_allclose(cohort.losses["killed"], truth["killed"], atol=1e-10)
        for d, name in enumerate(model.axes(), 1):
            others = tuple(set(range(1, truth["mass"].ndim)) - {d})
            assert_allclose(cohort.distributions[name], truth["mass"].sum(others), atol=1e-10)

        assert_allclose(sum(cohort.budget.values()), 1, rtol=1e-13)
        assert_allclose([cohort.payoff, solution.value], truth["value"], atol=1e-10)
        carried = pj.lifetime_share(model, activity=names[1], temperature=temperature)
        assert_allclose(carried, cohort.lifetime[names[1]], atol=1e-12)


def test_action_values_and_lead_mark_forbidden_actions_and_the_dead(x64):
    model = random_models.RandomModel(seed=5)
    problem = random_models.dense(model)
    truth = dense.solve(problem)["action_values"]
    solution = pj.solve(model)
    assert np.isinf(truth).any() and not problem.alive.all()

    assert_allclose([solution.action_values()[n] for n in solution.actions], truth, atol=1e-10)
    ranked = np.sort(truth, axis=0)
    lead = np.where(problem.alive.reshape(problem.shape), ranked[-1] - ranked[-2], np.nan)
    assert_allclose(solution.lead(), lead, atol=1e-10)
