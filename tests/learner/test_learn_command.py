import json

import pandas as pd
import pytest
from PIL import Image

from playjax.learner.config_reader import configure

pytestmark = pytest.mark.slow


def test_the_command_writes_its_results_and_repeats_from_them(playjax_learn, learn, tmp_path):
    code, out, _ = playjax_learn("--seed", 3, "--seeds", 2, "--json", "--out", tmp_path)
    summary = json.loads(out)
    assert code == 0 and summary == json.loads((tmp_path / "summary.json").read_text())
    assert summary == learn(seed=3, seeds=2).summary()
    last = pd.read_csv(tmp_path / "curve.csv").query("steps == 8192")
    assert summary["score"] == pytest.approx(last["score"].median())
    assert summary["real_harm"] == pytest.approx(last["real_harm"].mean()) != 0
    assert configure(tmp_path / "configuration.toml", {}).settings == summary["settings"]
    with Image.open(tmp_path / "episode.gif") as film:
        assert film.n_frames == 32
    for name in ("figure.png", "episode.png"):
        with Image.open(tmp_path / name) as picture:
            assert len(picture.convert("RGB").getcolors(10**6)) > 100


def test_the_text_gives_every_return(playjax_learn):
    code, out, _ = playjax_learn()
    assert code == 0
    assert all(
        label in out for label in ("Score", "Real harm", "blind", "still", "random", "floor")
    )
