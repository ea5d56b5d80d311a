"""Finding a model by name or by file."""

import os
import re
import warnings
from pathlib import Path

from playjax.dp import Model
from playjax.dp.model import with_fields
from playjax.errors import InputError, unknown_name
from playjax.files import PathLike
from playjax.models.examples import EXAMPLES
from playjax.models.parameter_file import read_parameter_file
from playjax.models.play import PRESETS, PlayModel, paper_model
from playjax.models.python_file import load_python_model

# Saved results name their model's class by these keys, so a key never changes.
FAMILIES: dict[str, type[Model]] = {"PlayModel": PlayModel}
FAMILIES |= {family.__name__: family for family in EXAMPLES.values()}


def load_model(source: PathLike, /, **settings: object) -> Model:
    """The model that a command would run.

    Args:
        source: A preset, a shipped example, a TOML file of parameters, or `"file.py:name"`.
        **settings: New values. They override a file's, and all are validated together.
    """
    model = _named(str(source), Path())
    if model is not None:
        return model.replace(**settings)
    path = _path(str(source), Path())
    if path.suffix.lower() != ".toml" and not os.path.isfile(path):  # noqa: PTH113 (never raises)
        raise _unknown(source, "a .toml file or file.py:name")
    name, stored = read_parameter_file(path)
    model = _named("1" if name is None else name, path.parent)
    if model is None:
        raise _unknown(name, "file.py:name")
    model = model.replace(**(stored | settings))
    if name is None:
        warnings.warn(
            f'{path} names no model, so it starts from Model 1. Add model = "1" to say so.',
            stacklevel=2,
        )
    return model


def _named(name: str, folder: Path) -> Model | None:
    """The model with this name. Its `preset` is a name that finds it again from anywhere."""
    key = name.strip().lower()
    if key in PRESETS:
        return paper_model(key)
    if key in EXAMPLES:
        return with_fields(EXAMPLES[key](), {"preset": key})  # type: ignore[call-arg]
    if found := re.fullmatch(r"(.*\.py)(?::([^:/\\]*))?", name.strip(), re.IGNORECASE):
        path, attribute = _path(found[1], folder), found[2] or ""
        model = load_python_model(path, attribute)
        return with_fields(model, {"preset": f"{path.resolve()}:{attribute}"})
    return None


def _path(name: str, folder: Path) -> Path:
    return folder / os.path.expanduser(name)  # noqa: PTH111 (pathlib's raises for an unknown user)


def _unknown(name: object, alternatives: str) -> InputError:
    return InputError(
        f"{unknown_name('model', name, [*PRESETS, *EXAMPLES])} Or give {alternatives}."
    )
