import json
import re
import shutil
from pathlib import Path

import pytest
from jaxtyping import config

import playjax as pj
from playjax.experiments.claims import SHIPPED
from playjax.experiments.experiment_folder import load_findings
from playjax.experiments.findings_page import deciding_effects, findings_page
from playjax.plots.findings import Effect, plot_effects

FINDINGS = Path(__file__).parents[2] / "docs" / "findings"


@pytest.fixture(scope="module")
def findings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(config, "jaxtyping_disable", True)  # or a check runs for every cell
        return load_findings(FINDINGS, first=[*SHIPPED])


def test_each_rival_is_reported_alone_unless_that_was_declared(findings):
    finding = findings["pretend"]
    parts = {(p["measure"], *p["rivals"]): p["effect"] for p in finding.summary()["each_rival"]}
    means = finding.final.groupby("arm").mean(numeric_only=True)
    assert parts == pytest.approx(
        {
            (measure, rival): means.at[rival, measure] - means.at["FULL_PLAY_CURRICULUM", measure]
            for measure in ("false_commits", "frame_confusion", "gate_error")
            for rival in ("SKIP_PRETEND", "scrambled")
        }
    )
    assert "Each rival alone" in repr(finding)
    assert "Each rival alone" not in repr(findings["order"])


def test_an_arm_that_learns_nothing_is_still_in_the_figure(findings):
    finding = findings["substitution"]
    over_life = finding.plot().axes[-1]
    assert over_life.get_xlabel() == "Steps"
    assert over_life.get_ylim()[0] < min(arm["value"] for arm in finding.summary()["arms"].values())


@pytest.mark.parametrize("name, label", [("harm", "real only"), ("grow", "score_rules")])
def test_declared_curves_and_a_curriculums_scores_are_drawn(findings, name, label):
    assert label in [line.get_label() for line in findings[name].plot().axes[-1].lines]


def test_format_1_shows_the_verdicts_that_it_was_saved_with(findings):
    saved = dict.fromkeys(SHIPPED, "supported") | dict(harm="equivalent")
    saved |= dict.fromkeys(("drive", "heartbeat"), "contradicted")
    saved |= dict.fromkeys(("substitution", "order", "pretend", "caregiver"), "inconclusive")
    for name, verdict in saved.items():
        stored = json.loads((FINDINGS / name / "summary.json").read_text())
        expected = verdict, name not in ("drill", "substitution"), 1
        for summary in (stored, findings[name].summary()):
            assert (summary["verdict"], summary["withdrawn"], summary["format"]) == expected


def test_a_flaw_is_told_in_a_saved_run_that_had_no_verdict(tmp_path, unchecked_annotations):
    shutil.copy(FINDINGS / "drive" / "tests.csv", tmp_path)
    header = json.loads((FINDINGS / "drive" / "settings.json").read_text("utf-8"))
    header["design"]["quick"] = True
    (tmp_path / "settings.json").write_text(json.dumps(header))
    (notice,) = pj.load_finding(tmp_path).notices
    assert "too small" in notice and "does not test its claim" in notice


def test_only_an_experiment_that_tests_its_claim_counts_on_the_page(findings):
    opening = findings_page(findings, missing=[]).partition("\n## ")[0]
    assert dict(re.findall(r"(?m)^- \[(\w+)\].*?\*\*(.*?)\.\*\*", opening)) == dict.fromkeys(
        SHIPPED, "not tested"
    ) | dict(drill="supported", substitution="inconclusive")
    assert "do not test their claim: 10 of these 12" in opening
    assert "In score_same, a further result went against the claim" in opening
    assert [x.name for x in deciding_effects(findings) if x.counts] == ["substitution", "drill"]


def test_effects_are_drawn_in_units_of_their_margins():
    effects = [
        Effect("large", "supported", 3000, 2000, 4000, 100, counts=True),
        Effect("flawed", "not tested", -0.1, -0.2, 0.0, 0.05, counts=False),
        Effect("diverged", "no verdict", None, None, None, 1, counts=False),
        Effect("no margin", "supported", 1, 0.5, 2, 0, counts=True),
    ]
    (ax,) = plot_effects(effects, None).axes
    _, interval, point, _, hollow, *_ = ax.lines
    assert [*interval.get_xdata(), *point.get_xdata(), *hollow.get_xdata()] == [20, 40, 30, -2]
    assert point.get_mfc() != hollow.get_mfc() == "white" and ax.get_xlim()[1] > 40
    assert ax.get_yticklabels()[-1].get_text() == "no margin: supported, with no margin"


def test_the_flaw_is_told_in_text_json_and_figure(findings):
    finding = findings["drive"]
    figure = finding.plot()
    assert figure.get_suptitle() == "drive: contradicted, withdrawn"
    assert "Verdict: contradicted, and withdrawn" in repr(finding)
    for text in (repr(finding), finding.summary()["notices"][0], figure.get_supxlabel()):
        assert "does not test its claim" in (text := " ".join(text.split())) and "roots" in text
    assert "Contrasts' intervals are 99.6%" in " ".join(repr(finding).split())


@pytest.mark.parametrize(
    "part, change, verdict",
    [
        ("report", dict(limits="Words of an earlier version."), None),
        ("report", dict(claim="Play gives a taste for roots."), "contradicted"),
        ("design", dict(name="mine"), "contradicted"),
        (
            "design",
            dict(
                contrast=dict(
                    measure="score",
                    favoured="play, drive intact",
                    rivals=["no play, drive intact"],
                    margin=0.05,
                    lower_is_better=False,
                )
            ),
            "supported",
        ),
    ],
)
def test_a_new_run_has_no_verdict_only_if_it_is_of_the_shipped_experiment(
    tmp_path, unchecked_annotations, part, change, verdict
):
    shutil.copy(FINDINGS / "drive" / "tests.csv", tmp_path)
    header = json.loads((FINDINGS / "drive" / "settings.json").read_text("utf-8"))
    header[part] |= change
    header["format"] = 2
    (tmp_path / "settings.json").write_text(json.dumps(header))
    finding = pj.load_finding(tmp_path)
    assert finding.verdict == verdict
    page = findings_page({"drive": finding}, missing=[])
    assert ("published" in page) == (verdict is None) and "earlier version" not in page


def test_the_last_tests_have_every_column_that_the_manual_lists(findings):
    manual = (FINDINGS.parent / "experiments.md").read_text("utf-8").partition("## Measures")[2]
    listed = re.findall(r"`([a-z0-9_]+)`", " ".join(re.findall(r"(?m)^\| (`.*?) \|", manual)))
    final = findings["pretend"].final
    assert {"seed", "arm", "partner_gain"} <= set(listed) <= set(final.columns)
    assert final.loc["literal", "seed"].tolist() == [*range(10)]
    assert final.groupby("arm").size().tolist() == [10] * 4


def test_the_findings_page_is_that_of_the_saved_results(findings):
    assert (FINDINGS / "findings.md").read_text("utf-8") == findings_page(findings, missing=[])
