import pytest

from playjax.bridging.ecology import check_settings
from playjax.bridging.run_bridge import run_on_simulator
from playjax.parallel import Workers

from truth.simulated_learner import SimulatedLearner

# The ecology is that of `true_payoff`. One lifespan lets all tests share a compiled model.
SETTINGS = dict(lifespan=8, reserve=6, capacity=30, danger=1.0, measured=60, seeds=6)


@pytest.fixture(scope="session")
def run_simulated():
    def run(learner, folder=None, **settings):
        settings = check_settings(SETTINGS | settings)
        return run_on_simulator(learner, Workers(2), settings, False, folder, False)

    return run


@pytest.fixture(scope="session")
def saved(run_simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    return run_simulated(SimulatedLearner(), folder), folder
