"""Every format that playjax writes, with its version, and the one check of that version."""

import contextlib
import dataclasses
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from playjax._version import __version__
from playjax.errors import InputError
from playjax.io.files import read_text, require_readable
from playjax.io.inputs import forget_input

Header = dict[str, Any]

MOST_RECORD_BYTES = 500_000_000
_START_AGAIN = "Restore it from a copy, or name another folder to start again."


@dataclasses.dataclass(frozen=True)
class Format:
    """A kind of stored file. Raise its version whenever an older playjax would misread it.

    Attributes:
        content: What such a file is, as in "a saved run".
        remedy: What to do about one that cannot be read.
    """

    version: int
    content: str
    remedy: str = ""

    def header(self, content: Mapping[str, Any]) -> Header:
        """`content` after the versions of the format and of playjax."""
        return {"format": self.version, "playjax_version": __version__, **content}

    def footer(self, playjax_version: str = __version__) -> Header:
        """The same versions, to end a summary."""
        return {"playjax_version": playjax_version, "format": self.version}

    def check(self, source: object, header: Mapping[str, Any]) -> None:
        """Raise unless this release can read the version in `header`."""
        found = header["format"]
        if isinstance(found, bool) or not isinstance(found, int) or found < 1:
            raise InputError(
                f"{source} gives its format as {found!r}. It should be {self.version}."
            )
        if found > self.version:
            raise InputError(
                f"{source} has format {found}, and this playjax reads up to format "
                f"{self.version}. Upgrade playjax."
            )

    def pop_version(self, source: object, settings: dict[str, Any]) -> int:
        """`check` for a file that people write, whose `format` is optional and is taken out."""
        found = str(settings.pop("format", self.version))
        self.check(source, {"format": int(found) if found.isdecimal() else found})
        return int(found)

    @contextlib.contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """Parse a file. A damaged one can fail in any way, and each gives the same message."""
        require_readable(path)
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            raise self.damaged_error(path) from error

    def damaged_error(self, path: Path, cause: str = "") -> InputError:
        why = f" ({cause})" if cause else ""
        return InputError(f"{path} is damaged, or is not {self.content}{why}. {self.remedy}")

    def read_json(self, path: Path) -> Header:
        with self.reading(path):
            header = json.loads(read_text(path, MOST_RECORD_BYTES))
            forget_input(path)
            self.check(path, header)
        return header


# Each of these is read back, and has a sample in tests/samples that is never rewritten.
RUN = Format(2, "a saved run", "Give a file that Life.save or playjax run --out wrote.")
PARAMETER_FILE = Format(1, "a parameter file")
SWEEP = Format(
    1,
    "a sweep saved as NetCDF",
    "Give a .nc file from save_sweep or playjax sweep; pandas.read_csv reads a table.",
)
SWEEP_CHECKPOINT = Format(2, "a sweep's checkpoint", "Delete it, or name another.")
WORTH = Format(1, "an activity's worth", "Give a file from Worth.save or playjax worth --out.")
STATIONARY = Format(
    1, "a stationary policy", "Give a file from Stationary.save or playjax stationary --out."
)
EQUILIBRIUM = Format(
    1, "an equilibrium", "Give a file from Equilibrium.save or playjax equilibrium --out."
)
FIT = Format(2, "a fit", "Give a file from Fit.save or playjax fit --out.")
POSTERIOR = Format(
    1, "a posterior", "Give a file from Posterior.save or playjax fit --bayes --out."
)
POSTERIOR_CHECKPOINT = Format(1, "a posterior's checkpoint", "Delete it, or name another.")
LEARNING_CONFIGURATION = Format(2, "a learning configuration")
LEARNING_CHECKPOINT = Format(
    2, "a learner's checkpoint", "Restore it from a copy, or delete it to train again."
)
EXPERIMENT_FOLDER = Format(2, "an experiment's settings", _START_AGAIN)
BRIDGE_FOLDER = Format(2, "the bridge's settings", _START_AGAIN)
MANIFEST = Format(1, "playjax's list of the files that it wrote", "Delete it.")

# These are only written, for other programs.
GRADIENT_SUMMARY = Format(1, "a gradient's summary")
SENSITIVITY_SUMMARY = Format(1, "a sensitivity analysis's summary")
OBSERVATIONS_SUMMARY = Format(1, "a summary of field data")
REPRODUCTION_SUMMARY = Format(1, "the reproduction's summary")
ANSWERS_SUMMARY = Format(1, "the summary of the answers for the paper's models")
TRAINING_SUMMARY = Format(1, "a training run's summary")


def stored_versions(header: Header) -> Header:
    """A footer for the summary of a folder, which may be older than this release."""
    return {name: header[name] for name in ("playjax_version", "format")}


def nan_to_none(value: Any) -> Any:
    """Nested plain values, with `None` for each number that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: nan_to_none(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [nan_to_none(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
