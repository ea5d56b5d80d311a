"""Priors, as maps from a standard normal variable to a position along a parameter's range."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, Float

from playjax.analysis.fitting.free_parameters import TEMPERATURE
from playjax.analysis.fitting.layout import FreeParameter, ParameterLayout, position_of
from playjax.analysis.fitting.likelihood import FOR_EACH_ACTIVITY, OBSERVATION_MODEL
from playjax.analysis.sweeps.ranges import by_entry, declaration_of, make_range
from playjax.dp import Model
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
            distributions[name] = _require_frozen(name, prior), _describe(prior)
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


def free_name(model: Model, name: str) -> str:
    """What a prior frees: for one activity's setting, such as `background_play`, that of all."""
    bases = [base for base in FOR_EACH_ACTIVITY if str(name).startswith(f"{base}_")]
    return bases[0] if bases and not hasattr(model, name) else name


def tabulate(
    model: Model, layout: ParameterLayout, distributions: Mapping[str, tuple[Any, str]]
) -> tuple[Priors, list[str]]:
    """The priors, and each entry's in words."""
    quantiles = np.asarray(ndtr(np.linspace(-_FARTHEST, _FARTHEST, _POINTS)))
    positions, texts, is_even = [], [], []
    as_given = [name for p in layout.parameters for name in (p.name, p.base)]
    as_given += [name for name in distributions if free_name(model, name) != name]
    distributions = by_entry(model, distributions, as_given)
    unused = dict.fromkeys(distributions)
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
            unused.pop(key, None)
            if not _is_mostly_within(distribution, span.low, span.high):
                can_widen = _is_mostly_within(distribution, *_limits(model, parameter))
                wider = ", or give the parameter a wider range in free" * can_widen
                raise InputError(
                    f"Most of the prior for {key}, {text}, lies outside its range, {span}. Move or "
                    f"narrow the prior{wider}."
                )
            low, high = distribution.cdf([span.low, span.high])
            positions.append(position_of(span, distribution.ppf(low + (high - low) * quantiles)))
            texts.append(f"{text}, within {span._replace(scale='linear')}")
    for name in unused:
        raise InputError(
            f"The prior for {name} applies to nothing. Leave it out, or name one of: "
            f"{', '.join(layout.indices)}."
        )
    return Priors(np.array(positions), np.array(is_even)), texts


def _is_mostly_within(distribution: Any, low: float, high: float) -> bool:
    """One that is centred on an end, as a half-normal is, means only its inner half."""
    median = float(distribution.ppf(0.5))
    meant = 0.5 if median in (low, high) or median == 0 < low else 1
    return bool(np.diff(distribution.cdf([low, high]))[0] >= meant * (1 - _MOST_OUTSIDE))


def _limits(model: Model, parameter: FreeParameter) -> list[float]:
    """The widest range that it could be given."""
    if parameter.covariate or parameter.base == TEMPERATURE:
        return [-math.inf if parameter.covariate else 0, math.inf]
    declared = OBSERVATION_MODEL.get(parameter.base) or declaration_of(model, parameter.base)
    return [float(np.min(getattr(model, x) if isinstance(x, str) else x)) for x in declared.ends]


def _require_frozen(name: str, distribution: Any) -> Any:
    try:
        median = distribution.ppf(0.5)
    except TypeError:
        median = math.nan
    if np.ndim(median) or not math.isfinite(median):
        raise InputError(
            f"The prior for {name} needs one valid number for each of its own parameters, as in "
            "scipy.stats.beta(2, 5)."
        )
    return distribution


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
