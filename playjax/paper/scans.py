"""The paper's one-at-a-time scans, under the presets and under two other readings of Table 1."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from playjax.analysis.sweeps.design import ONE_AT_A_TIME
from playjax.analysis.sweeps.ranges import Range
from playjax.analysis.sweeps.sweep import sweep
from playjax.analysis.thresholds import USUAL_SHARE, Curves, bisected, curves_of
from playjax.dp import Model
from playjax.models.play import SCAN_RANGES
from playjax.paper.table1 import TABLE_1, Printed

SIZES = ("X", "A", "T")
WIDE_OMEGA = {"omega_0": 0, "omega_A": 1}
PRINTED_START = {"x_start": 50}

_VALUES, _QUICK_VALUES = 41, 5
_SIZE_VALUES = {"X": 10, "A": 13, "T": 13}
_QUOTED = ("m_f", "m_p", "y_z", "x_start")  # the report gives these crossings, however quick it is


class Scan(NamedTuple):
    """One model's sweep, and its lifetime play at those points and where crossings were sought."""

    result: xr.Dataset
    play: Curves


def probe(model: Model, printed: Mapping[str, Printed]) -> Curves:
    """Lifetime play at the probes alone."""
    return play_at(model, {name: list(entry.probes) for name, entry in printed.items()})


def scan(model: Model, printed: Mapping[str, Printed], quick: bool) -> Scan:
    spans = {name: Range(*SCAN_RANGES[name]) for name in printed}
    result = _sweep(model, {name: _values(model, name, spans[name], quick) for name in spans})
    # Each new size needs compiling, so a size's crossing is left between its two values.
    sought = {k: spans[k] for k in (_QUOTED if quick else spans) if k not in SIZES}
    play = bisected(
        curves_of(result, "play"), sought, USUAL_SHARE, lambda more: play_at(model, more)
    )
    return Scan(result, play)


def _values(model: Model, name: str, span: Range, quick: bool) -> np.ndarray:
    """Even steps, the default, and every model's probes, so that all models share their sizes."""
    count = (
        (2 if quick else _SIZE_VALUES[name])
        if name in SIZES
        else _QUICK_VALUES
        if quick
        else _VALUES
    )
    probes = [at for column in TABLE_1.values() if name in column for at in column[name].probes]
    return np.unique([*span.spaced(count), *probes, getattr(model, name)])


def play_at(model: Model, values: Mapping[str, Any]) -> Curves:
    return curves_of(_sweep(model, values), "play")


def _sweep(model: Model, values: Mapping[str, Any]) -> xr.Dataset:
    """Always with the same outputs, since others would compile every size again."""
    return sweep(model, values, design=ONE_AT_A_TIME, progress=False)
