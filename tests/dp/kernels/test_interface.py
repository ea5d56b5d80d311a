"""The passes know a kernel only through its interface, so a second one serves them all."""

import dataclasses
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import playjax as pj
from playjax.dp.actions import joint_outcomes
from playjax.dp.grid import Grid, between_cells
from playjax.dp.kernels import plan
from playjax.dp.kernels.interface import Field, Kernel, Period

from truth import dense
from truth.textbook import TwoPatches


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class PlainField(Field):
    values: jax.Array

    def read(self):
        return self.values

    def write(self, values, t):
        return PlainField(values)


class MatrixPeriod(Period):
    """Each action is a matrix from the living states to the whole grid."""

    def matrices(self):
        window, grid = self.window, self.window.grid
        for action, terms in zip(self.actions, self.terms, strict=True):
            matrix = 0
            for chances, change in joint_outcomes(action.events):
                weight = math.prod(map(self.on_window, chances), start=terms.survival)
                moves = jnp.broadcast_to(weight, window.shape).reshape(-1, 1)
                for d, (name, axis) in enumerate(zip(grid.names, grid.axes, strict=True)):
                    there = window.indices(d) + axis.in_cells(self.on_window(change.get(name, 0)))
                    there = jnp.broadcast_to(there, window.shape).ravel()
                    along = sum(
                        share[:, None] * jax.nn.one_hot(cell.clip(0, axis.points - 1), axis.points)
                        for cell, share in between_cells(there)
                    )
                    moves = (moves[:, :, None] * along[:, None, :]).reshape(len(along), -1)
                matrix += moves
            yield matrix

    def begin_expectation(self, later, factor=1):
        return PlainField(factor * later.values)

    def expect(self, begun):
        whole = jnp.pad(begun.values, self.window.grid.fatal).ravel()
        return [(matrix @ whole).reshape(self.window.shape) for matrix in self.matrices()]

    def advance(self, masses):
        grid = self.window.grid
        pushed = sum(mass.ravel() @ m for mass, m in zip(masses, self.matrices(), strict=True))
        return grid.apply_edges(pushed.reshape(grid.shape), grid.fatal)

    def pull_back(self, begun, cotangents):
        def pair_with(period):
            futures = itertools.chain(*map(period.expect, begun))
            return sum(map(jnp.vdot, futures, itertools.chain(*cotangents)))

        return [self.advance(by_action)[0] for by_action in cotangents], pair_with

    def sample(self, keys, cells, action):
        window = self.window
        rows = window.at(np.arange(math.prod(window.shape)).reshape(window.shape), cells)
        chances = jnp.stack(list(self.matrices()))[action, rows]
        there = jax.random.categorical(keys[0], jnp.log(chances))
        return jnp.stack(jnp.unravel_index(there, window.grid.shape), 1)


@dataclasses.dataclass(frozen=True)
class MatrixKernel(Kernel):
    grid: Grid

    def field(self, values):
        return PlainField(values)

    def period(self, model, window, t):
        return MatrixPeriod(model, window, t)

    @property
    def cells_in_a_field(self):
        return math.prod(self.grid.shape)

    @property
    def reaches(self):
        return [None] * len(self.grid.shape)


@pytest.fixture(autouse=True)
def matrix_kernel(monkeypatch, x64):
    monkeypatch.setattr(plan, "choose_kernel", lambda grid, *_: MatrixKernel(grid))


def test_values_budgets_and_gradients_match_dense_matrices(small):
    def model(s_p):
        return small("3b", X=7, A=2, T=5, x_crit=5, x_start=3, c_p=1.5, s_p=s_p)

    def truth(s_p):
        return dense.solve(dense.play_model(model(s_p)), temperature=0.05)

    solution, expected = pj.solve(model(0.5), temperature=0.05), truth(0.5)
    cohort = pj.propagate(model(0.5), solution)
    assert isinstance(solution.problem.plan.kernel, MatrixKernel)
    assert_allclose(solution.values(), expected["values"], atol=1e-12)
    assert_allclose([cohort.budget[n] for n in solution.actions], expected["budget"], atol=1e-12)
    assert_allclose(sum(cohort.budget.values()), 1, rtol=1e-13)

    slope = jax.grad(lambda s_p: pj.play_fraction(model(s_p), temperature=0.05))(0.5)
    rise = np.mean(truth(0.500001)["budget"][1] - truth(0.499999)["budget"][1])
    assert abs(slope) > 0.01 and slope == pytest.approx(rise / 2e-6, rel=1e-5)


def test_sampled_lives_earn_the_value():
    life = pj.run(TwoPatches(T=10))
    payoffs = life.sample(0, 4000).payoffs
    assert abs(payoffs.mean() - life.value) < 4 * payoffs.std() / np.sqrt(4000)


def test_carried_totals_and_value_iteration_match_the_stencils(small, monkeypatch):
    def results():
        model = small("3b", X=7, A=2, T=5, x_crit=5, x_start=3)
        return pj.play_bounds(model), pj.stationary(pj.load_model("patch_selection")).values

    bounds, values = results()
    monkeypatch.undo()
    assert bounds[1] > 0
    for found, expected in zip((bounds, values), results(), strict=True):
        assert_allclose(found, expected, atol=1e-9)
