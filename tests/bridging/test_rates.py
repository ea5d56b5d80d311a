import numpy as np
import pandas as pd
import pytest

from playjax.bridging.rates import describe_noisy_rates, fit_rates

from truth.simulated_learner import SPEEDS, true_rates

pytestmark = pytest.mark.slow


def test_the_known_rates_are_recovered_within_their_intervals(saved):
    rates = saved[0].rates.query("lives >= 3")
    truth = [true_rates(r.activity, r.competence)[r.measure] for r in rates.itertuples()]
    assert rates["estimate"].to_numpy() == pytest.approx(truth, abs=0.01)
    is_covered = (rates["low"] <= truth) & (truth <= rates["high"])
    assert is_covered[rates["measure"] == "gain"].mean() > 0.8


def test_noisy_measurements_are_named(saved):
    assert not saved[0].rates.query("lives >= 3")["is_noisy"].any()
    stretches = saved[0].stretches.query("seed < 6")
    noise = np.random.default_rng(0).normal(0, 0.2, len(stretches))
    noisy = describe_noisy_rates(fit_rates(stretches.assign(gain=stretches["gain"] + noise)))
    assert any(text.startswith("gain in play at competence") for text in noisy)


def test_a_level_between_the_data_is_neither_trusted_nor_certain():
    generator = np.random.default_rng(0)
    competence = generator.choice([0, 0.1, 0.4, 0.6, 1], 3000)  # a level lies at every 0.125
    noise = np.where(competence == 0.6, 0.2, 0.001)
    stretches = pd.DataFrame({"competence": competence, "gain": generator.normal(0.1, noise)})
    stretches = stretches.assign(
        seed=np.arange(3000) % 10, activity=[*SPEEDS] * 1000, intake=0.0, harm=0.0
    )
    gains = fit_rates(stretches).query("measure == 'gain'").set_index("competence")
    assert (gains["spread"] > 0).all()
    assert gains.loc[0.625, "spread"].to_numpy() == pytest.approx(0.2, rel=0.15)
    assert (gains.loc[0.5, "lives"] == 0).all() and gains.loc[0.5, "is_noisy"].all()
