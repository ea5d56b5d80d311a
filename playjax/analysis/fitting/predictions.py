"""What a fit predicts of a row: simulated counts, and their mean and variance."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from playjax.analysis.fitting.likelihood import beta_parameters

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


class Predictive(NamedTuple):
    """The observation model for some rows, in NumPy. `shares` are those of a typical animal."""

    shares: Float[np.ndarray, "rows activities"]
    trials: Float[np.ndarray, " rows"]
    overdispersion: Float[np.ndarray, " rows"]
    animal_sd: Float[np.ndarray, "rows activities"]
    animal: Int[np.ndarray, " rows"]

    def simulate(self, rng: np.random.Generator, count: int = 1) -> Int[np.ndarray, "sets rows _"]:
        """Counts, for new animals in the places of these."""
        effects = rng.normal(size=(count, self.animal.max() + 1, self.shares.shape[1]))
        chances, size = self._sticks(effects[:, self.animal])
        chances = rng.beta(size * chances, size * (1 - chances))
        counts, left = np.zeros(chances.shape, int), self.trials.astype(int)
        for k in range(counts.shape[-1]):
            counts[..., k] = rng.binomial(left, chances[..., k])
            left = left - counts[..., k]
        return counts

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of each observed share, over animals."""
        chances, size = self._sticks(_NODES[:, None, None])
        weights = _WEIGHTS / _WEIGHTS.sum()
        first = np.tensordot(weights, chances, 1)
        second = np.tensordot(weights, chances * (size * chances + 1) / (size + 1), 1)

        def of_earlier(terms: np.ndarray) -> np.ndarray:
            return np.cumprod(np.pad(terms, [(0, 0), (1, 0)], constant_values=1), 1)[:, :-1]

        mean, square = first * of_earlier(1 - first), second * of_earlier(1 - 2 * first + second)
        return mean, (mean - square) / self.trials[:, None] + square - mean**2

    def _sticks(self, effects: Any) -> tuple[np.ndarray, np.ndarray]:
        chance, size = beta_parameters(self.shares, self.overdispersion)
        raised = chance * np.exp(self.animal_sd * effects)
        return np.clip(raised / (raised + 1 - chance), 1e-15, 1 - 1e-15), size
