"""Priors, as maps from a standard normal variable to a position along a parameter's range."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, Float

from playjax.analysis.fitting.layout import ParameterLayout, position_of
from playjax.analysis.sweeps.ranges import Range, make_range
from playjax.dp.parameters import read_number
from playjax.errors import InputError, require_known, show_given

_KINDS = ("normal", "lognormal", "beta")
_MOST_OUTSIDE = 0.5  # of a distribution that is cut to a range
_FARTHEST, _POINTS = 6, 2401  # standard normal values at which a distribution is tabulated


class Priors(NamedTuple):
    """For each entry, its position at even steps of a standard normal variable.

    Attributes:
        is_even: Whether the prior is even along the range, so that it needs no table.
    """

    positions: Float[np.ndarray | Array, "parameters points"]
    is_even: Any

    def to_vector(self, normal: Any) -> Float[Array, " parameters"]:
        steps = jnp.linspace(-_FARTHEST, _FARTHEST, _POINTS)
        return jnp.where(
            self.is_even,
            ndtr(normal),
            jax.vmap(jnp.interp, (0, None, 0))(normal, steps, self.positions),
        )


def read_priors(given: Any) -> tuple[dict[str, Any], dict[str, tuple[Any, str]]]:
    """Those that are ranges, and the distributions with their descriptions, by name."""
    if not isinstance(given := given or {}, Mapping):
        raise InputError('priors takes a prior by name, as in {"s_p": (0.2, 0.8)}.')
    ranges, distributions = {}, {}
    for name, prior in given.items():
        parts = prior.split(":") if isinstance(prior, str) else prior
        if hasattr(prior, "ppf") and hasattr(prior, "cdf"):
            distributions[name] = prior, _describe(prior)
        elif not isinstance(parts, list | tuple) or len(parts) not in (2, 3):
            raise InputError(
                f"Cannot read the prior {name} = {show_given(prior)}. Give LOW:HIGH, LOW:HIGH:log, "
                "normal:MEAN:SD, lognormal:MEDIAN:SD, beta:A:B, or a distribution from scipy.stats."
            )
        elif isinstance(parts[0], str) and parts[0].strip().isalpha():
            distributions[name] = _named(name, *parts)
        else:
            ranges[name] = tuple(make_range(name, *parts))
    return ranges, distributions


def tabulate(
    layout: ParameterLayout, distributions: Mapping[str, tuple[Any, str]]
) -> tuple[Priors, list[str]]:
    """The priors, and each entry's in words."""
    quantiles = np.asarray(ndtr(np.linspace(-_FARTHEST, _FARTHEST, _POINTS)))
    positions, texts, is_even = [], [], []
    for parameter in layout.parameters:
        span = parameter.range
        key = (
            parameter.name
            if parameter.covariate or parameter.name in distributions
            else parameter.base
        )
        is_even.append(key not in distributions)
        if is_even[-1]:
            positions.append(quantiles)
            texts.append(f"uniform, {span}" if span.low < span.high else "fixed")
        else:
            distribution, text = distributions[key]
            positions.append(
                position_of(span, distribution.ppf(_cut(key, distribution, text, span, quantiles)))
            )
            texts.append(f"{text}, within {span._replace(scale='linear')}")
    return Priors(np.array(positions), np.array(is_even)), texts


def _cut(name: str, distribution: Any, text: str, span: Range, quantiles: Any) -> np.ndarray:
    low, high = distribution.cdf([span.low, span.high])
    if not high - low >= 1 - _MOST_OUTSIDE:
        raise InputError(
            f"Most of the prior for {name}, {text}, lies outside its range, {span}. Move the "
            "prior, or give the parameter a wider range in free."
        )
    return low + (high - low) * quantiles


def _named(name: str, kind: str, *numbers: Any) -> tuple[Any, str]:
    from scipy import stats

    require_known("kind of prior", [kind := kind.strip().lower()], _KINDS)
    values = [float(read_number(f"the prior for {name}", number)) for number in numbers]
    if len(values) != 2 or not (values[1] > 0 and (values[0] > 0 or kind == "normal")):
        raise InputError(
            f"The {kind} prior for {name} needs two numbers, both positive but for a normal's mean."
        )
    first, second = values
    made = {"normal": stats.norm(first, second), "beta": stats.beta(first, second)}
    return made.get(kind, stats.lognorm(second, scale=first)), f"{kind}({first:g}, {second:g})"


def _describe(distribution: Any) -> str:
    numbers = [f"{x:g}" for x in getattr(distribution, "args", ())]
    numbers += [f"{key}={x:g}" for key, x in getattr(distribution, "kwds", {}).items()]
    family = getattr(distribution, "dist", distribution)
    return f"{getattr(family, 'name', type(family).__name__)}({', '.join(numbers)})"
