"""A hydroelectric reservoir: each month, hold water, generate, or overhaul the turbine."""

import jax.numpy as jnp
import numpy as np

import playjax as pj


class Reservoir(pj.Model):
    T: int = pj.size(36, "months")
    release: float = pj.parameter(1.7, "water used in a month of generating", low=0, high=10)
    wear_rate: float = pj.parameter(0.3, "chance that generating wears the turbine", low=0, high=1)
    repair_cost: float = pj.parameter(2.5, "cost of an overhaul", low=0)
    discount: float = pj.parameter(0.97, "worth of money a month later", low=0, high=1)

    payoff_scale = 10.0

    def axes(self):
        return {"water": pj.Axis(0, 10, 21, label="Water (hm³)"), "wear": pj.Axis(0, 3)}

    def actions(self, state, t):
        water, wear = state["water"], state["wear"]
        season = jnp.cos(2 * jnp.pi * t / 12)
        rain = pj.Event.one_of([0.3, 0.5, 0.2], water=[0.0, 0.9 + 0.6 * season, 2.2])
        upkeep = 0.3 + jnp.maximum(water - 8, 0)
        sales = (2 - season) * self.release * (0.5 + water / 20) * (1 - 0.2 * wear)
        use, age = pj.Event.always(water=-self.release), pj.Event.maybe(self.wear_rate, wear=1)
        can_run = (water >= self.release) & (wear < 3)
        renew = pj.Event.always(wear=-wear)
        return {
            "hold": pj.Action(rain, reward=-upkeep),
            "generate": pj.Action(rain, use, age, reward=sales - upkeep, allowed=can_run),
            "overhaul": pj.Action(rain, renew, reward=-self.repair_cost - upkeep, allowed=wear > 0),
        }

    def terminal(self, state):
        return 0.5 * state["water"] - 2 * state["wear"]

    def start(self):
        return {"water": 4.2, "wear": 0}

    def discounting(self):
        return self.discount

    def cycle_length(self):
        return 12


def values_at_start(T=36, release=1.7, wear_rate=0.3, repair_cost=2.5, discount=0.97):
    """V at t = 0, over water (21 points) and wear (4 points)."""
    grid = np.linspace(0, 10, 21)
    V = 0.5 * grid[:, None] - 2.0 * np.arange(4)

    def after(V, season, water, wear):
        rains = [(0.3, 0.0), (0.5, 0.9 + 0.6 * season), (0.2, 2.2)]
        return discount * sum(p * np.interp(water + r, grid, V[:, wear]) for p, r in rains)

    for t in reversed(range(T)):
        season, new = np.cos(2 * np.pi * t / 12), np.empty_like(V)
        for wear in range(4):
            sales = (2 - season) * release * (0.5 + grid / 20) * (1 - 0.2 * wear)
            q = [after(V, season, grid, wear)]
            if wear < 3:
                same, worn = (after(V, season, grid - release, wear + k) for k in (0, 1))
                run = sales + (1 - wear_rate) * same + wear_rate * worn
                q.append(np.where(grid >= release, run, -np.inf))
            if wear > 0:
                q.append(after(V, season, grid, 0) - repair_cost)
            new[:, wear] = np.max(q, 0) - 0.3 - np.maximum(grid - 8, 0)
        V = new
    return V
