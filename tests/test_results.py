"""What every result offers: `notices`, an HTML form, and `plot(path=None)`."""

import html.parser
import json
import pickle
import shutil
import types
from pathlib import Path

import jax.numpy as jnp
import matplotlib.pyplot as plt
import pytest
import xarray as xr

import playjax as pj

from truth.populations import HawkDove

SAMPLES = Path(__file__).parent / "samples"
MARKUP = "<mark>$\\a_$"  # neither a browser nor matplotlib may take it for anything but text


class Marked(pj.Model):
    T: int = pj.size(3)
    risk: float = pj.parameter(0.2, MARKUP, low=0, high=0.9)

    focus = MARKUP

    def title(self):
        return MARKUP

    def axes(self):
        return {"fat": pj.Axis(0, 2)}

    def actions(self, state, t):
        feed = pj.Action(pj.Event.maybe(0.9, fat=1), survival=1 - self.risk)
        return {MARKUP: feed, "rest": pj.Action()}

    def terminal(self, state):
        return 1 + state["fat"]

    def start(self):
        return {"fat": 0}


def marked_fit(folder):
    stored = json.loads((SAMPLES / "fit-format-2.json").read_text())
    stored["parameters"][MARKUP] = stored["parameters"].popitem()[1]
    (folder / "fit.json").write_text(json.dumps(stored | {"source": MARKUP, "notices": [MARKUP]}))
    return pj.load_fit(folder / "fit.json")


def marked_finding(folder):
    copy = shutil.copytree(SAMPLES / "experiment-format-2", folder / "finding")
    (copy / ".playjax.json").unlink(missing_ok=True)
    stored = json.loads((copy / "settings.json").read_text())
    stored["design"]["name"] = stored["report"]["claim"] = MARKUP
    (copy / "settings.json").write_text(json.dumps(stored))
    return pj.load_finding(copy)


def marked_observations(_):
    table = {"age": [1, 2], "total": [9, 9], "play": [3, 1], "troop": [MARKUP, "b"], MARKUP: [1, 2]}
    return pj.read_observations(table, columns={"group": "troop"})


def evaluation(_):
    still = types.SimpleNamespace(start=lambda: 0, act=lambda memory, *_: (jnp.int32(0), memory))
    return pj.evaluate(still, "pond", layouts=8)


WITH_USERS_TEXT = {
    "Life": lambda _: pj.run(Marked()),
    "Lives": lambda _: pj.run(Marked()).sample(0, 3),
    "Worth": lambda _: pj.worth(Marked()),
    "Gradient": lambda _: pj.gradient(Marked()),
    "Sweep": lambda _: pj.sweep(Marked(), {"risk": [0.1, 0.8]}),
    "Thresholds": lambda _: pj.thresholds(Marked(), count=3),
    "Sensitivity": lambda _: pj.sensitivity(Marked(), samples=4),
    "Stationary": lambda _: pj.stationary(Marked()),
    "Observations": marked_observations,
    "Fit": marked_fit,
    "Finding": marked_finding,
}
RESULTS = WITH_USERS_TEXT | {
    "Equilibrium": lambda _: pj.load_equilibrium(SAMPLES / "equilibrium-format-1.nc", HawkDove),
    "Posterior": lambda _: pj.load_posterior(SAMPLES / "posterior-format-1.nc"),
    "Evaluation": evaluation,
}


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.filterwarnings("ignore::playjax.analysis.sweeps.sweep.EdgeWarning")
@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_has_notices_html_and_a_figure(kind, tmp_path):
    result = RESULTS[kind](tmp_path)
    page = Page(result._repr_html_())
    assert type(result) is getattr(pj, kind) and "mark" not in page.tags
    assert (MARKUP in page.text) == (kind in WITH_USERS_TEXT)
    assert all(notice in page.text and notice in repr(result) for notice in result.notices)
    assert result.notices or kind not in ("Life", "Lives", "Sweep", "Thresholds", "Fit")
    result.plot(path=tmp_path / "figure.png")
    assert plt.imread(tmp_path / "figure.png").std() > 0.05
    plt.close("all")


def test_no_result_is_left_out_above():
    """The two that are slow to make are tried in their own packages."""
    drawn = {name for name in pj.__all__ if hasattr(getattr(pj, name), "plot")}
    assert drawn == {*RESULTS, "Training", "Bridge"}


def test_a_sweep_is_still_a_dataset_and_keeps_its_notices(tmp_path):
    with pytest.warns(UserWarning, match="held at the top") as warned:
        scan = pj.sweep(Marked(), {"risk": [0.1, 0.8]}, outputs=["value", "rest"])
    assert isinstance(scan, xr.Dataset) and scan.notices == (str(warned[0].message),)
    copies = pickle.loads(pickle.dumps(scan)), pj.load_sweep(pj.save_sweep(scan, tmp_path / "s.nc"))
    assert all(each.notices == scan.notices for each in (*copies, scan.isel(risk=[0])))
    assert len(scan.plot.scatter(x="value", y="rest").get_offsets()) == 2
    assert scan.mean().drop_attrs().notices == ()
    plt.close("all")
