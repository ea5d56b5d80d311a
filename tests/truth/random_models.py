"""Seeded models that use every feature of the engine, with their dense equivalents."""

import itertools
import math

import equinox as eqx
import jax.numpy as jnp
import numpy as np

import playjax as pj

from truth.dense import Dense, spread


class RandomModel(pj.Model):
    """The seed fixes the structure; the parameters scale its chances and some of its moves."""

    seed: int = eqx.field(static=True, default=0)
    T: int = pj.size(5)
    luck: float = pj.parameter(0.6, low=0, high=1)
    stride: float = pj.parameter(2)
    discount: float = pj.parameter(0.95)

    payoff_scale = 1.0

    def axes(self):
        rng = np.random.default_rng([self.seed, 0])
        count = 1 + self.seed % 4
        axes = {}
        for name in "uvwz"[:count]:
            points, low = int(rng.integers(3, [14, 8, 6, 5][count - 1])), int(rng.integers(-2, 3))
            axes[name] = pj.Axis(
                low,
                low + (points - 1) * float(rng.choice([1, 1, 0.5, 0.8])),
                points,
                death_at_low="fell" if rng.random() < 0.4 else None,
                death_at_high="burst" if rng.random() < 0.2 else None,
            )
        return axes

    def rules(self, state, t):
        """Plain data, in arithmetic that works on arrays and on single numbers alike."""
        rng = np.random.default_rng([self.seed, 1])
        axes = self.axes()
        jumps = self.seed % 3 == 0

        def level():  # from 0 to 1 along a random axis
            axis = axes[name := str(rng.choice(list(axes)))]
            return (state[name] - axis.low) / (axis.high - axis.low)

        def chance(by_state=True):
            by = [1, (1 + t) / self.T, 0.2 + 0.8 * level(), 0.1 + 0.9 * level() * level()]
            return self.luck * rng.uniform(0.3, 1) * by[rng.integers(4 if by_state else 2)]

        def change():
            name = str(rng.choice(list(axes)))
            cell, sign = axes[name].spacing, int(rng.choice([-1, 1]))
            amounts = [cell, self.stride * cell, 0.3 * self.stride, 0.4 * t, 3 * level() - 0.5]
            return {name: sign * amounts[rng.integers(5 if jumps else 4)]}

        weather, first = chance(by_state=False), next(iter(axes))
        shared = [(weather, {first: self.stride * axes[first].spacing}), (1 - weather, {})]
        actions = {}
        for k in range(2 + self.seed % 3):
            p, r = chance(), chance()
            own = [(p * r, change() | change()), (p * (1 - r), change()), (1 - p, {})]
            actions[f"action {k}"] = dict(
                events=[shared, own, [(1, change())]][: 3 if k == 0 else 2],
                survival=1 - 0.2 * chance(),
                reward=rng.normal() * chance(),
                allowed=k == 0 or level() > 0.3111,
            )
        return actions

    def actions(self, state, t):
        events = {}

        def event(outcomes):
            changes = {name: [c.get(name, 0) for _, c in outcomes] for name in state}
            made = pj.Event.one_of([chance for chance, _ in outcomes], **changes)
            return events.setdefault(id(outcomes), made)

        rules = self.rules(state, jnp.asarray(t, float))
        made = {name: [event(e) for e in rule["events"]] for name, rule in rules.items()}
        return {
            name: pj.Action(*made[name], **{k: v for k, v in rule.items() if k != "events"})
            for name, rule in rules.items()
        }

    def terminal(self, state):
        return sum((-1) ** d * state[name] ** 2 / 10 for d, name in enumerate(self.axes()))

    def start(self):
        rng, axes = np.random.default_rng([self.seed, 2]), self.axes()
        if self.seed % 2:
            return {name: rng.uniform(axis.low, axis.high) for name, axis in axes.items()}
        shape = [axis.points for axis in axes.values()]
        return rng.dirichlet(np.ones(math.prod(shape))).reshape(shape)

    def discounting(self):
        return self.discount


def dense(model):
    axes = model.axes()
    shape = tuple(axis.points for axis in axes.values())

    def cells(state):
        return tuple((state[name] - axis.low) / axis.spacing for name, axis in axes.items())

    states = [
        {
            name: axis.low + i * axis.spacing
            for (name, axis), i in zip(axes.items(), at, strict=True)
        }
        for at in np.ndindex(shape)
    ]
    count = len(model.rules(states[0], 0))
    moves = np.zeros((model.T, count, len(states), len(states)))
    fields = {key: np.zeros(moves.shape[:3]) for key in ("survival", "reward", "allowed")}
    for t, (s, state) in itertools.product(range(model.T), enumerate(states)):
        for k, rule in enumerate(model.rules(state, t).values()):
            for key, field in fields.items():
                field[t, k, s] = rule[key]
            for outcomes in itertools.product(*rule["events"]):
                there = {n: x + sum(c.get(n, 0) for _, c in outcomes) for n, x in state.items()}
                moves[t, k, s] += math.prod(p for p, _ in outcomes) * spread(cells(there), shape)
    alive = [
        not any(
            (i == 0 and axis.death_at_low) or (i == axis.points - 1 and axis.death_at_high)
            for i, axis in zip(at, axes.values(), strict=True)
        )
        for at in np.ndindex(shape)
    ]
    start = model.start()
    return Dense(
        shape,
        moves,
        fields["survival"],
        fields["reward"],
        fields["allowed"] > 0,
        np.array(alive),
        terminal=np.array([model.terminal(state) for state in states]),
        start=spread(cells(start), shape) if isinstance(start, dict) else start.ravel(),
        discount=model.discount,
        zero_is_hopeless=False,
        scale=model.payoff_scale,
    )
