"""The bridge, on a simulated learner whose rates are known."""

import dataclasses
import functools
import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import playjax as pj
from playjax.bridging.pupil import Stretch
from playjax.bridging.rates import rates_of, too_noisy
from playjax.bridging.run_bridge import cross
from playjax.bridging.settings import own_settings

pytestmark = pytest.mark.slow

SAMPLE = Path(__file__).parents[1] / "samples" / "bridge-format-1"
SETTINGS = dict(lifespan=8, reserve=6, capacity=30, danger=1.0, measured=60, seeds=6)
SPEEDS = dict(real=0.15, play=0.3, replay=0.02)


def true_rates(activity, competence):
    intake = 0.1 + 0.3 * competence if activity == "real" else 0 * competence
    harm = dict(real=0.3, play=0.02, replay=0)[activity] * (1 - competence)
    return dict(gain=SPEEDS[activity] * (1 - competence), intake=intake, harm=harm)


@dataclasses.dataclass
class Simulated:
    """If it `is_bored`, a third stretch of play in a row teaches nothing."""

    noise: float = 0.005
    is_bored: bool = False
    spent: int = 0

    @property
    def design(self):
        return {"learner": {"noise": self.noise}}

    def begin(self, seed):
        return (0.0, 0), 0.0

    def spend(self, seed, state, age, activity):
        self.spent += 1
        competence, run = state
        rates, run = true_rates(activity, competence), (run + 1) * (activity == "play")
        competence += rates["gain"] * (not self.is_bored or run < 3)
        competence += self.noise * np.random.default_rng([seed, age]).normal()
        return (competence, run), Stretch(competence, rates["intake"], rates["harm"])


def crossed(pupil, folder=None, **settings):
    return cross(pupil, own_settings(SETTINGS | settings), False, folder, False)


def true_payoff(script, danger=1.0):
    energy, competence, harm = 6.0, 0.0, 0.0
    for activity in script:
        rates = true_rates(activity, competence)
        energy = min(energy + 10 * rates["intake"] - 1 - 0.1 * (activity == "play"), 30)
        competence, harm = competence + rates["gain"], harm + rates["harm"]
        if energy <= 0:
            return 0.0
    return np.exp(-danger * harm) * energy / 30 * np.exp(competence - 1)


def best_script(lifespan, activities=SPEEDS, danger=1.0):
    scripts = (s for s in itertools.product(activities, repeat=lifespan) if s[0] != "replay")
    return max(scripts, key=functools.partial(true_payoff, danger=danger))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    return crossed(Simulated(), folder), folder


def test_the_known_rates_are_recovered_within_their_intervals(saved):
    rates = saved[0].rates.query("lives >= 3")
    truth = [true_rates(r.activity, r.competence)[r.measure] for r in rates.itertuples()]
    assert rates["estimate"].to_numpy() == pytest.approx(truth, abs=0.01)
    is_covered = (rates["low"] <= truth) & (truth <= rates["high"])
    assert is_covered[rates["measure"] == "gain"].mean() > 0.8


def test_the_schedule_is_the_best_of_all_scripts(saved):
    best, summary = best_script(8), saved[0].summary()
    assert 0 < best.count("play") < 8
    for _, life in saved[0].stretches.query("schedule == 'solved'").groupby("seed"):
        assert tuple(life["activity"]) == best
    assert summary["switch_age"] == best.count("play")
    assert summary["predicted"] == pytest.approx(true_payoff(best), rel=0.02)
    for each in summary["schedules"].values():
        assert each["payoff"] == pytest.approx(each["predicted"], rel=0.03, abs=1e-3)


def test_the_rivals_are_what_they_say_on_seeds_that_measured_nothing(saved):
    stretches, schedules = saved[0].stretches, saved[0].summary()["schedules"]
    seeds = stretches.groupby("schedule")["seed"].agg(set)
    assert seeds["solved"] == seeds["mixed"] and not seeds["solved"] & seeds["measuring"]
    assert set(stretches.query("age == 0")["activity"]) == {"real", "play"}
    assert [schedules[name]["play"] for name in ("never", "always")] == [0, 1]
    assert schedules["mixed"]["play"] == schedules["solved"]["play"]
    assert schedules["always"]["starved"] == 6 and schedules["mixed"]["lead"]["low"] > 0
    assert "No rate departed" in " ".join(str(saved[0]).split())
    assert not saved[0].summary()["wins"] and "does not clearly beat switch" in str(saved[0])


@pytest.fixture(scope="module")
def without_noise():
    return crossed(Simulated(noise=0), seeds=2)


@pytest.mark.parametrize("danger, lifespan", [(0, 2), (1, 5), (4, 7)])
def test_the_map_agrees_with_enumeration(without_noise, danger, lifespan):
    with_play, without = (
        true_payoff(best_script(lifespan, allowed, danger), danger)
        for allowed in (SPEEDS, ("real", "replay"))
    )
    found = without_noise.map.sel(danger=danger, lifespan=lifespan).item()
    assert 1 + found == pytest.approx(with_play / without, rel=0.015)


def test_a_failed_assumption_is_named_and_accounts_for_the_gap():
    bridge = crossed(Simulated(is_bored=True), danger=3)
    summary = bridge.summary()
    gap = summary["schedules"]["solved"]["payoff"] - summary["predicted"]
    assert gap < -0.05 * summary["predicted"]
    assert sum(each["effect"] for each in summary["surprises"]) == pytest.approx(gap)
    assert "That fails for what is learnt in play" in " ".join(str(bridge).split())


def test_noisy_measurements_are_named(saved):
    assert not saved[0].rates.query("lives >= 3")["is_noisy"].any()
    stretches = saved[0].stretches.query("seed < 6")
    noise = np.random.default_rng(0).normal(0, 0.2, len(stretches))
    noisy = too_noisy(rates_of(stretches.assign(gain=stretches["gain"] + noise)))
    assert any(text.startswith("gain in play at competence") for text in noisy)


def test_a_level_between_the_data_is_neither_trusted_nor_certain():
    generator = np.random.default_rng(0)
    competence = generator.choice([0, 0.1, 0.4, 0.6, 1], 3000)  # a level lies at every 0.125
    noise = np.where(competence == 0.6, 0.2, 0.001)
    stretches = pd.DataFrame({"competence": competence, "gain": generator.normal(0.1, noise)})
    stretches = stretches.assign(
        seed=np.arange(3000) % 10, activity=[*SPEEDS] * 1000, intake=0.0, harm=0.0
    )
    gains = rates_of(stretches).query("measure == 'gain'").set_index("competence")
    assert (gains["spread"] > 0).all()
    assert gains.loc[0.625, "spread"].to_numpy() == pytest.approx(0.2, rel=0.15)
    assert (gains.loc[0.5, "lives"] == 0).all() and gains.loc[0.5, "is_noisy"].all()


def test_the_schedule_names_no_activity_where_all_is_lost(saved):
    schedule = saved[0].schedule
    assert (schedule.sel(energy=0) == "none").all()
    assert (schedule.sel(energy=30) != "none").all()


def test_a_payoff_too_small_to_hold_is_not_starvation():
    never = crossed(Simulated(noise=0), danger=1e4, seeds=2).summary()["schedules"]["never"]
    assert (never["payoff"], never["starved"]) == (0, 0)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda table: table.round(2), "rounded or changed"),
        (lambda table: table.assign(harm=-table["harm"]), "could not give"),
    ],
)
def test_changed_stretches_are_refused(tmp_path, change, message):
    path = shutil.copytree(SAMPLE, tmp_path / "copy") / "stretches.csv"
    change(pd.read_csv(path)).to_csv(path, index=False)
    with pytest.raises(ValueError, match=message):
        pj.load_bridge(path.parent)


@pytest.mark.parametrize("part", ["format", "playjax_version", "design"])
def test_a_header_that_lacks_a_part_is_refused(tmp_path, part):
    path = shutil.copytree(SAMPLE, tmp_path / "copy") / "bridge.json"
    header = json.loads(path.read_text())
    del header[part]
    path.write_text(json.dumps(header))
    with pytest.raises(ValueError, match="is damaged"):
        pj.load_bridge(path.parent)


def test_saved_settings_are_checked_as_given_ones_are(tmp_path):
    path = shutil.copytree(SAMPLE, tmp_path / "copy") / "bridge.json"
    header = json.loads(path.read_text())
    header["design"]["settings"]["danger"] = -3
    path.write_text(json.dumps(header))
    with pytest.raises(ValueError, match=r"bridge\.json, danger is -3"):
        pj.load_bridge(path.parent)


@pytest.mark.parametrize("share_kept", [0.3, 0.9])
def test_a_killed_run_resumes_to_the_same_result(saved, tmp_path, share_kept):
    lines = (saved[1] / "stretches.csv").read_text().splitlines(keepends=True)
    (tmp_path / "bridge.json").write_bytes((saved[1] / "bridge.json").read_bytes())
    (tmp_path / "stretches.csv").write_text("".join(lines[: int(share_kept * len(lines))]))
    with pytest.raises(ValueError, match="unfinished"):
        pj.load_bridge(tmp_path)
    crossed(pupil := Simulated(), tmp_path)
    assert (tmp_path / "stretches.csv").read_text() == "".join(lines)
    assert pupil.spent < (1.05 - share_kept) * len(lines)
    assert pj.load_bridge(tmp_path).summary() == saved[0].summary()


def test_a_folder_from_other_settings_is_refused(saved):
    with pytest.raises(ValueError, match=r"its danger is 1\.0, not 2\.0"):
        crossed(Simulated(), saved[1], danger=2)


def test_the_model_is_an_ordinary_one(saved):
    scan = pj.sweep(saved[0].model, {"danger": [1.0, 2.0]}, outputs=["value"])["value"]
    assert scan[1] < scan[0] and scan[0] == pytest.approx(saved[0].summary()["predicted"])


def test_format_1_still_opens():
    expected = json.loads((SAMPLE / "summary.json").read_text())
    summary = pj.load_bridge(SAMPLE).summary()
    assert summary["predicted"] == pytest.approx(expected["predicted"])
    for name, each in expected["schedules"].items():
        assert summary["schedules"][name]["payoff"] == pytest.approx(each["payoff"])


@pytest.mark.parametrize(
    "words, message",
    [
        ("--set dangr=1", "Did you mean 'danger'"),
        ("--set danger=-1", "danger is '-1'"),
        ("--seeds 1", "seeds is '1'"),
        ("--set reserve=50", "capacity only 40"),
        ("--set capacity=1000", "from 1 to 160"),
        ("--set reborn=true", "Leave it unset"),
        ("--set lifespan=2 --set measured=2 --set seed=2", "Raise measured or lifespan"),
        ("--set world=pond --set mismatch=0", "this world has none"),
    ],
)
def test_bad_commands_exit_2(playjax, words, message):
    code, out, error = playjax("bridge", *words.split())
    assert (code, out) == (2, "") and message in error
