"""A learner whose rates are known, and its best life by enumeration, to check the bridge."""

import dataclasses
import functools
import itertools

import numpy as np

from playjax.bridging.stretches import Stretch

SPEEDS = dict(real=0.15, play=0.3, replay=0.02)


def true_rates(activity, competence):
    intake = 0.1 + 0.3 * competence if activity == "real" else 0 * competence
    harm = dict(real=0.3, play=0.02, replay=0)[activity] * (1 - competence)
    return dict(gain=SPEEDS[activity] * (1 - competence), intake=intake, harm=harm)


@dataclasses.dataclass
class SimulatedLearner:
    """If it `is_bored`, a third stretch of play in a row teaches nothing."""

    noise: float = 0.005
    is_bored: bool = False
    stretches_run: int = 0

    @property
    def design(self):
        return {"learner": {"noise": self.noise}}

    def init(self, seed):
        return (0.0, 0), 0.0

    def step(self, seed, state, age, activity):
        self.stretches_run += 1
        competence, run = state
        rates, run = true_rates(activity, competence), (run + 1) * (activity == "play")
        competence += rates["gain"] * (not self.is_bored or run < 3)
        competence += self.noise * np.random.default_rng([seed, age]).normal()
        return (competence, run), Stretch(competence, rates["intake"], rates["harm"])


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
