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
from playjax.analysis.run import run_scenario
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

_MOST_STARTS, _WIDEST_START = 1000, 4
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

    A search moves part of the way to each best response. Anderson's method speeds that up, but only
    where the last steps show a stable point, since it would converge to an unstable one too. If
    responses jump to and fro, the search raises the temperature until they settle, and follows that
    point back down by Newton's method. Two more searches leave each unstable equilibrium. Stability
    is judged from the Jacobian's eigenvalues, in up to 24 directions.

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


def is_asked_for(equilibrium: object) -> bool:
    return isinstance(equilibrium, Mapping) or bool(equilibrium)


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
    starts, workers, scale = _starts(game, options.starts), Workers(cores()), game.scale
    same, bounds = max(_SAME_POINT, 100 * options.tolerance), (game.low / scale, game.high / scale)
    temperature = float(game.rule.as_dict()["temperature"])
    direction = np.random.default_rng(0).normal(size=len(scale))
    endings, misses, refused = list[Ending](), list[Search](), list[InputError]()

    def respond(point: Vector, now: float = temperature) -> Vector:
        workers.raise_if_stopped()
        return game.respond(game.nearest_valid(point * scale), now) / scale

    def from_start(start: Vector) -> Search | InputError:
        try:
            limits = options.tolerance, options.max_iterations
            return find_fixed_point(respond, temperature, start / scale, bounds, *limits)
        except InputError as error:
            if start is starts[0] or not isinstance(options.starts, int):  # the user chose it
                raise
            return error
        finally:
            progress.advance()

    def with_stability(ending: Ending) -> Ending:
        test = functools.partial(is_stable, lambda x: respond(x) - x, temperature)
        return ending._replace(stable=test(ending.point / scale, bounds, direction))

    def search_from(points: list[Vector], counts: int) -> None:
        known = len(endings)
        for found in workers.map(from_start, points):
            if isinstance(found, InputError):
                refused.append(found)
            elif found.residuals[-1] > options.tolerance:
                misses.append(found)
            else:
                point = game.nearest_valid(found.point * scale)
                gaps = [
                    np.abs((each.point - point) / np.maximum(scale, abs(point))).max()
                    for each in endings
                ]
                if min(gaps, default=np.inf) > same:
                    endings.append(Ending(point, found.residuals, True, starts=counts))
                else:
                    n = int(np.argmin(gaps))
                    endings[n] = endings[n]._replace(starts=endings[n].starts + counts)
        endings[known:] = workers.map(with_stability, endings[known:])

    with Progress("Searching for equilibria", shown, len(starts) + 1) as progress:
        search_from(starts, 1)
        if isinstance(options.starts, int) and options.starts > 1:  # see where the unstable lead
            nudges = [side * 100 * same * scale * direction for side in (1, -1)]
            unstable = [each.point for each in endings if not each.stable]
            search_from([game.nearest_valid(x + nudge) for x in unstable for nudge in nudges], 0)
    if not endings:
        nearest = min(misses, key=lambda each: each.residuals[-1])
        return [Ending(game.nearest_valid(nearest.point * scale), nearest.residuals, False)], []
    return sorted(endings, key=lambda each: not each.stable), _notices_of_search(
        endings, misses, refused
    )


def _notices_of_search(
    endings: list[Ending], misses: list[Search], refused: list[InputError]
) -> list[str]:
    notices = []
    if len(endings) > 1:
        notices.append(
            f"The starts settle on {len(endings)} different equilibria, "
            f"{sum(each.stable for each in endings)} of them stable, so where a population ends "
            "may depend on where it begins."
        )
    if misses:
        notices.append(
            f"{len(misses)} of the searches did not converge, so there may be other equilibria, or "
            "cycles."
        )
    if refused:
        notices.append(
            f"{len(refused)} of the starts could not be used, so there may be other equilibria. "
            f"Give starts of your own. The first failed thus: {refused[0]}"
        )
    return notices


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


def _starts(game: Game, given: Any) -> list[Vector]:
    if not isinstance(given, int):
        for start in given:
            require_known("parameter that feedback sets called", start, game.shapes)
        return [game.vector(parameter_values(game.model.replace(**start))) for start in given]
    # Between the ends, they keep near the values that feedback gives.
    low, high = (
        np.clip(side * _WIDEST_START * game.scale, game.low, game.high) for side in (-1, 1)
    )
    ends = [
        np.where(np.isfinite(end), end, near) for end, near in ((game.low, low), (game.high, high))
    ]
    rng = np.random.default_rng(0)
    shares = [0.5, *(game.random_shares(rng) for _ in range(given))]
    starts = [game.start, *ends, *(low + share * (high - low) for share in shares)]
    return list({x.tobytes(): x for x in map(game.nearest_valid, starts)}.values())[:given]


def _notices_of(ending: Ending) -> list[str]:
    residual, notices = ending.residuals[-1], []
    if not ending.converged:
        notices.append(
            f"This is not an equilibrium. No search converged, and the least residual was "
            f"{residual:.2g}. Try a higher temperature or more iterations. There may also be none, "
            "if feedback jumps or the population cycles."
        )
    elif not ending.stable:
        notices.append(
            "This equilibrium is not stable: a population moved a little does not come back."
        )
    return notices


def _describe(game: Game, ending: Ending) -> Equilibrium:
    model, notices = game.model_at(ending.point), _notices_of(ending)
    # At a mixed equilibrium the errors hide a tie, so bounds over exact policies would mislead.
    life = run_scenario(model, game.rule, Scenario(), None, focus=None)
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
