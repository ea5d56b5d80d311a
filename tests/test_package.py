import re
import subprocess
import sys
from pathlib import Path

import pytest

import playjax as pj

ROOT = Path(__file__).parents[1]


def python(script, environment, folder=None):
    result = subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_the_public_names_are_pinned():
    assert set(pj.__all__) == {
        *("InputError", "paper_model", "load_model", "PlayModel", "play_fraction", "play_bounds"),
        *("run", "load", "Life", "Lives", "stationary", "Stationary", "lifetime_bounds"),
        *("load_stationary", "worth", "Worth", "load_worth"),
        *("equilibrium", "Equilibrium", "load_equilibrium"),
        *("sweep", "save_sweep", "load_sweep", "plot_sweep", "Sweep"),
        *("sensitivity", "Sensitivity", "thresholds", "Thresholds", "explore", "Explorer"),
        *("gradient", "Gradient", "read_observations", "Observations"),
        *("fit", "Fit", "load_fit", "compare", "likelihood_ratio", "log_likelihood"),
        *("posterior", "Posterior", "load_posterior"),
        *("learn", "Training", "Learner", "load_learner", "make_world", "Signals"),
        *("agent", "Agent", "E1", "E2", "E3", "evaluate", "Evaluation", "from_gymnax"),
        *("experiment", "grow", "load_finding", "Finding"),
        *("Experiment", "Contrast", "Phase", "Protocol"),
        *("bridge", "Bridge", "load_bridge"),
        *("solve", "propagate", "lifetime_share", "Solution", "Cohort"),
        *("SplitTies", "Priority", "Smooth"),
        *("Model", "Axis", "Action", "Cue", "Event", "State", "curve", "parameter", "size"),
    }
    assert all(callable(getattr(pj, name)) for name in pj.__all__)


def test_the_citation_names_this_version():
    assert f"\nversion: {pj.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_help_loads_no_jax(child_environment):
    script = """
import sys
from playjax.cli import app
for words in (["--help"], ["run", "--help"], ["sweep", "--help"], ["fit", "--help"]):
    app(words, standalone_mode=False)
assert "jax" not in sys.modules
"""
    python(script, child_environment)


def test_building_starts_no_back_end_and_running_changes_no_setting(child_environment):
    script = """
import jax, playjax as pj
from jax._src.xla_bridge import backends_are_initialized
before = dict(jax.config.values)
model = pj.paper_model("1", X=3, A=1, T=2, x_start=1, x_crit=2).replace(s_p=0.1)
assert not backends_are_initialized()
assert pj.run(model).values.dtype == "float64"
assert {name: jax.config.values[name] for name in before} == before
"""
    python(script, child_environment)


PAGES = {
    page.name: page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
EXAMPLES = {name: re.findall(r"```py\w*\n(.*?)```", text, re.S) for name, text in PAGES.items()}


def test_the_reference_has_every_public_name_once():
    entries = re.findall(r"(?m)^::: pj\.(\w+)$", "\n".join(PAGES.values()))
    assert sorted(entries) == pj.__all__


@pytest.mark.end_to_end
@pytest.mark.parametrize("page", [name for name, blocks in EXAMPLES.items() if blocks])
def test_the_manuals_code_runs(page, optimised_environment, tmp_path):
    python("\n".join(EXAMPLES[page]), optimised_environment | {"MPLBACKEND": "agg"}, tmp_path)
