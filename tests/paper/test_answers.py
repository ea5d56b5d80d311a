import json
from pathlib import Path

import pandas as pd
import pytest

from playjax.paper.answers import verdict

PAGE = Path(__file__).parents[2] / "docs" / "answers"


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [((1, 9), "rises"), ((-9, -1), "falls"), ((-0.4, 0.4), "unchanged"), ((0.2, 9), "open")],
)
def test_a_change_counts_only_if_it_holds_however_ties_are_settled(bounds, expected):
    assert verdict(*bounds) == expected


@pytest.mark.end_to_end
def test_the_manuals_answers_are_current(playjax, tmp_path):
    code, out, _ = playjax("answers", "--out", tmp_path, "--json")
    assert code == 0 and list(json.loads(out)["selection"]) == ["1", "2", "3a", "3b"]
    for name in ("bans.csv", "droughts.csv"):
        found, stored = (pd.read_csv(folder / name) for folder in (tmp_path, PAGE))
        pd.testing.assert_frame_equal(found, stored, rtol=0, atol=0.01)
    bans = pd.read_csv(tmp_path / "bans.csv")
    for name in ("cost", "play_next", "play_later"):
        assert bans[name].between(bans[f"{name}_least"] - 1e-9, bans[f"{name}_most"] + 1e-9).all()
    assert (bans["cost_least"] >= bans["cost_foreseen"] - 1e-9).all()
