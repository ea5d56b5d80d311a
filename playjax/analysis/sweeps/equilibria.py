"""A sweep of a game: a search for equilibria at each point, one point after another."""

from collections.abc import Iterator, Sequence
from typing import Any

import equinox as eqx
import numpy as np

from playjax.analysis.games.equilibrium import SearchOptions, exploitability_of, search
from playjax.analysis.games.game import Game
from playjax.analysis.sweeps.design import Design, InvalidPoints
from playjax.analysis.sweeps.jobs import Chunk, GroupSolver
from playjax.analysis.sweeps.outputs import LEAST, MOST, VALUE, Output, evaluate, read_outputs
from playjax.analysis.sweeps.ranges import read_names
from playjax.dp import Model
from playjax.dp.bellman import prepare
from playjax.dp.forward import notices_of_edges
from playjax.dp.options import Options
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
) -> Iterator[tuple[Chunk, list[str]]]:
    """A chunk for each point, and its notices of edges. Without an equilibrium, outputs are NaN."""
    left = [(s, n) for s in solvers for n, point in enumerate(s.group.points) if not done[point]]
    with Progress(f"Finding {len(left):,} equilibria", shown, len(left)) as progress:
        for solver, index in left:
            point, rule = int(solver.group.points[index]), solver.problem.choice
            try:
                game = Game(model.replace(**design.point(point)), rule)
                endings, _ = search(game, options, shown=False)
            except InputError as error:
                invalid.add(point, error)
                invalid.raise_first()
                continue
            found, settled = endings[0], game.model_at(endings[0].point)
            problem, gain, of_edges = prepare(settled, rule, None), np.nan, []
            row: dict = {"numbers": {}, "starts": {}}
            value, *outputs = _evaluate(solver.outputs, problem, None, row)[0].tolist()
            if found.converged:
                gain, of_edges = exploitability_of(settled, value), notices_of_edges(problem)
            else:
                outputs = [np.nan] * len(outputs)
            count = sum(each.stable for each in endings)
            table = [[*outputs, found.converged, found.stable, count, found.residuals[-1], gain]]
            chunk = Chunk(solver, np.array([index]), np.array(table, float), np.array([True]), 0, 0)
            yield chunk, [f"With {design.describe(point)}: {notice}" for notice in of_edges]
            progress.advance()


def read_outputs_of_game(given: Any, models: Sequence[Options], focus: str | None) -> Any:
    """`read_outputs`. Those of the search are always added, so they need not be named."""
    if given is not None:
        given = [name for name in read_names(given) if Output(name) not in SEARCH_OUTPUTS] or [
            VALUE
        ]
    outputs = read_outputs(given, models, focus)
    if any(output.measure in (LEAST, MOST) for output in outputs):
        raise InputError(
            "An equilibrium has errors in choice, so it has no bounds. Leave them out."
        )
    return outputs


def search_notices(table: np.ndarray) -> list[str]:
    """From the last columns of a sweep's table."""
    converged, stable, count = table[:, -len(SEARCH_OUTPUTS) :].T[:3]
    texts = {
        "no search converged, so their outputs are missing": converged == 0,
        "the only equilibria found are unstable": (converged == 1) & (stable == 0),
        "there are several stable equilibria, and the outputs are of the first": count > 1,
    }
    return [f"At {at.sum():,} of the points {text}." for text, at in texts.items() if at.any()]
