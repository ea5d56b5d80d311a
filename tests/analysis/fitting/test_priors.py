"""Priors are checked where they are tabulated, so that nothing is solved."""

import numpy as np
import pytest
from scipy import stats

import playjax as pj

from truth.field_data import repeated_animals

NORMALS = np.array([-1.0, 0, 1])
BOTH = {"activity": ["play", "forage"]}


class TabulatedError(Exception):
    pass


@pytest.fixture
def quantiles(small, monkeypatch, x64):
    """Each entry's prior values at `NORMALS`, by label."""

    def stop(sampler, *_):
        vectors = sampler.vectors(np.outer(NORMALS, np.ones(len(sampler.free))))
        pairs = zip(sampler.objective.layout.parameters, vectors.T, strict=True)
        raise TabulatedError({p.label: p.range.at(x) for p, x in pairs})

    def of(priors, model=None, **options):
        with pytest.raises(TabulatedError) as found:
            data = repeated_animals().assign(forage=20)
            pj.posterior(model or small(), data, priors=priors, **options)
        return found.value.args[0]

    monkeypatch.setattr("playjax.analysis.fitting.posterior._sample", stop)
    return of


def of_truth(distribution):
    return pytest.approx(distribution.ppf(stats.norm.cdf(NORMALS)), rel=1e-3)


def test_a_prior_on_a_list_by_age_reaches_each_entry(quantiles, small):
    truth = stats.lognorm(0.1, scale=0.004)
    found = quantiles({"m_p": truth}, small().replace(m_p=[0.004] * 20))
    assert all(found[f"m_p[{n}]"] == of_truth(truth) for n in range(20))


def test_one_activity_may_have_a_prior_of_its_own(quantiles):
    found = quantiles({"background_play": "beta:2:50", "background": "beta:5:20"}, **BOTH)
    assert found["background_play"] == of_truth(stats.beta(2, 50))
    assert found["background_forage"] == of_truth(stats.beta(5, 20))


def test_a_normal_centred_on_zero_is_a_half_normal(quantiles):
    found = quantiles({"animal_sd": "normal:0:1", "background": "normal:0:0.1"})
    assert found["animal_sd"] == of_truth(stats.truncnorm(0, 3))
    assert found["background"] == of_truth(stats.halfnorm(scale=0.1))


@pytest.mark.parametrize(
    ("priors", "options", "message"),
    [
        ({"background_rest": "beta:2:50"}, BOTH, "applies to nothing.*background_forage"),
        ({"background_play": (0, 0.1)}, BOTH, "give it for background"),
        ({"animal_sd": "normal:0:9"}, {}, r"narrow the prior\.$"),
        ({"s_p": "normal:5:1"}, {}, r"narrow the prior\.$"),
        ({"s_p": "normal:0.8:0.01"}, {"free": {"s_p": (0.1, 0.3)}}, "a wider range in free"),
        ({"s_p": stats.beta}, {}, r"scipy.stats.beta\(2, 5\)"),
        ({"s_p": stats.norm([0.4, 0.5], 0.1)}, {}, "one valid number"),
    ],
)
def test_a_prior_that_cannot_be_used_is_refused(priors, options, message, quantiles):
    with pytest.raises(pj.InputError, match=message):
        quantiles(priors, **options)
