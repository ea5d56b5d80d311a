"""The play model of Mallpress & Špinka (2023), Ecology and Evolution 13:e10521."""

import math
from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from playjax.dp import Action, Axis, Event, Model, State, lifetime_share, parameter, size
from playjax.dp.model import describe_changes
from playjax.dp.parameters import is_traced
from playjax.errors import InputError, show_number, unknown_name

Scalar = float | Float[Array, ""]

PRESETS: dict[str, dict[str, float | str]] = {
    "1": {"m_f": 0.005, "m_f_A": "m_p"},
    "2": {"y_z": 0.1, "y_z_A": 0.9},
    "3a": {"omega_0": 0.1, "omega_A": 0.9, "s_f": 0},
    "3b": {"omega_0": 0.1, "omega_A": 0.9},
}

_LARGEST_PAYOFF_EXPONENT = 300


def _chance(default: float | str, meaning: str) -> Any:
    return parameter(default, meaning, low=0, high=1)


class PlayModel(Model):
    """A young animal with energy `x` and ability `a` forages, plays or rests until maturity.

    Ability can make foraging safer (`m_f` to `m_f_A`), make it pay more often (`y_z` to `y_z_A`)
    and raise the chance of mating (`omega_0` to `omega_A`), in any mix. With these defaults it does
    none of them; `paper_model` gives the paper's four versions.
    """

    X: int = size(300, "greatest energy reserves")
    A: int = size(100, "greatest ability")
    T: int = size(200, "number of periods until maturity")
    tau: Scalar = parameter(50, "last age at which the parent provides, -1 for never", low=-1)
    w_e: Scalar = parameter(3, "energy in one provision from the parent", low=0)
    w_z: Scalar = _chance(0.7, "chance of a provision in a period")
    y_e: Scalar = parameter(5, "energy in one meal found by foraging", low=0)
    y_z: Scalar = _chance(0.7, "chance of finding food at ability 0")
    y_z_A: Scalar = _chance("y_z", "chance of finding food at ability A")
    c_f: Scalar = parameter(2, "energy cost of foraging")
    c_p: Scalar = parameter(3, "energy cost of play")
    c_r: Scalar = parameter(1, "energy cost of rest")
    m_f: Scalar = _chance(0.002, "predation risk of foraging at ability 0")
    m_f_A: Scalar = _chance("m_f", "predation risk of foraging at ability A")
    m_p: Scalar = _chance(0.0002, "predation risk of play")
    m_r: Scalar = _chance(0.0001, "predation risk of rest")
    s_f: Scalar = _chance(0.8, "chance that foraging raises ability")
    s_p: Scalar = _chance(0.5, "chance that play raises ability")
    x_crit: Scalar = parameter(150, "energy needed at maturity for any payoff", low=0)
    q: Scalar = parameter(0, "exponent of final energy in the payoff", low=0)
    omega_0: Scalar = _chance(1, "chance of mating at ability 0")
    omega_A: Scalar = _chance(1, "chance of mating at ability A")
    x_start: Scalar = parameter(100, "energy at age 0", low=0, high="X")
    a_start: Scalar = parameter(0, "ability at age 0", low=0, high="A")

    zero_is_hopeless: ClassVar[bool] = True
    hazard: ClassVar[str] = "predated"
    focus: ClassVar[str | None] = "play"

    def __check_init__(self) -> None:
        if not is_traced(self.q) and self.q * math.log10(self.X) > _LARGEST_PAYOFF_EXPONENT:
            most = math.floor(_LARGEST_PAYOFF_EXPONENT / math.log10(self.X))
            raise InputError(
                f"q = {show_number(float(self.q))} makes the payoff X^q too large for a float. "
                f"Set q to {most} or less."
            )

    def axes(self) -> dict[str, Axis]:
        return {
            "x": Axis(0, self.X, label="Energy reserves", death_at_low="starved"),
            "a": Axis(0, self.A, label="Ability"),
        }

    def actions(self, state: State, t: Int[Array, ""]) -> dict[str, Action]:
        # A fractional tau scales the chance of the last provision.
        care = jnp.where(t <= self.tau, 1, jnp.where(t <= self.tau + 1, self.tau + 1 - t, 0))
        provision = Event.maybe(self.w_z * care, x=self.w_e)
        return {
            "forage": Action(
                provision,
                Event.maybe(self._with_ability(state, self.y_z, self.y_z_A), x=self.y_e),
                Event.always(x=-self.c_f),
                Event.maybe(self.s_f, a=1),
                survival=1 - self._with_ability(state, self.m_f, self.m_f_A),
            ),
            "play": Action(
                provision,
                Event.always(x=-self.c_p),
                Event.maybe(self.s_p, a=1),
                survival=1 - self.m_p,
            ),
            "rest": Action(provision, Event.always(x=-self.c_r), survival=1 - self.m_r),
        }

    def terminal(self, state: State) -> Float[Array, "x a"]:
        x = state["x"]
        mating = self._with_ability(state, self.omega_0, self.omega_A)
        # x = 0 is dead anyway, and 0 ** q has no derivative.
        return jnp.where(x >= self.x_crit, jnp.maximum(x, 1) ** self.q, 0) * mating

    def start(self) -> dict[str, ArrayLike]:
        return {"x": self.x_start, "a": self.a_start}

    def landmarks(self) -> dict[str, dict[str, float]]:
        return {"t": {"weaning": float(self.tau)}, "x": {"needed at maturity": float(self.x_crit)}}

    def title(self) -> str:
        name = f"Model {self.preset}" if self.preset else "Play model"
        return describe_changes(name, self, PRESETS.get(self.preset, {}))

    def _with_ability(self, state: State, unskilled: Scalar, skilled: Scalar) -> Array:
        skill = state["a"] / self.A
        # XLA divides by multiplying, so A / A can miss 1; and a chance of 0 or 1 must stay exact.
        return jnp.where(state["a"] == self.A, skilled, unskilled + skill * (skilled - unskilled))


def paper_model(name: str | int, /, **settings: object) -> PlayModel:
    """One of the paper's models, with any parameters changed.

    Args:
        name: `"1"` (ability makes foraging safer), `"2"` (it finds more food), `"3a"` (it helps in
            mating, and only play teaches it) or `"3b"` (foraging teaches it too).
        **settings: New values, as for `Model.replace`.
    """
    preset = str(name).strip().lower()
    if preset not in PRESETS:
        raise unknown_name("model", name, PRESETS)
    return PlayModel(preset=preset, **PRESETS[preset]).replace(**settings)  # type: ignore[arg-type]


def play_fraction(
    model: Model, choice: object = None, *, temperature: object = None, dtype: Any = None
) -> Float[Array, ""]:
    """The lifetime play fraction: `lifetime_share` for the activity `"play"`. Pure JAX."""
    return lifetime_share(model, choice, activity="play", temperature=temperature, dtype=dtype)
