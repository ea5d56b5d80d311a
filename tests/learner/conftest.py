import jax
import numpy as np
import pytest

import playjax as pj
from playjax.learner.config_reader import configure
from playjax.learner.train import MAX_ROUNDS_PER_CALL, init_seeds, run_seeds

# One size for most tests, so that they share compilations.
SLIGHT = dict(streams=16, stored=8, layouts=125, tests=2)
BRIEF = "play+replay:4096, simulation:512, normal+replay:3584"


@pytest.fixture(scope="session")
def learn():
    """A brief run."""
    brief = SLIGHT | {"schedule": BRIEF}
    return lambda **settings: pj.learn(progress=False, **(brief | settings))


@pytest.fixture(scope="session")
def brief_flags():
    settings = SLIGHT | {"schedule": BRIEF}
    return [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]


@pytest.fixture(scope="session")
def setup_with():
    return lambda **settings: configure(SLIGHT, settings).setup


@pytest.fixture(scope="session")
def rounds(setup_with):
    """The state and the ledgers of one seed after some modes, from `state` or from birth."""

    def run(modes, state=None, first=0, **settings):
        setup, seeds = setup_with(**settings), np.zeros(1, np.uint32)
        state = init_seeds(seeds, setup) if state is None else state
        padded = np.resize(np.array(modes, np.int32), MAX_ROUNDS_PER_CALL)
        counts = map(np.int32, (first, len(modes), 1000))
        state, metrics, _ = run_seeds(seeds, setup, state, padded, *counts)
        return state, jax.tree.map(lambda rows: np.asarray(rows)[0, : len(modes)], metrics)

    return run


@pytest.fixture(scope="session")
def same_bits():
    def same(one, other):
        pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
        return all(np.asarray(a).tobytes() == np.asarray(b).tobytes() for a, b in pairs)

    return same
