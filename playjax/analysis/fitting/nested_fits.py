"""The likelihood-ratio test between a fit and a fuller one, corrected for few animals or rows."""

import math
from typing import Any, NamedTuple

from playjax.analysis.fitting.calibration import independent_units
from playjax.analysis.fitting.fit_result import Fit, compare
from playjax.errors import InputError

_SEARCH_ERROR = 0.5  # in log-likelihood


class LikelihoodRatio(NamedTuple):
    """What `likelihood_ratio` finds.

    Attributes:
        statistic: Twice the gain in log-likelihood.
        df: How many more parameters the fuller fit estimates.
        residual_df: The second degrees of freedom of the F distribution that gave `p`; `None` if
            no spread was estimated, so that χ² gave it.
        p: The chance of so large a gain, if the simpler fit's model is true.
    """

    statistic: float
    df: int
    residual_df: int | None
    p: float


def likelihood_ratio(simpler: Fit, fuller: Fit) -> LikelihoodRatio:
    """Test what the fuller fit adds: values for each group, a covariate, or a free parameter.

    Both must be fits of one model to the same rows, with the same animals.
    """
    from scipy import stats

    compare([simpler, fuller])
    few, many = simpler.summary(), fuller.summary()
    _require_nested(few, many)
    gain = fuller.log_likelihood - simpler.log_likelihood
    if gain < -_SEARCH_ERROR:
        raise InputError(
            f"The fuller fit's log-likelihood is {-gain:.2f} below the simpler one's, so its "
            "search missed the peak. Fit it again with more starts."
        )
    statistic, df = 2 * max(gain, 0.0), many["score"]["unknowns"] - few["score"]["unknowns"]
    estimated = _estimated(many)
    groups = len({entry["group"] for entry in estimated} - {None}) or 1
    names = [entry["name"] for entry in estimated]
    units = independent_units(names, len(fuller.rows), many["animals"], groups)
    if units is None:
        return LikelihoodRatio(statistic, df, None, float(stats.chi2.sf(statistic, df)))
    ratio = math.expm1(min(statistic / units.size, 700)) * units.freedom / df
    p = float(stats.f.sf(ratio, df, units.freedom))
    return LikelihoodRatio(statistic, df, units.freedom, p)


def with_group_test(fit: Fit, shared: Fit) -> Fit:
    """The fit, with its test against one in which the groups share every value."""
    return Fit(fit.summary() | {"group_test": likelihood_ratio(shared, fit)._asdict()})


def _entries(stored: dict[str, Any]) -> list[dict[str, Any]]:
    return list((stored["parameters"] | stored["observation_model"]).values())


def _estimated(stored: dict[str, Any]) -> list[dict[str, Any]]:
    return [entry for entry in _entries(stored) if entry["range"]]


def _require_nested(few: dict[str, Any], many: dict[str, Any]) -> None:
    if few["animals"] != many["animals"]:
        raise InputError(
            f"One fit has effects for {few['animals'] or 'no'} animals, and the other for "
            f"{many['animals'] or 'none'}. Give both the same random, and the same observations, "
            "read once with columns={'group': HEADER}."
        )
    if few["score"]["unknowns"] >= many["score"]["unknowns"]:
        raise InputError(
            "The second fit must estimate more than the first. Give the simpler first."
        )
    free = {entry["name"]: entry["range"] for entry in _estimated(many)}
    apart = {entry["name"] for entry in _estimated(many) if entry["group"] is not None}

    def held(stored: dict[str, Any]) -> dict[str, Any]:
        values = stored["settings"] | {
            entry["name"]: entry["estimate"] for entry in _entries(stored)
        }
        values |= {key: stored.get(key) for key in ("model", "fields", "temperature", "maturity")}
        return values | {key: stored[key] for key in ("activity", "lived")}

    before, after = held(few), held(many)
    whole = {name.partition("[")[0] for name in free}  # an array, of which entries are free
    differ = [k for k in before if k not in (*free, *whole, "lived") and before[k] != after.get(k)]
    differ += [
        entry["name"]
        for entry in _estimated(few)
        if free.get(entry["name"]) != entry["range"]
        or (entry["group"] is not None and entry["name"] not in apart)
        or (entry["name"] in before["lived"]) != (entry["name"] in after["lived"])
    ]
    if differ:
        raise InputError(
            f"The first fit is not a special case of the second: they differ in {differ[0]}. Make "
            "them alike in that, or compare their AICs."
        )
