"""The stages of play, and lives made of phases. All of it is plain data."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from playjax.errors import InputError, unknown_name
from playjax.learner.config import parse_number
from playjax.learner.schedule import MAX_STEPS
from playjax.learner.social.partner import ROLES
from playjax.learner.worlds.yard_tasks import Task

_PLAYING, _LIVING = "play+play+play+replay", "normal+normal+normal+replay"
ROUND = 1024  # steps, at the default streams and bout

GROWING_UP: dict[str, Any] = dict(
    world="yard",
    leak=0.1,
    mismatch=0.05,
    collapse=0.02,
    signal_loss=0.1,
    protocol="heartbeat",
    lifelong=True,
    stored=96,
    depth=1,
)

_TESTS_WITH_A_TARGET = 8  # the default in a phase that has `until`


class LifeStage(NamedTuple):
    """`test` has the yard's settings under which its task is scored, with its stakes made real."""

    rounds: int
    modes: str
    caregiver: str
    settings: dict[str, Any]
    test: dict[str, float] | None = None


def only_task(task: Task) -> dict[str, float]:
    """The yard's settings under which every episode has this task."""
    return {str(each): float(each == task) for each in Task}


def _stage_of_play(
    rounds: int,
    caregiver: str,
    world: dict[str, float],
    real_stakes: dict[str, float],
    **settings: Any,
) -> LifeStage:
    # A new task has to be stumbled on, and in play that costs little.
    settings = dict(world=world, pretence=0, exploration=0.15) | settings
    return LifeStage(rounds, _PLAYING, caregiver, settings, world | real_stakes)


STAGES = {
    "infant": LifeStage(32, _LIVING, "protector", dict(world=only_task(Task.REACHING))),
    "sensorimotor": _stage_of_play(
        48, "frame-setter", only_task(Task.REACHING), {}, variety=0, stakes=dict(thorn=1.2)
    ),
    "constructive": _stage_of_play(
        224, "maintainer", only_task(Task.BUILDING), {}, stakes=dict(grasp=0.5, chest=1.5)
    ),
    "pretend": _stage_of_play(
        96,
        "maintainer",
        only_task(Task.CROSSING) | dict(logs=1.0),
        dict(holds=1.5, tips=2.0),
        pretence=1,
        stakes=dict(fall=3),
    ),
    "rules": _stage_of_play(96, "participant", only_task(Task.TURNS), dict(foul=0.5), variety=0.7),
    "cooperative": _stage_of_play(
        256,
        "withdrawing",
        only_task(Task.LIFTING),
        {},
        care=1,
        exploration=0.05,
        stakes=dict(feast=2, shove=0),
    ),
    "adult": LifeStage(288, _LIVING, "peer", dict(care=1)),
}
STAGES_OF_PLAY = tuple(name for name, stage in STAGES.items() if stage.test)


@dataclasses.dataclass(frozen=True, init=False)
class Phase:
    """A part of a life, in which the modes, the task and the interventions stay the same.

    Args:
        steps: How long it lasts, or with `until` the longest that it may.
        modes: Those that take turns, as in "play+replay". A stage has its own.
        stage: A stage of life in the yard, which sets the modes, the task and the caregiver.
        caregiver: Another role than the stage's own.
        until: A score at which to move on: that of the stage's task, or else that of real life.
        tests: Tests, evenly spaced, of which the last ends the phase.
        settings: Whatever else differs in it; docs/experiments.md lists what can.
    """

    steps: int
    modes: str
    stage: str | None
    caregiver: str | None
    until: float | None
    tests: int
    settings: dict[str, Any]

    def __init__(
        self,
        steps: float | str,
        modes: str | None = None,
        *,
        stage: str | None = None,
        caregiver: str | None = None,
        until: float | str | None = None,
        tests: int | None = None,
        **settings: Any,
    ) -> None:
        for kind, name, known in (("stage", stage, STAGES), ("caregiver", caregiver, ROLES)):
            if name is not None and (not isinstance(name, str) or name not in known):
                raise unknown_name(kind, name, known)
        if not isinstance(modes, str) and (modes is not None or stage is None):
            raise InputError(
                'A phase needs modes or a stage, as in Phase(50000, "play+replay") or '
                'Phase(50000, stage="pretend").'
            )
        if tests is None:
            tests = 1 if until is None else _TESTS_WITH_A_TARGET
        values = dict(
            steps=parse_number("A phase's steps", steps, 1, MAX_STEPS, whole=True),
            modes=STAGES[stage].modes if modes is None and stage else modes,
            stage=stage,
            caregiver=caregiver or (STAGES[stage].caregiver if stage else None),
            until=until if until is None else parse_number("until", until, -100, 100, False),
            tests=parse_number("tests", tests, until is not None, 1000, whole=True),
            settings=settings,
        )
        vars(self).update(values)

    def replace(self, **changes: Any) -> "Phase":
        """A copy with other arguments. A new stage brings its own modes and caregiver."""
        kept = {name: value for name, value in vars(self).items() if name != "settings"}
        if "stage" in changes:
            del kept["modes"], kept["caregiver"]
        if changes.get("until") is not None and self.until is None:
            del kept["tests"]
        return Phase(**kept | self.settings | changes)


def usual_phase(stage: str, **changes: Any) -> Phase:
    """A stage at its usual length, unless `changes` gives `steps`."""
    phase = Phase(ROUND, stage=stage)
    return phase.replace(**{"steps": STAGES[stage].rounds * ROUND} | changes)


def parse_curriculum(words: Sequence[str]) -> list[Phase]:
    """From text such as `sensorimotor constructive:200000 rules:300000:0.6`."""
    phases = []
    for text in re.split(r"[\s,;]+", re.sub(r"(?<=\d),(?=\d{3}\b)", "", " ".join(words))):
        stage, *numbers = text.lower().split(":")
        if len(numbers) > 2:
            raise InputError(
                f"Cannot read {text!r}. Write STAGE, STAGE:STEPS or STAGE:STEPS:SCORE."
            )
        given = zip(("steps", "until"), numbers, strict=False)
        phases += [usual_phase(stage, **{name: n for name, n in given if n})] if text else []
    return phases


def without_stage(stage: str, life: Sequence[Phase]) -> list[Phase]:
    """The steps of the stage that is left out go to the one before it, or else the one after."""
    index = [phase.stage for phase in life].index(stage)
    filler = life[index - 1 if index else 1].replace(steps=life[index].steps)
    return [*life[:index], filler, *life[index + 1 :]]


FULL_PLAY_CURRICULUM = tuple(usual_phase(stage) for stage in (*STAGES_OF_PLAY, "adult"))
SKIP_PRETEND = tuple(without_stage("pretend", FULL_PLAY_CURRICULUM))
