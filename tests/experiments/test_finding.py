from pathlib import Path

import pytest
from jaxtyping import config

from playjax.experiments.claims import SHIPPED
from playjax.experiments.experiment_folder import load_findings
from playjax.experiments.finding import findings_page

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


def test_the_findings_page_is_that_of_the_saved_results(findings):
    assert (FINDINGS / "findings.md").read_text("utf-8") == findings_page(findings, missing=[])
