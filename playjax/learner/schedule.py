"""The four modes, and schedules of them."""

import dataclasses
import enum
import re
from typing import Any, NamedTuple

import numpy as np

from playjax.errors import InputError, unknown_name

MAX_STEPS = 10**12
MAX_ROUNDS = 2**31 // 1024  # so that the count of stored bouts fits an int32
MAX_ROUNDS_PER_CALL = 64
_EXAMPLE = "play+replay:200000, normal:100000"


class Mode(enum.IntEnum):
    NORMAL = 0
    SIMULATION = 1
    PLAY = 2
    REPLAY = 3

    def __str__(self) -> str:
        return self.name.lower()


class SchedulePhase(NamedTuple):
    """Modes that take turns, a round each, for a number of rounds."""

    modes: tuple[Mode, ...]
    rounds: int


@dataclasses.dataclass(frozen=True)
class Schedule:
    phases: tuple[SchedulePhase, ...]
    steps_in_round: int

    @property
    def rounds(self) -> int:
        return sum(phase.rounds for phase in self.phases)

    @property
    def compiled_modes(self) -> frozenset[Mode]:
        """Those that it uses, with normal and play, which share all their code."""
        return frozenset({Mode.NORMAL, Mode.PLAY}).union(*(phase.modes for phase in self.phases))

    def modes(self, first: int, count: int) -> np.ndarray:
        """The modes of `count` rounds from round `first`. Any past the end are 0."""
        rounds, modes = first + np.arange(count), np.zeros(count, np.int32)
        for phase in self.phases:
            within = (rounds >= 0) & (rounds < phase.rounds)
            modes[within] = np.array(phase.modes)[rounds[within] % len(phase.modes)]
            rounds -= phase.rounds
        return modes

    def __str__(self) -> str:
        return ", ".join(
            f"{'+'.join(map(str, modes))}:{rounds * self.steps_in_round}"
            for modes, rounds in self.phases
        )


def evenly_spaced(count: int, rounds: int) -> list[int]:
    """The rounds after which `count` tests fall, rounded up. The last is `rounds` itself."""
    return sorted({-(-rounds * test // count) for test in range(1, count + 1)})


def split_into_calls(start: int, stop: int) -> list[range]:
    """The rounds from `start` up to `stop`, in parts that one compiled call can run."""
    firsts = range(start, stop, MAX_ROUNDS_PER_CALL)
    return [range(first, min(first + MAX_ROUNDS_PER_CALL, stop)) for first in firsts]


def parse_schedule(given: Any, steps_in_round: int) -> Schedule:
    """From text such as `play+replay:200000, normal:100000`, or a list of such phases."""
    texts = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f'schedule is {given!r}. Write it as text, such as "{_EXAMPLE}".')
    ungrouped = [re.sub(r"(?<=\d),(?=\d{3}\b)", "", text) for text in texts]
    parts = [part.strip() for text in ungrouped for part in re.split(r"[,;\n]", text)]
    phases = tuple(parse_phase(part, steps_in_round) for part in parts if part)
    if not phases:
        raise InputError(f'The schedule has no steps. Give it some, as in "{_EXAMPLE}".')
    schedule = Schedule(phases, steps_in_round)
    if schedule.rounds > MAX_ROUNDS:
        limit = MAX_ROUNDS * steps_in_round
        raise InputError(f"The schedule is over the limit of {limit:,} steps. Shorten it.")
    in_order = (mode for phase in phases for mode in phase.modes)
    if next((mode for mode in in_order if mode != Mode.SIMULATION), None) == Mode.REPLAY:
        raise InputError(
            "The schedule replays before anything has happened. Put play or normal before replay."
        )
    return schedule


def parse_phase(text: str, steps_in_round: int) -> SchedulePhase:
    names, _, amount = text.partition(":")
    by_name = {str(mode): mode for mode in Mode}
    for name in (listed := [name.strip() for name in names.split("+")]):
        if name.lower() not in by_name:
            raise unknown_name("mode", name, by_name)
    try:
        steps = float(amount)
    except ValueError:
        steps = 0
    if not 1 <= steps <= MAX_STEPS or not steps.is_integer():
        raise InputError(
            f"The phase {text!r} of the schedule has no steps that can be taken. Follow its modes "
            f"with a whole number above 0, as in {names.strip()}:100000."
        )
    rounds = -(-int(steps) // steps_in_round)
    if rounds < len(listed):
        raise InputError(
            f"The phase {text!r} of the schedule ends before each of its modes has had a round of "
            f"{steps_in_round:,} steps. Give it at least {len(listed) * steps_in_round}."
        )
    return SchedulePhase(tuple(by_name[name.lower()] for name in listed), rounds)
