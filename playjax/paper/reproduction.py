"""Running the sweeps and models that the report needs, and judging each range and claim."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Real

from playjax.analysis.life import Life
from playjax.analysis.run import run
from playjax.analysis.sweeps.design import ONE_AT_A_TIME
from playjax.analysis.sweeps.ranges import Range
from playjax.analysis.sweeps.sweep import sweep
from playjax.analysis.thresholds import (
    PLAY_THRESHOLD,
    Curves,
    bisect_crossings,
    curves_by_parameter,
    passing_intervals,
)
from playjax.dp import Model, Priority, SplitTies
from playjax.io import formats
from playjax.models.play import SCAN_RANGES, paper_model
from playjax.paper.printed_claims import CLAIMS, SECTIONS, Claim, Evidence, first_age_of_play
from playjax.paper.table1 import TABLE_1, PrintedRange

MATING_MODELS = ("3a", "3b")
RANGE_COUNT = sum(map(len, TABLE_1.values()))
SPLIT = "ties split"
HOLDS, DIFFERS, DEPENDS = "holds", "differs", "depends on ties"
WIDE = "_omega_0_to_1"  # ends the name of a result with omega from 0 to 1

_RULES = {
    SPLIT: SplitTies(),
    "forage first": Priority(["forage"]),
    "play first": Priority(["play"]),
}
_WIDE_OMEGA = {"omega_0": 0, "omega_A": 1}
_PRINTED_START = {"x_start": 50}
_VALUE_COUNT, _QUICK_VALUE_COUNT = 41, 5
_SIZE_VALUE_COUNTS = {"X": 10, "A": 13, "T": 13}
_QUOTED = ("m_f", "m_p", "y_z", "x_start")  # the report gives these crossings, however quick it is


class ClaimResult(NamedTuple):
    """A claim, with its measure under each rule for ties, and with omega from 0 to 1."""

    model: str
    claim: Claim
    by_rule: dict[str, float]
    with_wide_omega: float | None

    @property
    def verdict(self) -> str:
        holds = [self.claim.holds(number) for number in self.by_rule.values()]
        if all(holds):
            return HOLDS
        return DEPENDS if any(holds) else DIFFERS

    def summary(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "section": SECTIONS[self.model],
            "claim": self.claim.says,
            "measured": self.claim.measured,
            "holds_if": self.claim.interval,
            "verdict": self.verdict,
            "ours": formats.nan_to_none(self.by_rule),
            f"ours{WIDE}": formats.nan_to_none(self.with_wide_omega),
        }


class PlayTiming(NamedTuple):
    """When play happens under one rule for ties. Shares are of those with a choice."""

    tie_share: float
    lifetime: float
    first_age: float
    at_age_10: float
    least: float


@dataclasses.dataclass(frozen=True)
class Reproduction:
    """Everything is keyed by the model's name.

    Attributes:
        presets: Lifetime play at the points of `sweeps`, and where crossings were bisected.
        wide_omega: The same with omega from 0 to 1, which leaves Models 1 and 2 as they are.
        printed_start: Lifetime play at the probes, with the `x_start` that Table 1 prints.
        high_starts: Model 2's lifetime play from each start, beyond the paper's range too.
    """

    quick: bool
    lives: dict[str, Life]
    sweeps: dict[str, xr.Dataset]
    presets: dict[str, Curves]
    wide_omega: dict[str, Curves]
    printed_start: dict[str, Curves]
    high_starts: dict[float, float]
    claims: list[ClaimResult]
    timing: dict[str, dict[str, PlayTiming]]

    def ranges(self) -> list[dict[str, Any]]:
        """A row for each range of Table 1."""
        return [
            {"model": model, "parameter": name, "paper": printed.intervals}
            | _judge_range(printed, self.presets[model][name], "")
            | _judge_range(printed, self.wide_omega[model][name], WIDE)
            for model, column in TABLE_1.items()
            for name, printed in column.items()
        ]

    def summary(self) -> dict[str, Any]:
        """What `playjax reproduce --json` prints."""
        return {
            "ranges": RANGE_COUNT,
            "ranges_holding": {
                "presets": count_holding(self.presets),
                "omega_0_to_1": count_holding(self.wide_omega),
                "x_start_50": count_holding(self.printed_start),
            },
            "table_1": self.ranges(),
            "claims": [claim.summary() for claim in self.claims],
            "quick": self.quick,
            "dtype": "float64",
            **formats.REPRODUCTION_SUMMARY.footer(),
        }


def reproduce(quick: bool, announce: Callable[[str], None]) -> Reproduction:
    sweeps: dict[str, xr.Dataset] = {}
    presets, wide, printed_start = {}, {}, {}
    for model, column in TABLE_1.items():
        announce(f"Sweeping Model {model}" + ("" if sweeps else ", and compiling for each size"))
        sweeps[model], presets[model] = _sweep_ranges(paper_model(model), list(column), quick)
        probes = {name: list(printed.probes) for name, printed in column.items()}
        printed_start[model] = _play_curves(paper_model(model, **_PRINTED_START), probes)
        wide[model] = presets[model]
        if model in MATING_MODELS:
            _, wide[model] = _sweep_ranges(paper_model(model, **_WIDE_OMEGA), list(column), quick)
    high_starts = _play_curves(paper_model("2"), {"x_start": range(1, 301)})["x_start"]

    announce("Testing the claims")
    lives, claims, timing = {}, [], {}
    for model in CLAIMS:
        runs = {label: run(paper_model(model), rule) for label, rule in _RULES.items()}
        wide_run = run(paper_model(model, **_WIDE_OMEGA)) if model in MATING_MODELS else None
        for claim in CLAIMS[model]:
            by_rule = {k: claim.measure(Evidence(life, presets)) for k, life in runs.items()}
            with_wide_omega = claim.measure(Evidence(wide_run, wide)) if wide_run else None
            claims.append(ClaimResult(model, claim, by_rule, with_wide_omega))
        lives[model] = runs[SPLIT]
        timing[model] = {label: _play_timing(life) for label, life in runs.items()}
    return Reproduction(
        quick, lives, sweeps, presets, wide, printed_start, high_starts, claims, timing
    )


def count_holding(curves: Mapping[str, Curves]) -> int:
    """How many of Table 1's ranges agree with these curves at every probe."""
    return sum(
        not printed.missed_probes(curves[model][name])
        for model, column in TABLE_1.items()
        for name, printed in column.items()
    )


def _judge_range(printed: PrintedRange, curve: dict[float, float], suffix: str) -> dict[str, Any]:
    missed = printed.missed_probes(curve)
    return {
        f"ours{suffix}": passing_intervals(curve, PLAY_THRESHOLD),
        f"verdict{suffix}": DIFFERS if missed else HOLDS,
        f"missed_probes{suffix}": [(at, curve[at]) for at in missed],
        f"gaps{suffix}": printed.gaps(curve),
    }


def _play_timing(life: Life) -> PlayTiming:
    play = life.conditional_budget["play"]
    shares = float(play.sel(t=10)), float(play.min())
    return PlayTiming(life.tie_share, life.lifetime["play"], first_age_of_play(life), *shares)


def _sweep_ranges(model: Model, names: list[str], quick: bool) -> tuple[xr.Dataset, Curves]:
    """A sweep over the ranges of Appendix A.4, and its lifetime play with crossings bisected."""
    result = _sweep(model, {name: _values_to_try(model, name, quick) for name in names})
    # Each new size needs compiling, so a size's crossing is left between its two values.
    bisected = _QUOTED if quick else [name for name in names if name not in _SIZE_VALUE_COUNTS]
    ranges = {name: Range(*SCAN_RANGES[name]) for name in bisected}
    play = curves_by_parameter(result, "play")
    play = bisect_crossings(play, ranges, PLAY_THRESHOLD, lambda more: _play_curves(model, more))
    return result, play


def _values_to_try(model: Model, name: str, quick: bool) -> Real[np.ndarray, " values"]:
    """Even steps, the default, and every model's probes, so that all models share their sizes."""
    if name in _SIZE_VALUE_COUNTS:
        count = 2 if quick else _SIZE_VALUE_COUNTS[name]
    else:
        count = _QUICK_VALUE_COUNT if quick else _VALUE_COUNT
    probes = [at for column in TABLE_1.values() if name in column for at in column[name].probes]
    return np.unique([*Range(*SCAN_RANGES[name]).spaced(count), *probes, getattr(model, name)])


def _play_curves(model: Model, values: Mapping[str, Any]) -> Curves:
    return curves_by_parameter(_sweep(model, values), "play")


def _sweep(model: Model, values: Mapping[str, Any]) -> xr.Dataset:
    """Always with the same outputs, since others would compile every size again."""
    return sweep(model, values, design=ONE_AT_A_TIME, progress=False)
