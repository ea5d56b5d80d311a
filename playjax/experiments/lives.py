"""Leading one seed through every arm. Arms that begin alike share that beginning."""

import dataclasses
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from playjax.errors import InputError
from playjax.experiments.bodies import Alone
from playjax.experiments.examiner import Examiner
from playjax.experiments.legs import Leg
from playjax.experiments.plan import Plan
from playjax.learner.metrics import TOTALS
from playjax.learner.social.pair_update import FrameMetrics
from playjax.learner.train import MAX_ROUNDS_PER_CALL
from playjax.parallel import Stopped

Row = dict[str, Any]

_SUMMED = (*TOTALS, "leaked_harm")
_DIGITS = 5  # kept of each figure, so that what is saved and read back is what was measured


@dataclasses.dataclass(frozen=True)
class _Life:
    """A life so far.

    Attributes:
        place: Its round in the plan, which runs ahead of those lived if it has moved on early.
        totals: The ledger's sums since birth. `recent` has those and the tally's since a test.
    """

    state: Any
    place: int = 0
    lived: int = 0
    phases: int = 0
    has_met: bool = False
    has_diverged: bool = False
    totals: dict[str, float] = dataclasses.field(default_factory=dict)
    recent: dict[str, float] = dataclasses.field(default_factory=dict)
    rows: tuple[Row, ...] = ()


@dataclasses.dataclass
class Lives:
    """`on_rounds` hears of rounds as they are lived or skipped."""

    plan: Plan
    body: Alone
    examiner: Examiner
    stop: threading.Event
    on_rounds: Callable[[int], None]

    def each(self, seed: int, arms: list[str]) -> Iterator[list[Row]]:
        """The tests of each arm, as it ends."""
        return self._onward(seed, _Life(self.body.begin(seed)), arms)

    def columns(self) -> list[str]:
        """The measures that tests will have, found from a newborn."""
        life, leg = _Life(self.body.begin(self.plan.seeds[0])), self.plan.legs[0]
        return list(self._tested(leg, life).rows[0])

    def _onward(self, seed: int, life: _Life, arms: list[str]) -> Iterator[list[Row]]:
        while arms:
            branches: dict[int | None, list[str]] = {}
            for arm in arms:
                ahead = self.plan.arms[arm][life.phases :]
                branches.setdefault(ahead[0] if ahead else None, []).append(arm)
            for arm in branches.pop(None, []):
                rows = [{"seed": seed, "arm": arm} | row | {"is_last": 0} for row in life.rows]
                yield [*rows[:-1], rows[-1] | {"is_last": 1}]
            # The last branch goes on in this loop, so that a long life needs no deep recursion.
            *others, (place, arms) = branches.items() or [(None, [])]
            for other, group in others:
                yield from self._onward(seed, self._through(seed, other, life, group), group)
            if arms:
                life = self._through(seed, place, life, arms)

    def _through(self, seed: int, place: Any, life: _Life, arms: list[str]) -> _Life:
        leg = self.plan.legs[place]
        rounds, start, until = leg.schedule.rounds, life.place, leg.record["until"]
        ends_a_life = any(len(self.plan.arms[arm]) == life.phases + 1 for arm in arms)
        tests = 0 if self.plan.is_quick and until is None else leg.record["tests"]
        tests = max(min(tests, 1) if self.plan.is_quick else tests, ends_a_life)
        stage = f"score_{leg.record['stage']}"

        def is_over(life: _Life) -> bool:
            last = life.rows[-1] if life.rows else {}
            score = last.get(stage, last.get("score", np.nan))
            return life.has_diverged or (until is not None and score >= until)

        state = self.body.enter(seed, leg, life.state, life.has_met)
        has_met = life.has_met or bool(leg.pair_setup.has_peer)
        life = dataclasses.replace(life, state=state, has_met=has_met)
        for end in np.unique(-(-rounds * np.arange(1, max(tests, 1) + 1) // max(tests, 1))):
            if is_over(life):
                break
            while life.place < start + end and not life.has_diverged:
                count = min(MAX_ROUNDS_PER_CALL, start + int(end) - life.place)
                life = self._advanced(seed, leg, life, life.place - start, count)
            if tests or life.has_diverged:
                life = self._tested(leg, life)
        self.on_rounds(start + rounds - life.place)
        return dataclasses.replace(life, place=start + rounds, phases=life.phases + 1)

    def _advanced(self, seed: int, leg: Leg, life: _Life, first: int, count: int) -> _Life:
        if self.stop.is_set():
            raise Stopped
        modes = leg.schedule.modes(first, MAX_ROUNDS_PER_CALL)
        counts = map(np.int32, (life.place, count, self.plan.rounds))
        state, metrics, frame_metrics = self.body.advance(seed, leg, life.state, modes, *counts)
        self.on_rounds(count)
        is_broken = ~np.isfinite(metrics.losses).all(1)
        if not metrics.is_world_valid[
            : np.argmax(is_broken) + 1 if is_broken.any() else None
        ].all():
            raise InputError(
                f"The world gave a NaN, an infinity or a negative damage with seed {seed}. "
                "Mend its step."
            )
        sums = {name: getattr(metrics, name).sum(dtype=float) for name in _SUMMED}
        return dataclasses.replace(
            life,
            state=state,
            place=life.place + count,
            lived=life.lived + count,
            has_diverged=bool(is_broken.any()),
            totals=_added(life.totals, sums),
            recent=_added(life.recent, sums | self._sums_of(frame_metrics)),
        )

    def _sums_of(self, frame_metrics: FrameMetrics | None) -> dict[str, float]:
        if frame_metrics is None:
            return {}
        sums = {name: rows.sum(0, dtype=float) for name, rows in frame_metrics._asdict().items()}
        kinds = self.plan.base.setup.env.interface.kinds
        met = zip(kinds, sums.pop("met"), strict=True)
        return sums | {f"met_{kind}": amount for kind, amount in met}

    def _tested(self, leg: Leg, life: _Life) -> _Life:
        learner, setup = self.body.learner(life.state), leg.pair_setup.setup
        is_finite = all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(learner))
        has_diverged = life.has_diverged or not is_finite
        measures = self.body.call(self.examiner, learner, setup.intervention)
        recent = dict.fromkeys([*_SUMMED, *self._sums_of(self.body.empty_frame_metrics())], 0.0)
        measures |= {name: life.totals.get(name, 0.0) for name in TOTALS}
        measures |= _per_bout(recent | life.recent, setup.learning.bout)
        row = {
            "phase": life.phases + 1,
            "stage": leg.record["stage"] or "",
            "steps": life.lived * leg.schedule.steps_in_round,
            "diverged": int(has_diverged),
        } | {
            name: np.nan if has_diverged or np.isinf(value) else float(f"{value:.{_DIGITS}g}")
            for name, value in measures.items()
        }
        rows = (*life.rows, row)
        return dataclasses.replace(life, rows=rows, recent={}, has_diverged=has_diverged)


def _per_bout(sums: dict[str, float], bout: int) -> dict[str, float]:
    """Means over the bouts since the last test, but the delay is a mean over collapses."""
    bouts = (sums["real_steps"] + sums["play_steps"]) / bout or np.nan
    real_bouts = sums["real_steps"] / bout or np.nan
    means = {
        "recent_harm": sums["real_harm"] / bouts,
        "recent_real_harm": (sums["real_harm"] - sums["leaked_harm"]) / real_bouts,
        "recent_intake": sums["intake"] / real_bouts,
    }
    means |= {name: total / bouts for name, total in sums.items() if name not in _SUMMED}
    if "delay" in sums:
        means["delay"] = sums["delay"] / (sums["collapses"] or np.nan)
        means["misjudged_steps"] = (sums["delay"] + sums["lost_play"]) / bouts
    return means


def _added(sums: dict[str, float], more: dict[str, float]) -> dict[str, float]:
    return {name: sums.get(name, 0.0) + value for name, value in more.items()}
