import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import playjax as pj
from playjax.analysis.fitting.smc import Sampler
from playjax.parallel import Progress

from truth import formulas
from truth.field_data import STEPS, share
from truth.formulas import Fading

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[2] / "samples"
KNOWN = dict(background=0.01, overdispersion=0.005, temperature=1, maturity=10)
PRIORS = {"fading": ("normal", 0.5, 0.3), "free_time": (0.1, 0.9)}


def sample(data, model=None, **options):
    return pj.posterior(model or Fading(), data, **KNOWN | {"priors": PRIORS} | options)


@pytest.fixture(scope="module")
def drawn(data):
    return sample(data, priors=PRIORS | {"unread": (0, 1)}, particles=2000)


def test_the_posterior_and_the_evidence_are_those_of_a_fine_grid(drawn, data):
    cells = (np.arange(300) + 0.5) / 300
    fading, free_time = 2 * cells, 0.1 + 0.8 * cells
    p = share(fading=fading[:, None, None], free_time=free_time[:, None], steps=STEPS)
    heights = stats.betabinom.logpmf(data["play"], 400, 199 * p, 199 * (1 - p)).sum(-1)
    heights += np.log(special.softmax(stats.norm.logpdf(fading, 0.5, 0.3)) / 300)[:, None]
    assert drawn.log_evidence == pytest.approx(special.logsumexp(heights), abs=0.2)
    for name, points, axis in ("fading", fading, 1), ("free_time", free_time, 0):
        shares, row = special.softmax(heights).sum(axis).cumsum(), drawn.table.loc[name]
        ends = np.interp([0.025, 0.5, 0.975], shares, points + np.diff(points)[0] / 2)
        assert [row["low"], row["estimate"], row["high"]] == pytest.approx(
            ends, abs=0.25 * row["sd"]
        )


def test_it_prints_its_priors_and_says_which_the_data_left(drawn):
    assert [text.split()[6] for text in drawn.notices if "unchanged" in text] == ["unread"]
    assert "normal(0.5, 0.3), within 0 to 2" in repr(drawn) and drawn.effective_sample_size > 1000


def test_the_draws_are_laid_out_for_arviz_and_saved(drawn, tmp_path):
    assert dict(drawn.draws["posterior"].sizes) == {"chain": 1, "draw": 2000}
    total = drawn.draws["log_likelihood"]["counts"].sum("row")
    np.testing.assert_allclose(total, drawn.draws["sample_stats"]["log_likelihood_total"])
    loaded = pj.load_posterior(drawn.save(tmp_path))
    assert loaded.summary() == drawn.summary() and loaded.draws.equals(drawn.draws)
    assert sum(ax.get_visible() for ax in loaded.plot(tmp_path / "a.png").axes) == 6


def test_format_1_opens_whole():
    stored = pj.load_posterior(SAMPLES / "posterior-format-1.nc")
    assert stored.parameters["fading"]["low"] < 0.8 < stored.parameters["fading"]["high"]
    assert stored.draws["posterior"]["fading"].shape == (1, 50) and "log evidence" in repr(stored)


def test_it_resumes_to_the_same_draws_and_knows_its_settings(data, tmp_path, monkeypatch):
    options, stages, advance = dict(particles=50, checkpoint=tmp_path / "kept"), [], Sampler.advance

    def stop_once(sampler, particles):
        stages.append(particles.stage)
        if len(stages) == 3:
            raise KeyboardInterrupt
        return advance(sampler, particles)

    whole = sample(data, particles=50)
    monkeypatch.setattr(Sampler, "advance", stop_once)
    with pytest.raises(KeyboardInterrupt):
        sample(data, **options)
    assert sample(data, **options).draws.equals(whole.draws) and stages[:4] == [0, 1, 2, 2]
    with pytest.raises(pj.InputError, match="data"):
        sample(data.assign(age=9 - data["age"]), **options)

    class Edited(Fading):
        def actions(self, state, t):
            return super().actions(state, t + 1)

    Edited.__name__ = "Fading"
    with pytest.raises(pj.InputError, match="model has changed"):
        sample(data, Edited(), **options)


def test_format_1_of_a_checkpoint_resumes(data, tmp_path):
    path = shutil.copy(SAMPLES / "posterior-format-1.checkpoint", tmp_path)
    stored = np.load(path)["log_evidence"]
    assert sample(data, particles=50, checkpoint=path).log_evidence == stored


def test_the_command(playjax, data, tmp_path):
    data.to_csv(tmp_path / "d.csv", index=False)
    words = ["fit", f"{formulas.__file__}:Fading", tmp_path / "d.csv", "--bayes", "--particles=50"]
    words += [f"--{name}={value}" for name, value in KNOWN.items()]
    words += ["--prior=fading=normal:0.5:0.3", "--out", tmp_path / "out", "--json"]
    code, out, _ = playjax(*words)
    assert code == 0 and json.loads(out) == pj.load_posterior(tmp_path / "out").summary()
    assert not list((tmp_path / "out").glob("*.checkpoint"))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("s_p=0.5:2", "must be a number from 0 to 1"),
        ("s_p=normal:5:1", "outside its range"),
        ("free_time=0:3", "free_time = 3"),
        ("s_p=gamma:1:1", "no kind of prior"),
        ("s_p=beta:1:-1", "both positive"),
        ("s_p=0.5", "Cannot read the prior"),
    ],
)
def test_a_bad_prior_exits_2(prior, message, playjax, small_flags, tmp_path):
    (tmp_path / "d.csv").write_text("age,total,play\n1,10,2\n2,10,1\n")
    code, _, err = playjax("fit", 1, tmp_path / "d.csv", *small_flags, "--bayes", "--prior", prior)
    assert code == 2 and message in err


@pytest.mark.parametrize("flag", ["--starts=4", "--steps=9", "--no-intervals"])
def test_the_options_of_a_search_are_refused(flag, playjax):
    code, _, err = playjax("fit", 1, "d.csv", "--bayes", flag)
    assert code == 2 and "are for a search" in err


def test_it_says_that_it_resumes_and_which_prior_differs(data, tmp_path, capsys):
    path = shutil.copy(SAMPLES / "posterior-format-1.checkpoint", tmp_path)
    found = sample(data, particles=50, checkpoint=path)
    assert f"resuming after stage {np.load(path)['stage']} " in capsys.readouterr().err
    assert "rows are taken as independent" in repr(found)
    with pytest.raises(
        pj.InputError, match=r"its prior for fading is normal\(0.5, 0.3\).*not beta"
    ):
        sample(data, particles=50, checkpoint=path, priors=PRIORS | {"fading": "beta:2:2"})


def test_a_range_on_a_log_scale_is_drawn_on_one(data):
    priors = PRIORS | {"unread": (1e-4, 1, "log")}
    panels = np.reshape(sample(data, particles=50, priors=priors).plot().axes, (3, 3))
    for n, ax in enumerate(panels[-1]):
        expected = "log" if ax.get_xlabel() == "unread" else "linear"
        assert ax.get_xscale() == expected and (n == 0 or panels[n, 0].get_yscale() == expected)
    assert "log" in [ax.get_xscale() for ax in panels[-1]]


def test_the_work_left_is_not_underestimated(data, monkeypatch):
    shares = []
    monkeypatch.setattr(Progress, "update", lambda _, share, seconds: shares.append(share))
    stages = sample(data, particles=50).summary()["stages"]
    assert len(shares) == stages - 2 > 0 and (shares <= np.arange(2, stages) / stages).all()
