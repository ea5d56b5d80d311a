"""Backward induction against trying every policy of a tiny model."""

import itertools

import chex
import numpy as np
import pytest

import playjax as pj

from truth import dense

TINY = dict(X=3, A=1, T=3, tau=0, w_e=1, y_e=2, c_f=1, c_p=1, c_r=0, x_crit=3, x_start=2)


def every_policy(problem):
    """The payoff and lifetime play of each of the 3 · 729 · 729 deterministic policies."""
    living = np.flatnonzero(problem.alive)
    states = np.arange(len(living))
    rules = np.array(list(itertools.product(range(3), repeat=len(living))))
    moves = (problem.moves * problem.survival[..., None])[:, :, living][..., living]
    first, middle, last = moves[0], moves[1][rules, states], moves[2][rules, states]

    at_1 = np.einsum("s,ksn->kn", problem.start[living], first)
    at_2 = np.einsum("ks,rsn->krn", at_1, middle)
    worth_at_2 = last @ problem.terminal[living]
    payoff = at_2 @ worth_at_2.T

    # Play counts only where some policy can still earn something.
    hope_at_2 = worth_at_2.max(0) > 0
    hope_at_1 = (middle @ hope_at_2).max(0) > 0
    plays = (
        (np.arange(3) == 1)[:, None, None]
        + (at_1 @ ((rules == 1) * hope_at_1).T)[:, :, None]
        + at_2 @ ((rules == 1) * hope_at_2).T
    )
    return payoff, plays / 3


@pytest.mark.parametrize(
    ("name", "settings", "has_ties"),
    [
        ("1", dict(m_f=0.6, m_p=0.01, m_r=0.02, s_p=0.9), False),
        ("2", dict(m_f=0.3, m_r=0.1), False),
        ("3a", dict(m_f=0.1, c_p=0), True),
        ("3b", dict(m_f=0, m_p=0, m_r=0, y_z=1, s_f=1, s_p=1), True),
    ],
)
def test_the_solution_is_the_best_of_all_policies(name, settings, has_ties):
    model = pj.paper_model(name, **(TINY | settings))
    payoff, play = every_policy(dense.play_model(model))
    optimal = play[payoff >= payoff.max() * (1 - 1e-12)]
    assert (np.ptp(optimal) > 0.01) == has_ties

    life = pj.run(model)
    assert life.value == pytest.approx(payoff.max(), rel=1e-12)
    assert life.bounds["play"] == pytest.approx((optimal.min(), optimal.max()), abs=1e-12)
    assert optimal.min() - 1e-12 <= life.lifetime["play"] <= optimal.max() + 1e-12


@pytest.mark.usefixtures("x64")
class TestThePurePasses(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_they_match_dense_matrices(self):
        def passes(s_p):
            model = pj.paper_model("1", **TINY, m_f=0.6, s_p=s_p)
            solution = pj.solve(model)
            return solution.values(), pj.propagate(model, solution).budget["play"]

        variant = self.variant(passes)
        for s_p in (0.2, 0.9):
            truth = dense.solve(dense.play_model(pj.paper_model("1", **TINY, m_f=0.6, s_p=s_p)))
            found = variant(s_p)
            chex.assert_shape(found, [(4, 4, 2), (3,)])
            chex.assert_trees_all_close(found, (truth["values"], truth["budget"][1]), atol=1e-12)
