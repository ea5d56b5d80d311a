"""What an experiment found. All of it is computed from the saved tests."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from playjax.experiments.spec import Contrast, Curves
from playjax.experiments.verdict import (
    ERROR_RATE,
    SEEDS_FOR_A_VERDICT,
    Estimate,
    centre,
    difference,
    is_trimmed,
    lead,
    verdict_of,
    worst_tail,
)
from playjax.io.files import PathLike
from playjax.io.formats import nan_to_none

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LABELS = ("seed", "arm", "phase", "stage", "diverged", "is_last")
SCOPE = "A verdict is about this learner in this world."

_ARM_TAILS = (0.025, 0.025)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Finding:
    """An experiment's figures and verdict. `experiment`, `grow` and `load_finding` make one.

    Attributes:
        tests: A row for each test of each seed in each arm; docs/experiments.md has its columns.
    """

    tests: pd.DataFrame
    _header: dict[str, Any]

    @property
    def name(self) -> str:
        return self._design["name"]

    @property
    def final(self) -> pd.DataFrame:
        """The last test of each life, by arm and seed."""
        return self.tests[self.tests["is_last"] == 1].set_index(["arm", "seed"])

    @property
    def verdict(self) -> str | None:
        """Supported, contradicted, equivalent or inconclusive; or `None`, and a notice says why."""
        if self._contrast is None or self._reason:
            return None
        return verdict_of(self._estimate(self._contrast), self._contrast.margin)

    @property
    def notices(self) -> list[str]:
        notices = [f"There is no verdict: {self._reason}."] if self._reason else []
        diverged = self.final[self.final["diverged"] == 1].reset_index()
        for arm, seeds in diverged.groupby("arm", sort=False)["seed"]:
            notices.append(
                f"In {arm!r}, {len(seeds)} of {len(self._design['seeds'])} seeds diverged "
                f"({', '.join(map(str, seeds))}), and are left out of each contrast with that arm."
            )
        for arm, (count, until) in self._unreached.items():
            notices.append(f"In {arm!r}, {count} seeds ended below the set score of {until:g}.")
        return notices

    def summary(self) -> dict[str, Any]:
        """The results, as `playjax experiment --json` prints them."""
        design, contrast = self._design, self._contrast
        estimate = self._estimate(contrast) if contrast else Estimate(np.nan, np.nan, np.nan)
        summary = {
            "name": self.name,
            "verdict": self.verdict,
            **estimate._asdict(),
            "seeds": len(design["seeds"]),
            "arms": {arm: self._summary_of(arm) for arm in design["arms"]},
            "contrast": design["contrast"],
            "confidence": 1 - ERROR_RATE,
            "also": [self._with_estimate(each) for each in design["also"]],
            "each_rival": [self._with_estimate(each) for each in self._against_each_rival],
            "break_even": self._break_even,
            "diverged": int(self.final["diverged"].sum()),
            "quick": design["quick"],
            "notices": self.notices,
            "scope": SCOPE,
        }
        versions = {name: self._header[name] for name in ("baselines", "playjax_version", "format")}
        return nan_to_none(summary | versions)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Each arm's seeds and interval, beside its curves. Given a path, it saves them."""
        from playjax.plots.findings import plot_finding

        return plot_finding(self, path)

    def __repr__(self) -> str:
        from playjax.experiments.report import describe

        return describe(self)

    @property
    def _design(self) -> dict[str, Any]:
        return self._header["design"]

    @property
    def _contrast(self) -> Contrast | None:
        return self._design["contrast"] and Contrast(**self._design["contrast"])

    @property
    def _curves(self) -> Curves | None:
        return self._header["report"]["curves"] and Curves(*self._header["report"]["curves"])

    @property
    def _measure(self) -> str:
        return self._contrast.measure if self._contrast else "score"

    def _by_seed(self, measure: str, *arms: str) -> np.ndarray:
        """A row for each arm, with the seeds for which all of them have the measure."""
        table = self.final[measure].unstack().loc[list(arms)].to_numpy(float)
        return table[:, np.isfinite(table).all(0)]

    def _level(self, measure: str, arm: str, tails: Any = _ARM_TAILS) -> Estimate:
        values = self._by_seed(measure, arm)[0]
        return difference(values, 0 * values, is_trimmed(measure), tails)

    def _estimate(self, contrast: Contrast) -> Estimate:
        values = self._by_seed(contrast.measure, contrast.favoured, *contrast.rivals)
        values = -values if contrast.lower_is_better else values
        return lead(values[0], values[1:], is_trimmed(contrast.measure))

    def _with_estimate(self, contrast: dict[str, Any]) -> dict[str, Any]:
        return contrast | self._estimate(Contrast(**contrast))._asdict()

    @property
    def _against_each_rival(self) -> list[dict[str, Any]]:
        """The pairs within contrasts, unless declared. The best rival can hide how the rest did."""
        declared = [each for each in (self._design["contrast"], *self._design["also"]) if each]
        pairs = {
            (each["measure"], each["favoured"], rival): each | {"rivals": [rival]}
            for each in declared
            for rival in each["rivals"]
        }
        shown = {(each["measure"], each["favoured"], *each["rivals"]) for each in declared}
        return [pair for key, pair in pairs.items() if key not in shown]

    def _summary_of(self, arm: str) -> dict[str, Any]:
        final, level = self.final.loc[arm], self._level(self._measure, arm)
        columns = {
            name: final[name].dropna().to_numpy() for name in final.columns if name not in LABELS
        }
        columns = {name: values for name, values in columns.items() if len(values)}
        return dict(zip(("value", "low", "high"), level, strict=True)) | {
            "diverged": int(final["diverged"].sum()),
            "measures": {
                name: float(centre(values, is_trimmed(name))) for name, values in columns.items()
            },
            "worst": {name: worst_tail(columns[name]) for name in columns if name.endswith("harm")},
        }

    @functools.cached_property
    def _reason(self) -> str:
        """Why there is no verdict, if there is none."""
        design, contrast = self._design, self._contrast
        if design["quick"]:
            return "a quick run is too small for a verdict"
        if contrast is None:
            return ""
        pairs = self._by_seed(contrast.measure, contrast.favoured, *contrast.rivals).shape[1]
        if pairs < SEEDS_FOR_A_VERDICT:
            return f"it takes {SEEDS_FOR_A_VERDICT} paired seeds, and there are {pairs}"
        tails = (ERROR_RATE / 2,) * 2
        if not any(self._level(design["competence"], arm, tails).low > 0 for arm in design["arms"]):
            return f"no arm's {design['competence']} is clearly above the trivial baselines"
        return ""

    @property
    def _unreached(self) -> dict[str, tuple[int, float]]:
        """For lives that were to end at a set score."""
        missed = {}
        for arm, places in self._design["arms"].items():
            last = self._design["phases"][places[-1]]
            final = self.final.loc[arm]
            scores = final.get(f"score_{last['stage']}", final["score"])
            if last["until"] is not None and (count := int((scores < last["until"]).sum())):
                missed[arm] = count, last["until"]
        return missed

    def _points(self, arms: list[str]) -> np.ndarray:
        """The x and y of a line of the declared curves."""
        assert self._curves
        x, y = self._curves[:2]

        def along(arm: str) -> float:
            first = self._design["phases"][self._design["arms"][arm][0]]
            return self._level(x, arm).effect if x in self.tests else first["settings"].get(x, 0)

        return np.array([[along(arm), self._level(y, arm).effect] for arm in arms]).T

    @property
    def _break_even(self) -> dict[str, float | None]:
        """Where each line, taken as straight between its arms, rises past the rival's level."""
        if not (self._curves and self._curves.against):
            return {}
        level = self._level(self._curves.y, self._curves.against).effect
        found: dict[str, float | None] = {}
        for lines in self._curves.panels.values():
            for name, arms in lines.items():
                xs, ys = self._points(arms)
                at = int(np.argmax(ys > level))
                span = slice(max(at - 1, 0), at + 1)
                found[name] = (
                    float(np.interp(level, ys[span], xs[span])) if ys[at] > level else None
                )
        return found
