"""`equilibrium`: searches from several starts, and what they found."""

import dataclasses
import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from playjax.analysis.games.equilibrium_result import Equilibrium
from playjax.analysis.games.fixed_point import Search, Vector, find_fixed_point, is_stable
from playjax.analysis.games.game import Game
from playjax.analysis.life import Life
from playjax.analysis.run import run
from playjax.dp import Model, Smooth, SplitTies
from playjax.dp.bellman import prepare
from playjax.dp.choice import USUAL_TEMPERATURE, ChoiceRule
from playjax.dp.model import parameter_values
from playjax.dp.numerics import read_precision
from playjax.dp.parameters import Declaration, read_argument, read_count
from playjax.dp.scenario import Scenario
from playjax.dp.totals import value_at_start
from playjax.dp.validate import validate_model
from playjax.errors import InputError, require_known
from playjax.parallel import Progress, Workers, cores

STARTS, TOLERANCE, MOST_ITERATIONS = 4, 1e-9, 600

_MOST_STARTS = 1000
_SAME_POINT = 1e-5  # or a hundred tolerances, if that is more


class SearchOptions(NamedTuple):
    starts: Any = STARTS
    tolerance: Any = TOLERANCE
    max_iterations: Any = MOST_ITERATIONS

    @classmethod
    def read(cls, given: Any) -> "SearchOptions":
        """From `True`, or a dict of the arguments of `equilibrium`."""
        given = given if isinstance(given, Mapping) else {}
        require_known("option of a search", given, cls._fields)
        starts, tolerance, most = cls(**given)
        if isinstance(starts, Mapping):
            starts = [starts]
        if not isinstance(starts, list | tuple):
            starts = read_count("starts", starts, 1, _MOST_STARTS)
        elif not starts or not all(isinstance(start, Mapping) for start in starts):
            raise InputError('starts takes a number, or a list of dicts such as [{"rivals": 0.2}].')
        tolerance = read_argument("tolerance", tolerance, Declaration("", 1e-15, 1e-3))
        return cls(starts, float(tolerance), read_count("max_iterations", most))

    def as_dict(self) -> dict[str, Any]:
        """As plain JSON values."""
        if isinstance(self.starts, int):
            return self._asdict()
        starts = [{k: np.asarray(v).tolist() for k, v in start.items()} for start in self.starts]
        return self._replace(starts=starts)._asdict()


class Ending(NamedTuple):
    """Where searches ended, in the game's own units.

    Attributes:
        stable: Whether small departures from it die away.
        starts: How many of the starts led here.
    """

    point: Vector
    residuals: list[float]
    converged: bool
    stable: bool = False
    starts: int = 1


def equilibrium(
    model: Model,
    *,
    temperature: float | str = USUAL_TEMPERATURE,
    starts: int | str | Sequence[Mapping[str, Any]] = STARTS,
    tolerance: float | str = TOLERANCE,
    max_iterations: int | str = MOST_ITERATIONS,
    progress: bool = True,
) -> Equilibrium:
    """Find parameters that the population's own behaviour would set, by the model's `feedback`.

    Args:
        model: A model with `feedback`.
        temperature: The size of the errors in choice. Without errors, a mixed equilibrium has no
            fixed point.
        starts: How many searches to make: from the model's own values, the low ends of their
            ranges, the high ends, the middle, and then at random. Or a dict of values for each.
        tolerance: The `residual` at which a search has converged.
        max_iterations: The best responses after which a search gives up.
        progress: Whether a long search reports on standard error.

    Returns:
        The first stable equilibrium in the order of the starts. Check its `converged`.
    """
    model, rule = validate_model(model), read_errors(temperature)
    given = {"starts": starts, "tolerance": tolerance, "max_iterations": max_iterations}
    options = SearchOptions.read(given)
    with jax.enable_x64(True):
        game = Game(model, rule)
        endings, notices = search(game, options, progress)
    first, *others = (_describe(game, ending) for ending in endings)
    if not first.converged:
        warnings.warn(first.notices[0], RuntimeWarning, stacklevel=2)
    notices = [*first.notices, *notices]
    return dataclasses.replace(first, others=tuple(others), notices=tuple(notices))


def read_errors(temperature: object) -> Smooth:
    if temperature is None or temperature in (0, "0"):
        raise InputError(
            "An equilibrium needs errors in choice, since exact best responses can cycle for ever. "
            f"Give a temperature, such as {USUAL_TEMPERATURE:g}."
        )
    return Smooth(temperature)


def read_search(given: Any, scenario: Scenario, rule: ChoiceRule, dtype: Any) -> SearchOptions:
    """The argument `equilibrium` of a sweep or a gradient, checked against the others."""
    if scenario:
        raise InputError(
            "An equilibrium cannot be combined with evolved_in, policy or prevent. Find it first, "
            "and then use its model."
        )
    if not rule.is_smooth:
        read_errors(None)
    with jax.enable_x64(True):
        if read_precision(dtype) != np.float64:
            raise InputError("An equilibrium needs float64. Leave dtype out.")
    return SearchOptions.read(given)


def search(game: Game, options: SearchOptions, shown: bool) -> tuple[list[Ending], list[str]]:
    """The distinct equilibria, the one to report first; or if there is none, the nearest miss."""
    starts, workers = _starts(game, options.starts), Workers(cores())
    same = max(_SAME_POINT, 100 * options.tolerance)
    bounds = game.low / game.scale, game.high / game.scale

    temperature = float(game.rule.as_dict()["temperature"])

    def respond(point: Vector, now: float = temperature) -> Vector:
        workers.raise_if_stopped()
        inside = np.clip(point * game.scale, game.low, game.high)
        return workers.call_jitted(game.respond, inside, now) / game.scale

    def from_start(number: int) -> Search | InputError:
        try:
            limits = options.tolerance, options.max_iterations
            return find_fixed_point(
                respond, temperature, starts[number] / game.scale, bounds, *limits
            )
        except InputError as error:
            if number and isinstance(options.starts, int):  # the user did not choose it
                return error
            raise
        finally:
            progress.advance()

    def comes_back(found: Search) -> bool:
        test = functools.partial(is_stable, lambda x: respond(x) - x, temperature, found.point)
        try:
            return test(bounds, np.random.default_rng(0).normal(size=len(found.point)))
        except InputError:  # as for chances that must sum to 1, so look only towards the start
            if not (towards := game.start / game.scale - found.point).any():
                raise InputError(
                    "The start is an equilibrium, and no small step from it is valid, so its "
                    "stability cannot be tested. Start the model from other values."
                ) from None
            return test((bounds[0] - 1, bounds[1] + 1), towards)

    with Progress("Searching for equilibria", shown, len(starts) + 1) as progress:
        results = workers.map(from_start, range(len(starts)))
        searches = [each for each in results if isinstance(each, Search)]
        converged = [each for each in searches if each.residuals[-1] <= options.tolerance]
        groups: list[list[Search]] = []
        for each in converged:
            alike = [group for group in groups if _is_near(group[0].point, each.point, same)]
            alike[0].append(each) if alike else groups.append([each])
        stable = workers.map(comes_back, [group[0] for group in groups])

    def ending(found: Search, *more: Any) -> Ending:
        return Ending(
            np.clip(found.point * game.scale, game.low, game.high), found.residuals, *more
        )

    endings = [ending(g[0], True, ok, len(g)) for g, ok in zip(groups, stable, strict=True)]
    endings.sort(key=lambda each: not each.stable)
    notices = []
    if len(endings) > 1:
        notices.append(
            f"The starts settle on {len(endings)} different equilibria, {sum(stable)} of them "
            "stable, so where a population ends may depend on where it begins."
        )
    if converged and len(converged) < len(searches):
        notices.append(
            f"{len(searches) - len(converged)} of the {len(searches)} searches did not converge, "
            "so there may be other equilibria, or cycles."
        )
    if refused := [each for each in results if isinstance(each, InputError)]:
        notices.append(
            f"{len(refused)} of the {len(starts)} starts could not be used, so there may be other "
            f"equilibria. Give starts of your own. The first failed thus: {refused[0]}"
        )
    nearest = min(searches, key=lambda each: each.residuals[-1])
    return endings or [ending(nearest, False)], notices


def settled_model(game: Game, options: SearchOptions) -> tuple[Model, list[str]]:
    """The model at the equilibrium that would be reported, and what to say about that."""
    (found, *_), notices = search(game, options, shown=True)
    if not found.converged:
        raise InputError(_notices_of(found)[0])
    return game.model_at(found.point), _notices_of(found) + notices


def exploitability_of(model: Model, value: float) -> float:
    """What the best mutant would gain over a resident with this value."""
    with jax.enable_x64(True):
        return max(float(value_at_start(prepare(model, SplitTies(), None))[0]) - value, 0.0)


def _is_near(first: Vector, second: Vector, distance: float) -> bool:
    return bool(np.abs(first - second).max() <= distance)


def _starts(game: Game, given: Any) -> list[Vector]:
    if not isinstance(given, int):
        for start in given:
            require_known("parameter that feedback sets called", start, game.shapes)
        return [game.vector(parameter_values(game.model.replace(**start))) for start in given]
    low = np.where(np.isfinite(game.low), game.low, game.start - game.scale)
    high = np.where(np.isfinite(game.high), game.high, game.start + game.scale)
    rng = np.random.default_rng(0)
    drawn = [game.vector({name: rng.random() for name in game.shapes}) for _ in range(given)]
    starts = [game.start, *(low + share * (high - low) for share in [0, 1, 0.5, *drawn])]
    return list({start.tobytes(): start for start in starts}.values())[:given]


def _notices_of(ending: Ending) -> list[str]:
    residual, notices = ending.residuals[-1], []
    if not ending.converged:
        notices.append(
            f"This is not an equilibrium. No search converged: after {len(ending.residuals)} best "
            f"responses the least residual was {residual:.2g}. Raise the temperature, or "
            "max_iterations; the population may also cycle for ever."
        )
    elif not ending.stable:
        notices.append(
            "This equilibrium is not stable: a population moved a little does not come back."
        )
    return notices


def _describe(game: Game, ending: Ending) -> Equilibrium:
    model, notices = game.model_at(ending.point), _notices_of(ending)
    life = run(model, game.rule)
    if notices:
        record = life._record._replace(notices=(*notices, *life.notices))
        life = Life(model, game.rule, record, life._solution)
    return Equilibrium(
        life=life,
        converged=ending.converged,
        stable=ending.stable,
        exploitability=exploitability_of(model, life.value),
        residuals=tuple(ending.residuals),
        starts=ending.starts,
        names=tuple(game.shapes),
        notices=life.notices,
    )
