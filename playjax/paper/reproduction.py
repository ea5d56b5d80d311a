"""Running everything that the report needs, and judging each range and claim."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from playjax._version import __version__
from playjax.analysis.life import Life
from playjax.analysis.run import run
from playjax.analysis.thresholds import USUAL_SHARE, Curves, pieces
from playjax.dp import Priority, SplitTies
from playjax.models.play import paper_model
from playjax.paper.claims import CLAIMS, SECTIONS, Claim, Evidence, first_age_of_play
from playjax.paper.scans import PRINTED_START, WIDE_OMEGA, Scan, play_at, probe, scan
from playjax.paper.table1 import TABLE_1

FORMAT = 1
MATING_MODELS = ("3a", "3b")
SPLIT, FORAGE_FIRST, PLAY_FIRST = "ties split", "forage first", "play first"
HOLDS, DIFFERS, DEPENDS = "holds", "differs", "depends on ties"

_RULES = {SPLIT: SplitTies(), FORAGE_FIRST: Priority(["forage"]), PLAY_FIRST: Priority(["play"])}


class Judged(NamedTuple):
    """A claim, with its measure under each rule for ties, and with omega from 0 to 1."""

    model: str
    claim: Claim
    by_rule: dict[str, float]
    with_wide_omega: float | None

    @property
    def verdict(self) -> str:
        holding = [self.claim.holds(found) for found in self.by_rule.values()]
        return HOLDS if all(holding) else DEPENDS if any(holding) else DIFFERS


class Timing(NamedTuple):
    """When play happens under one rule for ties. Shares are of those with a choice."""

    on_ties: float
    lifetime: float
    first_age: float
    at_ten: float
    least: float


@dataclasses.dataclass(frozen=True)
class Reproduction:
    """Everything is keyed by the model's name.

    Attributes:
        wide_omega: Lifetime play with omega from 0 to 1, which leaves Models 1 and 2 as they are.
        printed_start: Lifetime play at the probes, with the `x_start` that Table 1 prints.
        high_starts: Model 2's lifetime play from each start, beyond the paper's range too.
    """

    quick: bool
    lives: dict[str, Life]
    scans: dict[str, Scan]
    wide_omega: dict[str, Curves]
    printed_start: dict[str, Curves]
    high_starts: dict[float, float]
    claims: list[Judged]
    timing: dict[str, dict[str, Timing]]

    @property
    def presets(self) -> dict[str, Curves]:
        return {model: found.play for model, found in self.scans.items()}

    def ranges(self) -> list[dict[str, Any]]:
        """A row for each range of Table 1."""

        def judged(model: str, name: str, curves: Curves, suffix: str = "") -> dict[str, Any]:
            printed, curve = TABLE_1[model][name], curves[name]
            return {
                f"ours{suffix}": pieces(curve, USUAL_SHARE),
                f"verdict{suffix}": DIFFERS if printed.misses(curve) else HOLDS,
                f"missed_probes{suffix}": [(at, curve[at]) for at in printed.misses(curve)],
                f"gaps{suffix}": printed.gaps(curve),
            }

        return [
            {"model": model, "parameter": name, "paper": printed.pieces}
            | judged(model, name, self.presets[model])
            | judged(model, name, self.wide_omega[model], "_omega_0_to_1")
            for model, column in TABLE_1.items()
            for name, printed in column.items()
        ]

    def summary(self) -> dict[str, Any]:
        """What `playjax reproduce --json` prints."""
        claims = [
            {"model": model, "section": SECTIONS[model], "claim": claim.says}
            | {"measured": claim.measured, "holds_if": claim.interval, "verdict": entry.verdict}
            | {"ours": {rule: _or_none(found) for rule, found in by_rule.items()}}
            | {"ours_omega_0_to_1": _or_none(wide)}
            for entry in self.claims
            for model, claim, by_rule, wide in [entry]
        ]
        return {
            "ranges": sum(map(len, TABLE_1.values())),
            "ranges_holding": {
                "presets": holding(self.presets),
                "omega_0_to_1": holding(self.wide_omega),
                "x_start_50": holding(self.printed_start),
            },
            "table_1": self.ranges(),
            "claims": claims,
            "quick": self.quick,
            "dtype": "float64",
            "playjax_version": __version__,
            "format": FORMAT,
        }


def reproduce(quick: bool, announce: Callable[[str], None]) -> Reproduction:
    scans: dict[str, Scan] = {}
    wide, printed_start = {}, {}
    for model, printed in TABLE_1.items():
        announce(f"Scanning Model {model}" + ("" if scans else ", and compiling for each size"))
        scans[model] = scan(paper_model(model), printed, quick)
        printed_start[model] = probe(paper_model(model, **PRINTED_START), printed)
        wide[model] = scans[model].play
        if model in MATING_MODELS:
            wide[model] = scan(paper_model(model, **WIDE_OMEGA), printed, quick).play

    high_starts = play_at(paper_model("2"), {"x_start": range(1, 301)})["x_start"]

    announce("Testing the claims")
    presets = {model: found.play for model, found in scans.items()}
    lives, judged, timing = {}, [], {}
    for model, claims in CLAIMS.items():
        runs = {label: run(paper_model(model), rule) for label, rule in _RULES.items()}
        other = run(paper_model(model, **WIDE_OMEGA)) if model in MATING_MODELS else None
        for claim in claims:
            by_rule = {k: claim.measure(Evidence(life, presets)) for k, life in runs.items()}
            with_wide_omega = claim.measure(Evidence(other, wide)) if other else None
            judged.append(Judged(model, claim, by_rule, with_wide_omega))
        lives[model], timing[model] = runs[SPLIT], {k: _timing(life) for k, life in runs.items()}
    return Reproduction(quick, lives, scans, wide, printed_start, high_starts, judged, timing)


def holding(curves: Mapping[str, Curves]) -> int:
    """How many of Table 1's ranges agree with these curves at every probe."""
    return sum(
        not printed.misses(curves[model][name])
        for model, column in TABLE_1.items()
        for name, printed in column.items()
    )


def _timing(life: Life) -> Timing:
    play = life.conditional_budget["play"]
    shares = float(play.sel(t=10)), float(play.min())
    return Timing(life.tie_share, life.lifetime["play"], first_age_of_play(life), *shares)


def _or_none(number: float | None) -> float | None:
    return None if number is None or math.isnan(number) else float(number)
