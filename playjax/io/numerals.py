"""Numbers as spreadsheets write them, in either convention for decimals."""

import math
import re

from playjax.errors import InputError

_OTHER_MARK = {".": ",", ",": "."}
_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_SIMPLE = re.compile(r"[0-9]{1,20}(\.[0-9]*)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<group>[.,' ’])\d{3}((?P=group)\d{3})*([.,]\d*)?")


def looks_numeric(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell := _bare(cell)) or _GROUPED.fullmatch(cell))


def decimal_mark(cell: str) -> str | None:
    """The mark that this cell shows to be the decimal one, if it leaves no doubt."""
    cell = _bare(cell)
    plain, grouped = _PLAIN.fullmatch(cell), _GROUPED.fullmatch(cell)
    if bool(plain) == bool(grouped):
        return None
    if grouped and grouped["group"] in _OTHER_MARK:
        return _OTHER_MARK[grouped["group"]]
    return next((mark for mark in _OTHER_MARK if mark in cell), None)


def read_numeral(cell: str, mark: str | None) -> float:
    """A cell's number. `mark` settles one such as 1,234; a percentage is divided by 100."""
    if mark == "." and _SIMPLE.fullmatch(cell):
        return float(cell)
    text = _bare(cell)
    if not looks_numeric(cell):
        raise InputError(f"{cell[:60]!r} is not a number. Mend it, or write NA if it is missing.")
    if mark is None and decimal_mark(cell) is None and re.search("[.,]", text):
        raise InputError(
            f"The mark in {cell!r} could set off decimals or thousands. Give the decimal mark "
            "with --decimal."
        )
    mark = decimal_mark(cell) or mark or "."
    try:
        number = float(re.sub(f"[{_OTHER_MARK[mark]}' ’]", "", text).replace(mark, "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{cell[:60]!r} is not a finite number. Mend it.")
    return number / 100 if cell.endswith("%") else number


def numeral(number: float) -> str:
    """A number as text that reads the same under either convention: 1.125 as 1.1250."""
    return re.sub(r"(\.\d{3})$", r"\g<1>0", str(number))


def _bare(cell: str) -> str:
    return cell.removesuffix("%").strip().replace("−", "-")
