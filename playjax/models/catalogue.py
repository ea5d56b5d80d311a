"""Finding a model by name or by file."""

import os
import warnings
from pathlib import Path

from playjax.dp import Model
from playjax.errors import InputError, unknown_name
from playjax.files import PathLike
from playjax.models.parameter_file import read_parameter_file
from playjax.models.play import PRESETS, PlayModel, paper_model

# Saved results name their model's class by these keys, so a key never changes.
FAMILIES: dict[str, type[Model]] = {"PlayModel": PlayModel}


def load_model(source: PathLike, /, **settings: object) -> Model:
    """The model that a command would run: a preset's name, or a TOML file of parameters.

    `settings` override the file's, and all are validated together.
    """
    name = str(source)
    if name.strip().lower() in PRESETS:
        return paper_model(name, **settings)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if path.suffix.lower() != ".toml" and not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{unknown_name('model', name, PRESETS)} Or give a .toml file.")
    preset, stored = read_parameter_file(path)
    model = paper_model("1" if preset is None else preset, **(stored | settings))
    if preset is None:
        warnings.warn(
            f'{path} names no model, so it starts from Model 1. Add model = "1" to say so.',
            stacklevel=2,
        )
    return model
