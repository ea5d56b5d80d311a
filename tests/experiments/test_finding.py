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
from playjax.experiments.measures import mean_at_stage_ends
from playjax.plots.findings import Effect, plot_effects

FINDINGS = Path(__file__).parents[2] / "docs" / "findings"
WITHDRAWN = Path(__file__).parents[1] / "samples" / "experiment-format-1-withdrawn"


def edited_sample(folder, **changes):
    shutil.copy(WITHDRAWN / "tests.csv", folder)
    header = json.loads((WITHDRAWN / "settings.json").read_text("utf-8"))
    header |= {part: header[part] | change for part, change in changes.items()}
    (folder / "settings.json").write_text(json.dumps(header))
    return pj.load_finding(folder)


@pytest.fixture(scope="module")
def findings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(config, "jaxtyping_disable", True)  # or a check runs for every cell
        return load_findings(FINDINGS, first=[*SHIPPED])


@pytest.fixture(scope="module")
def withdrawn():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(config, "jaxtyping_disable", True)
        return pj.load_finding(WITHDRAWN)


def test_each_rival_is_reported_alone_unless_that_was_declared(findings):
    finding = findings["manipulation"]
    parts = {p["rivals"][0]: p["effect"] for p in finding.summary()["each_rival"]}
    means = finding.final.groupby("arm")["recent_harm"].mean()
    assert parts == pytest.approx(
        {rival: means[rival] - means["monitored"] for rival in ("one-sided", "bilateral")}
    )
    assert "Each rival alone" in repr(finding)
    assert "Each rival alone" not in repr(findings["substitution"])


def test_an_arm_that_learns_nothing_is_still_in_the_figure(findings):
    finding = findings["transfer"]
    over_life = finding.plot().axes[-1]
    assert over_life.get_xlabel() == "Steps"
    assert over_life.get_ylim()[0] < min(arm["value"] for arm in finding.summary()["arms"].values())


def test_a_curriculum_s_scores_are_drawn(findings):
    assert "score_rules" in [line.get_label() for line in findings["grow"].plot().axes[-1].lines]


def test_declared_curves_are_drawn_and_their_break_even_point_is_interpolated(tmp_path):
    arms = ["play, drive absent", "play, drive intact"]
    curves = ["test_root", "test_berry", {"panel": {"line": arms}}, "no play, drive intact"]
    finding = edited_sample(tmp_path, report=dict(curves=curves))
    means = finding.final.groupby("arm")[["test_root", "test_berry"]].mean()
    (x0, y0), (x1, y1), (_, level) = means.loc[[*arms, curves[-1]]].to_numpy()
    expected = x0 + (x1 - x0) * (level - y0) / (y1 - y0)
    assert finding.summary()["break_even"] == pytest.approx({"line": expected})
    assert [line.get_label() for line in finding.plot().axes[-1].lines] == ["line", curves[-1]]


def test_stage_ends_are_each_stage_s_own_score_as_it_ended():
    rows = [("infant", 9, 9), ("rules", 0.1, 9), ("rules", 0.2, 9), ("pretend", 9, 0.6)]
    tests = [dict(stage=stage, score_rules=a, score_pretend=b) for stage, a, b in rows]
    assert mean_at_stage_ends(tests) == pytest.approx(0.4)


def test_a_flaw_is_told_in_a_saved_run_that_had_no_verdict(tmp_path, unchecked_annotations):
    (notice,) = edited_sample(tmp_path, design=dict(quick=True)).notices
    assert "too small" in notice and "does not test its claim" in notice


def test_only_an_experiment_that_tests_its_claim_counts_on_the_page(findings, withdrawn):
    both = {"old": withdrawn, "new": findings["substitution"]}
    opening = findings_page(both, missing=[]).partition("\n## ")[0]
    outcomes = re.findall(r"(?m)^- \[\w+\].*?\*\*(.*?)\.\*\*", opening)
    assert outcomes == ["not tested", both["new"].verdict]
    assert "do not test their claim: 1 of these 2" in opening
    assert [effect.counts for effect in deciding_effects(both)] == [False, True]


def test_a_claim_s_sentence_names_a_result_that_went_the_other_way(findings):
    assert findings["recalibration"]._report.plain_result() == (
        "On harm in a real bout, “far off” did at least about as well as “matched”; but on score, "
        "it did worse than “matched”."
    )
    assert "but" not in findings["drive"]._report.plain_result()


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


def test_format_1_shows_its_saved_verdict_and_the_flaw_in_text_json_and_figure(withdrawn):
    summary, figure = withdrawn.summary(), withdrawn.plot()
    assert (summary["verdict"], summary["withdrawn"], summary["format"]) == (
        "contradicted",
        True,
        1,
    )
    assert figure.get_suptitle() == "drive: contradicted, withdrawn"
    assert "Verdict: contradicted, and withdrawn" in repr(withdrawn)
    for text in (repr(withdrawn), summary["notices"][0], figure.get_supxlabel()):
        assert "does not test its claim" in (text := " ".join(text.split())) and "roots" in text
    assert "Contrasts' intervals are 99.6%" in " ".join(repr(withdrawn).split())


@pytest.mark.parametrize(
    "change",
    [dict(report=dict(claim="Play gives a taste for roots.")), dict(design=dict(name="a"))],
)
def test_a_user_s_own_verdict_is_not_withdrawn(tmp_path, unchecked_annotations, change):
    summary = edited_sample(tmp_path, **change).summary()
    assert (summary["verdict"], summary["withdrawn"]) == ("contradicted", False)


def test_the_last_tests_have_every_column_that_the_manual_lists(findings):
    bullets = re.findall(r"(?m)^ *- (`[^:]*):", pj.Finding.__doc__)
    listed = re.findall(r"`([a-z0-9_]+)`", " ".join(bullets))
    final = (finding := findings["pretend"]).final
    assert {"seed", "arm", "partner_gain"} <= set(listed) <= set(final.columns)
    seeds = finding.summary()["seeds"]
    assert final.loc["literal", "seed"].tolist() == [*range(1000, 1000 + seeds)]
    assert final.groupby("arm").size().tolist() == [seeds] * 4


def test_the_findings_page_is_that_of_the_saved_results(findings):
    missing = [name for name in SHIPPED if name not in findings]
    assert (FINDINGS / "findings.md").read_text("utf-8") == findings_page(findings, missing)
