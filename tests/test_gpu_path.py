"""What can be known of the GPU path without a GPU."""

import json
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import playjax as pj
from playjax.analysis.fitting.curves import CurveSolver
from playjax.analysis.sweeps import devices, sweep
from playjax.learner.config_reader import configure
from playjax.learner.schedule import MAX_ROUNDS_PER_CALL
from playjax.learner.train import init_seeds, run_seeds

from truth.field_data import simulate
from truth.formulas import Fading, Walk

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "gpu.py"


def assert_stays_on_the_gpu(jitted, *arguments):
    program = jax.export.export(jitted, platforms=["cuda"])(*arguments).mlir_module()
    assert "stablehlo.while" in program and "callback" not in program
    assert all("HIGHEST" in line for line in program.splitlines() if is_single_product(line))


def is_single_product(line):
    return "stablehlo.dot_general" in line and line.split("loc(")[0].strip().endswith("f32>")


def test_a_callback_would_be_noticed():
    def calls_home(x):
        return jax.lax.fori_loop(0, 9, lambda _, x: jax.pure_callback(np.sin, x, x), x)

    with pytest.raises(
        (AssertionError, NotImplementedError, ValueError), match=r"callback|platform"
    ):
        assert_stays_on_the_gpu(jax.jit(calls_home), np.float32(1))


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setenv("PLAYJAX_PLATFORM", "gpu")


def test_an_unknown_platform_is_refused(small, monkeypatch):
    monkeypatch.setenv("PLAYJAX_PLATFORM", "cuda")
    with pytest.raises(pj.InputError, match="Set it to cpu or gpu"):
        pj.run(small())


def test_a_models_matrix_products_are_exact_unless_the_user_says_otherwise():
    class Mixing(Walk):
        def terminal(self, state):
            return state["x"] @ np.eye(state["x"].size)

    def program():
        with pytest.warns(UserWarning, match="float32"):
            return str(jax.make_jaxpr(lambda: pj.solve(Mixing(), dtype="float32").value)())

    assert "Precision.HIGHEST" in program()
    with jax.default_matmul_precision("tensorfloat32"):
        assert "Precision.HIGH," in program()


def test_the_array_kernel_lowers(x64, as_on_a_gpu):
    def lifetime(meal):
        model = pj.load_model("forager").replace(meal=meal)
        return pj.propagate(model, pj.solve(model)).lifetime

    assert_stays_on_the_gpu(jax.jit(jax.vmap(lifetime)), np.ones(2))


@pytest.mark.end_to_end
def test_a_fits_solves_share_a_vmap_and_find_what_a_cpu_does(monkeypatch):
    def fit():
        return pj.fit(Fading(), simulate(), free=["fading"], temperature=1, progress=False)

    expected, sizes, solve = fit(), [], CurveSolver._solve_all
    monkeypatch.setenv("PLAYJAX_PLATFORM", "gpu")
    monkeypatch.setattr(CurveSolver, "_solve_all", lambda s, x: sizes.append(len(x)) or solve(s, x))
    found = fit()
    assert max(sizes) > 2
    assert found.estimates() == pytest.approx(expected.estimates(), rel=1e-3)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-3)


def test_a_gradient_lowers(small, x64, as_on_a_gpu):
    slope = jax.grad(lambda s_p: pj.play_fraction(small(s_p=s_p), temperature=1e-5))
    assert_stays_on_the_gpu(jax.jit(slope), 0.5)


def test_a_sweeps_chunk_lowers(small, monkeypatch):
    class Lowered(Exception):
        pass

    def lower(chosen, function, static_leaves, static_tree, shapes, tree):
        if function.__name__ != "evaluate":
            return compile_program(chosen, function, static_leaves, static_tree, shapes, tree)
        jitted = devices.jit_over_rows(chosen, function, static_tree.unflatten(static_leaves))
        assert_stays_on_the_gpu(jitted, *tree.unflatten(shapes))
        raise Lowered

    compile_program, vectorised = devices._compile, devices.Hardware((jax.devices()[0],), True)
    monkeypatch.setattr(devices, "_compile", lower)
    monkeypatch.setattr(sweep, "find_hardware", lambda _: vectorised)
    with pytest.raises(Lowered):
        pj.sweep(small(), {"s_p": [0.3, 0.6]})


@pytest.mark.parametrize(
    ("schedule", "branches"),
    [("play+simulation+replay:4096", 2), ("play+replay:4096", 1), ("play+normal:4096", 0)],
)
def test_training_lowers_for_many_seeds_and_skips_the_other_modes(schedule, branches):
    """A branch that depended on a seed's own state would become a select, and run both sides."""
    run = configure(None, {"schedule": schedule})
    setup, modes = jax.tree.map(jax.numpy.asarray, run.setup), run.schedule.compiled_modes
    stretch = np.zeros(MAX_ROUNDS_PER_CALL, np.int32), *map(np.int32, (0, 1, 1))

    def train(seeds, *stretch):
        states = init_seeds.__wrapped__(seeds, setup)
        return run_seeds.__wrapped__(seeds, setup, states, modes, *stretch)[2]

    jitted, seeds = jax.jit(train), np.zeros(64, np.uint32)
    assert_stays_on_the_gpu(jitted, seeds, *stretch)
    program = str(jitted.trace(seeds, *stretch).jaxpr)
    # One to act or replay, and one to simulate or learn, if the schedule has those.
    assert program.count(" cond[") - program.count("branches_platforms") == branches


@pytest.mark.end_to_end
def test_the_gpu_script_runs_without_the_packages_for_files_and_figures(
    child_environment, tmp_path
):
    for name in ("matplotlib", "h5netcdf", "openpyxl", "SALib", "PIL", "charset_normalizer"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('not on the GPU machine')")
    words = [sys.executable, SCRIPT, "--tiny", "--out", tmp_path / "gpu.json"]
    environment = child_environment | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run(words, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    report = json.loads((tmp_path / "gpu.json").read_text())
    assert len(report["checks"]) == 9 and report["throughput"][0]["solves_per_second"] > 0
