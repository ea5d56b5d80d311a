"""A sweep of a game: a search for equilibria at each point, one point after another."""

from collections.abc import Iterator, Sequence

import equinox as eqx
import numpy as np

from playjax.analysis.games.equilibrium import SearchOptions, exploitability_of, search
from playjax.analysis.games.game import Game
from playjax.analysis.sweeps.design import Design, InvalidPoints
from playjax.analysis.sweeps.jobs import Chunk, GroupSolver
from playjax.analysis.sweeps.outputs import Output, evaluate
from playjax.dp import Model
from playjax.dp.bellman import prepare
from playjax.errors import InputError
from playjax.parallel import Progress

CONVERGED, EQUILIBRIA = "converged", "equilibria"
SEARCH_OUTPUTS = tuple(map(Output, (CONVERGED, "stable", EQUILIBRIA, "residual", "exploitability")))

_evaluate = eqx.filter_jit(evaluate)


def solve_equilibria(
    model: Model,
    design: Design,
    solvers: Sequence[GroupSolver],
    options: SearchOptions,
    done: np.ndarray,
    invalid: InvalidPoints,
    shown: bool,
) -> Iterator[Chunk]:
    """A chunk for each point. Where no search converges, the model's outputs are NaN."""
    left = [(s, n) for s in solvers for n, point in enumerate(s.group.points) if not done[point]]
    with Progress(f"Finding {len(left):,} equilibria", shown, len(left)) as progress:
        for solver, index in left:
            point, rule = int(solver.group.points[index]), solver.problem.choice
            try:
                game = Game(model.replace(**design.point(point)), rule)
                outcomes, _ = search(game, options, shown=False)
            except InputError as error:
                invalid.add(point, error)
                invalid.raise_first()
                continue
            found, settled = outcomes[0], game.model_at(outcomes[0].point)
            row: dict = {"numbers": {}, "starts": {}}
            value, *outputs = _evaluate(solver.outputs, prepare(settled, rule, None), None, row)[
                0
            ].tolist()
            outputs = outputs if found.converged else [np.nan] * len(outputs)
            gain = exploitability_of(settled, value) if found.converged else np.nan
            count = sum(each.stable for each in outcomes)
            table = [[*outputs, found.converged, found.stable, count, found.residuals[-1], gain]]
            yield Chunk(solver, np.array([index]), np.array(table, float), np.array([True]), 0, 0)
            progress.advance()


def search_notices(table: np.ndarray) -> list[str]:
    """From the last columns of a sweep's table."""
    converged, stable, count = table[:, -len(SEARCH_OUTPUTS) :].T[:3]
    texts = {
        "no search converged, so their outputs are missing": converged == 0,
        "the only equilibria found are unstable": (converged == 1) & (stable == 0),
        "there are several stable equilibria, and the outputs are of the first": count > 1,
    }
    return [f"At {at.sum():,} of the points {text}." for text, at in texts.items() if at.any()]
