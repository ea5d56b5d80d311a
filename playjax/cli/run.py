"""`playjax run`."""

import contextlib
import warnings
from typing import Annotated

import typer

from playjax.cli import cache, options
from playjax.io.files import staged


def run(
    model: options.ModelName,
    settings: options.Settings = None,
    temperature: options.Temperature = None,
    priority: options.Priority = None,
    tolerance: options.Tolerance = None,
    dtype: options.Precision = "float64",
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Write the figure, tables and result here.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Solve a model and follow a cohort: its policy, activity budget and figure."""
    chosen = options.model_from(model, settings)
    rule = options.choice_rule(temperature, priority, tolerance)
    folder = options.folder_from(out)

    from playjax.analysis import run as running
    from playjax.cli.outputs import FILE_NAMES, write_outputs
    from playjax.cli.policy_text import policy_text
    from playjax.dp.precision import CAVEAT

    warnings.filterwarnings("ignore", CAVEAT)  # the notices give it
    cache.use_compilation_cache()
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(staged(folder, FILE_NAMES)) if folder else None
        life = running.run(chosen, rule, dtype=dtype)
        if scratch:
            write_outputs(life, scratch)

    options.show(life, as_json, out, FILE_NAMES, more=lambda: policy_text(life))
