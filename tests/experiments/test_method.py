"""What stands between a contrast and its verdict."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import playjax as pj
from playjax.experiments.experiment_plan import plan_experiment
from playjax.experiments.findings_page import findings_page
from playjax.experiments.method import design_flaw

SAMPLE = Path(__file__).parents[1] / "samples" / "experiment-format-2"
PLAY = pj.Phase(4096, "play")
ARMS = dict.fromkeys("abc", (PLAY,))
CONTRAST, CONTROL = (pj.Contrast("score", "a", rival, 0.1) for rival in "bc")


@pytest.fixture
def finding_with(tmp_path):
    """The sample, with planted scores for play, real life and the control's arm."""

    def finding_with(scores, version=2, without=(), **design):
        tests, random = pj.load_finding(SAMPLE).tests, np.random.default_rng(0)
        planted = dict(zip(("play", "real", "no signals"), scores, strict=True))
        tests["score"] = tests["arm"].map(planted) + 0.1 * random.normal(size=len(tests))
        tests.to_csv(tmp_path / "tests.csv", index=False)
        header = json.loads((SAMPLE / "settings.json").read_text()) | {"format": version}
        header["design"] = {k: v for k, v in header["design"].items() if k not in without} | design
        (tmp_path / "settings.json").write_text(json.dumps(header))
        return pj.load_finding(tmp_path)

    return finding_with


@pytest.mark.parametrize(("control", "verdict"), [(0.0, "supported"), (0.9, None), (2.0, None)])
def test_a_verdict_needs_the_positive_control_to_pass(finding_with, control, verdict):
    finding = finding_with([0.9, 0.4, control])
    assert finding.verdict == verdict
    assert finding.summary()["control"]["effect"] == pytest.approx(0.9 - control, abs=0.1)
    assert ["positive control did not" in x for x in finding.notices] == [True] * (not verdict)
    page = findings_page({"sample": finding}, missing=[])
    assert "Positive control" in page and "Real stakes may teach better" in page


def test_an_experiment_without_a_control_keeps_its_verdict_and_is_told(finding_with):
    finding = finding_with([0.9, 0.4, 0.9], without=["control"])
    assert finding.verdict == "supported" and "No positive control" in finding.notices[0]


def test_a_claim_that_holds_by_construction_has_figures_and_no_verdict(finding_with):
    finding = finding_with([0.9, 0.4, 0], by_construction="the rival is told nothing")
    assert finding.verdict is None and finding.summary()["low"] > 0
    assert "holds by construction, because the rival is told nothing" in finding.notices[0]
    assert "**true by construction.**" in findings_page({"sample": finding}, missing=[])


@pytest.mark.parametrize(
    ("play", "verdict", "words"),
    [
        (0.9, "supported", "did at least about as well as"),
        (0.6, "inconclusive", "may or may not have kept up with"),
        (0.3, "contradicted", "did worse than"),
    ],
)
def test_non_inferiority_is_judged_against_the_margin(finding_with, play, verdict, words):
    contrast = pj.Contrast("score", "play", "real", 0.4, non_inferiority=True)
    finding = finding_with([play, 1, -1], contrast=contrast.as_record())
    assert finding.verdict == verdict and words in findings_page({"a": finding}, missing=[])


def test_a_further_result_that_goes_the_other_way_is_told_beside_the_verdict(finding_with):
    also = [pj.Contrast("score", "play", "no signals", 0.1).as_record()]
    page = findings_page({"a": finding_with([0.4, 0.9, 0], also=also)}, missing=[])
    assert "**contradicted.**" in page and "but it did better than “no signals”" in page


def test_scores_get_the_mean_and_in_format_1_the_interquartile_mean(finding_with):
    for version, share_cut in ((1, 0.25), (2, 0)):
        finding = finding_with([0.9, 0.4, 0], version)
        play, real = (finding.final.loc[arm, "score"] for arm in ("play", "real"))
        expected = stats.trim_mean(play, share_cut) - stats.trim_mean(real, share_cut)
        assert finding.summary()["effect"] == pytest.approx(expected)


def test_only_an_inconclusive_verdict_asks_for_more_seeds(finding_with):
    unsure, sure = (finding_with([score, 0.5, -1]) for score in (0.55, 0.9))
    count = unsure.summary()["seeds_to_settle"]
    assert unsure.verdict == "inconclusive" and count > unsure.summary()["seeds"]
    assert f"{count} seeds would likely settle it" in " ".join(repr(unsure).split())
    assert sure.summary()["seeds_to_settle"] is None


def test_unequal_updates_take_away_the_verdict(finding_with):
    phases = json.loads((SAMPLE / "settings.json").read_text())["design"]["phases"]
    phases[0]["settings"]["frozen"] = ["E1", "E2", "E3"]
    finding = finding_with([0.9, 0.4, 0], phases=phases)
    assert finding.verdict is None and "makes 200 updates and 'play' makes 8" in finding.notices[0]
    assert finding_with([0.9, 0.4, 0], 1, phases=phases).verdict == "supported"


@pytest.mark.parametrize(
    ("change", "flaw"),
    [
        (dict(modes="play+replay"), ""),
        (dict(frozen=["E1"]), ""),
        (dict(modes="play+simulation+play"), "'b' makes 8 updates and 'a' makes 6"),
        (dict(frozen=["E1", "E2", "E3"]), "'b' makes 8 updates and 'a' makes 0"),
    ],
)
def test_updates_are_counted_for_the_arms_of_the_contrast(change, flaw):
    arms = ARMS | {"a": [PLAY.replace(**change)], "c": [PLAY.replace(modes="simulation")]}
    found = design_flaw(plan_experiment(pj.Experiment("", arms, CONTRAST), None, False, {}).design)
    assert flaw in found and bool(found) == bool(flaw)


def test_the_spread_sets_the_default_number_of_seeds():
    def seeds(spread, given=None):
        declared = pj.Experiment("", ARMS, CONTRAST, control=CONTROL, spread=spread)
        return len(plan_experiment(declared, given, False, {}).seeds)

    by_normal_law = ((stats.norm.isf(0.05 / 24) + stats.norm.ppf(0.8)) * 0.3 / 0.1) ** 2
    assert by_normal_law < seeds(0.3) < by_normal_law + 6
    assert (seeds(0.001), seeds(None), seeds(5, given=12)) == (20, 10, 12)
    with pytest.raises(pj.InputError, match="over 1,024 seeds"):
        seeds(5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (dict(contrast=None, control=CONTROL), "a control and no contrast"),
        (dict(control=CONTRAST), "only the contrast's arms"),
        (dict(control=pj.Contrast("intake", "a", "c", 1)), "the contrast's measure"),
        (dict(control=pj.Contrast("score", "a", "d", 1)), "no arm 'd'"),
        (dict(control=pj.Contrast("score", "a", "c", 1, non_inferiority=True)), "a difference"),
        (dict(spread=0), "spread is 0"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(arguments, message):
    with pytest.raises(pj.InputError, match=message):
        pj.Experiment("mine", ARMS, **{"contrast": CONTRAST} | arguments)
