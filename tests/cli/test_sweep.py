import json

import pandas as pd
import pytest
import xarray as xr

import playjax as pj

from truth import formulas

PLANE = f"{formulas.__file__}:Plane"


def test_sweep_writes_a_tidy_table_and_netcdf(playjax, small, small_flags, tmp_path):
    words = ["sweep", "1", *small_flags, "--vary", "s_p=0.3:0.7:3", "--vary", "c_p=2,4"]
    assert playjax(*words, "--out", tmp_path / "a.csv", "--plot", tmp_path / "a.png")[0] == 0
    assert playjax(*words, "--out", tmp_path / "a.nc")[0] == 0
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "a.csv.json", "a.png", "a.nc"}
    expected = pj.sweep(small(), {"s_p": [0.3, 0.5, 0.7], "c_p": [2, 4]})
    xr.testing.assert_identical(pj.load_sweep(tmp_path / "a.nc"), expected)
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table) == ["s_p", "c_p", "value", "forage", "play", "rest", "no_payoff"]
    plain = xr.Dataset(expected.data_vars)  # xarray compares only objects of one class
    xr.testing.assert_allclose(table.set_index(["s_p", "c_p"]).to_xarray(), plain, 1e-14, 0)
    assert json.loads((tmp_path / "a.csv.json").read_text())["parameters"]["m_f_A"] == "m_p"


def test_settings_and_varied_values_are_validated_together(playjax, small_flags):
    words = ["sweep", "1", *small_flags, "--set", "x_start=99", "--vary", "x_start=5", "--json"]
    code, out, _ = playjax(*words)
    assert code == 0 and json.loads(out)["rows"][0]["x_start"] == 5


def test_a_users_file_is_run_once(playjax, tmp_path):
    (tmp_path / "mine.py").write_text("from truth.formulas import Plane\nprint('loading')")
    code, out, err = playjax("sweep", tmp_path / "mine.py:Plane", "--vary=u=0,1", "--set=v=2")
    assert code == 0 and (out + err).count("loading") == 1


def test_points_come_from_a_table_and_invalid_ones_can_be_missing(playjax, tmp_path):
    (tmp_path / "p.csv").write_text("My points\n\nU ;w\n0,5;2\n7;2\n", "utf-16")
    words = ["sweep", PLANE, "--points", tmp_path / "p.csv", "--skip-invalid"]
    code, out, err = playjax(*words, "--json", "--out", tmp_path / "p.nc")
    good, bad = json.loads(out)["rows"]
    assert code == 0 and "1 invalid" in err
    assert (good["value"], bad["value"]) == (2.5, None) and "u = 7" in bad["reason"]
    assert pj.load_sweep(tmp_path / "p.nc")["reason"].values.tolist() == ["", bad["reason"]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sweep", "1"], "Give either --vary"),
        (["sweep", "1", "--vary=s_p=1", "--vary=s_p=0"], "names s_p twice"),
        (["sweep", "1", "--vary=s_p="], "no values"),
        (["sweep", "1", "--vary=s_p=1", "--out=scan.txt"], ".csv or .nc"),
        (["sweep", "1", "--vary=s_p=1", "--out=old.csv/scan.csv"], "Cannot write"),
        (["sweep", "1", "--vary=s_p=1,0", "--plot=scan.doc"], ".png, .svg or .pdf"),
        (["sweep", "1", "--vary=x_start=1,400", "--out=old.csv"], "At x_start = 400"),
        (["sweep", "1", "--points=old.csv", "--out=old.csv"], "would replace"),
        (["sensitivity", "1", "--vary=s_p=1:0", "--out=new"], "is empty"),
        (["sensitivity", "1", "--out=old.csv"], "Cannot write"),
        (["thresholds", "1", "--share=5"], "share = 5"),
        (["reproduce", "--out=old.csv"], "Cannot write"),
    ],
)
def test_bad_input_does_no_work(words, message, playjax, compilations, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (old := tmp_path / "old.csv").write_text("s_p\n0.5\n")
    code, out, err = playjax(*words)
    assert (code, out) == (2, "") and message in err and not compilations
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "s_p\n0.5\n"
