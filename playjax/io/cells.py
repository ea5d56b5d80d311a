"""The text of one cell."""

import re
import unicodedata

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—", "."}
_UNSEEN = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]"
)  # some steer a terminal


def tidied(cell: str) -> str:
    if cell.isascii() and cell.isprintable() and " " not in cell:
        return cell
    return " ".join(unicodedata.normalize("NFC", _UNSEEN.sub("", cell)).split())


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING
