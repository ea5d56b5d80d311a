"""Markov decision problems as dense matrices, filled in one state and outcome at a time."""

import functools
import itertools
import math
from dataclasses import fields
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np


class Dense(NamedTuple):
    """Arrays run over (age, action, state, next state), with states in C order."""

    shape: tuple
    moves: np.ndarray
    survival: np.ndarray
    reward: np.ndarray
    allowed: np.ndarray
    alive: np.ndarray
    terminal: np.ndarray
    start: np.ndarray
    discount: float = 1.0
    zero_is_hopeless: bool = True
    scale: float | None = None


@functools.lru_cache(10_000)
def spread(position, shape):
    """A point, in cells and stopped at the edges, as shares of the states around it."""
    shares = np.ones(())
    for cell, size in zip(position, shape, strict=True):
        cell = round(min(max(cell, 0), size - 1), 11)
        shares = np.multiply.outer(shares, np.maximum(0, 1 - np.abs(np.arange(size) - cell)))
    return shares.ravel()


def play_model(model, curve=lambda share: share, **by_age):
    """Appendix A of the paper and its extensions. `curve` and `by_age` stand in for the model's."""
    shape, count = (model.X + 1, model.A + 1), 3 if model.s_d is None else 4
    moves = np.zeros((model.T, count, math.prod(shape), math.prod(shape)))
    survival = np.zeros(moves.shape[:3])
    states = list(np.ndindex(shape))
    p = SimpleNamespace(**{field.name: getattr(model, field.name) for field in fields(model)})
    vars(p).update({name: rate(np.arange(p.T)) for name, rate in by_age.items()})

    def benefit(a, unskilled, skilled):
        return (1 - curve(a / p.A)) * unskilled + curve(a / p.A) * skilled

    fed = p.w_z * np.clip(p.tau + 1 - np.arange(p.T), 0, 1)
    for s, (x, a) in enumerate(states):
        actions = [
            (p.c_f, benefit(a, p.m_f, p.m_f_A), benefit(a, p.y_z, p.y_z_A), p.s_f),
            (p.c_p, p.m_p, 0, p.s_p),
            (p.c_r, p.m_r, 0, 0),
            (p.c_d, p.m_d, 0, p.s_d),
        ]
        for k, (cost, risk, food, learning) in enumerate(actions[:count]):
            survival[:, k, s] = 1 - risk
            chances = (fed, food, learning, p.decay or 0)
            for happens in itertools.product(*([0, 1] if np.any(c) else [0] for c in chances)):
                pairs = zip(chances, happens, strict=True)
                chance = math.prod(c if yes else 1 - c for c, yes in pairs)
                gift, meal, gain, loss = happens
                there = spread((x - cost + gift * p.w_e + meal * p.y_e, a + gain - loss), shape)
                moves[:, k, s] += np.outer(chance, there)
    terminal = [x**p.q * benefit(a, p.omega_0, p.omega_A) * (x >= p.x_crit) for x, a in states]
    return Dense(
        shape,
        moves,
        survival,
        reward=np.zeros_like(survival),
        allowed=np.ones_like(survival, bool),
        alive=np.array([x > 0 for x, _ in states]),
        terminal=np.array(terminal),
        start=spread((p.x_start, p.a_start), shape),
    )


def solve(problem, temperature=None, priority=None):
    """Values, action values and policy by age, then a cohort's mass, budget and predation."""
    horizon, actions, _ = problem.survival.shape
    values, qs, policy = [problem.terminal * problem.alive], [], []
    for t in reversed(range(horizon)):
        future = problem.survival[t] * (problem.moves[t] @ values[0])
        q = np.where(problem.allowed[t], problem.reward[t] + problem.discount * future, -np.inf)
        best = q.max(0)
        choosing = problem.alive & ((best > 0) | (not problem.zero_is_hopeless))
        scale = problem.scale or np.maximum(np.abs(best), 1e-300)
        if temperature:
            weight = np.exp((q - best) / scale / temperature)
        else:
            weight = (best - q <= 1e-12 * scale) * 1.0
        if priority:
            weight = np.eye(actions)[np.array(priority)[weight[priority].argmax(0)]].T
        policy.insert(0, weight / weight.sum(0) * choosing)
        qs.insert(0, np.where(choosing, q, 0))
        values.insert(0, (policy[0] * np.where(problem.allowed[t], q, 0)).sum(0))

    arrived, masses, budget, killed = problem.start, [], [], [0]
    for t in range(horizon):
        acting = policy[t] * arrived
        masses.append(acting.sum(0))
        budget.append(acting.sum(1))
        killed.append((acting * (1 - problem.survival[t])).sum())
        arrived = np.einsum("ks,ksn->n", acting * problem.survival[t], problem.moves[t])
    masses.append(arrived * problem.alive * ((values[-1] > 0) | (not problem.zero_is_hopeless)))
    return dict(
        value=problem.start @ values[0],
        values=np.reshape(values, (-1, *problem.shape)),
        action_values=np.reshape(qs, (horizon, actions, *problem.shape)).swapaxes(0, 1),
        policy=np.reshape(policy, (horizon, actions, *problem.shape)).swapaxes(0, 1),
        mass=np.reshape(masses, (-1, *problem.shape)),
        budget=np.array(budget).T,
        killed=np.cumsum(killed),
    )
