"""Reading settings, mostly as the command does. Nothing here trains."""

import json

import pytest

import playjax as pj
from playjax.experiments.compiled_phase import PHASE_FIELDS
from playjax.learner.config_reader import configure

FILE = """
schedule = ["play+replay:2048", "normal:1024"]
frozen = ["E2"]

[play]
leak = 0.25  # a comment

[world]
slip = 0.2
"""


def test_flags_are_laid_over_a_file(playjax, tmp_path):
    (tmp_path / "run.toml").write_text(FILE)
    code, out, _ = playjax(
        "learn",
        tmp_path / "run.toml",
        "--set",
        "play.leak=0.5",
        "--set",
        "world.door=yes",
        "--list",
        "--json",
    )
    expected = {"schedule": "play+replay:2048, normal:1024", "frozen": ["E2"], "leak": 0.5}
    assert (
        code == 0
        and json.loads(out).items() >= (expected | {"world.slip": 0.2, "world.door": True}).items()
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it_is_the_same(tmp_path, encoding):
    (tmp_path / "clean.toml").write_text(FILE)
    (tmp_path / "saved.toml").write_bytes(f"# café{FILE}".replace("\n", "\r\n").encode(encoding))
    assert (
        configure(tmp_path / "saved.toml", {}).settings
        == configure(tmp_path / "clean.toml", {}).settings
    )


def test_a_world_in_a_file_is_found_from_the_configurations_folder(playjax, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from playjax.learner.worlds.pond import Pond\nclass Lake(Pond): ..."
    )
    (tmp_path / "run.toml").write_text('[world]\nname = "mine.py:Lake"\nsting = 3')
    code, out, _ = playjax("learn", tmp_path / "run.toml", "--list", "--json")
    assert code == 0 and json.loads(out)["world.sting"] == 3
    code, _, err = playjax("learn", "--set", f"world={tmp_path}/mine.py:Lace")
    assert code == 2 and "Did you mean 'Lake'" in err


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("laek=0.1", "no setting 'laek'. Did you mean 'leak'"),
        ("slip=0.1", "Did you mean 'world.slip'"),
        ("world.slp=0.1", "Did you mean 'world.slip'"),
        ("world=medow", "Did you mean 'meadow'"),
        ("world=absent.py:World", "Cannot read absent.py"),
        ("leak=2", "leak is '2'. It should be a number from 0 to 1"),
        ("rate=nan", "rate is 'nan'"),
        ("width=1.5", "a whole number"),
        ("caregiver=maybe", "true or false"),
        ("frozen=E4", "E1, E2, E3"),
        ("updates=5", "multiple of updates"),
        ("seeds=1000", "GB"),
        ("world.hazards=30", "has room for 17"),
        ("schedule=paly:100", "no mode 'paly'. Did you mean 'play'"),
        ("schedule=", "no steps"),
        ("schedule=play", "no steps"),
        ("schedule=play:0", "no steps"),
        ("schedule=play:-5", "no steps"),
        ("schedule=play+play+replay:2000", "Give it at least 3072"),
        ("schedule=play:1e11", "over the limit"),
        ("schedule=simulation+replay+play:9999", "replays before anything has happened"),
    ],
)
def test_a_bad_setting_exits_2_and_writes_nothing(playjax, tmp_path, setting, cause):
    code, out, err = playjax("learn", "--set", setting, "--out", tmp_path / "out")
    assert (code, out) == (2, "") and cause in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("leak = ", "not valid TOML"),
        ("format = 3", "Upgrade playjax"),
        ("[wrold]\nslip = 0.1", "Did you mean 'world'"),
        ("leak = 0.1\n[play]\nleak = 0.2", "sets leak twice"),
        ("leak = [0.1]", "leak is [0.1]"),
        ("relabelling = 0.5", "relabelling is a setting of an experiment's Phase"),
        ("[stakes]\nthorn = 3", "stakes is a setting of an experiment's Phase"),
        ('[play]\ncaregiver = "absent"', "Phase. Here it is true or false"),
        ("steps = 5000", "In learn, set schedule"),
        ("leak = true", "leak is True"),
        ("[schedule]\nplay = 100", "Write it as text"),
        ("schedule = []", "no steps"),
        ("world = 3", "int breaks the world protocol"),
    ],
)
def test_a_bad_file_exits_2(playjax, tmp_path, text, cause):
    (tmp_path / "run.toml").write_text(text)
    code, out, err = playjax("learn", tmp_path / "run.toml")
    assert (code, out) == (2, "") and cause in err


@pytest.mark.parametrize("setting", ["cost=0.1", "mismatch=0.1", "threshold=0.8", "pretence=1"])
def test_a_setting_that_the_world_would_ignore_is_refused(playjax, setting):
    code, _, err = playjax("learn", "--set", "world=pond", "--set", setting)
    assert code == 2 and "would do nothing" in err


def test_every_setting_that_only_a_phase_takes_is_sent_there():
    names = {*PHASE_FIELDS, "protocol", "stakes", "stakes.thorn", "stage", "until"}
    for name in names - set(configure(None, {}).settings):
        with pytest.raises(pj.InputError, match=r"pj\.Phase"):
            pj.learn(**{name: 1})


def test_the_file_that_was_read_is_not_replaced(playjax, tmp_path):
    (tmp_path / "configuration.toml").write_text(FILE)
    code, _, err = playjax("learn", tmp_path / "configuration.toml", "--seed", 1, "--out", tmp_path)
    assert code == 2 and "would replace" in err


def test_a_world_built_on_the_meadow_s_parameters_matches_the_settings_that_it_stored():
    meadow, _ = pj.make_world("meadow")
    world = {"name": type("Glade", (type(meadow),), {})(), "size": 5}
    new = configure(None, {"world": world}).recorded
    assert "world.frailty" not in new and new["world.rim"] == 0
    of_format_1 = {"world.thorn": 1.2}
    assert "world.rim" not in configure(None, {"world": world}, stored=of_format_1).recorded
    assert configure(None, {"world.frailty": 0.5}).recorded["world.frailty"] == 0.5
