"""The likelihood-ratio test, against a linear regression's F test, and what it refuses."""

import json

import numpy as np
import pytest
from scipy import stats

import playjax as pj

from truth import formulas
from truth.field_data import repeated_animals

pytestmark = pytest.mark.slow

GROUPS = {"group": "group"}


@pytest.fixture(scope="module")
def troops():
    """The second troop plays about a third as much."""
    data = repeated_animals().assign(group=lambda rows: rows["animal"] % 2)
    return data.assign(play=data["play"] // (1 + 2 * data["group"]))


@pytest.fixture(scope="module")
def fits(fit, troops):
    rows, options = pj.read_observations(troops, columns=GROUPS), dict(starts=1, intervals=False)
    return [fit(rows, [], separate=names, **options) for names in ([], ["free_time"])]


def changed(fit, **entries):
    return pj.Fit(fit.summary() | entries)


def test_p_is_that_of_a_t_test_between_the_animals(fits):
    """If each animal were one normal number, the t test would be exact."""
    values = np.random.default_rng(0).normal(size=(2, 6)) + np.array([[0], [1]])
    spreads = values.var(), values.var(1).mean()
    normal = [changed(f, log_likelihood=-6 * np.log(s)) for f, s in zip(fits, spreads, strict=True)]
    test = pj.likelihood_ratio(*normal)
    assert (test.df, test.residual_df) == (1, 10)
    assert test.p == pytest.approx(stats.ttest_ind(*values).pvalue)


def test_with_a_known_spread_p_is_chi_squared(fit, troops):
    known = dict(starts=1, intervals=False, random=False, overdispersion=0.2)
    pair = [fit(troops, [], separate=names, **known) for names in ([], ["free_time"])]
    gain = pair[1].log_likelihood - pair[0].log_likelihood
    assert pj.likelihood_ratio(*pair) == (2 * gain, 1, None, stats.chi2.sf(2 * gain, 1))


def test_fits_that_are_not_nested_are_refused(fits):
    shared, apart = fits
    other = shared.summary()["settings"] | {"fading": 0.1}
    for pair, message in [
        ((apart, shared), "simpler first"),
        ((changed(shared, animals=6), apart), "effects for 6 animals"),
        ((changed(shared, settings=other), apart), "differ in fading"),
        ((changed(shared, temperature=2), apart), "differ in temperature"),
        ((changed(shared, data_digest=""), apart), "different rows"),
        ((changed(shared, log_likelihood=0), apart), "missed the peak"),
    ]:
        with pytest.raises(pj.InputError, match=message):
            pj.likelihood_ratio(*pair)


def test_the_command_tests_the_groups(playjax, fits, troops, tmp_path):
    troops.to_csv(tmp_path / "d.csv", index=False)
    model = f"{formulas.__file__}:Fading"
    words = ["fit", model, tmp_path / "d.csv", "--temperature=1", "--starts=1", "--test-groups"]
    code, _, err = playjax(*words)
    assert code == 2 and "needs --separate" in err
    code, out, _ = playjax(*words, "--separate=free_time", "--no-intervals", "--json")
    test = pj.likelihood_ratio(*fits)
    assert code == 0 and json.loads(out)["group_test"] == pytest.approx(test._asdict(), rel=1e-3)
    assert test.p < 0.01 and f"p = {test.p:.2g}" in repr(pj.Fit(json.loads(out)))
