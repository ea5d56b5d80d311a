"""The optimiser compiles once for each number of distinct rows, so these data sets share one."""

import numpy as np
import pytest

import playjax as pj

from truth.field_data import simulate
from truth.formulas import Fading


@pytest.fixture(scope="session")
def data():
    """The rows of the sample in tests/samples."""
    return simulate(fading=0.8)


@pytest.fixture(scope="session")
def other_data(data):
    """Simulates other truths, with as many distinct rows as `data` has."""
    rows = np.arange(len(data.drop_duplicates()))
    return lambda **truth: simulate(steps=rows % 10, total=400 + rows, **truth)


@pytest.fixture(scope="session")
def fit():
    defaults = {"temperature": 1, "maturity": 10, "starts": 2}
    return lambda data, free="fading", **options: pj.fit(Fading(), data, free, **defaults | options)


@pytest.fixture(scope="session")
def fitted(fit, data):
    return fit(data)
