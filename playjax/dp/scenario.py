"""What sets a life apart from the best one in its world: another policy, or a ban on an action."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from playjax.dp.bellman import Problem, plan_problem
from playjax.dp.choice import ChoiceRule
from playjax.dp.guides import RuleOfThumb, inherit, require_alike
from playjax.dp.model import Model, derives_fields, replace_unchecked, require_model, value_of
from playjax.dp.numerics import read_precision
from playjax.dp.parameters import is_list, is_traced, read_count
from playjax.dp.settings import settings, show_setting
from playjax.dp.validate import check_numbers
from playjax.errors import InputError, show_given, unknown_name

Spans = tuple[tuple[int, int | None], ...]  # each from an age, up to another or to the end

WHERE_IT_EVOLVED = "In the world that it evolved in"

_EXAMPLE = 'as in prevent={"play": (0, 50)}, or --prevent play=0:50'
_MOST_CHANGES_SHOWN = 6


class Worlds(NamedTuple):
    """The world that an animal lives in, and the one that it evolved in, if that is another."""

    lived: Problem
    evolved: Problem | None

    def problem(self) -> Problem:
        """The lived world with its guide. This solves the other."""
        return inherit(self.lived, self.evolved) if self.evolved else self.lived

    def with_choice(self, choice: ChoiceRule) -> "Worlds":
        return Worlds(
            self.lived.with_choice(choice), self.evolved and self.evolved.with_choice(choice)
        )

    def check_numbers(self) -> None:
        check_numbers(self.lived.model)
        if self.evolved:
            with where_it_evolved():
                check_numbers(self.evolved.model)


@dataclasses.dataclass(frozen=True, eq=False)
class Scenario:
    """The arguments `evolved_in`, `policy` and `prevent` of `run`. `read` checks them."""

    evolved_in: Model | Mapping[str, Any] | None = None
    policy: Callable[..., Any] | None = None
    prevent: Mapping[str, Spans] = dataclasses.field(default_factory=dict)

    @classmethod
    def read(cls, evolved_in: Any = None, policy: Any = None, prevent: Any = None) -> "Scenario":
        if policy is not None and evolved_in is not None:
            raise InputError("evolved_in and policy each say how the animal chooses. Give one.")
        if policy is not None and not callable(policy):
            raise InputError(
                f"The policy {show_given(policy)} is not a function. Give one of (state, t) that "
                "returns a dict of chances by action; or for another model's, use evolved_in."
            )
        if isinstance(evolved_in, Mapping):
            evolved_in = dict(evolved_in)
        elif evolved_in is not None:
            require_model(evolved_in)
        return cls(evolved_in, policy, _read_bans(prevent))

    @property
    def is_guided(self) -> bool:
        """Whether the animal chooses by something other than the values of its own world."""
        return self.evolved_in is not None or self.policy is not None

    def __bool__(self) -> bool:
        return self.is_guided or bool(self.prevent)

    def evolved_model(self, model: Model) -> Model | None:
        if not isinstance(self.evolved_in, Mapping):
            return self.evolved_in
        if not self.evolved_in:
            return model
        with where_it_evolved():
            if any(map(is_traced, jax.tree.leaves(model))) and not derives_fields(type(model)):
                return replace_unchecked(model, self.evolved_in)  # a user's checks may need numbers
            return model.replace(**self.evolved_in)

    def prepare(
        self, model: object, choice: ChoiceRule, dtype: Any, fields_per_age: float = 0
    ) -> Worlds:
        """As `bellman.prepare`, for both worlds."""
        model = require_model(model)
        evolved = self.evolved_model(model)
        worlds = self.plan(model, evolved, choice, read_precision(dtype), fields_per_age)
        worlds.check_numbers()
        return worlds

    def plan(
        self,
        model: Model,
        evolved: Model | None,
        choice: ChoiceRule,
        dtype: np.dtype,
        fields_per_age: float,
    ) -> Worlds:
        """As `bellman.plan_problem`, for both worlds."""
        fields = fields_per_age + (evolved is not None)
        lived = plan_problem(model, choice, dtype, fields, self.policy)
        before = lived if evolved is model else None
        if evolved is not None and before is None:
            with where_it_evolved():
                before = plan_problem(evolved, choice, dtype, fields)
            require_alike(lived, before)
        guide = RuleOfThumb() if self.policy else None
        return Worlds(dataclasses.replace(self.with_bans(lived), guide=guide), before)

    def with_bans(self, problem: Problem) -> Problem:
        banned = dataclasses.replace(problem.model, bans=self._banned_ages(problem))
        return dataclasses.replace(problem, model=banned)

    def describe(self, model: Model, varied: Container[str] = ()) -> str:
        """What to add to the title of a model, whose `varied` parameters are about to change."""
        parts = []
        if self.policy:
            parts.append(f"by the rule {self.policy_name}")
        elif isinstance(self.evolved_in, Model) and type(self.evolved_in) is not type(model):
            parts.append(f"evolved in {self.evolved_in.title()}")
        elif changes := self._changes(model, varied):
            shown = [f"{name} = {show_setting(value)}" for name, value in changes.items()]
            more = ", …" * (len(shown) > _MOST_CHANGES_SHOWN)
            parts.append(f"evolved with {', '.join(shown[:_MOST_CHANGES_SHOWN])}{more}")
        for action, spans in self.prevent.items():
            kind = "" if self.policy else " (unforeseen)" if self.is_guided else " (foreseen)"
            parts.append(f"without {action}{_show_spans(spans)}{kind}")
        return "".join(f"; {part}" for part in parts)

    @property
    def policy_name(self) -> str:
        return getattr(self.policy, "__name__", type(self.policy).__name__)

    def _changes(self, model: Model, varied: Container[str]) -> dict[str, Any]:
        if isinstance(self.evolved_in, Model):
            now = settings(model)
            return {
                k: v for k, v in settings(self.evolved_in).items() if now[k] != v or k in varied
            }
        return self.evolved_settings(model)

    def evolved_settings(self, model: Model) -> dict[str, Any]:
        """If `evolved_in` gives changes, those as plain values."""
        if not isinstance(self.evolved_in, Mapping) or not self.evolved_in:
            return {}
        evolved = replace_unchecked(model, self.evolved_in)
        plain = settings(evolved)
        return {
            name: plain[name] if name in plain else float(value_of(evolved, name))
            for name in self.evolved_in
        }

    def _banned_ages(self, problem: Problem) -> dict[str, np.ndarray]:
        bans, horizon = {}, problem.plan.horizon
        for action, spans in self.prevent.items():
            if action not in problem.plan.actions:
                error = unknown_name("action", action, problem.plan.actions)
                raise InputError(f"In prevent: {error}")
            bans[action] = np.zeros(horizon, bool)
            for first, end in spans:
                if first >= horizon:
                    raise InputError(
                        f"The ban on {action} begins at t = {first}, and the last age is "
                        f"{horizon - 1}. Begin it earlier."
                    )
                bans[action][first:end] = True
        return bans


@contextlib.contextmanager
def where_it_evolved() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{WHERE_IT_EVOLVED}: {error}") from error.__cause__


def _read_bans(given: Any) -> dict[str, Spans]:
    if given is None:
        return {}
    if isinstance(given, str):
        given = [given]
    if isinstance(given, list | tuple | set) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given)
    if not isinstance(given, Mapping):
        raise InputError(f"prevent takes ages by action, {_EXAMPLE}.")
    return {action: spans for action, ages in given.items() if (spans := _read_spans(action, ages))}


def _read_spans(action: str, given: Any) -> Spans:
    """From a pair, text such as `0:50`, a range, or several of those. `None` is all of life."""
    if given is None:
        return ((0, None),)
    if isinstance(given, str):
        given = [[end.strip() or None for end in span.split(":")] for span in given.split(",")]
    elif isinstance(given, range):
        given = [(given.start, given.stop)] if given.step == 1 else [(t, t + 1) for t in given]
    spans: Iterable[Any] = given if is_list(given) and all(map(is_list, given)) else [given]
    return tuple(_read_span(action, span) for span in spans)


def _read_span(action: str, span: Any) -> tuple[int, int | None]:
    if not is_list(span) or len(span) != 2:
        raise InputError(
            f"Cannot read the ages of the ban on {action}. Give the first, and the first at which "
            f"it is allowed again, {_EXAMPLE}."
        )
    first = read_count(f"the first age of the ban on {action}", span[0] or 0, 0)
    if span[1] is None or span[1] == math.inf:
        return first, None
    return first, read_count(f"the end of the ban on {action}", span[1], first)


def _show_spans(spans: Spans) -> str:
    shown = [f"t ≥ {first}" if end is None else f"{first} ≤ t < {end}" for first, end in spans]
    more = ", …" * (len(shown) > _MOST_CHANGES_SHOWN)
    return "" if spans == ((0, None),) else f" at {', '.join(shown[:_MOST_CHANGES_SHOWN])}{more}"
