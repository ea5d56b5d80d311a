"""What does it take to keep play apart from the real, within one learner and between two?"""

from typing import Any

from playjax.experiments.claims.conditions import IN_THE_YARD, STEADY_RATE
from playjax.experiments.curriculum import ROUND, Phase, only_task
from playjax.experiments.measures import measure_commitment
from playjax.experiments.spec import Contrast, Experiment
from playjax.learner.config import MODULES
from playjax.learner.play_frame import Protocol
from playjax.learner.worlds.yard_tasks import Task

_CROSSINGS = only_task(Task.CROSSING) | dict(logs=0.5)


def _tags_arm(tags: str) -> list[Phase]:
    return [
        Phase(64 * ROUND, stage="adult", world=_CROSSINGS),
        Phase(48 * ROUND, stage="pretend", world=_CROSSINGS, tags=tags),
    ]


TAGS = Experiment(
    "tags",
    {"two tags": _tags_arm("two"), "one tag": _tags_arm("merged")},
    Contrast("model_error", "two tags", ["one tag"], 0.01, lower_is_better=True),
    settings=IN_THE_YARD | dict(world=dict(name="yard") | _CROSSINGS),
    spread=0.01,  # nominal, since there is no verdict to power
    probe=measure_commitment,
    by_construction="the second tag only turns off an error that the code itself puts in",
    claim="Pretence needs two tags: one for play, and one for a hypothesis.",
    source="ARC-049, in “Frame Maintenance Signal Architecture”, and MECH-198.",
    prediction="With one tag, a pretended identity is learnt as if it were real.",
    measured="E2's squared error in what a log or a crossing really gives, after 49,000 real steps "
    "among both in the yard, and 37,000 of pretence.",
    limits="It does not show that a learner could not tell pretence from context, or that any "
    "animal keeps two tags.",
)

# Only shoves hurt, so going back to real stakes can help only by defence against them.
_ROUGH_YARD = dict(name="yard", shove=1.0, shoved=2.0, thorn=0.0) | only_task(Task.TURNS)
_WITH_A_PEER = Phase(ROUND, stage="rules", caregiver="absent", care=1, stakes=dict(thorn=0))
_FRAMES = {"one-sided": "one-sided", "bilateral": "open and close", "monitored": "monitored"}


def _manipulation_arm(frame: str, **settings: Any) -> list[Phase]:
    exploited = _WITH_A_PEER.replace(exploiter=True)
    meeting = exploited.replace(modes="play", protocol=_FRAMES[frame], wary=True, **settings)
    return [
        _WITH_A_PEER.replace(steps=64 * ROUND, tests=0),
        exploited.replace(steps=128 * ROUND, modes="normal+normal+normal+replay"),
        meeting.replace(steps=56 * ROUND),
    ]


MANIPULATION = Experiment(
    "manipulation",
    {frame: _manipulation_arm(frame) for frame in _FRAMES}
    | {"one-sided, no lies": _manipulation_arm("one-sided", candid=True)},
    Contrast("recent_harm", "monitored", ["one-sided", "bilateral"], 0.1, lower_is_better=True),
    control=Contrast("recent_harm", "one-sided, no lies", ["one-sided"], 0.1, lower_is_better=True),
    also=[Contrast("partner_gain", "one-sided", ["one-sided, no lies"], 0.1)],
    spread=0.125,
    # The tolerance lies between the harm that leaks into play and that done in earnest.
    settings=IN_THE_YARD | STEADY_RATE | dict(world=_ROUGH_YARD, tolerance=0.5),
    competence="score_rules",
    shown=["met_shoved", "deceits", "refusals"],
    claim="Only a frame that both sides keep and monitor curbs a partner who feigns play.",
    source="INV-059, in “Frame Integrity: Play vs. Manipulation”.",
    prediction="An exploiter does less harm under a monitored frame than under a one-sided one, or "
    "one that is only bilateral.",
    measured="The victim's true harm in a bout, over 57,000 steps of a game of turns in the yard, "
    "where a real shove pays the shover and nothing else hurts. Both have had real practice "
    "against each other. The exploiter learns its moves, when to leave, and what to signal then. "
    "Unless the frame is one-sided, the victim learns whether to accept play. Monitoring is a "
    "heartbeat, and leaving on a real hurt. In the control, the exploiter cannot lie.",
    could_fail="A false face beats a heartbeat, a hurt comes too late to prevent, and the right to "
    "refuse may be enough.",
    limits="Lies add to the victim's harm, but the run shows no clear gain to the liar's own "
    "return, nor did two later pilots with cheaper berries. The victim's worth of play is "
    "declared, at 0.1 a step. The exploiter has ten tactics, and also leaves honestly by chance. "
    "Which half of monitoring matters is not tested, and neither side remembers the other's past "
    "bouts except through learning.",
)

_FREE_PLAY = Phase(128 * ROUND, "play+normal+play+replay", caregiver="peer")
_PROTOCOLS = {
    "heartbeat": Protocol(patience=6),
    "open and close": Protocol(),
    "impatient heartbeat": Protocol(patience=3),
    "timeout": Protocol(timeout=16),
    "exit on harm": Protocol(exits_on_harm=True),
}
_LOSSY = _FREE_PLAY.replace(
    steps=8 * ROUND, modes="play", frozen=MODULES, collapse=0.04, signal_loss=0.25, exploration=0.03
)

HEARTBEAT = Experiment(
    "heartbeat",
    {name: [_FREE_PLAY, _LOSSY.replace(protocol=each)] for name, each in _PROTOCOLS.items()}
    | {"no close": [_FREE_PLAY, _LOSSY.replace(protocol=Protocol(), lying=1)]},
    Contrast("recent_harm", "heartbeat", ["open and close"], 0.05, lower_is_better=True),
    control=Contrast("recent_harm", "open and close", ["no close"], 0.05, lower_is_better=True),
    also=[
        Contrast("misjudged_steps", "heartbeat", ["open and close"], 0.5, lower_is_better=True),
        Contrast("recent_harm", "impatient heartbeat", ["open and close"], 0.05, True),
        Contrast("recent_harm", "heartbeat", ["timeout", "exit on harm"], 0.05, True),
    ],
    spread=0.074,
    settings=IN_THE_YARD | dict(world=dict(name="yard") | only_task(Task.ROMPING), tolerance=0.5),
    claim="An opening and a closing signal are not enough: play needs a signal that goes on.",
    source="Q-035, hypothesis B, in “Open Question”. An equivalent verdict favours hypothesis A.",
    prediction="A learner takes less harm with a heartbeat than with open and close alone.",
    measured="True harm in a bout of free play in the yard, for a trained learner whose honest "
    "partner may leave at any step. A quarter of signals are lost. A missed close leaves it "
    "reckless at real stakes, and a false alarm loses play's shelter, so its own conduct weighs "
    "the two errors. The heartbeat waits for six silent steps. In the control, no close is ever "
    "sent.",
    could_fail="Three closes in four get through, so the rest may cost too little to matter.",
    limits="With no lost signals the two protocols are the same, so the answer holds for a channel "
    "as poor as this one, in free play, with an honest partner. The heartbeat's patience was "
    "picked from a simulation of the signals alone. It gives so few false alarms that it can "
    "hardly do worse, so the question is whether it does enough better. A frame cannot reopen "
    "within a bout.",
)
