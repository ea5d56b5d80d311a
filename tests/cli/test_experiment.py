"""What the commands settle before any training. tests/experiments runs them in a tiny form."""

import json

import pytest

from playjax.experiments import run_experiment


@pytest.fixture(autouse=True)
def no_training(monkeypatch):
    monkeypatch.setattr(run_experiment, "ArmTree", lambda *_: pytest.fail("It began to train"))


def test_the_list_names_all_twelve(playjax):
    assert len(json.loads(playjax("experiment", "--list", "--json")[1])) == 12
    assert "heartbeat      An opening and" in playjax("experiment", "--list")[1]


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
        ("experiment drill --set tags=inferred", "needs `world='yard'`"),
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


def test_a_folder_of_other_results_is_left_alone(playjax, tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    code, _, error = playjax("experiment", "drill", "--out", tmp_path)
    assert code == 2 and "holds summary.json" in error
    assert [path.name for path in tmp_path.iterdir()] == ["summary.json"]
