"""Any policy, ban or birth on a dense problem, in NumPy; and small models with young or games."""

import itertools
from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np

import playjax as pj

from truth.dense import Dense, spread


def banned(problem, action, first, end):
    allowed = problem.allowed.copy()
    allowed[first:end, action] = False
    return problem._replace(allowed=allowed)


def projection(problem, t, births=None):
    """(action, state, next state): the living animals that each leaves a period later."""
    young = 0 if births is None else births[t]
    return (problem.survival[t][..., None] * problem.moves[t] + young) * problem.alive


def choose(problem, q, temperature):
    """The chances of each action, from action values over (action, state)."""
    best = q.max(0)
    scale = problem.scale or np.maximum(np.abs(best), 1e-300)
    gap = (q - best) / scale
    weight = np.exp(gap / temperature) if temperature else 1.0 * (gap >= -1e-12)
    return weight / weight.sum(0) * problem.alive * ((best > 0) | (not problem.zero_is_hopeless))


def evaluate(problem, policy_at, births=None):
    """Values, action values and policy by age, when `policy_at(t, q)` gives the chances."""
    values, qs, policy = [problem.terminal * problem.alive], [], []
    for t in reversed(range(len(problem.survival))):
        q = problem.reward[t] + problem.discount * projection(problem, t, births) @ values[0]
        qs.insert(0, np.where(problem.allowed[t], q, -np.inf))
        policy.insert(0, policy_at(t, qs[0]))
        values.insert(0, (policy[0] * np.where(problem.allowed[t], q, 0)).sum(0))
    return np.array(values), np.array(qs), np.array(policy)


def live(problem, evolved=None, temperature=None, rule=None, births=None, old_births=None):
    """A life by the best policy, by the action values of `evolved`, or by a table of chances."""

    def best_for(world):
        return lambda t, q: choose(world, q, temperature)

    policy_at = best_for(problem)
    if evolved is not None:
        old = evaluate(evolved, best_for(evolved), old_births)[1]

        def policy_at(t, _):
            return choose(evolved, np.where(problem.allowed[t], old[t], -np.inf), temperature)

    elif rule is not None:

        def policy_at(t, _):
            kept = rule[t] * problem.allowed[t]
            kept = np.where(kept.sum(0) > 0, kept, problem.allowed[t])
            return kept / kept.sum(0) * problem.alive

    values, _, policy = evaluate(problem, policy_at, births)
    mass, budget = problem.start, []
    for t, chances in enumerate(policy):
        budget.append((chances * mass).sum(1))
        mass = np.einsum("ks,ksn->n", chances * mass, projection(problem, t))
    return dict(
        value=problem.start @ values[0],
        values=values.reshape(-1, *problem.shape),
        policy=policy.reshape(*policy.shape[:2], *problem.shape).swapaxes(0, 1),
        budget=np.array(budget).T,
    )


class Breeder(pj.Model):
    """Random tables over a cycle of `T` periods. The young inherit `kind`, between two sizes."""

    seed: int = eqx.field(static=True, default=0)
    T: int = pj.size(2)
    fertility: float = pj.parameter(0.9, low=0)
    newborn: float = pj.parameter(0.7, low=-9, high=9)
    discount: float = pj.parameter(1.0)

    def tables(self):
        """Survival, the chance of growing and offspring, over (age, action, kind, size)."""
        return np.random.default_rng(self.seed).uniform(0.1, 0.9, (3, self.T, 2, 2, 3))

    def axes(self):
        size = pj.Axis(0, 2, death_at_low="starved", limit_at_high=True)
        return {"kind": pj.Axis.of(["shy", "bold"]), "size": size}

    def actions(self, state, t):
        survival, growth, young = jnp.asarray(self.tables())[:, t]
        switch = pj.Event.markov(kind=[[0.8, 0.2], [0.4, 0.6]])
        birth = dict(offspring=self.fertility * young[1], born={"size": self.newborn + 0.6 * t})
        return {
            "grow": pj.Action(switch, pj.Event.maybe(growth[0], size=1), survival=survival[0]),
            "breed": pj.Action(pj.Event.maybe(growth[1], size=-1), survival=survival[1], **birth),
        }

    def terminal(self, state):
        return state["size"] + state["kind"]

    def start(self):
        return {"kind": "shy", "size": 1}

    def cycle_length(self):
        return self.T

    def discounting(self):
        return self.discount

    def dense(self):
        """The problem, and its births."""
        (survival, growth, young), shape = self.tables(), (2, 3)
        moves, births = np.zeros((2, self.T, 2, 6, 6))
        for t, (s, (kind, size)) in itertools.product(range(self.T), enumerate(np.ndindex(shape))):
            up, down = growth[t, :, kind, size]
            for later, chance in enumerate([[0.8, 0.2], [0.4, 0.6]][kind]):
                moves[t, 0, s] += chance * up * spread((later, size + 1), shape)
                moves[t, 0, s] += chance * (1 - up) * spread((later, size), shape)
            moves[t, 1, s] = down * spread((kind, size - 1), shape)
            moves[t, 1, s] += (1 - down) * spread((kind, size), shape)
            born = spread((kind, self.newborn + 0.6 * t), shape)
            births[t, 1, s] = self.fertility * young[t, 1, kind, size] * born
        survival, states = survival.reshape(self.T, 2, 6), np.array(list(np.ndindex(shape)))
        ends = states[:, 1] > 0, states.sum(1), spread((0, 1), shape)
        terms = survival, 0 * survival, survival > 0
        return Dense(shape, moves, *terms, *ends, self.discount, False), births


class HawkDove(pj.Model):
    """Maynard Smith's game. If `cost` and `prize` are negative, each does best among its own."""

    T: int = pj.size(1)
    prize: float = pj.parameter(2)
    cost: float = pj.parameter(6)
    hawks: float = pj.parameter(0.9, low=0, high=1)
    seen: float = pj.parameter(1, "the share of the hawks that feedback counts")

    payoff_scale: ClassVar[float] = 1.0

    def axes(self):
        return {"x": pj.Axis(0, 1)}

    def actions(self, state, t):
        hawk = self.hawks * (self.prize - self.cost) / 2 + (1 - self.hawks) * self.prize
        dove = (1 - self.hawks) * self.prize / 2
        return {"hawk": pj.Action(reward=hawk), "dove": pj.Action(reward=dove)}

    def terminal(self, state):
        return 0.0

    def start(self):
        return {"x": 0}

    def feedback(self, cohort):
        return {"hawks": self.seen * cohort.budget["hawk"][0]}
