"""What MkDocs makes and is not kept: the first page, the commands, and the reference's entries."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import playjax as pj

README = Path(__file__).parents[1] / "README.md"

_ENTRY = """
[](){{#{name}}}

::: {module}.{name}
    options: {{show_root_heading: true, show_root_full_path: false}}
"""


def on_files(files: Files, config: Any) -> Files:
    pages = {
        "index.md": README.read_text("utf-8").replace("](docs/", "]("),
        "commands.md": _commands(),
    }
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """`::: pj.run` becomes that docstring, under an anchor that outlives a move of its module."""

    def entry(found: re.Match[str]) -> str:
        return _ENTRY.format(name=found[1], module=pj._MODULE_OF[found[1]])

    return re.sub(r"(?m)^::: pj\.(\w+)$", entry, markdown)


def _commands() -> str:
    words = "-m", "typer", "playjax.cli", "utils", "docs", "--name", "playjax"
    return subprocess.check_output([sys.executable, "-X", "utf8", *words], encoding="utf-8")
