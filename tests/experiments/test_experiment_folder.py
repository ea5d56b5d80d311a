import json
import shutil
from pathlib import Path

import pytest

import playjax as pj
from playjax.experiments.experiment_folder import ExperimentFolder

SAMPLE = Path(__file__).parents[1] / "samples" / "experiment-format-1"


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_still_opens(version):
    sample = SAMPLE.with_name(f"experiment-format-{version}")
    found = pj.load_finding(sample).summary()
    expected = json.loads((sample / "summary.json").read_text())
    for name in ("verdict", "effect", "low", "high", "seeds"):
        assert found[name] == pytest.approx(expected[name])


def test_what_is_read_is_written_back_byte_for_byte(tmp_path):
    sample, copy = ExperimentFolder(SAMPLE), ExperimentFolder(tmp_path)
    sample.load()
    copy.save_header(sample.header)
    copy.add(reversed(sample.rows))
    for name in ("settings.json", "tests.csv"):
        assert (tmp_path / name).read_bytes() == (SAMPLE / name).read_bytes()


@pytest.mark.parametrize(
    "name, edit, message",
    [
        ("settings.json", lambda text: text[:200], "damaged"),
        ("settings.json", lambda text: text.replace('"format": 1', '"format": 3'), "Upgrade"),
        ("settings.json", lambda text: text.replace('"name"', '"title"'), "damaged"),
        ("tests.csv", lambda text: text.replace("score", "points"), "damaged"),
        ("tests.csv", lambda text: text + text.splitlines()[-1], "seed 9 of the arm 'drill' twice"),
        ("tests.csv", lambda text: text.replace("\n7,", "\n70,"), "seed 70, which is not in"),
    ],
)
def test_damaged_results_are_refused(tmp_path, name, edit, message):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text(edit((SAMPLE / name).read_text()))
    with pytest.raises(pj.InputError, match=message):
        pj.load_finding(tmp_path)


@pytest.fixture
def recorded(tmp_path):
    """The sample, with its manifest."""
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    shutil.copy(SAMPLE.with_name("manifest-format-1.json"), tmp_path / ".playjax.json")
    return tmp_path


@pytest.mark.parametrize(
    "name, old, new, message",
    [
        ("tests.csv", ",0.", ",1.", "rows with seed 0 and arm play have changed"),
        ("settings.json", '"margin": 0.', '"margin": 1.', "settings.json has changed"),
    ],
)
def test_a_changed_digit_is_refused_unless_the_manifest_goes(recorded, name, old, new, message):
    (recorded / name).write_text((SAMPLE / name).read_text().replace(old, new, 1))
    with pytest.raises(pj.InputError, match=message):
        pj.load_finding(recorded)
    (recorded / ".playjax.json").unlink()
    assert pj.load_finding(recorded).summary()["seeds"] == 10


def test_lives_that_were_cut_off_are_left_to_do_again(recorded):
    (recorded / "tests.csv").write_text((SAMPLE / "tests.csv").read_text()[:-30])
    (folder := ExperimentFolder(recorded)).load()
    folder.require_extensible()
    assert folder.unfinished_arms() == {9: ["drill"]}


def test_a_column_of_the_users_is_not_lost_to_resuming(recorded):
    pj.load_finding(SAMPLE).tests.assign(remark="odd").to_csv(recorded / "tests.csv", index=False)
    (folder := ExperimentFolder(recorded)).load()
    with pytest.raises(pj.InputError, match="has gained 'remark'"):
        folder.require_extensible()


def test_results_open_after_a_spreadsheet_and_git_have_saved_them(recorded, tmp_path):
    (tmp_path / "settings.json").write_text((SAMPLE / "settings.json").read_text(), newline="\r\n")
    tests = pj.load_finding(SAMPLE).tests
    tests.to_csv(tmp_path / "tests.csv", sep=";", decimal=",", encoding="utf-16", index=False)
    assert pj.load_finding(tmp_path).tests.equals(tests)


@pytest.mark.parametrize(
    "change, expected",
    [
        (dict(behaviour=[1.000001]), []),
        (dict(behaviour=[1.1]), ["its world behaved differently"]),
        (dict(behaviour=[1.0, "world (JAX 1): b"]), ["its world had other code or data"]),
        (dict(behaviour=[1.0, "world (JAX 2): b", "probe (Python 3): c"]), []),
        (dict(phases=[{"tests": 2}]), ["its phase 1.tests is 1, not 2"]),
        (dict(phases=[]), ["its phases differ"]),
    ],
)
def test_designs_differ_by_more_than_rounding(change, expected):
    design = dict(behaviour=[1.0, "world (JAX 1): a"], phases=[{"tests": 1}])
    stored, now = {"design": design}, {"design": design | change}
    assert list(ExperimentFolder(None).differences(stored, now)) == expected
