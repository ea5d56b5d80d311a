import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import playjax as pj

from truth.simulated_learner import SimulatedLearner

pytestmark = pytest.mark.slow

SAMPLE = Path(__file__).parents[1] / "samples" / "bridge-format-1"


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_still_opens(version):
    sample = SAMPLE.with_name(f"bridge-format-{version}")
    expected = json.loads((sample / "summary.json").read_text())
    summary = pj.load_bridge(sample).summary()
    assert [*summary["schedules"]] == [*expected["schedules"]]
    assert (summary["wins"], summary["play_pays"]) == (expected["wins"], expected.get("play_pays"))
    assert summary["predicted"] == pytest.approx(expected["predicted"])
    for name, each in expected["schedules"].items():
        assert summary["schedules"][name]["payoff"] == pytest.approx(each["payoff"])


def test_format_1_is_resumed_with_its_own_rivals(run_simulated, tmp_path):
    path = shutil.copytree(SAMPLE, tmp_path / "copy") / "stretches.csv"
    path.write_text(path.read_text()[:-2])
    bridge = run_simulated(SimulatedLearner(), path.parent, measured=8, seeds=2)
    assert bridge.stretches.equals(pj.load_bridge(SAMPLE).stretches)
    assert str(bridge).startswith("This run cannot show whether play pays")


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda table: table.round(2), "rounded or changed"),
        (lambda table: table.assign(harm=-table["harm"]), "negative harm"),
        (lambda table: table.assign(seed=table["seed"] + 50), "which is not in bridge.json"),
        (lambda table: table.drop(index=1), "skips or repeats an age of seed 0"),
    ],
)
def test_changed_stretches_are_refused(tmp_path, change, message):
    path = shutil.copytree(SAMPLE, tmp_path / "copy") / "stretches.csv"
    change(pd.read_csv(path)).to_csv(path, index=False)
    with pytest.raises(pj.InputError, match=message):
        pj.load_bridge(path.parent)


@pytest.mark.parametrize("part", ["format", "playjax_version", "design"])
def test_a_header_that_lacks_a_part_is_refused(tmp_path, part):
    path = shutil.copytree(SAMPLE, tmp_path / "copy") / "bridge.json"
    header = json.loads(path.read_text())
    del header[part]
    path.write_text(json.dumps(header))
    with pytest.raises(pj.InputError, match="is damaged"):
        pj.load_bridge(path.parent)


def test_saved_settings_are_checked_as_given_ones_are(tmp_path):
    path = shutil.copytree(SAMPLE, tmp_path / "copy") / "bridge.json"
    header = json.loads(path.read_text())
    header["design"]["settings"]["danger"] = -3
    path.write_text(json.dumps(header))
    with pytest.raises(pj.InputError, match=r"bridge\.json, danger is -3"):
        pj.load_bridge(path.parent)


@pytest.mark.parametrize("share_kept", [0.3, 0.9])
def test_a_killed_run_resumes_to_the_same_result(run_simulated, saved, tmp_path, share_kept):
    lines = (saved[1] / "stretches.csv").read_text().splitlines(keepends=True)
    (tmp_path / "bridge.json").write_bytes((saved[1] / "bridge.json").read_bytes())
    (tmp_path / "stretches.csv").write_text("".join(lines[: int(share_kept * len(lines))]))
    with pytest.raises(pj.InputError, match="unfinished"):
        pj.load_bridge(tmp_path)
    run_simulated(learner := SimulatedLearner(), tmp_path)
    assert (tmp_path / "stretches.csv").read_text() == "".join(lines)
    assert learner.stretches_run < (1.05 - share_kept) * len(lines)
    assert (tmp_path / "bridge.json").read_bytes() == (saved[1] / "bridge.json").read_bytes()


def test_a_changed_number_is_refused(saved, tmp_path):
    path = shutil.copytree(saved[1], tmp_path / "copy") / "stretches.csv"
    table = pd.read_csv(path)
    table.loc[3, "intake"] += 0.001
    table.to_csv(path, index=False)
    with pytest.raises(pj.InputError, match="rows with schedule measuring and seed 0 have changed"):
        pj.load_bridge(path.parent)


def test_a_last_number_that_has_lost_digits_is_not_used(tmp_path):
    path = shutil.copytree(SAMPLE, tmp_path / "copy") / "stretches.csv"
    path.write_text(path.read_text()[:-2])
    with pytest.raises(pj.InputError, match="unfinished"):
        pj.load_bridge(path.parent)


def test_what_is_saved_is_what_was_found(saved):
    assert pj.load_bridge(saved[1]).summary() == saved[0].summary()


def test_a_folder_from_other_settings_is_refused(run_simulated, saved):
    with pytest.raises(pj.InputError, match=r"its danger is 1\.0, not 2\.0"):
        run_simulated(SimulatedLearner(), saved[1], danger=2)


def test_a_run_that_fails_at_once_leaves_the_folder_free(run_simulated, tmp_path):
    with pytest.raises(TypeError):
        run_simulated(SimulatedLearner(noise=None), tmp_path)
    assert not list(tmp_path.iterdir())
