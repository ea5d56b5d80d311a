"""TOML files that name a model and set its parameters."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from playjax.dp.model import Model
from playjax.dp.parameters import declarations
from playjax.dp.settings import settings
from playjax.errors import InputError, check_format, show_number
from playjax.files import read_text

FORMAT = 1
MOST_BYTES = 1_000_000


def read_parameter_file(path: Path) -> tuple[str | None, dict[str, Any]]:
    """The name of the model that a file starts from, if it gives one, and its settings."""
    text = read_text(path, MOST_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    try:
        content = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}{_quote_line(text, error)}. Write one setting on "
            'each line, such as model = "3a" or s_p = 0.4.'
        ) from None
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
        raise InputError(f'{path} is empty. Give it a line such as model = "1" or s_p = 0.4.')
    version = str(given.pop("format", FORMAT))
    check_format(path, int(version) if version.isdecimal() else version, FORMAT)
    name = given.pop("model", None)
    return None if name is None else str(name), given


def parameter_file_text(model: Model) -> str:
    """A file that rebuilds a model which `load_model` gave."""
    declared = declarations(type(model))
    lines = [
        f"format = {FORMAT}",
        f"model = {json.dumps(model.preset, ensure_ascii=False)}",
        "",
        "[parameters]",
    ]
    for name, value in settings(model).items():
        shown = (
            json.dumps(value, ensure_ascii=False) if isinstance(value, str) else show_number(value)
        )
        key, meaning = (
            name if name.isascii() else f'"{name}"',
            " ".join(declared[name].meaning.split()),
        )
        lines.append(f"{f'{key} = {shown}':<19} # {meaning}".removesuffix("# ").rstrip())
    return "\n".join(lines) + "\n"


def _quote_line(text: str, error: Exception) -> str:
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    return f", in {line.strip()[:60]!r}"
