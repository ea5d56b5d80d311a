import inspect

import numpy as np
import pytest
from scipy import stats

from playjax.experiments import statistics
from playjax.experiments.statistics import (
    ERROR_RATE,
    Estimate,
    average,
    lead_over_best,
    paired_difference,
    seeds_for_power,
    verdict_of,
    worst_tail_mean,
)

TRIALS, SEEDS = 3000, 10
NOISES = {
    "normal": lambda random, shape: random.normal(size=shape),
    "skewed": lambda random, shape: random.lognormal(size=shape),
    "rare failures": lambda random, shape: (
        random.normal(size=shape) - 20 * (random.random(shape) < 0.1)
    ),
}


@pytest.fixture(autouse=True)
def quick_intervals(monkeypatch):
    """Fewer resamples, and SciPy's trimmed mean without its slow handling of arguments."""
    monkeypatch.setattr(stats, "trim_mean", inspect.unwrap(stats.trim_mean))
    monkeypatch.setattr(statistics, "_BOOTSTRAP_SAMPLES", 300)


def verdicts(noise, trim, rivals=1, planted=0.0, trials=TRIALS):
    """Arms that share each seed's luck, and differ only by `planted` and their own noise."""
    random = np.random.default_rng(0)
    arms = random.normal(size=(trials, 1, SEEDS)) + NOISES[noise](
        random, (trials, 1 + rivals, SEEDS)
    )
    return np.array(
        [verdict_of(lead_over_best(own + planted, np.array(rest), trim), 0) for own, *rest in arms]
    )


@pytest.mark.parametrize("trim", [False, True])
@pytest.mark.parametrize("noise, rivals", [*((noise, 1) for noise in NOISES), ("normal", 3)])
def test_identical_arms_differ_no_more_often_than_stated(
    noise, rivals, trim, unchecked_annotations
):
    trials = TRIALS // rivals
    wrong = (verdicts(noise, trim, rivals, trials=trials) != "inconclusive").sum()
    assert wrong <= stats.binom.ppf(0.99, trials, ERROR_RATE)


@pytest.mark.parametrize("trim", [False, True])
@pytest.mark.parametrize("planted, expected", [(4, "supported"), (-4, "contradicted")])
def test_a_planted_effect_is_found(planted, expected, trim):
    assert (verdicts("normal", trim, planted=planted, trials=200) == expected).mean() > 0.9


@pytest.mark.parametrize("rivals", [1, 3])
def test_the_seeds_for_power_find_an_effect_four_times_in_five(rivals, unchecked_annotations):
    count, random = seeds_for_power(0.5, 1, rivals), np.random.default_rng(0)
    arms = random.normal(0, 0.5**0.5, (600, 1 + rivals, count))
    found = [lead_over_best(own + 0.5, np.array(rest), False).low > 0 for own, *rest in arms]
    assert 0.76 < np.mean(found) < 0.89
    assert seeds_for_power(0.001, 1) is None


def test_the_interval_of_a_mean_is_students():
    one, other = np.random.default_rng(1).normal(size=(2, SEEDS))
    expected = stats.ttest_rel(one, other).confidence_interval(1 - ERROR_RATE)
    effect, low, high = paired_difference(one, other, trim=False)
    assert effect == pytest.approx((one - other).mean())
    assert high - low == pytest.approx(expected.high - expected.low, rel=0.1)


def test_the_lead_is_over_the_best_rival():
    own = np.arange(10.0)
    assert lead_over_best(own, np.array([own - 5, own + 1]), trim=False) == pytest.approx(
        (-1, -1, -1)
    )


def test_trimming_ignores_a_disaster_that_the_tail_shows():
    values = np.array([1.0] * 9 + [101])
    assert (average(values, True), average(values, False), worst_tail_mean(values)) == (1, 11, 51)


@pytest.mark.parametrize(
    "low, high, expected",
    [
        (0.5, 3, "supported"),
        (-3, -0.5, "contradicted"),
        (-0.9, 0.9, "equivalent"),
        (0.1, 0.9, "equivalent"),
        (-0.5, 3, "inconclusive"),
        (np.nan, np.nan, "inconclusive"),
    ],
)
def test_the_rule(low, high, expected):
    assert verdict_of(Estimate((low + high) / 2, low, high), margin=1) == expected
