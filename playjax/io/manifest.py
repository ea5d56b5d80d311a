"""A folder's manifest: which files playjax wrote there, for which command, and their digests.

`.playjax.json`, format 1, has `format`, `playjax_version` and `files`. For each name, `files` gives
the `command` and the `digests` of the last two versions: the first 16 hexadecimal digits of the
SHA-256, with CRLF read as LF. For `tests.csv` and `stretches.csv` there is a digest for each life,
of its values to 12 digits.

A folder without a manifest is recognised by its `summary.json`, and its other files by having been
written in the same few minutes. Its budgets and TOML files must also begin as playjax's do.
"""

import contextlib
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from playjax.errors import InputError
from playjax.io.files import require_readable, staged, write_json
from playjax.io.formats import MANIFEST

MANIFEST_FILE = ".playjax.json"
SUMMARY_FILE = "summary.json"

# A folder without a manifest is known by a text that only one command writes in one file.
_SUMMARY_KEYS = {
    "run": "lifetime",
    "grad": "gradient",
    "sensitivity": "indices",
    "fit": "log_likelihood",
    "learn": "real_harm",
    "experiment": "verdict",
    "bridge": "schedules",
    "reproduce": "table_1",
}
_MARKS = {
    command: (SUMMARY_FILE, rf'(?s)(?=.*\n  "playjax_version":).*\n  "{key}":')
    for command, key in _SUMMARY_KEYS.items()
} | {"findings": ("findings.md", r"# Findings\s+`playjax findings` writes")}
# A copy of a folder has new times throughout, so names that people also use need a mark too.
_OPENINGS = {
    "budget.csv": b"t,",
    "conditional_budget.csv": b"t,",
    "parameters.toml": b"format = 1",
    "configuration.toml": b"format = 1",
}
# In seconds: how long before and after that file a command wrote its others, and a copy's jitter.
_EARLIEST, _LATEST, _JITTER = 10, 600, 1


class Manifest:
    """As one command sees it. Use it only while the folder is claimed, unless only to read.

    Attributes:
        files: By name, the `command` that wrote it and the `digests` that it may have.
    """

    def __init__(self, folder: Path, command: str) -> None:
        self.folder, self.command, self.path = folder, command, folder / MANIFEST_FILE
        self.files: dict[str, dict[str, Any]] = {}
        if self.path.exists():
            with MANIFEST.reading(self.path):
                self.files = {
                    name: {"command": entry["command"], "digests": [*entry["digests"]]}
                    for name, entry in MANIFEST.read_json(self.path)["files"].items()
                }

    def digests(self, name: str) -> list[str] | None:
        """`None` if there is no record of the file."""
        return self.files[name]["digests"] if name in self.files else None

    def adopt_unrecorded(self, names: Sequence[str]) -> None:
        """Recognise what this command wrote before there were manifests, by when it was written.

        Args:
            names: All of its files, ending with the one that it wrote last.
        """
        marked, mark = _MARKS.get(self.command, ("", ""))
        paths = {name: path for name in names if (path := self.folder / name).is_file()}
        if marked in self.files or marked not in paths:
            return
        require_readable(paths[marked])
        if not re.match(mark, paths[marked].read_text("utf-8", "replace")):
            return
        times = {name: path.stat().st_mtime for name, path in paths.items()}
        began, latest = times[marked], times[marked] + _LATEST
        ended = max(began, min(times.get(names[-1], latest), latest))
        for name, time in times.items():
            if began - _EARLIEST <= time <= ended + _JITTER and name not in self.files:
                require_readable(paths[name])
                if (content := paths[name].read_bytes()).startswith(_OPENINGS.get(name, b"")):
                    self.files[name] = {"command": self.command, "digests": [digest(content)]}

    def require_replaceable(self, names: Sequence[str]) -> None:
        """Raise unless each file is absent, or is as this command left it."""
        faults: dict[str, list[str]] = {}
        for name in (name for name in names if (self.folder / name).exists()):
            if (entry := self.files.get(name)) is None:
                fault = "which playjax has no record of writing"
            elif entry["command"] != self.command:
                fault = f"from `playjax {entry['command']}`"
            elif file_digest(self.folder / name) not in entry["digests"]:
                fault = "changed since playjax wrote there"
            else:
                continue
            faults.setdefault(fault, []).append(name)
        if faults:
            held = "; and ".join(f"{', '.join(each)}, {fault}" for fault, each in faults.items())
            raise InputError(
                f"The folder {self.folder} holds {held}. So that nothing is lost, name another "
                "folder with --out, or move or delete what is in the way."
            )

    @contextlib.contextmanager
    def staged(
        self, names: Sequence[str], digests: Mapping[str, list[str]] | None = None
    ) -> Iterator[Path]:
        """`files.staged`, with a record of what is written.

        The manifest moves into place first and also knows the files that are being replaced, so a
        kill between the moves leaves nothing unrecognised.

        Args:
            digests: By name, those to record in place of the digest of the file's bytes.
        """
        with staged(self.folder, [MANIFEST_FILE, *names]) as scratch:
            yield scratch
            files = dict(self.files)
            for name in names:
                versions = [path for path in (scratch / name, self.folder / name) if path.exists()]
                known = (digests or {}).get(name) or [*dict.fromkeys(map(file_digest, versions))]
                files[name] = {"command": self.command, "digests": known}
            write_json(MANIFEST.header({"files": files}), scratch / MANIFEST_FILE)
        self.files = files


def file_digest(path: Path) -> str:
    require_readable(path)
    return digest(path.read_bytes())


def digest(content: bytes) -> str:
    """The same with either kind of line end, since Git converts them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]
