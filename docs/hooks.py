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
    options: {{show_root_heading: true, show_root_full_path: false, members: {members}}}
"""
# The other methods of these classes are the engine's or the trainer's, and not promised to users.
_MEMBERS = {
    **dict.fromkeys(["SplitTies", "Priority", "Smooth", "State", "Cue"], ""),
    **dict.fromkeys(["Protocol", "Experiment", "Contrast", "Phase"], ""),
    "Axis": "at, of",
    "Action": "over",
    "Event": "always, maybe, one_of, to, markov, normal",
    "PlayModel": "scan_ranges",
    "Learner": "start, act",
}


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
        name = found[1]
        members = f"[{_MEMBERS[name]}]" if name in _MEMBERS else "null"
        return _ENTRY.format(name=name, module=pj._MODULE_OF[name], members=members)

    return re.sub(r"(?m)^::: pj\.(\w+)$", entry, markdown)


def _commands() -> str:
    words = "-m", "typer", "playjax.cli", "utils", "docs", "--name", "playjax"
    return subprocess.check_output([sys.executable, "-X", "utf8", *words], encoding="utf-8")
