"""Loading a model by its name, from a TOML file of parameters, or from a Python file."""

import json
import os
import re
from pathlib import Path
from typing import Any

from playjax.dp.array_parameters import Entry, list_text
from playjax.dp.model import Model, with_fields
from playjax.dp.parameters import declarations
from playjax.dp.settings import settings
from playjax.errors import InputError, unknown_name
from playjax.io import formats
from playjax.io.files import PathLike, read_toml
from playjax.models.examples import EXAMPLES
from playjax.models.play import PRESETS, PlayModel, paper_model
from playjax.user_code import run_file, wrap_user_errors

# Saved results name their model's class by these keys, so a key never changes.
FAMILIES: dict[str, type[Model]] = {"PlayModel": PlayModel}
FAMILIES |= {family.__name__: family for family in EXAMPLES.values()}

_MOST_BYTES = 10_000_000  # room for a few arrays of the greatest size
_EXAMPLE_LINES = 'model = "3a", s_p = 0.4, food = [1, 2.5] or "food[1]" = 2.5'


def load_model(source: PathLike, /, **settings: object) -> Model:
    """The model that a command would run.

    Args:
        source: A preset, a shipped example, a TOML file of parameters, or `"file.py:name"`.
        **settings: New values. They override a file's, and all are validated together.
    """
    model = _find_model(str(source), Path())
    if model is not None:
        return model.replace(**settings)
    path = _expand_path(str(source), Path())
    if path.suffix.lower() != ".toml" and not os.path.isfile(path):  # noqa: PTH113 (never raises)
        raise _unknown_model(source, "a .toml file or file.py:name")
    name, stored = read_parameter_file(path)
    if (model := _find_model(name, path.parent)) is None:
        raise _unknown_model(name, "file.py:name")
    kept = {key: value for key, value in stored.items() if Entry.read(key).name not in settings}
    return model.replace(**(kept | settings))


def _find_model(name: str, folder: Path) -> Model | None:
    """The model with this name. Its `preset` is a name that finds it again from anywhere."""
    key = name.strip().lower()
    if key in PRESETS:
        return paper_model(key)
    if key in EXAMPLES:
        return with_fields(EXAMPLES[key](), {"preset": key})  # type: ignore[call-arg]
    if found := re.fullmatch(r"(.*\.py)(?::([^:/\\]*))?", name.strip(), re.IGNORECASE):
        path, attribute = _expand_path(found[1], folder), found[2] or ""
        model = load_python_model(path, attribute)
        return with_fields(model, {"preset": f"{path.resolve()}:{attribute}"})
    return None


def _expand_path(name: str, folder: Path) -> Path:
    return folder / os.path.expanduser(name)  # noqa: PTH111 (pathlib's raises for an unknown user)


def _unknown_model(name: object, alternatives: str) -> InputError:
    return InputError(
        f"{unknown_name('model', name, [*PRESETS, *EXAMPLES])} Or give {alternatives}."
    )


def read_parameter_file(path: Path) -> tuple[str, dict[str, Any]]:
    """The name of the model that a file starts from, and its settings."""
    content = read_toml(path, _EXAMPLE_LINES, _MOST_BYTES)
    table = content.pop("parameters", {})
    if not isinstance(table, dict):
        raise InputError(f"In {path}, parameters should be a table. Head it with [parameters].")
    for name, value in content.items():
        if name in table:
            raise InputError(f"{path} sets {name} twice. Remove one of the two lines.")
        if isinstance(value, dict):
            raise InputError(f"{path} has a table [{name}]. Put settings under [parameters].")
    given = content | table
    if not given:
        raise InputError(f'{path} is empty. Give it a line such as model = "1".')
    formats.PARAMETER_FILE.pop_version(path, given)
    if "model" not in given:
        raise InputError(
            f'{path} names no model. Which is it for? Begin it with a line such as model = "1". '
            f"Choose from: {', '.join([*PRESETS, *EXAMPLES])}, or file.py:name."
        )
    return str(given.pop("model")), given


def parameter_file_text(model: Model) -> str:
    """A file that rebuilds a model which `load_model` gave."""
    declared = declarations(type(model))
    lines = [
        f"format = {formats.PARAMETER_FILE.version}",
        f"model = {json.dumps(model.preset, ensure_ascii=False)}",
        "",
        "[parameters]",
    ]
    for name, value in settings(model).items():
        shown = (
            json.dumps(value, ensure_ascii=False) if isinstance(value, str) else list_text(value)
        )
        key, meaning = (
            name if name.isascii() else f'"{name}"',
            " ".join(declared[name].meaning.split()),
        )
        lines.append(f"{f'{key} = {shown}':<19} # {meaning}".removesuffix("# ").rstrip())
    return "\n".join(lines) + "\n"


def load_python_model(path: Path, name: str) -> Model:
    """The model, model class or function without arguments that a file calls `name`."""
    contents = vars(run_file(path))
    if name not in contents:
        models = [key for key, value in contents.items() if _is_model(value)]
        if not models:
            raise InputError(f"{path} defines no model. Write a subclass of playjax.Model in it.")
        if not name:
            raise InputError(f"Name the model in {path}, as in {path}:{models[-1]}.")
        raise InputError(f"In {path}: {unknown_name('model', name, models)}")
    found = contents[name]
    if not isinstance(found, Model) and callable(found):
        with wrap_user_errors(f"{name}() in {path.name}"):
            found = found()
    if not isinstance(found, Model):
        raise InputError(
            f"{name} in {path} is a {type(found).__name__}. Name a playjax.Model instead."
        )
    return found


def _is_model(value: object) -> bool:
    is_class = isinstance(value, type) and issubclass(value, Model) and value is not Model
    return is_class or isinstance(value, Model)
