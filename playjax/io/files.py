"""Reading text as people save it, and writing files whole or not at all."""

import contextlib
import json
import math
import os
import re
import tempfile
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from playjax.errors import InputError

PathLike = str | os.PathLike[str]

_MOST_TOML_BYTES = 1_000_000

# The encodings that are read, and which is preferred when several fit.
_ENCODINGS = {"utf_8": 0, "cp1252": 1, "utf_16": 2, "utf_16_le": 2, "utf_16_be": 2}


def read_text(path: Path, most_bytes: int) -> str:
    return decode_text(read_bytes(path, most_bytes), path)


def read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(most_bytes + 1)
    except OSError as error:
        raise unreadable(path, error) from None
    if len(raw) > most_bytes:
        raise InputError(f"{path} is over the limit of {most_bytes:,} bytes. Is it the right file?")
    return raw


def decode_text(raw: bytes, path: Path) -> str:
    """A file's text, with plain line ends and no byte order mark."""
    from charset_normalizer import from_bytes

    def rank(match: Any) -> tuple[bool, bool, int]:
        """A misreading of UTF-16 has no line ends, or else is full of NULs."""
        start = raw[:10_000].decode(match.encoding, "ignore")
        return not re.search("[\r\n]", start), "\0" in start, _ENCODINGS[match.encoding]

    # Its own measure of fit is for prose, and rejects rows of numbers or a banner of #.
    matches = from_bytes(
        raw, threshold=math.inf, cp_isolation=list(_ENCODINGS), preemptive_behaviour=False
    )
    if not matches or "\0" in (text := str(min(matches, key=rank)))[:3]:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Check that it is the right "
            "file, and save it as UTF-8."
        )
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path, example: str) -> dict[str, Any]:
    """A file's content. `example` shows a line or two of it, for when it cannot be read."""
    text = read_text(path, _MOST_TOML_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}{_quote_line(text, error)}. Write one setting on "
            f"each line, such as {example}."
        ) from None


@contextlib.contextmanager
def staged(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    """A scratch folder in which to write `names`. They move into `folder` if all goes well.

    An unwritable folder is refused on entry. A failure leaves it as it was.
    """
    names = list(names)
    missing = [part for part in (folder, *folder.parents) if not os.path.lexists(part)]
    try:
        for name in names:
            if (folder / name).is_dir():
                raise IsADirectoryError(None, f"{name} is a folder")
        if folder.is_file():
            raise NotADirectoryError(None, "it is a file")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".playjax-", dir=folder) as scratch:
            yield Path(scratch)
            for name in names:
                (Path(scratch) / name).replace(folder / name)
        missing.clear()
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {_reason(error)}. Choose a folder that you can write in."
        ) from None
    finally:
        for part in missing:
            with contextlib.suppress(OSError):
                part.rmdir()


@contextlib.contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """`staged` for one file: the scratch path to write instead of `path`."""
    with staged(path.parent, [path.name]) as scratch:
        yield scratch / path.name


def output_folder(out: PathLike | None) -> Path | None:
    """The folder that `out=` or `--out` names, if either was given."""
    if out is not None and not str(out).strip():
        raise InputError("out= or --out is empty. Name a folder, such as results.")
    return None if out is None else Path(out).expanduser()


def require_writable(*paths: Path) -> None:
    """Raise now what `staged_file` would raise later, and leave nothing behind."""
    for path in paths:
        with contextlib.suppress(_DryRun), staged_file(path) as scratch:
            scratch.touch()
            raise _DryRun


class _DryRun(Exception):
    """Unwinds a staged write without moving anything into place."""


def write_json(content: Any, path: Path) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", "utf-8")


def require_readable(path: Path) -> None:
    try:
        path.open("rb").close()
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {_reason(error)}. Check the path.")


def _reason(error: OSError) -> str:
    text = error.strerror or str(error)
    return text[:1].lower() + text[1:]


def _quote_line(text: str, error: Exception) -> str:
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    return f", in {line.strip()[:60]!r}"
