import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import playjax as pj

from truth.field_data import scipy_log_likelihood, share, simulate
from truth.formulas import Fading

pytestmark = pytest.mark.slow


def test_the_estimate_and_its_intervals_match_scipys_search(fitted, data):
    names = ["fading", "free_time", "background", "overdispersion"]

    def maximum(**held):
        free = [name for name in names if name not in held]
        start = np.log(fitted.table["estimate"][free] * 1.1)

        def loss(logs):
            return -scipy_log_likelihood(data, **dict(zip(free, np.exp(logs), strict=True)), **held)

        return -optimize.minimize(loss, start, method="Nelder-Mead").fun

    assert fitted.converged and all("smooth curve" in notice for notice in fitted.notices)
    assert fitted.log_likelihood == pytest.approx(maximum(), abs=2e-3)
    drop = 30 * np.log1p(stats.t.ppf(0.975, 57) ** 2 / 57)
    for name, ends in fitted.table[["low", "high"]].iterrows():
        for end in ends:
            fall = fitted.log_likelihood - maximum(**{name: end})
            assert fall == pytest.approx(drop, abs=0.06), name
    assert fitted.parameters["fading"]["low"] < 0.8 < fitted.parameters["fading"]["high"]
    assert fitted.aic == 8 - 2 * fitted.log_likelihood
    assert fitted.rows["fitted"].to_numpy() == pytest.approx(share(**fitted.table["estimate"][:3]))


def test_a_fit_that_is_cut_short_says_so(fit, other_data):
    found = fit(other_data(fading=1.5), starts=1, steps=1, intervals=False)
    assert not found.converged and "did not converge" in " ".join(found.notices)


class Rough(Fading):
    """Each small change in fading gives the curve other wiggles."""

    def actions(self, state, t):
        lure = 1 - self.fading * t + 0.12 * jnp.sin(300 * self.fading * (t + 1) + t**2)
        return {"wait": pj.Action(), "play": pj.Action(reward=lure)}


def test_a_rough_likelihood_must_fall_further_than_a_smooth_one(fitted, data):
    rough = pj.fit(Rough(), data, "fading", temperature=1, maturity=10, starts=8)
    usual = fitted.summary()["interval"]["drop"]
    assert fitted.parameters["fading"]["drop"] == usual
    assert max(x["drop"] for x in (rough.parameters | rough.observation_model).values()) > usual


class Stairs(Fading):
    """Level in fading almost everywhere, so that no slope leads to the peak."""

    def actions(self, state, t):
        risers = (self.fading - jnp.arange(0.1, 2, 0.2)) * 1e4
        lure = self.keenness - 0.1 * (1 + jnp.tanh(risers)).sum() * t
        return {"wait": pj.Action(), "play": pj.Action(reward=lure)}


def test_groups_are_told_apart_on_a_staircase_while_they_share_another_parameter():
    truths = {"a": 0.2, "b": 1.2}
    groups = {name: simulate(fading=fading).assign(group=name) for name, fading in truths.items()}
    options = dict(separate="fading", temperature=1, maturity=10, starts=2, intervals=False)
    found = pj.fit(Stairs(), pd.concat(groups.values()), ["keenness", "fading"], **options)
    at_truth = sum(scipy_log_likelihood(groups[x], 0.005, fading=truths[x]) for x in truths)
    assert at_truth <= found.log_likelihood < at_truth + 10
