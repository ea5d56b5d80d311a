"""Fast, differentiable models of when and why animals should play.

Names load on first use, so that importing playjax, or asking its command for help, loads no JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

from playjax._version import __version__ as __version__

_NAMES_BY_MODULE = {
    "errors": ["InputError"],
    "analysis.life": ["Life", "load"],
    "analysis.trajectories": ["Lives"],
    "analysis.stationary": ["Stationary", "stationary"],
    "analysis.run": ["lifetime_bounds", "play_bounds", "run"],
    "analysis.sweeps.sweep": ["sweep"],
    "io.sweep_file": ["load_sweep", "save_sweep"],
    "analysis.sensitivity": ["Sensitivity", "sensitivity"],
    "analysis.thresholds": ["thresholds"],
    "analysis.gradient": ["Gradient", "gradient"],
    "analysis.observations.reader": ["Observations", "read_observations"],
    "analysis.fitting.likelihood": ["log_likelihood"],
    "analysis.fitting.fit_result": ["Fit", "compare", "load_fit"],
    "analysis.fitting.fit": ["fit"],
    "learner.train": ["learn"],
    "learner.training_result": ["Training"],
    "learner.agent": ["Learner"],
    "learner.checkpoint": ["load_learner"],
    "learner.worlds.registry": ["make_world"],
    "learner.worlds.environment": ["Signals"],
    "experiments.curriculum": ["Phase"],
    "learner.play_frame": ["Protocol"],
    "experiments.spec": ["Contrast", "Experiment"],
    "experiments.finding": ["Finding"],
    "experiments.run_experiment": ["experiment", "grow"],
    "experiments.experiment_folder": ["load_finding"],
    "bridging.bridge_result": ["Bridge"],
    "bridging.run_bridge": ["bridge"],
    "bridging.bridge_folder": ["load_bridge"],
    "plots.sweeps": ["plot_sweep"],
    "dp": [
        *("Action", "Axis", "Event", "Model", "State", "curve", "parameter", "size"),
        *("Priority", "Smooth", "SplitTies"),
        *("Cohort", "Solution", "lifetime_share", "propagate", "solve"),
    ],
    "models.load": ["load_model"],
    "models.play": ["PlayModel", "paper_model", "play_fraction"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if TYPE_CHECKING:
    from playjax.analysis.fitting.fit import fit as fit
    from playjax.analysis.fitting.fit_result import Fit as Fit
    from playjax.analysis.fitting.fit_result import compare as compare
    from playjax.analysis.fitting.fit_result import load_fit as load_fit
    from playjax.analysis.fitting.likelihood import log_likelihood as log_likelihood
    from playjax.analysis.gradient import Gradient as Gradient
    from playjax.analysis.gradient import gradient as gradient
    from playjax.analysis.life import Life as Life
    from playjax.analysis.life import load as load
    from playjax.analysis.observations.reader import Observations as Observations
    from playjax.analysis.observations.reader import read_observations as read_observations
    from playjax.analysis.run import lifetime_bounds as lifetime_bounds
    from playjax.analysis.run import play_bounds as play_bounds
    from playjax.analysis.run import run as run
    from playjax.analysis.sensitivity import Sensitivity as Sensitivity
    from playjax.analysis.sensitivity import sensitivity as sensitivity
    from playjax.analysis.stationary import Stationary as Stationary
    from playjax.analysis.stationary import stationary as stationary
    from playjax.analysis.sweeps.sweep import sweep as sweep
    from playjax.analysis.thresholds import thresholds as thresholds
    from playjax.analysis.trajectories import Lives as Lives
    from playjax.bridging.bridge_folder import load_bridge as load_bridge
    from playjax.bridging.bridge_result import Bridge as Bridge
    from playjax.bridging.run_bridge import bridge as bridge
    from playjax.dp import *  # noqa: F403
    from playjax.errors import InputError as InputError
    from playjax.experiments.curriculum import Phase as Phase
    from playjax.experiments.experiment_folder import load_finding as load_finding
    from playjax.experiments.finding import Finding as Finding
    from playjax.experiments.run_experiment import experiment as experiment
    from playjax.experiments.run_experiment import grow as grow
    from playjax.experiments.spec import Contrast as Contrast
    from playjax.experiments.spec import Experiment as Experiment
    from playjax.io.sweep_file import load_sweep as load_sweep
    from playjax.io.sweep_file import save_sweep as save_sweep
    from playjax.learner.agent import Learner as Learner
    from playjax.learner.checkpoint import load_learner as load_learner
    from playjax.learner.play_frame import Protocol as Protocol
    from playjax.learner.train import learn as learn
    from playjax.learner.training_result import Training as Training
    from playjax.learner.worlds.environment import Signals as Signals
    from playjax.learner.worlds.registry import make_world as make_world
    from playjax.models.load import load_model as load_model
    from playjax.models.play import PlayModel as PlayModel
    from playjax.models.play import paper_model as paper_model
    from playjax.models.play import play_fraction as play_fraction
    from playjax.plots.sweeps import plot_sweep as plot_sweep
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'playjax' has no attribute {name!r}")
        return getattr(importlib.import_module(f"playjax.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
