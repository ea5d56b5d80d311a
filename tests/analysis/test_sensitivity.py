import numpy as np
import pytest

import playjax as pj
from playjax.analysis.sweeps.ranges import read_ranges

from truth.formulas import Ishigami, Plane, Wave


def test_sobol_indices_match_those_of_ishigamis_function():
    alone = {"u": (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, "v": 49 / 8, "w": 0}
    together = 0.01 * np.pi**8 * (1 / 18 - 1 / 50)
    variance = sum(alone.values()) + together
    result = pj.sensitivity(Ishigami(), method="sobol", samples=4096, pairs=True)
    assert list(result.indices.index) == ["u", "v", "w"] and not result.notices
    for name, row in result.indices.iterrows():
        exact = {"first": alone[name], "total": alone[name] + together * (name != "v")}
        for index, part in exact.items():
            assert row[index] == pytest.approx(part / variance, abs=0.01)
            assert row[f"{index}_low"] < part / variance < row[f"{index}_high"]
    strongest = result.pairs.iloc[0]
    assert (strongest["parameter"], strongest["with"]) == ("u", "w")
    assert strongest["second"] == pytest.approx(together / variance, abs=0.02)


def test_morris_finds_each_slope_on_its_own_scale():
    result = pj.sensitivity(Plane(), {"u": None, "v": (1, 100, "log"), "w": "0:3:whole"})
    assert result.indices["mu"].to_dict() == pytest.approx({"u": 3, "v": -np.log(100), "w": 1.5})
    assert result.indices["sigma"].max() < 1e-9
    assert [label.get_text() for label in result.plot().get_yticklabels()] == ["v", "u", "w"]


@pytest.mark.parametrize("top", [1, 2, 4, 5])
def test_morris_allows_for_a_step_rounded_to_whole_numbers(top):
    indices = pj.sensitivity(Plane(), {"u": (0, 0.2), "w": (0, top, "whole")}).indices
    assert indices["mu_star"].to_dict() == pytest.approx({"u": 0.6, "w": top / 2})
    assert indices["mu_star"].is_monotonic_decreasing


def test_sobol_samples_whole_numbers_and_decades_evenly():
    ranges = {"v": (1e-4, 1, "log"), "w": (0, 3, "whole")}
    points = pj.sensitivity(Plane(), ranges, method="sobol", samples=64).points
    for values in (points["w"], np.floor(np.log10(points["v"]))):
        assert np.unique(values, return_counts=True)[1].tolist() == [64] * 4


def test_the_seed_fixes_the_indices_and_their_intervals():
    for method in ("morris", "sobol"):
        a, b, c = (pj.sensitivity(Ishigami(), method=method, samples=16, seed=s) for s in (0, 0, 1))
        assert a.summary() == b.summary() and not a.indices.equals(c.indices)


def test_wide_intervals_and_a_flat_output_are_reported():
    equals = pj.sensitivity(Plane(), {"u": (0, 1), "w": (0, 6)}, method="sobol", samples=64)
    assert "too wide to rank anything" in equals.notices[0]
    flat = pj.sensitivity(Wave(), {"phase": (1, 2)}, method="sobol", samples=64)
    assert flat.notices == ("act does not change over these ranges.",)
    assert not flat.indices.values.any()


def test_the_default_ranges_are_the_papers_cut_to_the_model(small):
    ranges = read_ranges(pj.paper_model("3a"), None, with_sizes=False)
    assert len(ranges) == 18 and ranges["m_f"] == (0.0001, 0.3, "log")
    assert ranges["c_r"] == (-1, 3, "whole")
    assert "omega_0" not in read_ranges(pj.paper_model("1"), None, with_sizes=False)
    assert read_ranges(small(), "x_start", with_sizes=False)["x_start"].high == 30
    assert read_ranges(small(), ["X", "x_start"], with_sizes=False)["x_start"].high == 150


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sobel"}, "Did you mean 'sobol'"),
        ({"method": "sobol", "samples": 100}, "such as 128"),
        ({"samples": 0}, "samples = 0"),
        ({"pairs": True}, "Only Sobol"),
        ({"ranges": ["u", "u"]}, "named twice"),
        ({"ranges": ["v"]}, "no usual range"),
        ({"ranges": {"u": (0, 2)}}, "narrow the ranges"),
        ({"output": "budget"}, "several numbers"),
        ({"output": ["value"]}, "Name one"),
        ({"ranges": 5}, "by name"),
        ({"method": "sobol", "pairs": True}, "no pairs"),
        ({"method": "sobol", "ranges": {"u": (0, 1.000001)}}, "narrow the ranges"),
    ],
)
def test_bad_input(options, message, unchecked_annotations):
    with pytest.raises(pj.InputError, match=message):
        pj.sensitivity(Plane(), **options)
