"""What an experiment found. All of it is computed from the saved tests."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from playjax.experiments.finding_report import SCOPE, FindingReport
from playjax.experiments.method import design_flaw
from playjax.experiments.spec import Contrast, CurveSpec
from playjax.experiments.statistics import (
    ERROR_RATE,
    MIN_SEEDS_FOR_VERDICT,
    Estimate,
    average,
    estimate_average,
    is_score,
    is_trimmed,
    lead_over_best,
    seeds_for_power,
    verdict_of,
    worst_tail_mean,
)
from playjax.experiments.withdrawn import withdrawn_because
from playjax.io.display import Displayed
from playjax.io.files import PathLike
from playjax.io.formats import Header, nan_to_none, stored_versions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LABEL_COLUMNS = ("seed", "arm", "phase", "stage", "diverged", "is_last")


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Finding(Displayed):
    """An experiment's figures and verdict. `experiment`, `grow` and `load_finding` make one.

    The columns of `tests` and `final` are:

    - `seed`, `arm`, `phase`, `stage`, `steps`, `is_last`, `diverged`: whose test it is, and when.
    - `score`, `return`, `commit_rate`, `e1_error`, `e2_error`, `real_harm`, `intake`, `real_steps`,
      `play_steps`, `exposed_steps`: as in a `Training`.
    - `test_harm`, `test_KIND`: damage, and how much of a kind was met, in a test episode.
    - `score_NAME`, `return_NAME`: in each trial, and in the task of each stage that any arm goes
      through.
    - `recent_harm`: true harm in a bout, since the last test.
    - `recent_real_harm`, `recent_intake`: the same, and benefit, in a bout's worth of steps at real
      stakes.

    An experiment that names `score_at_stage_ends` gets that too: the mean, over the stages so far,
    of each one's own score as it ended. The yard adds these, for a bout since the last test:

    - `collapses`, `delay`: whether the partner left while the learner believed in play, and the
      steps for which it then went on believing.
    - `false_alarms`: whether a side left while both still wanted to play.
    - `lost_play`: steps at real stakes at which the partner wanted to play.
    - `misjudged_steps`: those, and the steps of delay.
    - `refusals`, `deceits`: whether the learner would not play, and whether the partner hid its
      leaving.
    - `partner_gain`, `met_KIND`: the partner's real return, and what the learner met.

    Attributes:
        tests: A row for each test of each seed in each arm. Figures keep five digits.
    """

    tests: pd.DataFrame
    _header: Header

    @property
    def name(self) -> str:
        return self._design["name"]

    @property
    def final(self) -> pd.DataFrame:
        """The last test of each life, with every column of `tests`, indexed by arm and seed."""
        final = self.tests[self.tests["is_last"] == 1].set_index(["arm", "seed"], drop=False)
        return final.rename_axis([None, None])  # or groupby("arm") would be ambiguous

    @property
    def verdict(self) -> str | None:
        """Supported, contradicted, equivalent or inconclusive; or `None`, and a notice says why."""
        if self._contrast is None or self._why_no_verdict:
            return None
        return self._judge(self._contrast)

    @property
    def notices(self) -> list[str]:
        notices = self._verdict_notice
        if self.verdict and not self._control and self._header["format"] > 1:
            notices.append("No positive control was declared to show that the measure can move.")
        diverged = self.final[self.final["diverged"] == 1]
        for arm, seeds in diverged.groupby("arm", sort=False)["seed"]:
            notices.append(
                f"In {arm!r}, {len(seeds)} of {len(self._design['seeds'])} seeds diverged "
                f"({', '.join(map(str, seeds))}), and are left out of each contrast with that arm."
            )
        for arm, indices in self._design["arms"].items():
            phase, final = self._design["phases"][indices[-1]], self.final.loc[arm]
            scores, target = final.get(f"score_{phase['stage']}", final["score"]), phase["until"]
            if target is not None and (count := int((scores < target).sum())):
                notices.append(
                    f"In {arm!r}, {count} seeds ended below the set score of {target:g}."
                )
        return notices

    def summary(self) -> dict[str, Any]:
        """The results, as `playjax experiment --json` prints them.

        It has `name`, `verdict`, `withdrawn`, `effect`, `low`, `high`, `seeds`, `arms`, `contrast`,
        `confidence`, `control`, `seeds_to_settle`, `also`, `each_rival`, `break_even`, `diverged`,
        `quick`, `notices`, `scope`, `baselines`, `playjax_version` and `format`.

        Each of `arms` has the contrast's measure as `value`, `low` and `high` (95%), the number
        that `diverged`, all its `measures`, and the `worst` fifth of each harm.
        """
        design, contrast = self._design, self._contrast
        estimate = self._estimate_contrast(contrast) if contrast else Estimate(*[np.nan] * 3)
        summary = {
            "name": self.name,
            "verdict": self.verdict,
            "withdrawn": self._is_withdrawn,
            **estimate._asdict(),
            "seeds": len(design["seeds"]),
            "arms": {arm: self._summarise_arm(arm) for arm in design["arms"]},
            "contrast": design["contrast"],
            "confidence": 1 - ERROR_RATE,
            "control": self._control and self._summarise_contrast(design["control"]),
            "seeds_to_settle": self._seeds_to_settle(),
            "also": [self._summarise_contrast(each) for each in design["also"]],
            "each_rival": [self._summarise_contrast(each) for each in _pairwise_contrasts(design)],
            "break_even": self._break_even_points(),
            "diverged": int(self.final["diverged"].sum()),
            "quick": design["quick"],
            "notices": self.notices,
            "scope": SCOPE,
            "baselines": self._header["baselines"],
        }
        return nan_to_none(summary | stored_versions(self._header))

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Each arm's seeds and interval, beside its curves. Given a path, it saves them."""
        from playjax.plots import findings

        arms, contrast, spec = [*self._design["arms"]], self._contrast, self._curve_spec
        if contrast is None:
            scores = [name for name in self.tests.columns if is_score(name)]
            lines = findings.LearningLines(scores[0], self._learning_curves(scores))
            return findings.plot_finding(self.name, len(arms), None, lines, path)
        comparison = findings.ArmComparison(
            contrast.measure,
            contrast.lower_is_better,
            contrast.favoured,
            contrast.rivals,
            seeds={arm: self._final_values(contrast.measure, arm)[0] for arm in arms},
            intervals={arm: self._estimate_arm(contrast.measure, arm) for arm in arms},
        )
        title = f"{self.name}: {self.verdict or 'no verdict'}{', withdrawn' * self._is_withdrawn}"
        caption = self._verdict_notice
        if spec is None:
            score = self._design["competence"]
            lines = findings.LearningLines(score, self._learning_curves([score]))
            return findings.plot_finding(title, len(arms), comparison, lines, path, caption)
        panels = {name: self._curve_points(spec, lines) for name, lines in spec.panels.items()}
        levels = {arm: self._estimate_arm(spec.y, arm).effect for arm in [spec.against] if arm}
        curves = findings.CurvePanels(spec.x, spec.y, panels, levels)
        return findings.plot_finding(title, len(arms), comparison, curves, path, caption)

    def _sections(self) -> list[Any]:
        return self._report.sections()

    @property
    def _design(self) -> dict[str, Any]:
        return self._header["design"]

    @property
    def _contrast(self) -> Contrast | None:
        return self._design["contrast"] and Contrast(**self._design["contrast"])

    @property
    def _control(self) -> Contrast | None:
        return Contrast(**self._design["control"]) if "control" in self._design else None

    @property
    def _curve_spec(self) -> CurveSpec | None:
        return self._header["report"]["curves"] and CurveSpec(*self._header["report"]["curves"])

    @property
    def _is_withdrawn(self) -> bool:
        """A folder of format 1 shows the verdict that it was saved with, even a flawed one."""
        return bool(self.verdict and self._flaw)

    @property
    def _verdict_notice(self) -> list[str]:
        if self._is_withdrawn:
            return [f"The saved verdict is withdrawn, and is no evidence: {self._flaw}."]
        reasons = ", and ".join(filter(None, [self._why_no_verdict, self._flaw]))
        return [f"There is no verdict: {reasons}."] if reasons else []

    @property
    def _flaw(self) -> str:
        flaw = withdrawn_because(self._header)
        return flaw and f"this experiment does not test its claim, because {flaw}"

    @functools.cached_property
    def _why_no_verdict(self) -> str:
        """Empty if nothing stands in the way of one, other than a shipped design's flaw."""
        design, contrast = self._design, self._contrast
        if design["quick"]:
            return "a quick run is too small for a verdict"
        # A folder of format 1 keeps the rules that it was saved under.
        if self._header["format"] > 1 and (flaw := design_flaw(design)):
            return flaw
        if contrast is None:
            return ""
        pairs = self._final_values(contrast.measure, contrast.favoured, *contrast.rivals).shape[1]
        if pairs < MIN_SEEDS_FOR_VERDICT:
            return f"it takes {MIN_SEEDS_FOR_VERDICT} paired seeds, and there are {pairs}"
        score = design["competence"]
        if not any(self._estimate_arm(score, arm, ERROR_RATE).low > 0 for arm in design["arms"]):
            return f"no arm's {score} is clearly above the trivial baselines"
        control = self._control
        if control and self._judge(control) != "supported":
            return f"the positive control did not clearly move {control.measure}"
        return ""

    def _seeds_to_settle(self) -> int | None:
        """For an inconclusive verdict, if the effect and its spread are as they seem."""
        contrast = self._contrast
        is_open = self.verdict == "inconclusive" and not self._is_withdrawn
        if not contrast or not is_open or self._is_trimmed(contrast.measure):
            return None
        own, *rivals = self._final_values(contrast.measure, contrast.favoured, *contrast.rivals)
        effect, margin = self._estimate_contrast(contrast).effect, contrast.margin
        spread = max(np.std(own - rival, ddof=1) for rival in rivals)
        # The interval must leave the claim's limit behind, or else fit inside the margin.
        room = (
            effect + margin if contrast.non_inferiority else max(abs(effect), margin - abs(effect))
        )
        return seeds_for_power(room, spread, len(rivals)) if spread else None

    def _is_trimmed(self, measure: str) -> bool:
        return is_trimmed(measure, self._header["format"])

    def _final_values(self, measure: str, *arms: str) -> Float[np.ndarray, "arms seeds"]:
        """At the seeds for which all of the arms have the measure."""
        table = self.final[measure].unstack().loc[list(arms)].to_numpy(float)
        return table[:, np.isfinite(table).all(0)]

    def _estimate_arm(self, measure: str, arm: str, error_rate: float = 0.05) -> Estimate:
        values = self._final_values(measure, arm)[0]
        return estimate_average(values, self._is_trimmed(measure), error_rate)

    def _estimate_contrast(self, contrast: Contrast) -> Estimate:
        values = self._final_values(contrast.measure, contrast.favoured, *contrast.rivals)
        values = -values if contrast.lower_is_better else values
        return lead_over_best(values[0], values[1:], self._is_trimmed(contrast.measure))

    def _judge(self, contrast: Contrast) -> str:
        estimate = self._estimate_contrast(contrast)
        return verdict_of(estimate, contrast.margin, contrast.non_inferiority)

    def _summarise_contrast(self, contrast: dict[str, Any]) -> dict[str, Any]:
        return contrast | self._estimate_contrast(Contrast(**contrast))._asdict()

    def _summarise_arm(self, arm: str) -> dict[str, Any]:
        final = self.final.loc[arm]
        estimate = self._estimate_arm(self._contrast.measure if self._contrast else "score", arm)
        measures = {
            name: final[name].dropna().to_numpy(float)
            for name in final.columns
            if name not in LABEL_COLUMNS and final[name].notna().any()
        }
        harms = [name for name in measures if name.endswith("harm")]
        return dict(zip(("value", "low", "high"), estimate, strict=True)) | {
            "diverged": int(final["diverged"].sum()),
            "measures": {
                name: float(average(x, self._is_trimmed(name))) for name, x in measures.items()
            },
            "worst": {name: worst_tail_mean(measures[name]) for name in harms},
        }

    def _learning_curves(self, measures: list[str]) -> dict[str, pd.Series]:
        """By label, each arm's average of each measure against steps."""
        arms, curves = self._design["arms"], {}
        for arm in arms:
            tests = self.tests[self.tests["arm"] == arm]
            for measure in measures:
                by_step = tests.pivot(index="steps", columns="seed", values=measure)
                by_step = by_step.dropna(axis=1, how="all").ffill().dropna()
                values, trim = by_step.to_numpy(float), self._is_trimmed(measure)
                means = average(values, trim) if values.size else np.nan
                label = ", ".join([arm] * (len(arms) > 1) + [measure] * (len(measures) > 1))
                curves[label or arm] = pd.Series(means, by_step.index).dropna()
        return curves

    def _curve_points(
        self, spec: CurveSpec, lines: dict[str, list[str]]
    ) -> dict[str, Float[np.ndarray, "2 _arms"]]:
        """The x and y of each line in one panel of the declared curves."""

        def point(arm: str) -> tuple[float, float]:
            y = self._estimate_arm(spec.y, arm).effect
            if spec.x in self.tests:
                return self._estimate_arm(spec.x, arm).effect, y
            first_phase = self._design["phases"][self._design["arms"][arm][0]]
            return first_phase["settings"].get(spec.x, 0), y

        return {name: np.array([point(arm) for arm in arms]).T for name, arms in lines.items()}

    def _compared_curves(self) -> dict[str, Float[np.ndarray, "2 _arms"]]:
        """The declared lines, if they are to be compared with an arm's level."""
        if not ((spec := self._curve_spec) and spec.against):
            return {}
        lines = {name: arms for panel in spec.panels.values() for name, arms in panel.items()}
        return self._curve_points(spec, lines)

    def _break_even_points(self) -> dict[str, float | None]:
        """The x at which each line, linearly interpolated, first rises past that level."""
        if not ((spec := self._curve_spec) and spec.against):
            return {}
        level = self._estimate_arm(spec.y, spec.against).effect
        points: dict[str, float | None] = {}
        for name, (xs, ys) in self._compared_curves().items():
            above = int(np.argmax(ys > level))
            span = slice(max(above - 1, 0), above + 1)
            crossing = float(np.interp(level, ys[span], xs[span]))
            points[name] = crossing if ys[above] > level else None
        return points

    @functools.cached_property
    def _report(self) -> FindingReport:
        starts = {name: xs[0] for name, (xs, _) in self._compared_curves().items()}
        return FindingReport(self.summary(), self._header, self.tests, starts, bool(self._flaw))


def _pairwise_contrasts(design: dict[str, Any]) -> list[dict[str, Any]]:
    """Against each rival alone, unless that was declared. The best can hide how the rest did."""
    declared = [each for each in (design["contrast"], *design["also"]) if each]
    pairs = {
        (each["measure"], each["favoured"], rival): each | {"rivals": [rival]}
        for each in declared
        for rival in each["rivals"]
    }
    reported = {(each["measure"], each["favoured"], *each["rivals"]) for each in declared}
    return [pair for key, pair in pairs.items() if key not in reported]
