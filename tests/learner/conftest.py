"""One small learner in one small meadow, so that most tests share its compiled programs."""

import contextlib

import jax
import numpy as np
import pytest

import playjax as pj
from playjax.learner.config_reader import configure
from playjax.learner.schedule import MAX_ROUNDS_PER_CALL, Mode
from playjax.learner.train import init_seeds, run_seeds

# A round has 512 steps. Narrower networks, or more hazards, learn only to keep still.
SMALL_RUN = {
    **dict(width=96, latent=32, context=16, foresight=2, depth=1, bout=16, stored=8),
    **dict(rate=0.01, layouts=125, tests=2, gate="advantage", threshold=0.5, ramp=200),
    "world.size": 5,
    "world.hazards": 2,
    "world.horizon": 16,
    "world.capacity": 10,
    "schedule": "play+replay:4096, simulation:512, normal+replay:3584",
}


@contextlib.contextmanager
def optimised():
    """The shared programs also run long enough to learn, whichever test compiles them."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    try:
        yield
    finally:
        jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(scope="session")
def small_run():
    return SMALL_RUN


@pytest.fixture(scope="session")
def learn():
    @optimised()
    def learn(**settings):
        return pj.learn(SMALL_RUN, progress=False, **settings)

    return learn


@pytest.fixture
def playjax_learn(playjax):
    """The command, for the same run as `learn`."""

    @optimised()
    def playjax_learn(*words, **settings):
        pairs = (f"{name}={value}" for name, value in (SMALL_RUN | settings).items())
        return playjax("learn", *(word for pair in pairs for word in ("--set", pair)), *words)

    return playjax_learn


@pytest.fixture(scope="session")
def rounds():
    """The state and the metrics of one seed after a round in each of some modes."""

    @optimised()
    def rounds(modes, state=None, first=0, **settings):
        setup, seeds = configure(SMALL_RUN, settings).setup, np.zeros(1, np.uint32)
        state = init_seeds(seeds, setup) if state is None else state
        padded = np.resize(np.array(modes, np.int32), MAX_ROUNDS_PER_CALL)
        counts = map(np.int32, (first, len(modes), 1000))
        state, metrics, _ = run_seeds(seeds, setup, state, frozenset(Mode), padded, *counts)
        return jax.device_get(state), jax.tree.map(
            lambda x: np.asarray(x)[0, : len(modes)], metrics
        )

    return rounds


@pytest.fixture(scope="session")
def same_bits():
    """Stricter than equality, which takes -0.0 for 0.0, and usable under `not`."""

    def same_bits(one, other):
        pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
        return all(np.asarray(a).tobytes() == np.asarray(b).tobytes() for a, b in pairs)

    return same_bits
