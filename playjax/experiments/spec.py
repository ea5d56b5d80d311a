"""What an experiment is: arms, and the contrasts between them that were declared beforehand."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from playjax.errors import InputError, require_known
from playjax.experiments.curriculum import Phase, usual_phase
from playjax.learner.config import parse_number


@dataclasses.dataclass(frozen=True)
class Contrast:
    """How much better one arm does than the best of its rivals, at the end of life.

    Attributes:
        measure: A column of the tests, such as "score" or "real_harm".
        favoured: The arm that the claim expects to win.
        margin: The smallest effect that matters, in the measure's units.
        non_inferiority: Whether the claim is only that the favoured arm trails by less than that.
    """

    measure: str
    favoured: str
    rivals: Sequence[str]
    margin: float
    lower_is_better: bool = False
    non_inferiority: bool = False

    def __post_init__(self) -> None:
        rivals = (self.rivals,) if isinstance(self.rivals, str) else tuple(self.rivals)
        if not rivals or self.favoured in rivals:
            raise InputError(f"Give {self.favoured!r} one or more rivals, other than itself.")
        margin = parse_number("margin", self.margin, 0, 1e30, whole=False)
        vars(self).update(rivals=rivals, margin=margin)

    def as_record(self) -> dict[str, Any]:
        """As a saved design has it."""
        fields = dataclasses.asdict(self)
        return {name: x for name, x in fields.items() if x or name != "non_inferiority"}


class CurveSpec(NamedTuple):
    """Arms joined into lines, in named panels.

    Attributes:
        x: A measure, or a setting of each arm's first phase.
        against: An arm whose level each line is compared with, to find where it passes it.
    """

    x: str
    y: str
    panels: dict[str, dict[str, list[str]]]
    against: str | None = None


@dataclasses.dataclass(frozen=True)
class Experiment:
    """Lives that differ in their phases, each run with the same seeds.

    Attributes:
        arms: By name, a life: a list of phases, where a stage's name stands for its usual phase.
            All must have the same number of steps.
        contrast: The one that decides the verdict. Those in `also` are only reported.
        control: A positive control: a contrast on the same measure whose effect is known to be
            there. Unless the run finds it, there is no verdict.
        spread: The standard deviation of the contrast's paired differences, in pilot seeds. It
            sets the default number of seeds.
        by_construction: Why the set-up ensures the result, if it does. There is then no verdict.
        settings: Those of every arm, as for a phase. Here any of `learn`'s may be set too.
        trials: By name, changes to the world. The learner is told the stakes there, and its results
            go in the columns score_NAME and return_NAME. A world of your own needs a parameter for
            the worth of each goal and harm, named after it.
        averages: By name, further measures that are the means of others.
        probe: Gives further measures at each test, from an object with a `learner`, a `world`
            and its `params`.
        competence: The score that some arm must have clearly above 0, or there is no verdict.
        shown: Further measures for the table of arms.
        claim: A sentence for the report. So too are `source`, `prediction`, `could_fail`,
            `measured` and `limits`.
    """

    name: str
    arms: Mapping[str, Sequence[Any]]
    contrast: Contrast | None = None
    _: dataclasses.KW_ONLY
    also: Sequence[Contrast] = ()
    control: Contrast | None = None
    spread: float | None = None
    by_construction: str = ""
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    trials: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    averages: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    probe: Callable[[Any], Mapping[str, float]] | None = None
    competence: str = "score"
    shown: Sequence[str] = ()
    curves: CurveSpec | None = None
    claim: str = ""
    source: str = ""
    prediction: str = ""
    could_fail: str = ""
    measured: str = ""
    limits: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.arms, Mapping) or not self.arms:
            raise InputError(f"{self.name} has no arms. Give a dictionary of lists of phases.")
        arms = {name: _expand_stage_names(life) for name, life in self.arms.items()}
        vars(self).update(arms=arms)
        for name, life in arms.items():
            is_life = isinstance(life, Sequence) and all(isinstance(p, Phase) for p in life)
            if not (isinstance(name, str) and name.strip() and life and is_life):
                raise InputError(f"The arm {name!r} needs a name, and a list of playjax.Phase.")
        for contrast in self.contrasts:
            if not isinstance(contrast, Contrast):
                raise InputError(f"{contrast!r} is not a playjax.Contrast. Make it one.")
            require_known("arm", (contrast.favoured, *contrast.rivals), self.arms)
        for name in ("control", "spread"):
            if self.contrast is None and getattr(self, name) is not None:
                raise InputError(f"{self.name} has a {name} and no contrast. Give it a contrast.")
        if self.contrast and self.control:
            _check_control(self.control, self.contrast)
        if self.contrast and self.spread is not None:
            vars(self).update(spread=parse_number("spread", self.spread, 1e-30, 1e30, whole=False))
            if not self.contrast.margin:
                raise InputError("No number of seeds can find a margin of 0. Give one above it.")

    @property
    def contrasts(self) -> list[Contrast]:
        return [*(x for x in (self.contrast, self.control) if x is not None), *self.also]

    @property
    def measures(self) -> list[str]:
        """Those that the declaration names."""
        return [self.competence, *self.shown, *(each.measure for each in self.contrasts)]


def report_settings(declared: Experiment) -> dict[str, Any]:
    """The words and the choice of figures, which may change without changing any result."""
    names = "claim", "prediction", "measured", "limits"
    words = {name: getattr(declared, name) for name in names}
    words |= {name: text for name in ("source", "could_fail") if (text := getattr(declared, name))}
    return words | {"shown": list(declared.shown), "curves": declared.curves and [*declared.curves]}


def _check_control(control: Contrast, contrast: Contrast) -> None:
    if control.non_inferiority:
        raise InputError("A control must show a difference. Leave its non_inferiority unset.")
    if control.measure != contrast.measure:
        raise InputError(
            f"The control measures {control.measure}, so it cannot show that {contrast.measure} "
            "can move. Give it the contrast's measure."
        )
    if {control.favoured, *control.rivals} <= {contrast.favoured, *contrast.rivals}:
        raise InputError(
            "The control has only the contrast's arms, so it would take the answer for granted. "
            "Add an arm that is known to differ."
        )


def _expand_stage_names(life: Any) -> Any:
    if not isinstance(life, list | tuple):
        return life
    return [usual_phase(each) if isinstance(each, str) else each for each in life]
