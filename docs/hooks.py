"""The pages that MkDocs makes and that are not kept: the first, and the two of reference."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import playjax as pj

README = Path(__file__).parents[1] / "README.md"


def on_files(files: Files, config: Any) -> Files:
    pages = {
        "index.md": README.read_text("utf-8").replace("](docs/", "]("),
        "api.md": _functions_and_classes(),
        "commands.md": _commands(),
    }
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def _functions_and_classes() -> str:
    options = "\n    options: {show_root_heading: true, show_root_full_path: false}"
    entries = (f"::: {pj._MODULE_OF[name]}.{name}{options}" for name in pj.__all__)
    return "\n\n".join(["# Functions and classes", "Each is an attribute of `playjax`.", *entries])


def _commands() -> str:
    words = "-m", "typer", "playjax.cli", "utils", "docs", "--name", "playjax"
    return subprocess.check_output([sys.executable, "-X", "utf8", *words], encoding="utf-8")
