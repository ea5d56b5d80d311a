"""The play model of Mallpress & Špinka (2023), Ecology and Evolution 13:e10521."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from playjax.dp import Action, Axis, Event, Model, State, curve, lifetime_share, parameter, size
from playjax.dp.model import parameter_values
from playjax.dp.parameters import is_traced
from playjax.dp.settings import describe_changes
from playjax.errors import InputError, show_number, unknown_name

Scalar = float | Float[Array, ""]

PRESETS: dict[str, dict[str, float | str]] = {
    "1": {"m_f": 0.005, "m_f_A": "m_p"},
    "2": {"y_z": 0.1, "y_z_A": 0.9},
    "3a": {"omega_0": 0.1, "omega_A": 0.9, "s_f": 0},
    "3b": {"omega_0": 0.1, "omega_A": 0.9},
}

# The ranges of the paper's Appendix A.4, in the order of its Table 1.
SCAN_RANGES: dict[str, tuple[float, float, str]] = {
    "X": (150, 600, "whole"),
    "A": (10, 250, "whole"),
    "T": (50, 350, "whole"),
    "tau": (1, 100, "whole"),
    "w_e": (0, 10, "whole"),
    "w_z": (0, 1, "linear"),
    "y_e": (1, 10, "whole"),
    "y_z": (0, 1, "linear"),
    "c_f": (0, 5, "whole"),
    "c_p": (0, 14, "whole"),
    "c_r": (-1, 3, "whole"),
    "m_f": (0.0001, 0.3, "log"),
    "m_p": (0.0001, 0.06, "log"),
    "m_r": (0.00001, 0.06, "log"),
    "s_f": (0, 1, "linear"),
    "s_p": (0, 1, "linear"),
    "x_crit": (1, 265, "whole"),
    "q": (0, 2, "linear"),
    "omega_0": (0, 1, "linear"),
    "x_start": (1, 280, "whole"),
    "a_start": (0, 95, "whole"),
}

_LARGEST_PAYOFF_EXPONENT = 300


def _chance(default: float | str | None, meaning: str) -> Any:
    return parameter(default, meaning, low=0, high=1)


class PlayModel(Model):
    """A young animal with energy `x` and ability `a` forages, plays or rests until maturity.

    Ability can make foraging safer (`m_f` to `m_f_A`), make it pay more often (`y_z` to `y_z_A`)
    and raise the chance of mating (`omega_0` to `omega_A`), in any mix. With these defaults it does
    none of them; `paper_model` gives the paper's four versions.

    Any parameter but a size may be a function of age. The extensions, from `learning_curve` on, are
    not in the paper's models, and cost nothing while they are off.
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

    learning_curve: Any = curve(
        ["linear", "saturating", "sigmoid"], "how the benefits grow with ability", over="A"
    )
    steepness: Scalar = parameter(5, "bend of a saturating or sigmoid curve", low=0.01, high=500)
    midpoint: Scalar = parameter(0.5, "share of A where a sigmoid curve is steepest", low=0, high=1)
    decay: Scalar | None = _chance(None, "chance of losing a unit of ability in a period")
    s_d: Scalar | None = _chance(None, "chance that drill raises ability; setting it adds drill")
    c_d: Scalar = parameter("c_p", "energy cost of drill")
    m_d: Scalar = _chance("m_p", "predation risk of drill")

    zero_is_hopeless: ClassVar[bool] = True
    death_cause: ClassVar[str] = "predated"
    focus: ClassVar[str | None] = "play"

    def __check_init__(self) -> None:
        if not is_traced(self.q) and np.max(self.q) * math.log10(self.X) > _LARGEST_PAYOFF_EXPONENT:
            most = math.floor(_LARGEST_PAYOFF_EXPONENT / math.log10(self.X))
            raise InputError(
                f"q = {show_number(np.max(self.q))} makes the payoff X^q too large for a float. "
                f"Set q to {most} or less."
            )
        links = {"c_d": "c_p", "m_d": "m_p"}
        idle = [name for name, link in links.items() if str(vars(self)[name]) != link]
        if self.s_d is None and idle:
            raise InputError(f"{idle[0]} has no effect while drill is off. Set s_d as well.")

    def axes(self) -> dict[str, Axis]:
        return {
            "x": Axis(
                0, self.X, label="Energy reserves", death_at_low="starved", limit_at_high=True
            ),
            "a": Axis(0, self.A, label="Ability", limit_at_low=True, limit_at_high=True),
        }

    def actions(self, state: State, t: Int[Array, ""]) -> dict[str, Action]:
        # A fractional tau scales the chance of the last provision.
        care = jnp.where(t <= self.tau, 1, jnp.where(t <= self.tau + 1, self.tau + 1 - t, 0))
        always = [Event.maybe(self.w_z * care, x=self.w_e)]
        if self.decay is not None:
            always.append(Event.maybe(self.decay, a=-1))

        def practice(cost: Scalar, risk: ArrayLike, learning: Scalar, *more: Event) -> Action:
            events = [*more, Event.always(x=-cost), Event.maybe(learning, a=1)]
            return Action(*always, *events, survival=1 - risk)

        meal = Event.maybe(self._with_ability(state, self.y_z, self.y_z_A), x=self.y_e)
        danger = self._with_ability(state, self.m_f, self.m_f_A)
        actions = {
            "forage": practice(self.c_f, danger, self.s_f, meal),
            "play": practice(self.c_p, self.m_p, self.s_p),
            "rest": Action(*always, Event.always(x=-self.c_r), survival=1 - self.m_r),
        }
        if self.s_d is not None:
            actions["drill"] = practice(self.c_d, self.m_d, self.s_d)
        return actions

    def terminal(self, state: State) -> Float[Array, "x a"]:
        x = state["x"]
        mating = self._with_ability(state, self.omega_0, self.omega_A)
        # x = 0 is dead anyway, and 0 ** q has no derivative.
        return jnp.where(x >= self.x_crit, jnp.maximum(x, 1) ** self.q, 0) * mating

    def start(self) -> dict[str, ArrayLike]:
        return {"x": self.x_start, "a": self.a_start}

    def landmarks(self) -> dict[str, dict[str, float]]:
        return {
            "t": {"weaning": float(self.tau) + 1},
            "x": {"needed at maturity": float(self.x_crit)},
        }

    def scan_ranges(self) -> dict[str, tuple[float, float, str]]:
        """The paper's ranges. As there, mating varies only where ability affects it.

        They are cut to what the model allows:

        - Whole sizes: `X` 150 to 600, `A` 10 to 250, `T` 50 to 350.
        - Whole: `tau` 1 to 100, `w_e` 0 to 10, `y_e` 1 to 10, `c_f` 0 to 5, `c_p` 0 to 14, `c_r` −1
          to 3, `x_crit` 1 to 265, `x_start` 1 to 280, `a_start` 0 to 95.
        - Linear: `w_z`, `y_z`, `s_f` and `s_p` 0 to 1, `q` 0 to 2, and in Model 3 `omega_0` 0 to 1.
        - Log: `m_f` 0.0001 to 0.3, `m_p` 0.0001 to 0.06, `m_r` 0.00001 to 0.06.
        """
        by_age = parameter_values(self)
        mating_matters = np.any(by_age["omega_0"] != by_age["omega_A"])
        return {k: v for k, v in SCAN_RANGES.items() if mating_matters or k != "omega_0"}

    def title(self) -> str:
        name = f"Model {self.preset}" if self.preset else "Play model"
        return describe_changes(name, self, PRESETS.get(self.preset, {}))

    def _with_ability(self, state: State, unskilled: Scalar, skilled: Scalar) -> Array:
        skill = self._skill(state["a"])
        # A chance of exactly 0 or 1 must stay exact, whatever the sum rounds to.
        return jnp.where(skill == 1, skilled, unskilled + skill * (skilled - unskilled))

    def _skill(self, ability: Array) -> Array:
        """The share of each benefit that an ability gives."""
        if not isinstance(self.learning_curve, str):
            return jnp.asarray(self.learning_curve)[ability.astype(int)]

        def shape(share: Array | float) -> Array | float:
            if self.learning_curve == "saturating":
                return -jnp.exp(-self.steepness * share)
            if self.learning_curve == "sigmoid":
                return jax.nn.sigmoid(self.steepness * (share - self.midpoint))
            return share

        skill = (shape(ability / self.A) - shape(0.0)) / (shape(1.0) - shape(0.0))
        # XLA divides by multiplying, so the ends can miss 0 and 1.
        return jnp.where(ability == self.A, 1, jnp.where(ability == 0, 0, skill))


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
    model: Model,
    choice: object = None,
    *,
    temperature: object = None,
    dtype: Any = None,
    evolved_in: object = None,
    policy: object = None,
    prevent: object = None,
) -> Float[Array, ""]:
    """The lifetime play fraction: `lifetime_share` for the activity `"play"`. Pure JAX."""
    scenario = dict(evolved_in=evolved_in, policy=policy, prevent=prevent)
    return lifetime_share(
        model, choice, activity="play", temperature=temperature, dtype=dtype, **scenario
    )
