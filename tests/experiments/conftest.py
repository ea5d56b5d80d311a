import json

import jax
import pytest

import playjax as pj
from playjax.experiments.experiment_plan import plan_experiment
from playjax.experiments.runner import make_runner
from playjax.parallel import Workers

# One tiny learner for all of these tests, so that they share compilations.
TINY = dict(width=8, latent=4, context=4, foresight=1, depth=1, stored=2, layouts=125)


@pytest.fixture(scope="session")
def tiny():
    return TINY


@pytest.fixture(scope="session")
def tiny_flags():
    return [word for name, value in TINY.items() for word in ("--set", f"{name}={value}")]


@pytest.fixture(scope="session")
def run():
    return lambda declared, **more: pj.experiment(declared, progress=False, **(TINY | more))


@pytest.fixture(scope="session")
def run_phase():
    """Seed 0's state before and after a phase, its metrics, and in the yard its frame metrics."""

    def run(phase, **settings):
        with jax.enable_x64(False):
            declared = pj.Experiment("", {"arm": [phase]}, settings=settings)
            plan = plan_experiment(declared, 1, False, TINY)
            runner, (compiled,) = make_runner(plan, Workers(1)), plan.phases
            before = runner.init(0, compiled)
            return before, *runner.run_rounds(0, compiled, before, range(compiled.rounds), 0, 1000)

    return run


@pytest.fixture
def run_tiny_form(playjax, tiny_flags, tmp_path):
    def run(name):
        words = "experiment", name, "--quick", "--seeds", 2, "--json", "--out", tmp_path
        code, out, error = playjax(*words, *tiny_flags)
        assert code == 0, error
        summary = json.loads(out)
        assert "too small for a verdict" in error and summary["verdict"] is None
        assert summary["low"] <= summary["effect"] <= summary["high"]
        assert summary == json.loads((tmp_path / "summary.json").read_text())
        return summary

    return run
