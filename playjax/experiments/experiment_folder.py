"""An experiment's folder: its settings as JSON, and each finished life's tests as tidy rows."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from playjax.errors import InputError
from playjax.experiments.curriculum import STAGES
from playjax.experiments.finding import LABELS, Finding
from playjax.io.files import PathLike, read_versioned_json, staged_file
from playjax.io.table_reader import read_records
from playjax.io.table_writer import write_csv

FORMAT = 1
SETTINGS, TESTS = "settings.json", "tests.csv"

_PARTS = {"playjax_version", "design", "report", "baselines", "columns"}
_PARTS_OF_DESIGN = {"name", "quick", "seeds", "phases", "arms", "competence", "contrast", "also"}
_MOST_BYTES = 500_000_000
_REMEDY = "Restore it from a copy, or name another folder to start again."


def save_header(folder: Path, header: dict[str, Any]) -> None:
    """A line for each part of a part, which keeps long lists of numbers short."""

    def written(value: Any, depth: int) -> str:
        is_table = isinstance(value, dict)
        is_nested = isinstance(value, list) and value and isinstance(value[0], dict)
        if depth == 3 or not value or not (is_table or is_nested):
            return json.dumps(value, ensure_ascii=False)
        keys = [f"{json.dumps(key)}: " for key in value] if is_table else [""] * len(value)
        parts = zip(keys, value.values() if is_table else value, strict=True)
        lines = ",\n".join(f"{' ' * (depth + 1)}{k}{written(v, depth + 1)}" for k, v in parts)
        opening, closing = "{}" if is_table else "[]"
        return f"{opening}\n{lines}\n{' ' * depth}{closing}"

    with staged_file(folder / SETTINGS) as scratch:
        scratch.write_text(written(header, 0) + "\n", "utf-8")


def save_tests(folder: Path, tests: pd.DataFrame) -> None:
    with staged_file(folder / TESTS) as scratch:
        write_csv(tests, scratch)


def read_header(folder: Path) -> dict[str, Any]:
    path = folder / SETTINGS
    damaged = InputError(f"{path} is damaged, or is not an experiment's. {_REMEDY}")
    header = read_versioned_json(path, _MOST_BYTES, FORMAT, damaged)
    if not (set(header) >= _PARTS and set(header["design"] or ()) >= _PARTS_OF_DESIGN):
        raise damaged
    return header


def read_tests(folder: Path, header: dict[str, Any]) -> pd.DataFrame:
    """The rows of whole lives. A life whose last row is missing will be led again."""
    path, design = folder / TESTS, header["design"]
    if not path.exists():
        return pd.DataFrame()
    words = {"arm": design["arms"], "stage": ["", *STAGES]}
    wholes = [name for name in (*LABELS, "steps") if name not in words]
    tests = read_records(path, header["columns"], words, wholes, _REMEDY)
    endings = tests.groupby(["seed", "arm"])["is_last"].transform("sum")
    if not tests["seed"].isin(design["seeds"]).all() or (endings > 1).any():
        raise InputError(f"{path} has lives that its settings do not, or has one twice. {_REMEDY}")
    return tests[endings == 1]


def in_order(tests: pd.DataFrame, design: dict[str, Any]) -> pd.DataFrame:
    places = tests["arm"].map({arm: at for at, arm in enumerate(design["arms"])})
    order = tests.assign(place=places).sort_values(["place", "seed", "steps"]).index
    return tests.loc[order].reset_index(drop=True)


def require_same(folder: Path, stored: dict[str, Any], design: dict[str, Any]) -> None:
    if difference := next(_differences(stored, design, ""), None):
        raise InputError(
            f"The results in {folder} are from other settings: {difference}. Restore that to "
            "resume, or name another folder to start again."
        )


def require_same_worlds(folder: Path | None, stored: Any, baselines: Any) -> None:
    """Lives from before and after a change to a world must not be mixed. Rounding may differ."""
    before, now = pd.DataFrame(stored), pd.DataFrame(baselines)
    if before.shape != now.shape or not np.allclose(before, now, 1e-2, 1e-2, equal_nan=True):
        raise InputError(
            f"The world has changed since the results in {folder} were begun: its baselines' "
            "returns differ. Name another folder to start again."
        )


def is_finished(tests: pd.DataFrame, design: dict[str, Any]) -> bool:
    return len(tests) > 0 and tests["is_last"].sum() == len(design["arms"]) * len(design["seeds"])


def load_finding(folder: PathLike) -> Finding:
    """The finished experiment that was saved in a folder."""
    path = Path(folder).expanduser()
    header = read_header(path)
    tests = read_tests(path, header)
    if not is_finished(tests, header["design"]):
        raise InputError(f"The experiment in {path} is unfinished. Run it again to resume it.")
    return Finding(in_order(tests, header["design"]), header)


def findings_in(folder: Path, first: list[str]) -> dict[str, Finding]:
    """The finished experiments in a folder's folders, by name, with those in `first` leading."""
    found = {}
    for path in sorted(folder.glob(f"*/{SETTINGS}")):
        header = read_header(path.parent)
        if is_finished(read_tests(path.parent, header), header["design"]):
            found[path.parent.name] = load_finding(path.parent)
    if not found:
        raise InputError(
            f"{folder} has no folder with a finished experiment in it. Make one, as with "
            f"`playjax experiment drill --out {folder / 'drill'}`."
        )
    return {name: found[name] for name in first if name in found} | found


def _differences(before: Any, now: Any, name: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in {**now, **before}:
            inner = key if name in ("", "settings") else f"{name}.{key}"
            yield from _differences(before.get(key, "unset"), now.get(key, "unset"), inner)
    elif name == "phases" and len(before) == len(now):
        for at, pair in enumerate(zip(before, now, strict=True), start=1):
            yield from _differences(*pair, f"phase {at}")
    elif name == "behaviour":
        pairs = zip(before, now, strict=False)
        if len(before) != len(now) or not all(math.isclose(*p, rel_tol=1e-5) for p in pairs):
            yield "its world behaved differently"
    elif before != now:
        yield "its phases differ" if name == "phases" else f"its {name} is {before}, not {now}"
