import json
from pathlib import Path

import pandas as pd
import pytest

import playjax as pj

from truth import formulas
from truth.field_data import simulate

pytestmark = pytest.mark.slow


FADING = f"{formulas.__file__}:Fading"


def test_the_unit_of_time_changes_nothing(fit, data):
    minutes = data.rename(columns={"total": "total_time"})
    with pytest.raises(ValueError, match="independent trials"):
        fit(minutes, overdispersion=0)
    seconds = minutes * [1, 60, 60]
    pd.testing.assert_frame_equal(fit(minutes, starts=1).table, fit(seconds, starts=1).table)


def test_the_temperature_can_be_estimated(fit, other_data):
    data = other_data(keenness=1 / 0.4, fading=0.5 / 0.4)
    found = fit(data, {"temperature": (0.05, 5)}, free_time=0.3)
    low, high = (found.parameters["temperature"][end] for end in ("low", "high"))
    assert low < 0.4 < high < 2 * low and low < found.temperature < high
    assert found.estimates() == {} and found.observation_model["free_time"]["estimate"] == 0.3


@pytest.mark.end_to_end
def test_groups_share_some_parameters_and_their_names_stay_text(playjax, tmp_path):
    sites = {"=1+$x_": simulate(1, fading=0.3), "South": simulate(2, fading=1.2)}
    pd.concat(sites, names=["site"]).reset_index(0).to_csv(tmp_path / "d.csv", index=False)
    words = ["fit", FADING, tmp_path / "d.csv", "--free=fading", "--temperature=1", "--starts=1"]
    # With a background for each group, the fit and its constant rate share one compilation.
    words += ["--separate=fading,background", "--column=group=site"]
    words += ["--out", tmp_path / "fit", "--json"]
    code, out, err = playjax(*words)
    found = json.loads(out)["parameters"]
    assert code == 0 and "ages are read as steps" in err
    for name, truth in (("fading[=1+$x_]", 0.3), ("fading[South]", 1.2)):
        assert found[name]["low"] < truth < found[name]["high"] < 2 * found[name]["low"]
    stored = pj.load_fit(tmp_path / "fit")
    assert stored.summary() == json.loads(out)
    assert next(iter(stored.observation_model)) == "free_time"
    assert stored.estimates("South") == {"fading": found["fading[South]"]["estimate"]}
    assert ",'=1+$x_," in (tmp_path / "fit" / "fitted.csv").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--free=sp"], "Did you mean 's_p'"),
        (["--free=T"], "T is a size"),
        (["--free=x_crit"], "x_crit acts only in steps"),
        (["--free=s_p,s_p"], "s_p twice"),
        (["--free=s_p=0.5:2"], "narrow the range"),
        (["--free=free_time", "--free-time=0.1"], "both free and fixed"),
        (["--free-time=5"], "free_time = 5"),
        (["--maturity=0.5"], "past maturity"),
        (["--free=s_p", "--separate=s_p"], "no column 'group'"),
        (["--free=s_p", "--separate=m_f", "--column=group=sex"], "m_f cannot differ"),
        (["--starts=0"], "starts = 0"),
        (["--out=."], "would replace"),
    ],
)
def test_bad_input_exits_before_any_fit(
    words, message, playjax, small_flags, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("fitted.csv").write_text("age,total,play,sex\n1,10,2,f\n2,10,1,m\n")
    code, out, err = playjax("fit", "1", "fitted.csv", *small_flags, *words)
    assert (code, out) == (2, "") and message in err


def test_ages_from_dates_are_fitted_in_their_unit(playjax, data, fitted, tmp_path):
    dates = pd.Timestamp("2020-02-20") + pd.to_timedelta(7 * data["age"], "D")
    data.drop(columns="age").assign(date=dates, pup="Oda").to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "pups.csv").write_text("pup,born\nOda,20 Feb 2020\n")
    words = ["fit", FADING, tmp_path / "d.csv", "--animals", tmp_path / "pups.csv", "--json"]
    words += ["--age-unit=weeks", "--free=fading", "--temperature=1", "--no-intervals"]
    code, _, err = playjax(*words)
    assert code == 2 and "at maturity, in weeks" in err
    _, out, _ = playjax(*words, "--maturity=10", "--starts=2")
    assert json.loads(out)["log_likelihood"] == pytest.approx(fitted.log_likelihood, abs=1e-3)


@pytest.mark.parametrize("clash", ["data", "animals", "model"])
def test_out_replaces_none_of_the_inputs(clash, playjax, small_flags, tmp_path):
    texts = {
        "data": "pup,date,total,play\nOda,2020-03-01,10,2\n",
        "animals": "pup,born\nOda,2020-02-20\n",
        "model": 'model = "1"\n',
    }
    paths = {name: tmp_path / ("curve.csv" if name == clash else name) for name in texts}
    for name, text in texts.items():
        paths[name].write_text(text)
    words = [paths["model"], paths["data"], "--animals", paths["animals"], "--maturity=20"]
    code, _, err = playjax("fit", *words, *small_flags, "--out", tmp_path)
    assert code == 2 and "curve.csv" in err and paths[clash].read_text() == texts[clash]
