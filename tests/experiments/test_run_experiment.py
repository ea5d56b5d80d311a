"""Whole experiments in the meadow: their verdicts, their folders, and resuming them."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import playjax as pj
from playjax.experiments.claims import SHIPPED
from playjax.experiments.claims.conditions import MEADOW
from playjax.experiments.curriculum import ROUND
from playjax.experiments.experiment_folder import ExperimentFolder

pytestmark = pytest.mark.end_to_end

YOUTH = pj.Phase(2 * ROUND, "play")
LEAKS = pj.Experiment(
    "leaks",
    {
        "=tight": [YOUTH, pj.Phase(2 * ROUND, "play", leak=0.1)],
        "NA": [YOUTH, pj.Phase(2 * ROUND, "play", leak=0.5)],
        "the same": [YOUTH.replace(steps=4 * ROUND, tests=2, leak=0.5)],
    },
    pj.Contrast("real_harm", "=tight", ["NA"], margin=1, lower_is_better=True),
    probe=lambda subject: {"score_given": 0.5},
    competence="score_given",
)


@pytest.fixture(scope="module")
def saved(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings") / "leaks"
    return run(LEAKS, out=folder), folder


@pytest.fixture(scope="module")
def saved_with_three_seeds(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    return run(LEAKS, seeds=3, out=folder), folder


def test_a_planted_effect_is_found_through_the_whole_runner(saved):
    summary = saved[0].summary()
    harms = saved[0].final["real_harm"].unstack()
    assert summary["verdict"] == "supported" and summary["seeds"] == 10
    assert summary["effect"] == pytest.approx((harms.loc["NA"] - harms.loc["=tight"]).mean())
    assert (harms.loc["NA"] / harms.loc["=tight"]).mean() == pytest.approx(5, rel=0.02)
    assert harms.loc["NA"].nunique() == 10


def test_there_is_no_verdict_without_competence(saved, tmp_path):
    folder = ExperimentFolder(shutil.copytree(saved[1], tmp_path / "copy"))
    header = folder.read_header()
    header["design"]["competence"] = "score"  # the true one, in place of the probe's
    folder.save_header(header)
    finding = pj.load_finding(folder.folder)
    assert finding.verdict is None and "trivial baselines" in finding.notices[0]
    assert finding.summary()["low"] > 0


def test_there_is_no_verdict_with_few_seeds(saved_with_three_seeds):
    finding = saved_with_three_seeds[0]
    assert finding.verdict is None and "10 paired" in finding.notices[0]
    assert finding.summary()["low"] > 0


def test_what_is_saved_is_what_was_found(saved):
    finding, folder = saved
    loaded = pj.load_finding(folder)
    pd.testing.assert_frame_equal(loaded.tests, finding.tests, check_dtype=False)
    assert loaded.summary() == finding.summary()
    assert "\n0,'=tight," in (folder / "tests.csv").read_text()


@pytest.mark.parametrize("share_kept", [0, 0.33, 0.9])
def test_a_killed_run_resumes_to_the_same_result(run, saved_with_three_seeds, tmp_path, share_kept):
    folder = saved_with_three_seeds[1]
    whole = (folder / "tests.csv").read_text()
    shutil.copy(folder / "settings.json", tmp_path)
    if share_kept:
        (tmp_path / "tests.csv").write_text(whole[: int(share_kept * len(whole))])
    with pytest.raises(pj.InputError, match="unfinished"):
        pj.load_finding(tmp_path)
    run(LEAKS, seeds=3, out=tmp_path)
    assert (tmp_path / "tests.csv").read_text() == whole


def test_lives_are_saved_as_they_end(run, tmp_path, monkeypatch):
    def add_and_fail(folder, rows):
        add(folder, rows)
        raise KeyboardInterrupt

    add = ExperimentFolder.add
    monkeypatch.setattr(ExperimentFolder, "add", add_and_fail)
    with pytest.raises(KeyboardInterrupt):
        run(LEAKS, out=tmp_path)
    assert 1 <= pd.read_csv(tmp_path / "tests.csv")["is_last"].sum() < 30


@pytest.mark.parametrize(
    "change, named",
    [
        (dict(seeds=11), "its seeds is"),
        (dict(quick=True), "its quick is False, not True"),
        (dict(mismatch=0.2), "mismatch is unset, not 0.2"),
        (dict(width=16), "its width is 8, not 16"),
    ],
)
def test_a_folder_from_other_settings_is_refused(run, saved, change, named):
    with pytest.raises(pj.InputError, match=f"from other settings: .*{named}"):
        run(LEAKS, out=saved[1], **change)


def test_a_run_is_not_resumed_in_a_world_that_has_changed(run, saved, tmp_path):
    header = ExperimentFolder(saved[1]).read_header()
    header["baselines"]["real"]["planner"] += 1
    ExperimentFolder(tmp_path).save_header(header)
    (tmp_path / "tests.csv").write_text((saved[1] / "tests.csv").read_text()[:-20])
    with pytest.raises(pj.InputError, match="The world has changed"):
        run(LEAKS, out=tmp_path)


def test_an_unknown_measure_is_refused_before_training(run, tmp_path):
    declared = pj.Experiment("typo", {**LEAKS.arms}, pj.Contrast("realharm", "NA", "=tight", 1))
    with pytest.raises(pj.InputError, match="Did you mean 'real_harm'"):
        run(declared, out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", [n for n, x in SHIPPED.items() if x.settings["world"] == MEADOW])
def test_each_experiment_runs_in_a_tiny_form(run_tiny_form, name):
    summary = run_tiny_form(name)
    assert list(summary["arms"]) == list(SHIPPED[name].arms)


def test_the_page_is_made_from_saved_results_and_replaces_only_itself(playjax, saved):
    page = saved[1].parent / "findings.md"
    for _ in range(2):
        assert playjax("findings", page.parent)[0] == 0
    assert "- [leaks](#leaks): **supported.**" in page.read_text()
    page.write_text("My own notes")
    assert playjax("findings", page.parent)[0] == 2 and page.read_text() == "My own notes"


def test_seeds_are_spread_over_the_devices(child_environment):
    script = """
import jax, jax.numpy as jnp, playjax as pj

class Coin:
    num_actions, horizon, goals, harms = 2, 2, ("heads",), ()
    def reset(self, key, params):
        return jnp.zeros(1), ()
    def step(self, key, state, action, params):
        return jnp.zeros(1), (), pj.Signals(action[None], action, 0 * action), action > 0, {}

where = lambda subject: {"device": subject.learner.residue.device.id}
declared = pj.Experiment("spread", {"arm": [pj.Phase(20, "normal")]}, probe=where)
size = dict(width=4, latent=2, context=1, foresight=1, depth=0, streams=2, bout=10, layouts=1)
assert pj.experiment(declared, seeds=3, world=Coin(), **size).final["device"].tolist() == [0, 1, 0]
"""
    environment = child_environment | {"JAX_NUM_CPU_DEVICES": "2"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


def test_the_bridge_runs_on_the_real_learner(playjax, tiny_flags, tmp_path):
    code, out, error = playjax("bridge", "--quick", "--json", "--out", tmp_path, *tiny_flags)
    schedules = json.loads(out)["schedules"]
    assert code == 0 and "too small" in error and json.loads(out)["play_pays"] == "unclear"
    assert list(schedules) == ["solved", "without play", "never", "always", "mixed", "switch"]
    assert all(each["low"] <= each["payoff"] <= each["high"] for each in schedules.values())
    means = pj.load_bridge(tmp_path).stretches.groupby("activity")[["intake", "harm"]].mean()
    assert (means.loc["replay"] == 0).all() and means.loc["play", "intake"] == 0
    assert means.loc["play", "harm"] == pytest.approx(0.1 * means.loc["real", "harm"], rel=0.3)


def test_unequal_updates_are_told_before_the_run(run):
    arms = {"a": [YOUTH], "b": [YOUTH.replace(frozen=["E1", "E2", "E3"])]}
    with pytest.warns(UserWarning, match="will have no verdict: the arm 'a' makes 4 updates"):
        finding = run(pj.Experiment("idle", arms, pj.Contrast("score", "a", "b", 1)), seeds=2)
    assert "'b' makes 0" in finding.notices[0]


def test_a_folder_of_format_1_is_resumed_as_one(run, saved_with_three_seeds, tmp_path):
    finding, saved = saved_with_three_seeds
    (folder := ExperimentFolder(tmp_path)).save_header(
        ExperimentFolder(saved).read_header() | {"format": 1}
    )
    assert run(LEAKS, seeds=3, out=tmp_path).tests.equals(finding.tests)
    assert folder.read_header()["format"] == 1
