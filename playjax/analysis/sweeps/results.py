"""Gathering a sweep's chunks, and labelling them."""

import json

import numpy as np
import xarray as xr

from playjax.analysis.record import provenance
from playjax.analysis.sweeps.design import ONE_AT_A_TIME, Design
from playjax.analysis.sweeps.groups import InvalidPoints
from playjax.analysis.sweeps.jobs import Chunk
from playjax.analysis.sweeps.outputs import Output
from playjax.analysis.sweeps.sweep_checkpoint import SweepCheckpoint
from playjax.dp import Model
from playjax.dp.choice import ChoiceRule
from playjax.dp.memory import host_memory, require_bytes
from playjax.dp.model import title_without
from playjax.dp.parameters import declarations
from playjax.errors import InputError
from playjax.io import formats
from playjax.io.sweep_file import HEADER, POINT, REASON, VARIED


class SweepResults:
    """A row of outputs for each point. One by age has a column for each age of any point."""

    def __init__(self, design: Design, outputs: tuple[Output, ...], ages: int) -> None:
        self.design, self.outputs, self.ages = design, outputs, ages
        self.edges = np.cumsum([0, *(ages if output.has_ages else 1 for output in outputs)])
        names = [*design.values, *(o.name for o in outputs), POINT, VARIED, REASON, "t"]
        for name in (name for name in names if names.count(name) > 1):
            raise InputError(f"A sweep would have two columns called {name}. Rename the model's.")
        require_memory_for_sweep(design.count, len(design.values), int(self.edges[-1]))
        self.table = np.full((design.count, self.edges[-1]), np.nan)
        self.done = np.zeros(design.count, bool)
        self.checkpoint: SweepCheckpoint | None = None

    def restore(self, points: np.ndarray, table: np.ndarray) -> None:
        self.table[points], self.done[points] = table, True

    def add(self, chunk: Chunk) -> None:
        points, ages = (
            chunk.solver.group.points[chunk.indices[chunk.valid]],
            chunk.solver.plan.horizon,
        )
        widths = [ages if output.has_ages else 1 for output in self.outputs]
        columns = np.hstack([e + np.arange(n) for e, n in zip(self.edges, widths, strict=False)])
        self.table[np.ix_(points, columns)] = chunk.table[chunk.valid] + 0.0  # no -0.0
        if self.checkpoint:
            self.checkpoint.add(points, self.table[points])

    def to_dataset(
        self,
        model: Model,
        rule: ChoiceRule,
        dtype: np.dtype,
        actions: list[str],
        invalid: InvalidPoints,
    ) -> xr.Dataset:
        design, coordinates = self.design, self.design.coordinates(model)
        for name in design.values:
            coordinates[name].attrs["long_name"] = declarations(type(model))[name].meaning or name
        variables = {}
        for output, first, last in zip(self.outputs, self.edges, self.edges[1:], strict=False):
            columns = self.table[:, first:last].reshape(*design.shape, -1)
            if output.has_ages:
                variables[output.name] = ((*design.dimensions, "t"), columns)
                coordinates["t"] = xr.Variable("t", np.arange(self.ages))
            else:
                variables[output.name] = (design.dimensions, columns[..., 0])
        if invalid.skip:
            reasons = np.full(design.count, "", object)
            reasons[list(invalid.reasons)] = list(invalid.reasons.values())
            variables[REASON] = (design.dimensions, reasons.reshape(design.shape))
        title = title_without(model, () if design.kind == ONE_AT_A_TIME else design.values)
        header = provenance(model, rule, formats.SWEEP, dtype=dtype) | {
            "design": design.kind,
            "varied": list(design.values),
            "title": f"{title}: {rule}",
            "actions": actions,
            "focus": model.focus,
            "outputs": {output.name: list(output) for output in self.outputs},
        }
        return xr.Dataset(variables, coordinates, {HEADER: json.dumps(header)})


def require_memory_for_sweep(count: int, parameters: int, width: int) -> None:
    """Allow for the result, its copies on the way to a file, and each point's bookkeeping."""
    needed = 8.0 * min(count, 10**300) * (3 * width + 4 * parameters + 8)
    job = f"The result of a sweep over {count:,} points"
    require_bytes(needed, job, "Ask for fewer points or outputs.", host_memory())
