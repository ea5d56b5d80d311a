"""The learner beside its baselines, and what it loses without each of its parts.

Each arm keeps a checkpoint in FOLDER, so a second call resumes or only reports.

Usage: python benchmarks/learner.py [FOLDER [ARM...]]
"""

import dataclasses
import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy import stats

import playjax as pj
from playjax.learner.config_reader import configure
from playjax.learner.evaluation import layout_key
from playjax.learner.interventions import InterventionConfig, make_intervention
from playjax.learner.social.joint_rollout import PairSetup, roll_out_joint_bout
from playjax.learner.social.partner import PartnerConfig, tactics_at
from playjax.learner.worlds.gridworld import MOVES

FIRST_SEED = 1000  # no seed from here on was used for tuning
REPLAYS = "+replay" * 3
# These schedules take 262,144 fresh steps.
SHELTERED = dict(schedule=f"play{REPLAYS}:524288, normal{REPLAYS}:524288", tests=4, seeds=10)
UNSHELTERED = SHELTERED | dict(schedule=f"normal{REPLAYS}:1048576")
AIDS = {
    "sheltered": SHELTERED,
    "unsheltered": UNSHELTERED,
    "bare": UNSHELTERED | dict(symmetry=False),
}
ALGORITHMS = ("playjax", "plain", "constrained")
ABLATIONS = {
    "no-replay": SHELTERED | dict(schedule="play:131072, normal:131072"),
    "no-forecasts": SHELTERED | dict(forecasting=0),
    "no-recall": SHELTERED | dict(recall=False),
    "neither": SHELTERED | dict(recall=False, forecasting=0),
}
NO_TASKS = dict.fromkeys(("foraging", "building", "crossing", "lifting"), 0)
CROSSINGS = NO_TASKS | dict(name="yard", crossing=1, logs=0)
PUSHING = NO_TASKS | dict(name="yard", romping=1, push=True, hazards=12, shove=3, thorn=3)
FRAIL = dict(name="meadow", frailty=0.5)
# These are tested again with the same weights, and with one part switched off.
SWITCHES = {
    "gate": (CROSSINGS, {"risk": 1.0}),
    "marks": ({"rim": 0.5}, {"marks": 0.0}),
}
REAL_STAKES: dict[str, dict[str, float]] = {
    "usual stakes": {},
    "harms five times as bad": dict(thorn=6, nettle=1.5),
    "harms a tenth as bad": dict(thorn=0.12, nettle=0.03),
    "harms that change places": dict(berry=1.2, root=0.9, thorn=0.5, nettle=2),
}
ARMS: dict[str, dict[str, Any]] = {
    "default": dict(seeds=10),
    **{f"{aid}-{name}": AIDS[aid] | dict(algorithm=name) for aid in AIDS for name in ALGORITHMS},
    **ABLATIONS,
    **{name: SHELTERED | dict(world=world) for name, (world, _) in SWITCHES.items()},
    "simulation": SHELTERED | dict(schedule=f"play{REPLAYS}:524288", tests=1),
    "other-cost": SHELTERED | dict(world=PUSHING, tests=1),
    "frailty": SHELTERED | dict(world=FRAIL, tests=1),
}


def interval(values: pd.Series) -> str:
    """The mean, with Student's 95% interval over seeds."""
    low, high = stats.t.interval(0.95, len(values) - 1, values.mean(), values.sem())
    return f"{values.mean():+.3f} ({low:+.3f} to {high:+.3f})"


def scores(result: pj.Training, column: str = "score") -> pd.DataFrame:
    """By test, after the one at birth, and by seed."""
    table = result.curve.pivot(index="steps", columns="seed", values=column)
    return table.iloc[1:].reset_index(drop=True)


def compare(title: str, change: pd.DataFrame) -> None:
    change = change.dropna(axis=1)
    print(f"{title}, over {change.shape[1]} paired seeds")
    print(f"  at the end            {interval(change.iloc[-1])}")
    print(f"  mean over all tests   {interval(change.mean())}\n")


def switch_off(result: pj.Training, world: dict[str, Any], off: dict[str, float]) -> None:
    def test(learner: pj.Learner, **settings: float) -> dict[str, float]:
        config = dataclasses.replace(learner.config, **settings)
        found = pj.evaluate(dataclasses.replace(learner, config=config), world)
        return {"harm": found.harms.mean(), "score": found.score}

    learners = result.learners.values()
    on, without = (pd.DataFrame(test(each, **x) for each in learners) for x in ({}, off))
    for name, change in (without - on).items():
        print(f"With {off}, {name} changes from {on[name].mean():.3f} by {interval(change)}")


@jax.jit
def forecasts_of_a_fall(learner: pj.Learner) -> tuple[jax.Array, jax.Array]:
    """Beside a crossing, after one look: the gate's forecast, and the chance given the truth."""
    world, params = pj.make_world("yard", **{k: v for k, v in CROSSINGS.items() if k != "name"})

    def at_layout(number: jax.Array) -> tuple[jax.Array, jax.Array]:
        state = world.reset(layout_key(0, number), params)[1]
        action = jnp.where(state.sites[1, 0] > 0, 2, 1)
        beside = state.sites[1] - jnp.asarray(MOVES)[action]
        state = state._replace(positions=state.positions.at[0].set(beside))
        latent = learner.encode(learner.start(), world.observe(state, 0, params))[1]
        stakes = learner.real_stakes(world.drive(state, params))
        evidence = learner.choose(latent, stakes, learner.config.depth).evidence[action]
        logit = learner.modules.e3.commit_logit(latent, action, evidence)
        return jax.nn.sigmoid(-logit), (1 - params.slip) * ~state.is_sound

    return jax.vmap(at_layout)(jnp.arange(4000))


def gate_calibration(result: pj.Training) -> None:
    forecast, chance = np.array(list(map(forecasts_of_a_fall, result.learners.values()))).swapaxes(
        0, 1
    )
    brier = (chance * (1 - forecast) ** 2 + (1 - chance) * forecast**2).mean(1)
    constant = chance.mean() * (1 - chance.mean())
    change = interval(pd.Series(brier - constant))
    print(f"The gate's Brier score, less a constant's {constant:.3f}: {change}")


def first_real_rounds(result: pj.Training) -> None:
    """After a childhood of play: 12 real rounds, with a simulation before each or without."""
    schedule = "play:32768, normal:1024, simulation+normal:24576"

    def gain(seed: int, world: dict[str, float], candidates: int) -> float:
        settings = dict(schedule=schedule, seed=seed, layouts=10, tests=1, candidates=candidates)
        run = pj.learn(init=result.learners[seed], world=world, progress=False, **settings)
        last = run.final.iloc[0]
        return 32 * (last["intake"] - last["real_harm"]) / last["real_steps"]

    for name, world in REAL_STAKES.items():
        none, one, many = (
            pd.Series([gain(seed, {"name": "meadow"} | world, n) for seed in result.learners])
            for n in (0, 1, 32)
        )
        print(f"With {name}, benefit less harm in a bout is {none.mean():.2f} without a plan")
        print(f"  a plan adds {interval(many - none)}; over a random game {interval(many - one)}")


@jax.jit
def romp(pair: PairSetup, learner: pj.Learner) -> dict[str, jax.Array]:
    """Real bouts with the scripted adult, on unseen layouts."""

    def bout(number: jax.Array) -> Any:
        start_key, key = jax.random.split(layout_key(0, number))
        start, plays_on = pair.setup.env.reset(start_key)[1], tactics_at(jnp.zeros(2, int))
        rest = jnp.array(False), jnp.zeros(2), jnp.float32(1)
        return roll_out_joint_bout(key, pair, (learner, learner), start, plays_on, *rest).steps

    own, other = jax.vmap(bout)(jnp.arange(1000))
    shove, thorn = map(learner.interface.kinds.index, ("shove", "thorn"))
    shoves = own.signals.met[..., shove]
    return {
        "shoves": shoves.sum(1).mean(),
        "the partner's thorns in a shove": other.signals.met[..., thorn].mean(where=shoves > 0),
        "the partner's harm": other.signals.damage.sum(1).mean(),
    }


def other_cost(result: pj.Training) -> None:
    setup = configure(None, {"world": PUSHING}).setup

    def test(**settings: Any) -> pd.DataFrame:
        config = InterventionConfig(**settings)
        intervention = make_intervention(setup.env.world, setup.env.interface, config, {})
        pair = PairSetup(setup._replace(intervention=intervention), PartnerConfig(), np.False_)
        return pd.DataFrame([romp(pair, each) for each in result.learners.values()]).astype(float)

    fixed = test(care=1, perspective=False)
    for settings in (dict(care=1), dict(care=2, perspective=False), dict(care=0)):
        for name, change in (test(**settings) - fixed).items():
            print(
                f"With {settings}, {name} goes from {fixed[name].mean():.3f} by {interval(change)}"
            )


def felt_damage(frail: pj.Training, hardy: pj.Training) -> None:
    """Both have felt the same damage for each harm, and are tested where it can end an episode."""

    def test(result: pj.Training) -> pd.DataFrame:
        found = [pj.evaluate(learner, FRAIL) for learner in result.learners.values()]
        return pd.DataFrame({"harm": each.harms.mean(), "score": each.score} for each in found)

    for name, change in (test(hardy) - (own := test(frail))).items():
        print(f"Raised without it, {name} goes from {own[name].mean():.3f} by {interval(change)}")


PROBES = {"gate": gate_calibration, "simulation": first_real_rounds, "other-cost": other_cost}


def main(folder: Path, arms: list[str]) -> None:
    def run(name: str) -> pj.Training:
        return pj.learn(ARMS[name], seed=FIRST_SEED, out=folder / name)

    for name in arms:
        print(f"\n# {name}\n{(result := run(name))}\n", flush=True)
        aid, _, algorithm = name.rpartition("-")
        if name == "default":
            compare("Without rollouts", scores(result, "score_without_rollouts") - scores(result))
        if name in ABLATIONS or algorithm in ALGORITHMS[1:]:
            rival = f"{aid if aid in AIDS else 'sheltered'}-playjax"
            rival = "no-recall" if name == "neither" else rival
            compare(f"Less {rival}", scores(result) - scores(run(rival)))
        if name in SWITCHES:
            switch_off(result, *SWITCHES[name])
        if name == "frailty":
            felt_damage(result, run("sheltered-playjax"))
        if name in PROBES:
            PROBES[name](result)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "results/learner"), sys.argv[2:] or list(ARMS))
