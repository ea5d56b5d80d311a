"""One quick reproduction. Its expected figures come from an independent NumPy implementation."""

import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from playjax.paper.printed_claims import CLAIMS
from playjax.paper.reproduction import ClaimResult

pytestmark = pytest.mark.end_to_end


@pytest.fixture(scope="module")
def folder(optimised_environment, tmp_path_factory):
    out = tmp_path_factory.mktemp("reproduction")
    words = [sys.executable, "-m", "playjax", "reproduce", "--quick", "--json", "--out", out]
    as_users_compile = optimised_environment | {"XLA_FLAGS": ""}
    done = subprocess.run(words, env=as_users_compile, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == (out / "summary.json").read_text()
    return out


@pytest.fixture(scope="module")
def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def test_74_ranges_hold_with_the_presets_and_80_with_omega_from_0_to_1(summary):
    holding = summary["ranges_holding"]
    assert (summary["ranges"], holding["presets"], holding["omega_0_to_1"]) == (82, 74, 80)
    assert 35 < holding["x_start_50"] < 47
    left = [row for row in summary["table_1"] if row["verdict_omega_0_to_1"] == "differs"]
    assert [(row["model"], row["parameter"]) for row in left] == [("1", "m_p"), ("2", "x_start")]
    assert 0.0006 < left[0]["ours"][0][1] < 0.0008
    assert left[1]["missed_probes"] == [[280, pytest.approx(0.046, abs=5e-4)]]


def test_model_2s_s_f_has_two_intervals(summary):
    [row] = (r for r in summary["table_1"] if (r["model"], r["parameter"]) == ("2", "s_f"))
    assert len(row["ours"]) == 2


def test_the_report_has_every_row_and_figure(folder, summary):
    report = (folder / "report.md").read_text("utf-8")
    figures = re.findall(r"!\[.*?\]\((.*?)\)", report)
    assert len(figures) == 8 and all((folder / name).stat().st_size > 50_000 for name in figures)
    assert len(pd.read_csv(folder / "table-1.csv")) == 82
    assert all(f"| {claim['claim']} |" in report for claim in summary["claims"])
    assert report.count("**Fact.**") == report.count("**Inference.**") == 6


@pytest.mark.parametrize(
    ("measures", "verdict"),
    [([1, 0.995], "holds"), ([1, 0.5], "depends on ties"), ([0.5, float("nan")], "differs")],
)
def test_a_verdict_follows_from_the_measures(measures, verdict):
    claim = CLAIMS["1"][0]._replace(low=0.99, high=1)
    assert ClaimResult("1", claim, dict(enumerate(measures)), None).verdict == verdict
