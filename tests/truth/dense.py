"""Markov decision problems as dense matrices, filled in one state and outcome at a time."""

import itertools
import math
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


def spread(position, shape):
    """A point, in cells and stopped at the edges, as shares of the states around it."""
    shares = np.ones(())
    for cell, size in zip(position, shape, strict=True):
        cell = min(max(round(cell, 11), 0), size - 1)
        shares = np.multiply.outer(shares, np.maximum(0, 1 - np.abs(np.arange(size) - cell)))
    return shares.ravel()


def play_model(p):
    """Appendix A of the paper, for anything with its parameters as attributes."""
    shape = (p.X + 1, p.A + 1)
    moves = np.zeros((p.T, 3, math.prod(shape), math.prod(shape)))
    survival = np.zeros(moves.shape[:3])
    states = list(np.ndindex(shape))
    for s, (x, a) in enumerate(states):
        m_f, y_z = (np.interp(a, [0, p.A], ends) for ends in ([p.m_f, p.m_f_A], [p.y_z, p.y_z_A]))
        actions = [(p.c_f, m_f, y_z, p.s_f), (p.c_p, p.m_p, 0, p.s_p), (p.c_r, p.m_r, 0, 0)]
        fed = p.w_z * np.clip(p.tau + 1 - np.arange(p.T), 0, 1)
        for k, (cost, risk, food, learning) in enumerate(actions):
            survival[:, k, s] = 1 - risk
            for gift, meal, step in itertools.product([0, 1], repeat=3):
                chance = (meal * food + (1 - meal) * (1 - food)) * (fed if gift else 1 - fed)
                chance = chance * (learning if step else 1 - learning)
                there = spread([x - cost + gift * p.w_e + meal * p.y_e, a + step], shape)
                moves[:, k, s] += np.outer(chance, there)
    terminal = [
        x**p.q * np.interp(a, [0, p.A], [p.omega_0, p.omega_A]) if x >= p.x_crit else 0
        for x, a in states
    ]
    return Dense(
        shape,
        moves,
        survival,
        reward=np.zeros_like(survival),
        allowed=np.ones_like(survival, bool),
        alive=np.array([x > 0 for x, _ in states]),
        terminal=np.array(terminal),
        start=spread([p.x_start, p.a_start], shape),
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
