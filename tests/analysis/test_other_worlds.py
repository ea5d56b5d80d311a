"""A policy in another world, rules of thumb and bans, against dense matrices."""

import json
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import playjax as pj

from truth import dense, random_models
from truth.hunter import BAD, GOOD, Hunter
from truth.populations import Breeder, banned, live
from truth.random_models import RandomModel

BAN = {"play": (2, 9)}
SAMPLE = Path(__file__).parents[1] / "samples" / "life-format-2-other-world.nc"


def assert_same(life, truth):
    assert_allclose(life.value, truth["value"], 1e-9)
    assert_allclose(life.budget[list(life.actions)].to_dataarray(), truth["budget"], atol=1e-9)
    assert_allclose(life.policy.to_dataarray(), truth["policy"], atol=1e-9)
    assert_allclose(life.values, truth["values"], atol=1e-9)


@pytest.mark.parametrize(
    ("seed", "temperature", "platform"), [(1, None, "cpu"), (4, 0.3, "cpu"), (5, None, "gpu")]
)
def test_random_models_in_another_world_and_under_bans(seed, temperature, platform, monkeypatch):
    monkeypatch.setenv("PLAYJAX_PLATFORM", platform)
    wild, dry = RandomModel(seed=seed), RandomModel(seed=seed, luck=0.3, stride=1.5, discount=0.8)
    old, new = random_models.dense(wild), banned(random_models.dense(dry), 1, 1, 3)
    options = dict(temperature=temperature, prevent={"action 1": (1, 3)})
    unforeseen, foreseen = pj.run(dry, evolved_in=wild, **options), pj.run(dry, **options)
    assert_same(unforeseen, live(new, old, temperature))
    assert_same(foreseen, live(new, None, temperature))
    assert abs(unforeseen.value - foreseen.value) > 1e-6


def test_a_rule_of_thumb_is_shared_among_the_allowed_actions():
    model = RandomModel(seed=1)
    axis, problem = model.axes()["u"], random_models.dense(model)

    def rule(state, t):
        second = jnp.where(t == 2, 1, 0.8 * (state["u"] - axis.low) / (axis.high - axis.low))
        return {"action 1": second, "action 0": 1 - second}

    states = {"u": np.repeat(axis.coordinates(), problem.shape[1])}
    with jax.enable_x64(True):
        table = np.array([[*map(rule(states, t).get, ["action 0", "action 1"])] for t in range(5)])
    table = np.pad(table, [(0, 0), (0, 1), (0, 0)])
    assert_same(pj.run(model, policy=rule), live(problem, rule=table))


def test_a_rule_sees_cues_and_sets_levels():
    def rule(state, t):
        style = jnp.where(state["weather"] == BAD, 1, 2)
        return {"hunt": 1, "effort": state["prey"] / 5, "style": style}

    life = pj.run(Hunter(), policy=rule)
    assert_allclose(life.levels["effort"].sel(t=1, fat=2), [[0.4, 0.1]] * 2)
    assert life.levels["style"].sel(t=0, fat=4, weather=GOOD, prey=2) == 2
    assert life.fate["migrated"] == 0 and not life.bounds


@pytest.fixture(scope="module")
def lives(small):
    model, dry = small(), small(y_z=0.45)
    return {
        "own": pj.run(model),
        "itself": pj.run(model, evolved_in=model),
        "dry": pj.run(dry, evolved_in=model),
        "foreseen": pj.run(model, prevent=BAN),
        "unforeseen": pj.run(model, evolved_in=model, prevent=BAN),
    }


def test_the_play_model_in_a_drought_and_under_a_ban(lives):
    wild, dry = (dense.play_model(lives[name].model) for name in ("own", "dry"))
    assert_same(lives["dry"], live(dry, wild))
    assert_same(lives["foreseen"], live(banned(wild, 1, 2, 9)))
    assert_same(lives["unforeseen"], live(banned(wild, 1, 2, 9), wild))


def test_a_model_evolved_in_itself_is_its_run(lives):
    own, same = lives["own"], lives["itself"]
    assert same.value == pytest.approx(own.value, 1e-11) and same.notices == own.notices
    assert same.value_bounds == pytest.approx((own.value,) * 2, 1e-10)
    assert same.bounds["play"] == pytest.approx(own.bounds["play"])
    assert same.budget.equals(own.budget) and same.best_actions.equals(own.best_actions)


def test_an_unforeseen_ban_pays_least(small):
    rng = np.random.default_rng(0)
    for _ in range(8):
        model, ban = small(s_p=rng.random(), y_z=rng.uniform(0.6, 1)), np.sort(rng.choice(20, 2))
        values = [
            pj.run(model, evolved_in=evolved, prevent=prevent).value
            for evolved, prevent in ((model, {"play": ban}), (None, {"play": ban}), (None, None))
        ]
        assert np.all(np.diff(values) > -1e-12) and values[0] > 0


class Doors(pj.Model):
    T: int = pj.size(1)
    left: float = 1.0
    right: float = 1.0

    zero_is_hopeless = True

    def axes(self):
        return {"x": pj.Axis(0, 1)}

    def actions(self, state, t):
        return {"left": pj.Action(reward=self.left), "right": pj.Action(reward=self.right)}

    def terminal(self, state):
        return 0.0

    def start(self):
        return {"x": 0}


@pytest.mark.parametrize(("evolved", "value", "bounds"), [(1, 3, (2, 4)), (0, 0, (0, 4))])
def test_choices_that_were_left_open_are_bounded(evolved, value, bounds):
    life = pj.run(Doors(left=2, right=4), evolved_in={"left": evolved, "right": evolved})
    assert life.value == value and life.value_bounds == bounds
    assert f"of {bounds[0]} to 4" in life.notices[0]


def test_sampled_lives_keep_the_ban_and_get_the_payoff(lives):
    life = lives["unforeseen"]
    sample = life.sample(0, 4000)
    plays = sample.table.query("action == 'play'")["t"]
    assert len(plays) and not plays.between(2, 8).any()
    assert abs(sample.payoffs.mean() - life.value) < 4 * sample.payoffs.std() / 4000**0.5


def test_the_young_live_by_the_old_policy_too():
    wild, dry = Breeder(T=3, discount=0.9), Breeder(T=3, fertility=0.05, newborn=0.2, discount=0.9)
    (old, old_births), (new, births) = wild.dense(), dry.dense()
    assert_same(pj.run(wild), live(old, births=old_births))
    assert_same(pj.run(dry, evolved_in=wild), live(new, old, births=births, old_births=old_births))
    assert live(new, births=births)["value"] > pj.run(dry, evolved_in=wild).value


def test_the_pure_functions_agree_with_run(lives, x64):
    model = lives["own"].model
    unforeseen = pj.propagate(model, pj.solve(model), prevent=BAN)
    assert_allclose(unforeseen.payoff, lives["unforeseen"].value, 1e-10)
    assert_allclose(pj.solve(model, prevent=BAN).value, lives["foreseen"].value, 1e-12)
    share = jax.jit(lambda y_z: pj.play_fraction(model.replace(y_z=y_z), evolved_in=model))(0.45)
    assert_allclose(share, lives["dry"].lifetime["play"], 1e-10)


def test_a_sweep_varies_the_world_lived_in_and_any_that_is_shared(small):
    model, vary = small(), {"y_z": [0.5, 0.9], "c_p": [2, 3]}
    options = dict(outputs=["value", "play"], prevent=BAN)
    fixed = pj.sweep(model, vary, evolved_in=model, **options)
    shared = pj.sweep(model, vary, evolved_in={"y_z": 0.7}, **options)
    for y_z, c_p in [(0.5, 2), (0.9, 3)]:
        here = model.replace(y_z=y_z, c_p=c_p)
        for found, evolved in (fixed, model), (shared, model.replace(c_p=c_p)):
            life, point = pj.run(here, evolved_in=evolved, prevent=BAN), found.sel(y_z=y_z, c_p=c_p)
            assert_allclose([point["value"], point["play"]], [life.value, life.lifetime["play"]])
    assert not np.allclose(fixed["play"], shared["play"])


def test_a_checkpoint_knows_its_ban_and_its_rule(tmp_path):
    share = 0.25

    def sweep(**options):
        def rule(state, t):
            return {"left": share, "right": 1 - share}

        options |= dict(outputs="value", policy=rule, checkpoint=tmp_path / "kept")
        return pj.sweep(Doors(), {"left": [1, 5]}, **options)["value"]

    assert_allclose(sweep(), [1, 2])
    with pytest.raises(pj.InputError, match="prevent"):
        sweep(prevent="left")
    share = 0.5
    with pytest.raises(pj.InputError, match="policy has changed"):
        sweep()


@pytest.mark.parametrize(
    "options",
    [
        dict(evolved_in={"y_z": 0.9}, prevent=BAN, temperature=0.01),
        dict(prevent=BAN, temperature=0.01),
        dict(policy=lambda state, t: {"play": 1.0 * (t < 4), "forage": 1.0 * (t >= 4)}),
    ],
    ids=["unforeseen", "foreseen", "rule"],
)
def test_slopes_equal_differences(options, small):
    model, names = small(), ["y_z", "s_p"]
    slopes = pj.gradient(
        model, names, output="play" if "prevent" in options else "value", **options
    )
    vary = {name: getattr(model, name) + np.array([-1e-6, 1e-6]) for name in names}
    found = pj.sweep(model, vary, outputs=slopes.output, design="one_at_a_time", **options)
    differences = np.diff(found[slopes.output].values.reshape(2, 2))[:, 0] / 2e-6
    assert_allclose([slopes[name] for name in names], differences, 1e-5)
    assert differences.all()


def test_a_life_in_another_world_is_saved_whole(lives, tmp_path):
    for name in ("dry", "unforeseen"):
        loaded = pj.load(lives[name].save(tmp_path / name))
        assert loaded.summary() == lives[name].summary() and repr(loaded) == repr(lives[name])
        assert loaded.policy.equals(lives[name].policy)
    stored = pj.load(SAMPLE)
    assert stored.title == lives["unforeseen"].title
    assert_allclose(stored.values, lives["unforeseen"].values, atol=1e-12)


def test_a_saved_life_asks_for_its_rule(tmp_path):
    def lefty(state, t):
        return {"left": 1}

    path = pj.run(Doors(left=3), policy=lefty).save(tmp_path)
    assert pj.load(path, Doors).value == 3
    with pytest.raises(pj.InputError, match="policy=lefty"):
        pj.load(path, Doors).policy  # noqa: B018
    assert pj.load(path, Doors, policy=lefty).policy["left"].all()


def test_two_lives_are_drawn_side_by_side(lives, tmp_path):
    figure = lives["own"].plot_beside(lives["dry"], tmp_path / "a.svg", labels=["wild", "$dry$"])
    curves = next(ax for ax in figure.axes if "Share on play" in ax.get_title("left")).get_lines()
    assert_allclose(curves[1].get_ydata(), lives["dry"].conditional_budget["play"])
    assert "$dry$: Model 1" in (tmp_path / "a.svg").read_text("utf-8")


def test_the_commands_take_another_world_and_bans(playjax, small_flags, lives):
    def summary(*words):
        code, out, _ = playjax(*words[:1], "1", *small_flags, *words[1:], "--json")
        assert code == 0
        return json.loads(out)

    dry = summary("run", "--set", "y_z=0.45", "--evolved", "y_z=0.7")
    assert dry["value"] == lives["dry"].value and dry["evolved_in"] == {"changes": {"y_z": 0.7}}
    ban = ["--prevent", "play=2:5", "--prevent", "play=5:9"]
    assert summary("run", *ban)["value"] == lives["foreseen"].value
    rows = summary("sweep", *ban, "--unforeseen", "--vary", "y_z=0.7", "--outputs", "value,play")
    assert rows["rows"][0]["value"] == pytest.approx(lives["unforeseen"].value, 1e-10)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--evolved", "X=31"], "differ in their axis 'x': 32 points"),
        (["--evolved", "s_d=0.5"], "differ in their actions"),
        (["--evolved", "y_z=2"], "that it evolved in: y_z = 2"),
        (["--prevent", "play", "--prevent", "rest", "--prevent", "forage=3:4"], "t = 3.*prevent"),
        (["--prevent", "paly=0:5"], "Did you mean 'play'"),
        (["--prevent", "play=5"], "play=0:50"),
        (["--prevent", "play=5:2"], "end of the ban"),
        (["--prevent", "play=20:30"], "last age is 19"),
        (["--unforeseen"], "needs a ban"),
    ],
)
def test_bad_input_exits_2_with_the_cause(words, cause, playjax, small_flags):
    code, _, error = playjax("run", "1", *small_flags, *words)
    assert code == 2 and re.search(cause, error)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (dict(policy=lambda s, t: {"left": 0.5, "right": 0.4}), "sum to 0.9 at x = 0 and t = 0"),
        (dict(policy=lambda s, t: {"left": 1.5, "right": -0.5}), "chance of 'left' is 1.5"),
        (dict(policy=lambda s, t: {"lefft": 1}), "Did you mean 'left'"),
        (dict(policy=lambda s, t: "left"), "dict of chances"),
        (dict(policy=lambda s, t: {"left": 1 if t < 1 else 0}), "jnp.where"),
        (dict(policy=lambda s, t: {"left": 1}, evolved_in={}), "Give one"),
        (dict(policy=lambda s, t: {"left": 1}, temperature=0.1), "no effect"),
        (dict(evolved_in=Breeder()), "differ in their axes: kind, size where it evolved"),
    ],
)
def test_a_bad_rule_or_world_is_refused(options, cause):
    with pytest.raises(pj.InputError, match=cause):
        pj.run(Doors(), **options)
