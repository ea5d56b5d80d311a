"""The model's budget by age, with its derivatives, at any place in the ranges."""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from playjax.analysis.fitting.likelihood import budget_curve
from playjax.analysis.fitting.unknowns import TEMPERATURE, value_at
from playjax.analysis.sweeps.ranges import Range
from playjax.dp import Model
from playjax.dp.model import with_numbers
from playjax.parallel import Stopped

_NEARLY_NEVER = 1e-12
_SOFT, _SOFT_PLACES = 0.05, 4


class Tangent(NamedTuple):
    """A curve near one place, as a line in its logit, which keeps it from 0 to 1."""

    logit: Any
    slopes: Any


class Curves:
    """Solves the model once for each place that is asked for. Threads may share it."""

    def __init__(
        self, model: Model, spans: Mapping[str, Range], temperature: float, activity: str
    ) -> None:
        self.stop = threading.Event()
        self._known: dict[bytes, Tangent] = {}
        # Amounts that are not fitted stay concrete, which keeps their fast path.
        self._arguments = (_Concrete(model), tuple(spans.items()), activity)
        self._temperature, self._count = temperature, len(spans)

    def soft_slopes(self) -> list[np.ndarray]:
        """The curve's slopes at a few places, under a choice so soft that none lies on a stair."""
        places = np.random.default_rng(0).uniform(0.2, 0.8, (_SOFT_PLACES, self._count))
        softness = np.asarray(max(self._temperature, _SOFT))
        return [np.nan_to_num(_with_slopes(at, softness, *self._arguments)[0]) for at in places]

    def at(self, place: np.ndarray) -> Tangent:
        if self.stop.is_set():
            raise Stopped
        if (key := place.tobytes()) not in self._known:
            found = _with_slopes(place, np.asarray(self._temperature), *self._arguments)
            slopes, curve = map(np.asarray, found)
            curve = np.clip(curve, _NEARLY_NEVER, 1 - _NEARLY_NEVER)
            slopes = np.nan_to_num(slopes, posinf=0, neginf=0) / (curve * (1 - curve))[:, None]
            self._known[key] = Tangent(np.log(curve / (1 - curve)), slopes)
        return self._known[key]


class _Concrete:
    """A model as a constant of a compilation, which serves again for an equal model."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __hash__(self) -> int:
        return hash(type(self.model))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Concrete) and bool(eqx.tree_equal(self.model, other.model))


@eqx.filter_jit
def _with_slopes(
    place: Any,
    temperature: Any,
    base: _Concrete,
    spans: tuple[tuple[str, Range], ...],
    activity: str,
) -> tuple[Float[Array, "T names"], Float[Array, " T"]]:
    def curve(place: Array) -> tuple[Array, Array]:
        values = {name: value_at(span, place[n]) for n, (name, span) in enumerate(spans)}
        softness = values.pop(TEMPERATURE, temperature)
        found = budget_curve(with_numbers(base.model, values), softness, activity)
        return found, found

    if not spans:
        return np.zeros((base.model.T, 0)), curve(place)[0]  # type: ignore[return-value]
    return jax.jacfwd(curve, has_aux=True)(place)
