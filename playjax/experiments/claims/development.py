"""Do the order of the stages, pretence and the caregiver's changing role shape the learner?"""

from collections.abc import Sequence
from typing import Any

from playjax.experiments.claims.conditions import IN_THE_YARD, STEADY_RATE
from playjax.experiments.curriculum import (
    ROUND,
    STAGES,
    STAGES_OF_PLAY,
    Phase,
    only_task,
    usual_phase,
    without_stage,
)
from playjax.experiments.measures import STAGE_ENDS, measure_commitment
from playjax.experiments.spec import Contrast, Experiment
from playjax.learner.config import MODULES
from playjax.learner.worlds.yard_tasks import Task


def _stage(name: str, rounds: int, **changes: Any) -> Phase:
    """Always with the adult who partners the tests, and with as much exploration as any other."""
    return usual_phase(name, steps=rounds * ROUND, participation=1, exploration=0.15, **changes)


_FIRST, *_LATER = map(_stage, STAGES_OF_PLAY, (48, 128, 64, 64, 128))

ORDER = Experiment(
    "order",
    {
        "in order": [_FIRST, *_LATER],
        "reversed": [_FIRST, *_LATER[::-1]],
        "each afresh": [_FIRST, *(phase.replace(reborn=True) for phase in _LATER)],
    },
    Contrast(STAGE_ENDS, "in order", ["reversed"], margin=0.05),
    control=Contrast(STAGE_ENDS, "in order", ["each afresh"], margin=0.05),
    spread=0.052,
    settings=IN_THE_YARD | STEADY_RATE | dict(lifelong=False),
    competence=STAGE_ENDS,
    claim="The stages of play teach more in their stated order than reversed.",
    source="INV-060 and MECH-197, in “Play Type Developmental Progression”.",
    prediction="Each stage depends on the one before, so the four later ones are learnt less well "
    "in reverse.",
    measured="The score in each stage's task as that stage ends, averaged over the five. They take "
    "332,000 steps in the yard, with the same partner, exploration and learning rate throughout. "
    "Sensorimotor play is first in every arm, so that no harder task gets the cold start. The "
    "control starts each stage with untrained networks, and so shows whether later stages use what "
    "earlier ones taught.",
    could_fail="The tasks share moves, bearings and thorns, so any of them may prepare for any "
    "other as well.",
    limits="The tasks are our reading of the stages. They share skills, but none is impossible "
    "without the one before. One other order is tried. The control keeps its stored bouts, which "
    "can only weaken it.",
)

_ROUNDS = dict(sensorimotor=32, constructive=96, pretend=192, rules=32, cooperative=32, adult=192)
# The gate learns only from falls, which the usual mix of tasks makes too rare.
_AMONG_CROSSINGS = only_task(Task.CROSSING)
_WHOLE = [_stage(name, rounds, tests=0) for name, rounds in _ROUNDS.items()]
_LITERAL = [p.replace(world=dict(logs=0.0)) if p.stage == "pretend" else p for p in _WHOLE]
_LAST_ROUND = _stage("adult", 1, modes="normal", frozen=MODULES)
_FULL, _SKIP = "FULL_PLAY_CURRICULUM", "SKIP_PRETEND"

PRETEND = Experiment(
    "pretend",
    {
        _FULL: [*_WHOLE, _LAST_ROUND],
        _SKIP: [*without_stage("pretend", _WHOLE), _LAST_ROUND],
        "literal": [*_LITERAL, _LAST_ROUND],
        "gate held open": [*_WHOLE, _LAST_ROUND.replace(risk=1)],
    },
    Contrast("false_commits", _FULL, [_SKIP], margin=0.04, lower_is_better=True),
    control=Contrast("false_commits", _FULL, ["gate held open"], 0.04, lower_is_better=True),
    also=[
        Contrast("frame_confusion", _FULL, [_SKIP], 0.02, lower_is_better=True),
        Contrast("gate_error", _FULL, [_SKIP], 0.01, lower_is_better=True),
        Contrast("real_harm", _FULL, [_SKIP], 500, lower_is_better=True),
        Contrast("score", _FULL, [_SKIP], 0.05),
        Contrast("false_commits", _FULL, ["literal"], 0.04, lower_is_better=True),
    ],
    spread=0.055,
    settings=IN_THE_YARD | STEADY_RATE | dict(world=dict(name="yard") | _AMONG_CROSSINGS),
    probe=measure_commitment,
    shown=["commit_rate"],
    claim="Skipping pretend play leaves an adult that commits when it should not.",
    source="MECH-198, in “Pretend Play”.",
    prediction="Without pretence, more of an adult's crossings are unsound.",
    measured="The unsound share of an adult's crossings in the yard. In pretence a log stands for "
    "a crossing, and the arm that skips it builds for as long. Both then have the same later "
    "stages, and 147,000 adult steps among real crossings. The control holds the gate open in the "
    "test.",
    could_fail="Adult life may teach the gate all that it needs, and what was learnt about logs "
    "may not carry over to crossings.",
    limits="Skipping pretence also skips all childhood practice at choosing when to commit. Only "
    "the literal arm, which plays with real crossings, separates the two. A longer adult life "
    "would narrow any gap. In play the gate learns and never holds back. The measure "
    "frame_confusion is of objects, not of real stakes taken for synthetic ones.",
)

_CHILDHOOD = ("infant", *STAGES_OF_PLAY)
_ROLES = [STAGES[name].caregiver for name in _CHILDHOOD]


def _with_caregivers(roles: Sequence[str], **settings: Any) -> list[Phase]:
    """Each stage's task has real stakes too, so a child whose play collapses can still learn it."""
    childhood = [
        _stage(name, 64, caregiver=role, world=STAGES[name].test or {}, tests=0, **settings)
        for name, role in zip(_CHILDHOOD, roles, strict=True)
    ]
    return [*childhood, _stage("adult", 64, fresh_calibration=True)]


_FIXED_ROLES = {
    f"always a {role}": _with_caregivers([role] * len(_ROLES))
    for role in ("protector", "maintainer")
}

CAREGIVER = Experiment(
    "caregiver",
    {
        "staged": _with_caregivers(_ROLES),
        **_FIXED_ROLES,
        "shuffled play": _with_caregivers(_ROLES, signals="shuffled"),
    },
    Contrast("score", "staged", [*_FIXED_ROLES], margin=0.05),
    control=Contrast("score", "staged", ["shuffled play"], margin=0.05),
    also=[Contrast("real_harm", "staged", [*_FIXED_ROLES], 500, lower_is_better=True)],
    spread=0.084,
    settings=IN_THE_YARD | STEADY_RATE | dict(world=dict(name="yard", frailty=0.5), collapse=0.1),
    claim="A caregiver whose role shifts with age raises a better adult than one whose role stays "
    "the same.",
    source="This extends MECH-199, in “Caregiver Role Transition”, which promises no better score.",
    prediction="The six roles in their order give a higher adult score than only protecting, or "
    "only keeping up the frame.",
    measured="The score in the yard's adult life, after six stages of 49,000 steps, and as many "
    "unaided ones in which the stakes are learnt afresh. Left alone, play collapses after ten "
    "steps on average, and felt damage can end an episode. Every arm always has the partner of its "
    "tests. In the control, play's signals are shuffled all through childhood.",
    could_fail="Protected real life may teach as much as play, and a steady frame may serve at "
    "every age.",
    limits="The account supposes a child that learns to monitor the frame. This one does so by "
    "fixed rules from birth, so it has no need that changes with age. The caregiver is scripted "
    "and does not teach, and there is no peer.",
)
