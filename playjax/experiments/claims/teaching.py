"""Does play teach, and at less harm than its rivals?"""

from typing import Any

from playjax.experiments.claims.conditions import (
    CALIBRATION,
    IN_THE_MEADOW,
    LIVING,
    PLAYING,
    STEADY_RATE,
    TRUE_STAKES,
    play_at,
)
from playjax.experiments.curriculum import ROUND, Phase
from playjax.experiments.spec import Contrast, Experiment

_SET_SCORE = 0.4
_YOUTH = 256 * ROUND
_EXPLORING = 64 * ROUND  # caution divides exploration, so it waits until the opening ramp is over
_ADULTHOOD = Phase(512 * ROUND, LIVING, until=_SET_SCORE, tests=32)


def _sheltered(modes: str, softening: float = 0, **later: Any) -> list[Phase]:
    """No test ends its youth, since only real life can teach it the true stakes."""
    exploring = Phase(_EXPLORING, modes, tests=0, softening=softening)
    youth = exploring.replace(steps=_YOUTH - _EXPLORING, **later)
    return [exploring, youth, _ADULTHOOD.replace(fresh_calibration=True)]


def _unsheltered(**settings: Any) -> list[Phase]:
    adulthood = _ADULTHOOD.replace(**settings)
    return [adulthood.replace(steps=_YOUTH, tests=16), adulthood]


_RIVALS = {
    "softened": _sheltered(LIVING, softening=0.9),
    "softened, at true stakes": _sheltered(LIVING, softening=0.9, caution=10, exploration=0.3),
    "constrained": _unsheltered(algorithm="constrained", harm_limit=0.1),
    "cautious": _unsheltered(caution=2),
}

HARM = Experiment(
    "harm",
    {"play": _sheltered(PLAYING), **_RIVALS, "real only": _unsheltered()},
    Contrast("real_harm", "play", [*_RIVALS], margin=800, lower_is_better=True),
    control=Contrast("real_harm", "softened", ["real only"], 800, lower_is_better=True),
    also=[Contrast("real_harm", "play", ["real only", "cautious", "constrained"], 800, True)],
    spread=850,  # against the softened rivals, since the others are far behind
    settings=IN_THE_MEADOW | STEADY_RATE,
    shown=["steps"],
    claim="Play gives competence for less harm than learning from real consequences does, even "
    "softened ones.",
    source="INV-058, in “Why Play Is Structurally Necessary”.",
    prediction="A learner that plays reaches a set score at less true harm than any that does not.",
    measured="All the true harm taken in the meadow until the score reaches 0.4. For 66,000 steps "
    "one arm plays, and a tenth of real harm leaks in. Two live for real and are spared the same "
    "nine tenths, of which one weighs each harm at its true size. All three then learn the true "
    "stakes afresh, unprotected. The unsheltered rivals are the same learner, one that weighs harm "
    "double and explores half as much, and the baseline with a Lagrange multiplier on harm. The "
    "control is softening against real life.",
    could_fail="Softened real life is as safe as play and practises the real goal, so it may need "
    "less unprotected life afterwards.",
    limits="The account's own dilemma has only the unsheltered rivals, and its play does no damage "
    "at all. But that shelter spares harm is arithmetic, so only the softened rivals make a hard "
    "test. The set score and the length of youth were each chosen once, and others could rank the "
    "sheltered arms otherwise. The constrained baseline has the better of the two limits that were "
    "tried in the default meadow.",
)


def _substitution_arm(modes: str, **last_quarter: Any) -> list[Phase]:
    return [
        Phase(384 * ROUND, modes, tests=3),
        Phase(128 * ROUND, modes, **last_quarter),
        CALIBRATION,
    ]


SUBSTITUTION = Experiment(
    "substitution",
    {
        "synthetic": _substitution_arm(PLAYING),
        "real": _substitution_arm(LIVING),
        "shuffled": _substitution_arm(PLAYING, signals="shuffled"),
    },
    Contrast("score", "synthetic", ["real"], margin=0.05, non_inferiority=True),
    control=Contrast("score", "synthetic", ["shuffled"], margin=0.05),
    spread=0.063,
    settings=IN_THE_MEADOW,
    claim="Play at arbitrary stakes teaches the real task as well as practising it does.",
    source="This extends MECH-194, in “Mechanism: Synthetic Signal Substitution”.",
    prediction="Play trails real life by less than the margin, for the same steps.",
    measured="The score in the meadow after 131,000 steps of play or of real life, and 4,096 real "
    "ones that only calibrate. Play has the real dynamics, so only the stakes differ. In the "
    "control, play's signals are shuffled for the last quarter.",
    could_fail="Play spreads its practice over many stakes, of which few are like the real ones.",
    limits="The account says only that learning proceeds as if the signals were real, which holds "
    "by construction. This asks whether the result is as good, at one length of life and for one "
    "way of drawing stakes. A longer life may close a gap.",
)

_CHANGED: dict[str, dict[str, Any]] = {
    "stakes": {
        "swapped": dict(thorn=0.3, nettle=1.2),
        "harsh": dict(thorn=3.0, nettle=1.5),
        "mild": dict(thorn=0.8, nettle=0.0),
    },
    "dynamics": {"slippery": dict(slip=0.3), "dense": dict(hazards=5), "lean": dict(meal=2)},
}
_TRIALS = _CHANGED["stakes"] | _CHANGED["dynamics"]
_DRILLING = play_at(TRUE_STAKES, variety=0)


def _drill_arm(modes: str, signals: str = "intact", **settings: Any) -> list[Phase]:
    """The `signals` are those of the last quarter."""
    last_quarter = Phase(128 * ROUND, modes, signals=signals, **settings)
    return [Phase(384 * ROUND, modes, **settings), last_quarter]


# Relabelling under drill's fixed stakes would change nothing, so that arm drills in real life.
_DRILLS = {
    "drill": _drill_arm(PLAYING, **_DRILLING),
    "drill with hindsight": _drill_arm(LIVING, relabelling=0.5),
}

DRILL = Experiment(
    "drill",
    {
        "play": _drill_arm(PLAYING),
        **_DRILLS,
        "shuffled drill": _drill_arm(PLAYING, "shuffled", **_DRILLING),
    },
    Contrast("score_changed", "play", [*_DRILLS], margin=0.05),
    control=Contrast("score_changed", "drill", ["shuffled drill"], margin=0.05),
    also=[Contrast(f"score_{each}", "play", [*_DRILLS], 0.05) for each in (*_CHANGED, "same")],
    spread=0.076,
    settings=IN_THE_MEADOW,
    trials={"same": {}} | _TRIALS,
    averages={
        f"score_{name}": [f"score_{trial}" for trial in trials]
        for name, trials in (_CHANGED | {"changed": _TRIALS}).items()
    },
    competence="score_same",
    claim="Play at varied stakes prepares for change better than drill at the real task does.",
    source="Mallpress and Špinka's open question: why play, and not drill?",
    prediction="Once the task changes, play beats drill, even drill that relearns half its bouts "
    "under synthetic stakes.",
    measured="The mean score in six changed meadows, after 131,000 steps. Drill is play at the "
    "real stakes, or with hindsight real life. In three the stakes change: hazards are swapped, "
    "harsher or milder. In three the dynamics do: more slips, more hazards or smaller meals. Every "
    "arm is told the new stakes, and has no time to learn. In the control, drill's signals are "
    "shuffled for the last quarter.",
    could_fail="Play varies only its stakes, so it may buy nothing when the dynamics change, and "
    "hindsight may give drill the same variety.",
    limits="The mean weighs the two kinds of change equally, and the answer may differ between "
    "them: the new stakes are like play's, and the new dynamics keep drill's. Relearning after a "
    "change is not tested.",
)
