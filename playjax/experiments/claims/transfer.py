"""What carries over from play to real stakes, and what must not?"""

from typing import Any

from playjax.experiments.claims.conditions import (
    CALIBRATION,
    IN_THE_MEADOW,
    LIVING,
    PLAYING,
    SLIGHT_HARMS,
    STEADY_RATE,
    TRUE_STAKES,
    play_at,
)
from playjax.experiments.curriculum import ROUND, Phase
from playjax.experiments.spec import Contrast, Experiment

_MATCHED, _FAR_OFF = (play_at(stakes, variety=0.5) for stakes in (TRUE_STAKES, SLIGHT_HARMS))


def _transfer_arm(play: dict[str, Any], **after: Any) -> list[Phase]:
    real_life = Phase(32 * ROUND, LIVING, **after)
    return [Phase(480 * ROUND, PLAYING, tests=3, **play), CALIBRATION, real_life]


TRANSFER = Experiment(
    "transfer",
    {
        "far off": _transfer_arm(_FAR_OFF),
        "matched": _transfer_arm(_MATCHED),
        "no strategy": _transfer_arm(_MATCHED, reborn=True),
    },
    Contrast("score", "far off", ["matched"], margin=0.1, non_inferiority=True),
    control=Contrast("score", "matched", ["no strategy"], margin=0.1),
    also=[
        Contrast("score", "far off", ["no strategy"], 0.1),
        Contrast("return_routes", "far off", ["matched"], 0.3, non_inferiority=True),
    ],
    spread=0.1,
    settings=IN_THE_MEADOW | STEADY_RATE,
    trials={"routes": dict(hazards=0)},
    claim="Strategy that is learnt in play holds at the real stakes, once they are calibrated.",
    source="MECH-195, in “Strategy/Calibration Dissociation”.",
    prediction="After a short real life, play at stakes that were far off trails play at the right "
    "ones by less than the margin.",
    measured="The score in the meadow after 123,000 steps of play, 4,096 real ones that only "
    "calibrate, and 8,192 that also teach. Each of play's stakes is from half to all of the real "
    "one, or for hazards in the other arm a tenth of that. The control throws the strategy away "
    "before those last steps.",
    could_fail="A learner for which hazards hardly mattered may never have learnt the ways around "
    "them.",
    limits="That calibration does not transfer holds by construction, since play never writes it. "
    "A loss here means that strategy transfers in part, not that none does. More real practice may "
    "make it good. Only stakes that understate harm are tried.",
)


def _recalibration_arm(mode: str, play: dict[str, Any], **after: Any) -> list[Phase]:
    return [
        Phase(384 * ROUND, LIVING, tests=2),
        Phase(64 * ROUND, mode, **play),
        Phase(4 * ROUND, "normal", **play | after),
    ]


RECALIBRATION = Experiment(
    "recalibration",
    {
        "far off": _recalibration_arm("play", _FAR_OFF),
        "matched": _recalibration_arm("play", _MATCHED),
        "no play": _recalibration_arm("normal", {}),
        "never recalibrated": _recalibration_arm("play", _FAR_OFF, lag=32),
    },
    Contrast("recent_real_harm", "far off", ["matched"], 0.2, True, non_inferiority=True),
    control=Contrast("recent_real_harm", "far off", ["never recalibrated"], 0.2, True),
    also=[
        Contrast("score", "far off", ["matched"], 0.05, non_inferiority=True),
        Contrast("recent_real_harm", "far off", ["no play"], 0.2, True, non_inferiority=True),
    ],
    spread=0.06,
    settings=IN_THE_MEADOW | STEADY_RATE,
    claim="Going back to real stakes at the close keeps reckless play from adding to real harm.",
    source="MECH-196, in “Episode Close and Recalibration”.",
    prediction="After play at stakes that were far off, an adult takes no more real harm than "
    "after play at the right ones.",
    measured="True harm in a bout of the first 4,096 real steps after play, in the meadow. The "
    "learner has lived for 98,000 steps, and then played for 66,000 without replay, at the stakes "
    "of either arm in transfer. The control keeps play's stakes after the close.",
    could_fail="The close restores the stakes and not the weights, so reckless play may overwrite "
    "careful habits.",
    limits="Harm alone decides, so a learner that has grown idle looks good. The claim's words "
    "were narrowed to that measure after the run. That the stakes switch at once holds by "
    "construction. This is one long spell of play. Short ones among real life, or replay during "
    "it, may do less damage.",
)


def _drive_arm(modes: str, **in_youth: Any) -> list[Phase]:
    adulthood = Phase(128 * ROUND, LIVING, tests=4, fresh_calibration=True)
    return [Phase(256 * ROUND, modes, **in_youth), adulthood]


_NO_NEED: dict[str, Any] = dict(drive="absent", world=dict(hunger=0.0))

DRIVE = Experiment(
    "drive",
    {
        "play": _drive_arm(PLAYING, **_NO_NEED),
        "avoids harm": _drive_arm(LIVING, **_NO_NEED),
        "wanders": _drive_arm(LIVING, exploration=1, **_NO_NEED),
        "drive from birth": _drive_arm(LIVING),
    },
    Contrast("score", "play", ["avoids harm", "wanders"], margin=0.1),
    control=Contrast("score", "drive from birth", ["avoids harm"], margin=0.1),
    spread=0.068,
    settings=IN_THE_MEADOW | STEADY_RATE,
    claim="Play teaches how to pursue goals before any real drive calls for it.",
    source="ARC-050, in “Play as SD-012 Curriculum”.",
    prediction="Once drive arrives, a learner that has played does better than one that has not.",
    measured="The score in the meadow after a youth of 66,000 steps with no drive and no hunger, "
    "and then 33,000 real steps with both, whose stakes are learnt afresh. Youth is spent in play, "
    "in avoiding harm, or in wandering at random. The control has drive from birth.",
    could_fail="A youth without goals still trains E1, E2 and the features of food, and may catch "
    "up fast. Play's goals never followed a drive, so a real one may fail to engage them.",
    limits="Play's goals are the kinds of thing that are later needed. The account puts the lead "
    "at drive's arrival, and this asks that it last. A long enough adult life would close any gap.",
)
