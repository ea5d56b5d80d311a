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

    Of the settings of `learn`, it takes `rate`, `trace`, `exploration`, `forecasting`,
    `harm_limit`, `frozen`, `risk`, the world's numbers as `world={...}`, and those in the table
    `play`, where `caregiver` is called `one_sided`. An arm may have its own `algorithm`, given to
    each of its phases. Any other setting that recompiles, such as `symmetry`, is the same in all
    arms.

    It also takes these interventions, here with their defaults:

    - `stakes` (1 each): the greatest synthetic stake of each kind, as in `{"thorn": 3}`.
    - `variety` (1): how much of a synthetic stake is left to chance.
    - `driven` (false): drive scales synthetic goals too.
    - `scrambled` (false): an object's meaning is drawn anew for each bout.
    - `signals` (`intact`): in play, what was met is `shuffled` among the streams, or `none` is
      reported.
    - `softening` (0): the share of real damage that is taken off. Calibration learns the softened
      damage.
    - `caution` (1): multiplies real harms' weights in training, and divides exploration.
    - `relabelling` (0): the share of bouts that teach in hindsight, under new synthetic stakes.
      Those follow `stakes` and `variety`.
    - `imagination` (0): the weight of learning strategy from E2's imaginings. Turning it on
      compiles anew.
    - `lifelong` (false): replay draws on all of life, not on its latest rounds.
    - `single_value` (false): strategy and stakes are learnt as one value.
    - `lag` (0): steps at the start of each real bout that are taken under synthetic stakes. Those
      are drawn anew, and are not the stakes of the play before.
    - `reborn` (false): all that was learnt is lost as the phase begins. Stored bouts are kept.
    - `fresh_calibration` (false): only the real stakes are forgotten as it begins.
    - `annealing` (true): the learning rate falls with age.
    - `drive` (`intact`): real goals are scaled by another stream's need if `yoked`, and by 0 if
      `absent`.
    - `tags` (`two`): if `merged`, a pretended identity is learnt as real. If `inferred`, it is too,
      but the observation includes the play signal.
    - `tag_noise` (0): the chance that a tag is wrong at a step.
    - `protocol`: a `Protocol`, or its name. It sets `one_sided`, `patience`, `exit_on_harm` and
      `timeout`.
    - `tolerance` (0): damage in a step that does not count as a hurt, for leaving.

    In the yard it takes these, for company:

    - `steadiness`, `watchfulness` and `participation` (0, 0, 1): the chances in a bout that the
      partner never leaves, that a caregiver watches, and that the adult plays. Roles set them.
    - `restlessness` (0): the chance at each step that the learner leaves. `collapse` is the
      partner's.
    - `lying` (0): the chance that a partner who leaves keeps its play face.
    - `care` (0): the weight of other-cost, the partner's harm, as a share of the learner's own.
      Tests leave it out.
    - `perspective` (true): in a yard with `push`, care also counts where a shove would throw the
      partner.
    - `exploiter` (false): the peer has no care, and learns for its own gain when to leave and what
      to signal then.
    - `candid` (false): an exploiter must signal a close when it leaves.
    - `wary` and `fun` (false, 0.1): the learner learns whether to accept play, counting `fun` for
      each step of true play against its damage.

    Args:
        steps: How long it lasts, or with `until` the longest that it may.
        modes: Those that take turns, as in "play+replay". A stage has its own.
        stage: A stage of life in the yard, which sets the modes, the task and the caregiver.
        caregiver: Another role than the stage's own.
        until: A score at which to move on: that of the stage's task, or else that of real life.
        tests: Tests, evenly spaced, of which the last ends the phase.
        settings: Whatever else differs in it.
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
