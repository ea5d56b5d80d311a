import json

import pandas as pd
import pytest

from truth import formulas

PLANE, WAVE = (f"{formulas.__file__}:{name}" for name in ("Plane", "Wave"))


def test_grad_writes_what_it_prints(playjax, tmp_path):
    words = ["grad", PLANE, "--check", "--out", tmp_path]
    code, out, _ = playjax(*words, "--json")
    printed = json.loads(out)
    assert code == 0 and printed == json.loads((tmp_path / "summary.json").read_text())
    assert printed["value"] == 1.5 and printed["gradient"]["u"] == 3
    assert printed["check"]["u"] == {"exact": pytest.approx(3), "agree": True}
    assert len(list(tmp_path.iterdir())) == 5


def test_sensitivity_writes_what_it_prints(playjax, tmp_path):
    words = ["sensitivity", PLANE, "--vary=u", "--vary=w=0:1", "--out", tmp_path]
    code, out, _ = playjax(*words, "--json")
    assert code == 0 and json.loads(out)["indices"]["u"]["mu_star"] == pytest.approx(3)
    assert json.loads((tmp_path / "summary.json").read_text()) == json.loads(out)
    assert pd.read_csv(tmp_path / "indices.csv")["parameter"].tolist() == ["u", "w"]
    assert len(list(tmp_path.iterdir())) == 6


def test_with_json_the_notices_of_thresholds_go_to_standard_error(playjax, tmp_path):
    (tmp_path / "short.py").write_text(
        "import playjax as pj\nfrom truth.formulas import Walk\n\n"
        "class Short(Walk):\n    def axes(self):\n        return {'x': pj.Axis(0, 1)}\n"
    )
    words = f"{tmp_path}/short.py:Short", "--vary=chance=0.5:1", "--activity=walk", "--json"
    code, out, error = playjax("thresholds", *words)
    (notice,) = json.loads(out)["notices"]
    assert code == 0 and "held at the top" in notice and error.count(notice) == 1


def test_thresholds_prints_each_interval(playjax):
    code, out, _ = playjax("thresholds", WAVE, "--vary=phase=2:9:whole")
    assert code == 0 and "2 to 3, and 7 to 9" in out
