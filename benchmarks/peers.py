"""The same models without playjax: as Numba loops, and for QuantEcon's `DiscreteDP`.

Each takes a playjax model only to read its parameters. The play model must have whole amounts, and
ability must affect only the risk of foraging, as in Model 1.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse

_TIE = 1e-12


def play_by_loops(m: Any, **changes: float) -> np.ndarray:
    """The share that plays at each age, by backward induction and then a forward pass."""
    return _play(*_settings(m, changes))


def smooth_play_by_loops(m: Any, temperature: float, **changes: float) -> np.ndarray:
    """Under smooth choice, the shares that play and that have a choice, at each age."""
    return _smooth_play(*_settings(m, changes), temperature)


def _settings(m: Any, changes: dict[str, float]) -> tuple[tuple[int, ...], tuple[float, ...]]:
    if "m_p" in changes:  # an expert forages as safely as it plays
        changes["m_f_A"] = changes["m_p"]
    whole = ("X", "A", "T", "tau", "w_e", "y_e", "c_f", "c_p", "c_r", "x_crit", "x_start")
    rates = ("w_z", "y_z", "m_f", "m_f_A", "m_p", "m_r", "s_f", "s_p")
    return (
        tuple(int(getattr(m, name)) for name in whole),
        tuple(float(changes.get(name, getattr(m, name))) for name in rates),
    )


@numba.njit(nogil=True, fastmath=True, error_model="numpy")
def _play(whole: tuple[int, ...], rates: tuple[float, ...]) -> np.ndarray:
    X, A, T, tau, w_e, y_e, c_f, c_p, c_r, x_crit, x_start = whole
    w_z, y_z, m_f, m_f_A, m_p, m_r, s_f, s_p = rates
    # Energy x is kept at x + low. Margins spare the inner loops any clipping, so they vectorise.
    low = max(c_f, c_p, c_r)
    top, width = low + X, low + X + y_e + w_e + 1
    value, fed = np.zeros((A + 1, width)), np.zeros((A + 1, width))
    value[:, low + x_crit :] = 1
    best = np.zeros((T, A + 1, X), np.uint8)  # a bit for each best action

    for t in range(T - 1, -1, -1):
        care = w_z if t <= tau else 0.0
        for a in range(min(t + 1, A) + 1):  # no animal has more ability than age
            without, given, mixed = value[a], value[a, w_e:], fed[a]
            for i in range(width - w_e):
                mixed[i] = (1 - care) * without[i] + care * given[i]
        for a in range(min(t, A) + 1):
            same, abler, safety = fed[a], fed[min(a + 1, A)], 1 - m_f - (m_f_A - m_f) * a / A
            hungry, full, played = low + 1 - c_f, low + 1 - c_f + y_e, low + 1 - c_p
            f0, f1, f2, f3 = same[hungry:], same[full:], abler[hungry:], abler[full:]
            p0, p1, r0 = same[played:], abler[played:], same[low + 1 - c_r :]
            new, bits = value[a, low + 1 :], best[t, a]
            for i in range(X):
                stays, learns = (1 - y_z) * f0[i] + y_z * f1[i], (1 - y_z) * f2[i] + y_z * f3[i]
                forage = safety * ((1 - s_f) * stays + s_f * learns)
                play, rest = (1 - m_p) * ((1 - s_p) * p0[i] + s_p * p1[i]), (1 - m_r) * r0[i]
                new[i] = most = max(forage, play, rest)
                bar = max(most * (1 - _TIE), 1e-308)
                bits[i] = (forage >= bar) + 2 * (play >= bar) + 4 * (rest >= bar)
            value[a, top + 1 :] = value[a, top]

    mass, moved, playing = np.zeros((A + 1, width)), np.zeros((A + 1, width)), np.zeros(T)
    mass[0, low + x_start] = 1
    for t in range(T):
        for a in range(min(t, A) + 1):
            up, safety = min(a + 1, A), 1 - m_f - (m_f_A - m_f) * a / A
            for i in range(low + 1, top + 1):
                chosen = best[t, a, i - low - 1]
                if mass[a, i] == 0 or chosen == 0:
                    continue
                part = mass[a, i] / ((chosen & 1) + (chosen >> 1 & 1) + (chosen >> 2))
                if chosen & 1:
                    for to, chance in ((i - c_f, 1 - y_z), (i - c_f + y_e, y_z)):
                        moved[a, to] += part * safety * chance * (1 - s_f)
                        moved[up, to] += part * safety * chance * s_f
                if chosen & 2:
                    playing[t] += part
                    moved[a, i - c_p] += part * (1 - m_p) * (1 - s_p)
                    moved[up, i - c_p] += part * (1 - m_p) * s_p
                if chosen & 4:
                    moved[a, i - c_r] += part * (1 - m_r)
        care = w_z if t <= tau else 0.0
        for a in range(min(t + 1, A) + 1):
            row, given, source = mass[a], mass[a, w_e:], moved[a]
            for i in range(width):
                row[i] = (1 - care) * source[i]
            for i in range(width - w_e):
                given[i] += care * source[i]
            row[top] = row[top:].sum()
            source[:] = 0
    return playing


@numba.njit(nogil=True, error_model="numpy")
def _smooth_play(
    whole: tuple[int, ...], rates: tuple[float, ...], temperature: float
) -> np.ndarray:
    X, A, T, tau, w_e, y_e, c_f, c_p, c_r, x_crit, x_start = whole
    w_z, y_z, m_f, m_f_A, m_p, m_r, s_f, s_p = rates
    low = max(c_f, c_p, c_r)
    top, width = low + X, low + X + y_e + w_e + 1
    value, fed = np.zeros((A + 1, width)), np.zeros((A + 1, width))
    value[:, low + x_crit :] = 1
    policy = np.zeros((T, A + 1, X, 3))

    for t in range(T - 1, -1, -1):
        care = w_z if t <= tau else 0.0
        for a in range(min(t + 1, A) + 1):
            for i in range(width - w_e):
                fed[a, i] = (1 - care) * value[a, i] + care * value[a, i + w_e]
        for a in range(min(t, A) + 1):
            same, abler, safety = fed[a], fed[min(a + 1, A)], 1 - m_f - (m_f_A - m_f) * a / A
            for i in range(low + 1, top + 1):
                stays = (1 - y_z) * same[i - c_f] + y_z * same[i - c_f + y_e]
                learns = (1 - y_z) * abler[i - c_f] + y_z * abler[i - c_f + y_e]
                forage = safety * ((1 - s_f) * stays + s_f * learns)
                play = (1 - m_p) * ((1 - s_p) * same[i - c_p] + s_p * abler[i - c_p])
                rest = (1 - m_r) * same[i - c_r]
                value[a, i] = most = max(forage, play, rest)
                if most > 0:
                    f, p = _weight(forage, most, temperature), _weight(play, most, temperature)
                    r = _weight(rest, most, temperature)
                    total, shares = f + p + r, policy[t, a, i - low - 1]
                    shares[0], shares[1], shares[2] = f / total, p / total, r / total
                    value[a, i] = (f * forage + p * play + r * rest) / total
            value[a, top + 1 :] = value[a, top]

    mass, moved, found = np.zeros((A + 1, width)), np.zeros((A + 1, width)), np.zeros((2, T))
    mass[0, low + x_start] = 1
    for t in range(T):
        for a in range(min(t, A) + 1):
            up, safety = min(a + 1, A), 1 - m_f - (m_f_A - m_f) * a / A
            for i in range(low + 1, top + 1):
                here, shares = mass[a, i], policy[t, a, i - low - 1]
                forage, play, rest = here * shares[0], here * shares[1], here * shares[2]
                found[0, t] += play
                found[1, t] += forage + play + rest
                for to, chance in ((i - c_f, 1 - y_z), (i - c_f + y_e, y_z)):
                    moved[a, to] += forage * safety * chance * (1 - s_f)
                    moved[up, to] += forage * safety * chance * s_f
                moved[a, i - c_p] += play * (1 - m_p) * (1 - s_p)
                moved[up, i - c_p] += play * (1 - m_p) * s_p
                moved[a, i - c_r] += rest * (1 - m_r)
        care = w_z if t <= tau else 0.0
        for a in range(min(t + 1, A) + 1):
            for i in range(width):
                mass[a, i] = (1 - care) * moved[a, i] + care * (i >= w_e) * moved[a, i - w_e]
            mass[a, top] = mass[a, top:].sum()
            moved[a] = 0
    return found


@numba.njit(inline="always", error_model="numpy")
def _weight(value: float, best: float, temperature: float) -> float:
    logit = (value - best) / best / temperature
    return 1.0 if logit == 0 else np.exp(logit) if logit > -700 else 0.0


def value_by_quantecon(m: Any) -> Callable[[], float]:
    """Its backward pass alone. The matrices are built here, once."""
    x, a = np.indices((m.X + 1, m.A + 1)).reshape(2, -1)
    danger = m.m_f + (m.m_f_A - m.m_f) * a / m.A
    actions = [(m.c_f, danger, m.y_z, m.s_f), (m.c_p, m.m_p, 0, m.s_p), (m.c_r, m.m_r, 0, 0)]

    def programme(care: float) -> DiscreteDP:
        states = np.arange(x.size)
        moves = sparse.csr_array((3 * x.size, x.size))
        for k, (cost, risk, food, learning) in enumerate(actions):
            for given, fed, learnt in itertools.product((0, 1), repeat=3):
                pairs = zip((given, fed, learnt), (care, food, learning), strict=True)
                chance = np.prod([p if happens else 1 - p for happens, p in pairs])
                energy = np.clip(x - cost + given * m.w_e + fed * m.y_e, 0, m.X).astype(int)
                to = energy * (m.A + 1) + np.minimum(a + learnt, m.A)
                entries = chance * (1 - risk) * (x > 0), (3 * states + k, to)
                moves += sparse.csr_array(entries, shape=moves.shape)
        moves.eliminate_zeros()
        return DiscreteDP(
            np.zeros(3 * x.size), moves, 1, states.repeat(3), np.tile(range(3), x.size)
        )

    young, weaned, last = programme(m.w_z), programme(0), 1.0 * (x >= m.x_crit)

    def solve() -> float:
        at_weaning = backward_induction(weaned, m.T - int(m.tau) - 1, last)[0][0]
        at_birth = backward_induction(young, int(m.tau) + 1, at_weaning)[0][0]
        return at_birth[int(m.x_start) * (m.A + 1)]

    return solve


def willow_tit_by_loops(m: Any) -> float:
    """The chance of surviving. Each move's neighbours and weights are worked out once."""
    fat = np.linspace(0, 2.4, m.points)
    burnt = m.metabolism * (m.lean_mass + fat)
    gains = [(intake - burnt) / m.periods for intake in (0, m.intake_2, m.intake_3)]
    gains += [0 * fat - m.cold_night, 0 * fat - m.mild_night]
    weights = [1 - r * np.exp(m.risk_growth * fat) / m.periods for r in (0, m.risk_2, m.risk_3)]
    weights += [0 * fat + m.cold_chance, 0 * fat + 1 - m.cold_chance]
    there = np.clip((fat + gains) / fat[1], 0, m.points - 1)
    below = np.minimum(there, m.points - 2).astype(np.uint32)
    share = there - below
    values = _winter(below, weights * (1 - share), weights * share, m.T, m.periods)
    return float(np.interp(m.x_start, fat, values[0]))


@numba.njit(fastmath=True)
def _winter(
    below: np.ndarray, lower: np.ndarray, upper: np.ndarray, T: int, periods: int
) -> np.ndarray:
    values = np.zeros((T + 1, below.shape[1]))
    values[T, 1:] = 1
    for t in range(T - 1, -1, -1):
        later, next_up, now = values[t + 1], values[t + 1, 1:], values[t]
        is_night = t % (periods + 1) == periods
        for k in range(3, 5) if is_night else range(3):
            for i in range(1, len(now)):
                worth = lower[k, i] * later[below[k, i]] + upper[k, i] * next_up[below[k, i]]
                now[i] = now[i] + worth if is_night else max(now[i], worth)
    return values
