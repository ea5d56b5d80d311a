import jax
import numpy as np
import pytest

import playjax as pj

from truth import random_models

pytestmark = pytest.mark.slow

COUNT = 20_000


def assert_within_sampling_error(counts, shares):
    shares = np.clip(np.asarray(shares), 0, 1)
    error = np.sqrt(COUNT * shares * (1 - shares))
    assert (np.abs(counts - COUNT * shares) <= 5 * error + 3 * (shares > 0)).all()


@pytest.mark.parametrize(
    "build",
    [
        lambda small: small("3a", c_p=2.5, x_start=0.8, a_start=1.5, x_crit=28, decay=0.2),
        lambda small: pj.load_model(
            "willow_tit", days=3, periods=8, points=25, risk_3=0.05, x_start=0.3
        ),
        lambda small: random_models.RandomModel(seed=9),
    ],
    ids=["fractional shifts", "interpolated grid", "jumps and rewards"],
)
def test_many_lives_match_the_forward_pass(build, small):
    life = pj.run(build(small))
    lives = life.sample(jax.random.key(1), COUNT)
    table, ages = lives.table, life.model.T + 1

    def by_age(rows):
        return np.bincount(table["t"][rows], minlength=ages)

    for action in life.actions:
        assert_within_sampling_error(by_age(table["action"] == action)[:-1], life.budget[action])
    assert sum(life.fate.values()) > 0.05
    for cause, share in life.fate.items():
        lost = by_age(table["status"] == cause).cumsum()
        assert_within_sampling_error(lost, [*life.no_payoff[cause].values, share])
    for name, share in life.distributions.items():
        here = [
            by_age((table[name] == at) & (table["status"] == "alive")) for at in share[name].values
        ]
        assert_within_sampling_error(np.transpose(here), share)
    assert abs(lives.payoffs.mean() - life.value) < 5 * lives.payoffs.std() / np.sqrt(COUNT)


def test_a_life_runs_from_the_start_to_its_one_ending(small_life):
    table = small_life.sample(0, 50).table
    assert list(table) == ["life", "t", "x", "a", "action", "status", "payoff"]
    for _, rows in table.groupby("life"):
        assert rows["t"].tolist() == list(range(len(rows))) and rows["x"].iloc[0] == 10
        assert rows["action"].isna().tolist() == [False] * (len(rows) - 1) + [True]
        assert len(rows) == 21 or rows["status"].iloc[-1] != "alive"


def test_the_key_decides_the_lives(small_life):
    table = small_life.sample(3, 50).table
    assert table.equals(small_life.sample(jax.random.key(3), 50).table)
    assert table.equals(small_life.sample(jax.random.PRNGKey(3), 50).table)
    assert not table.equals(small_life.sample(4, 50).table)


@pytest.mark.parametrize(
    ("key", "count", "words"), [(0.5, 1, "PRNG key"), (0, 0, "count = 0"), (0, 10**12, "memory")]
)
def test_bad_requests_are_refused(key, count, words, small_life, unchecked_annotations):
    with pytest.raises(pj.InputError, match=words):
        small_life.sample(key, count)
