"""What is settled before any training: designs, and the refusal of bad ones."""

import collections
import json
import shutil
from pathlib import Path

import pytest

import playjax as pj
from playjax.experiments import experiment_folder as store
from playjax.experiments import runner as running
from playjax.experiments.claims import SHIPPED
from playjax.experiments.curriculum import FULL_PLAY_CURRICULUM, STAGES_OF_PLAY
from playjax.experiments.plan import plan_of
from playjax.experiments.report import findings_page

ROOT = Path(__file__).parents[2]
FINDINGS, SAMPLE = ROOT / "docs" / "findings", ROOT / "tests" / "samples" / "experiment-format-1"
PLAY = pj.Phase(2048, "play")


@pytest.fixture(autouse=True)
def no_training(monkeypatch):
    monkeypatch.setattr(running, "_finish", lambda *_: pytest.fail("It began to train"))


def steps_by(attribute, life):
    steps = collections.Counter()
    for phase in life:
        steps[getattr(phase, attribute)] += phase.steps
    return steps


def test_rival_curricula_differ_only_in_order():
    arms = SHIPPED["order"].arms
    for rival in ("reversed", "interleaved"):
        assert steps_by("stage", arms[rival]) == steps_by("stage", FULL_PLAY_CURRICULUM)
    for stage in STAGES_OF_PLAY:
        assert stage not in steps_by("stage", arms[f"without {stage}"])


def test_yoked_and_reversed_caregivers_give_as_much_of_each_role_at_other_times():
    staged, yoked, backward = map(SHIPPED["caregiver"].arms.get, ("staged", "yoked", "reversed"))
    for attribute in ("stage", "caregiver"):
        assert steps_by(attribute, staged) == steps_by(attribute, yoked)
        assert steps_by(attribute, staged) == steps_by(attribute, backward)
    assert len(steps_by("caregiver", [p for p in yoked if p.stage == "rules"])) == 5
    assert (backward[0].caregiver, backward[-2].caregiver) == ("withdrawing", "protector")


@pytest.mark.parametrize("name", ["order", "caregiver"])
def test_a_quick_life_of_many_turns_is_short_and_meets_every_phase(name):
    full, quick = (plan_of(SHIPPED[name], None, is_quick, {}) for is_quick in (False, True))
    assert full.rounds / 40 <= quick.rounds < full.rounds / 20
    for arm, places in full.arms.items():
        assert [*dict.fromkeys(quick.arms[arm])] == [*dict.fromkeys(places)]
        assert quick.arms[arm][-1] == places[-1]


def test_a_setting_that_phases_override_is_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="'play', .* set their own leak"):
        plan_of(SHIPPED["harm"], None, False, {"leak": 0.3})


def test_the_list_names_all_twelve(playjax):
    assert len(json.loads(playjax("experiment", "--list", "--json")[1])) == 12
    assert "heartbeat      Q-035" in playjax("experiment", "--list")[1]


@pytest.mark.parametrize(
    "words, message",
    [
        ("experiment", "Name an experiment"),
        ("experiment hartbeat", "Did you mean 'heartbeat'"),
        ("experiment missing.py", "Cannot read missing.py"),
        ("experiment drill --seeds 1", "too few for an interval"),
        ("experiment all --seeds 0", "too few for an interval"),
        ("experiment drill --seeds many", "should be a whole number"),
        ("experiment drill --set leek=1", "Did you mean 'leak'"),
        ("experiment drill --set leak=2", "leak is '2'"),
        ("experiment drill --set schedule=play:5", "belongs to an experiment's phases"),
        ("experiment drill --set lying=0.5", "would do nothing without a partner"),
        ("experiment drill --set tags=inferred", "Only in the yard"),
        ("experiment order --set protocol=hartbeat", "Did you mean 'heartbeat'"),
        ("experiment order --set world=meadow", "need the yard"),
        ("grow sensorimotor pretent", "Did you mean 'pretend'"),
        ("grow rules:0", "steps is '0'"),
        ("grow rules:5000:high", "until is 'high'"),
        ("grow --set cost=1", "cost would do nothing"),
        ("findings nowhere", "no folder with a finished experiment"),
    ],
)
def test_bad_commands_exit_2(playjax, words, message):
    code, out, error = playjax(*words.split())
    assert (code, out) == (2, "") and message in error


def declare(*life, other=(PLAY,), **more):
    return pj.experiment(pj.Experiment("mine", {"a": life, "b": other}, **more))


@pytest.mark.parametrize(
    "attempt, message",
    [
        (lambda: pj.Phase(100), "needs modes or a stage"),
        (lambda: pj.Phase(100, stage="rules", caregiver="pier"), "Did you mean 'peer'"),
        (lambda: pj.Contrast("score", "a", ["a"], 0.1), "other than itself"),
        (lambda: declare(PLAY, contrast=pj.Contrast("score", "a", "c", 1)), "no arm 'c'"),
        (lambda: declare(100), "a list of playjax.Phase"),
        (lambda: declare("pretend"), "need the yard"),
        (lambda: declare(PLAY, PLAY), "'a' has 4,096 steps and 'b' has 2,048"),
        (lambda: declare(PLAY.replace(modes="replay")), "replays before anything"),
        (lambda: declare(PLAY.replace(width=8)), "no setting of a phase 'width'"),
        (lambda: declare(PLAY.replace(world={"size": 9})), "no setting of a phase 'world.size'"),
        (lambda: declare(PLAY.replace(stakes={"thorns": 1})), "Did you mean 'thorn'"),
        (lambda: declare(PLAY, trials={"door": {"door": True}}), "changes what is sensed"),
    ],
)
def test_bad_declarations_are_refused(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


def test_a_folder_of_other_results_is_left_alone(playjax, tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    code, _, error = playjax("experiment", "drill", "--out", tmp_path)
    assert code == 2 and "holds summary.json" in error
    assert [path.name for path in tmp_path.iterdir()] == ["summary.json"]


def test_format_1_still_opens():
    finding = pj.load_finding(SAMPLE)
    expected = json.loads((SAMPLE / "summary.json").read_text())
    for name in ("verdict", "effect", "low", "high", "seeds"):
        assert finding.summary()[name] == pytest.approx(expected[name])


@pytest.mark.parametrize(
    "name, edit, message",
    [
        ("settings.json", lambda text: text[:200], "damaged"),
        ("settings.json", lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade"),
        ("settings.json", lambda text: text.replace('"name"', '"title"'), "damaged"),
        ("tests.csv", lambda text: text.replace("score", "points"), "damaged"),
        ("tests.csv", lambda text: text + text.splitlines()[-1], "has one twice"),
    ],
)
def test_damaged_results_are_refused(tmp_path, name, edit, message):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text(edit((SAMPLE / name).read_text()))
    with pytest.raises(ValueError, match=message):
        pj.load_finding(tmp_path)


def test_results_open_after_a_spreadsheet_has_saved_them(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    tests = pj.load_finding(SAMPLE).tests
    tests.to_csv(tmp_path / "tests.csv", sep=";", decimal=",", encoding="utf-16", index=False)
    assert pj.load_finding(tmp_path).tests.equals(tests)


def test_each_rival_is_reported_alone_unless_that_was_declared():
    finding = pj.load_finding(FINDINGS / "pretend")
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
    assert "Each rival alone" not in repr(pj.load_finding(FINDINGS / "order"))


def test_an_arm_that_learns_nothing_is_still_in_the_figure():
    finding = pj.load_finding(FINDINGS / "substitution")
    over_life = finding.plot().axes[-1]
    assert over_life.get_xlabel() == "Steps"
    assert over_life.get_ylim()[0] < min(arm["value"] for arm in finding.summary()["arms"].values())


def test_the_findings_page_is_that_of_the_saved_results_of_todays_designs():
    found = store.findings_in(FINDINGS, first=[*SHIPPED])
    assert (FINDINGS / "findings.md").read_text("utf-8") == findings_page(found, missing=[])
    for name, declared in SHIPPED.items():
        assert found[name]._design == plan_of(declared, None, False, {}).design
        assert found[name]._header["report"] == running._report_of(declared)
