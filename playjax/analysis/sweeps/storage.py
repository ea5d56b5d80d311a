"""A sweep's result in a file."""

from playjax.io.formats import SWEEP
from playjax.io.sweep_file import HEADER, REASON, load_sweep, save_sweep
from playjax.io.sweep_file import sweep_destination as destination
from playjax.io.sweep_file import sweep_header as header_of
from playjax.io.sweep_file import sweep_table as tidy

FORMAT = SWEEP.version
__all__ = [
    "FORMAT",
    "HEADER",
    "REASON",
    "destination",
    "header_of",
    "load_sweep",
    "save_sweep",
    "tidy",
]
