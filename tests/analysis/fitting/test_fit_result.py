from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import playjax as pj

from truth.field_data import scipy_log_likelihood

pytestmark = pytest.mark.slow


def test_models_are_ranked_beside_a_constant_rate(fit, fitted, data, other_data):
    fixed = fit(data, (), intervals=False)
    table = pj.compare({"fixed": fixed, "free": fitted})
    assert table["unknowns"].to_dict() == {
        "free": 4,
        "fixed": 3,
        "constant rate": 2,
        "logistic line in age": 3,
        "smooth curve in age": 5,
    }

    def loss(logs):
        return -scipy_log_likelihood(data, np.exp(logs[0]), free_time=0, background=np.exp(logs[1]))

    level = optimize.minimize(loss, [-3, -3])
    assert table["log_likelihood"]["constant rate"] == pytest.approx(-level.fun, abs=1e-3)
    no_trend = fit(other_data(fading=0), intervals=False)
    assert "no better than a constant rate" in no_trend.notices[0]
    with pytest.raises(ValueError, match="different rows"):
        pj.compare([fitted, no_trend])


def test_format_1_of_a_fit_opens_whole(fitted, tmp_path):
    stored = pj.load_fit(Path(__file__).parents[2] / "samples" / "fit-format-1.json")
    pd.testing.assert_frame_equal(stored.table, fitted.table, rtol=0.02)
    assert len(pj.compare([stored, fitted])) == 5 and "fading" in str(stored)
    assert len(stored.plot().collections[0].get_offsets()) == 60
    assert pj.load_fit(fitted.save(tmp_path / "fit.json")).summary() == fitted.summary()


def test_a_plot_is_saved_where_it_is_asked_for(tmp_path):
    stored = pj.load_fit(Path(__file__).parents[2] / "samples" / "fit-format-1.json")
    assert stored.plot(tmp_path / "fit.png").get_xlabel() == "Age"
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(pj.InputError, match=r"End its name in \.png"):
        stored.plot(tmp_path / "fit.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "is not a fit"),
        ('{"format": 1}', "is not a fit"),
        ('{"format": 3}', "Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(content, message, tmp_path):
    (tmp_path / "fit.json").write_text(content)
    with pytest.raises(pj.InputError, match=message):
        pj.load_fit(tmp_path / "fit.json")
