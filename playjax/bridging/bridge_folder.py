"""A crossing's folder: its settings as JSON, and each finished life's stretches as tidy rows."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from playjax.bridging.bridge_result import Bridge
from playjax.bridging.ecology import ACTIVITIES, has_starved
from playjax.bridging.lives import COLUMNS, MEASURING
from playjax.bridging.planning import SCHEDULES
from playjax.bridging.settings import FIELDS, ecology_of, own_settings
from playjax.errors import InputError
from playjax.io.files import PathLike, read_versioned_json, staged_file
from playjax.io.table_reader import read_records
from playjax.io.table_writer import write_csv

FORMAT = 1
SETTINGS, STRETCHES = "bridge.json", "stretches.csv"

_MOST_BYTES = 500_000_000
_REMEDY = "Restore it from a copy, or name another folder to start again."


def lives_of(design: dict[str, Any]) -> list[tuple[str, int]]:
    """Every life's schedule and seed, in order. The seeds that measure are not used again."""
    first, measured, fresh = (design["settings"][name] for name in ("seed", "measured", "seeds"))
    seeds = range(first, first + measured + fresh)
    return [(MEASURING, seed) for seed in seeds[:measured]] + [
        (name, seed) for name in SCHEDULES for seed in seeds[measured:]
    ]


def table_of(rows: list[tuple], design: dict[str, Any]) -> pd.DataFrame:
    places = {life: at for at, life in enumerate(lives_of(design))}
    ordered = sorted(rows, key=lambda row: (places[row[:2]], row[2]))
    return pd.DataFrame(ordered, columns=COLUMNS)


def save(folder: Path, header: dict[str, Any], rows: list[tuple]) -> None:
    with staged_file(folder / SETTINGS) as scratch:
        scratch.write_text(json.dumps(header, indent=1) + "\n", "utf-8")
    with staged_file(folder / STRETCHES) as scratch:
        write_csv(table_of(rows, header["design"]), scratch)


def read_header(folder: Path) -> dict[str, Any]:
    path = folder / SETTINGS
    damaged = InputError(f"{path} is damaged, or is not the bridge's. {_REMEDY}")
    header = read_versioned_json(path, _MOST_BYTES, FORMAT, damaged)
    if "playjax_version" not in header:
        raise damaged
    try:
        design = header["design"]
        design["quick"] = bool(design["quick"])
        design["settings"] = own_settings({name: design["settings"][name] for name in FIELDS})
    except InputError as error:
        raise InputError(f"In {path}, {error} {_REMEDY}") from error
    except (LookupError, TypeError) as error:
        raise damaged from error
    return header


def read_rows(folder: Path, design: dict[str, Any]) -> list[tuple]:
    """Those of whole lives. Any other will be led again."""
    path, ecology = folder / STRETCHES, ecology_of(design)
    if not path.exists():
        return []
    words = {"schedule": [MEASURING, *SCHEDULES], "activity": ACTIVITIES}
    table = read_records(path, COLUMNS, words, ["seed", "age"], _REMEDY).dropna()
    rows: list[tuple] = []
    known = set(lives_of(design))
    for (name, seed), life in table.sort_values("age").groupby(["schedule", "seed"]):
        is_in_order = np.array_equal(life["age"], np.arange(len(life)))
        if (name, seed) not in known or not is_in_order or (life["harm"] < 0).any():
            raise InputError(f"{path} has a life that its settings could not give. {_REMEDY}")
        if not np.allclose(np.diff(life["competence"]), life["gain"][:-1], 1e-5, 1e-5):
            raise InputError(f"The numbers in {path} have been rounded or changed. {_REMEDY}")
        if len(life) == ecology.lifespan or (name != MEASURING and has_starved(ecology, life)):
            rows += life.itertuples(index=False, name=None)
    return rows


def load_bridge(folder: PathLike) -> Bridge:
    """The finished crossing that was saved in a folder."""
    path = Path(folder).expanduser()
    header = read_header(path)
    rows = read_rows(path, header["design"])
    if {row[:2] for row in rows} != set(lives_of(header["design"])):
        raise InputError(f"The crossing in {path} is unfinished. Run it again to resume it.")
    return Bridge(table_of(rows, header["design"]), header)
