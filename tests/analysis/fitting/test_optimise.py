import numpy as np
import pytest
from scipy import optimize, stats

from truth.field_data import scipy_log_likelihood, share

pytestmark = pytest.mark.slow


def test_the_estimate_and_its_intervals_match_scipys_search(fitted, data):
    names = ["fading", "free_time", "background", "overdispersion"]

    def maximum(**held):
        free = [name for name in names if name not in held]
        start = np.log(fitted.table["estimate"][free] * 1.1)

        def loss(logs):
            return -scipy_log_likelihood(data, **dict(zip(free, np.exp(logs), strict=True)), **held)

        return -optimize.minimize(loss, start, method="Nelder-Mead").fun

    assert fitted.converged and not fitted.notices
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
