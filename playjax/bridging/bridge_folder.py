"""The bridge's folder: its settings as JSON, and each finished life's stretches as tidy rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from playjax.bridging.bridge_result import Bridge
from playjax.bridging.ecology import ACTIVITIES, SETTINGS, Ecology, check_settings, has_starved
from playjax.bridging.schedule_model import ScheduleSolver
from playjax.bridging.stretches import COLUMNS, MEASURING, list_schedules
from playjax.errors import InputError
from playjax.io.files import PathLike, read_text
from playjax.io.formats import BRIDGE_FOLDER, MOST_RECORD_BYTES, Header
from playjax.io.manifest import SUMMARY_FILE
from playjax.io.resumable import ResultsFolder
from playjax.io.table_reader import read_records


class BridgeFolder(ResultsFolder):
    """Each row is a tuple of one stretch's columns, which begin with schedule, seed and age."""

    format = BRIDGE_FOLDER
    header_file, table_file = "bridge.json", "stretches.csv"
    companions = (table_file, SUMMARY_FILE)
    command, part_columns = "bridge", ("schedule", "seed")

    @property
    def settings(self) -> dict[str, Any]:
        return self.header["design"]["settings"]

    def read_header(self) -> Header:
        header = super().read_header()
        if "playjax_version" not in header:
            raise self.format.damaged_error(self.path)
        try:
            design = header["design"]
            design["quick"] = bool(design["quick"])
            design["settings"] = check_settings({key: design["settings"][key] for key in SETTINGS})
        except InputError as error:
            raise InputError(f"In {self.path}, {error} {self.format.remedy}") from error
        except (LookupError, TypeError) as error:
            raise self.format.damaged_error(self.path) from error
        return header

    def read_rows(self, path: Path) -> list[Any]:
        ecology, remedy = Ecology.from_settings(self.settings), self.format.remedy
        words = {
            "schedule": [MEASURING, *list_schedules(self.header["format"])],
            "activity": ACTIVITIES,
        }
        table = read_records(path, COLUMNS, words, ["seed", "age"], remedy)
        if not read_text(path, MOST_RECORD_BYTES).endswith("\n"):
            table = table[:-1]  # its last number may have lost digits
        rows: list[Any] = []
        known = set(self.lives())
        for (name, seed), life in table.dropna().sort_values("age").groupby(["schedule", "seed"]):
            subject = f"seed {seed} under the schedule {name!r}"
            if (name, seed) not in known:
                raise InputError(
                    f"{path} has {subject}, which is not in {self.header_file}. {remedy}"
                )
            if not np.array_equal(life["age"], np.arange(len(life))):
                raise InputError(f"{path} skips or repeats an age of {subject}. {remedy}")
            if (life["harm"] < 0).any():
                raise InputError(f"{path} has a negative harm for {subject}. {remedy}")
            if not np.allclose(np.diff(life["competence"]), life["gain"][:-1], 1e-5, 1e-5):
                raise InputError(f"The numbers in {path} have been rounded or changed. {remedy}")
            if len(life) == ecology.lifespan or (name != MEASURING and has_starved(ecology, life)):
                rows += life.itertuples(index=False, name=None)
        return rows

    def to_table(self, rows: list[Any]) -> pd.DataFrame:
        order = {life: index for index, life in enumerate(self.lives())}
        rows = sorted(rows, key=lambda row: (order[row[:2]], row[2]))
        return pd.DataFrame(rows, columns=COLUMNS)

    def unfinished_lives(self) -> list[tuple[str, int]]:
        done = {row[:2] for row in self.rows}
        return [life for life in self.lives() if life not in done]

    def lives(self) -> list[tuple[str, int]]:
        """Each life's schedule and seed, in order."""
        measuring, fresh = split_seeds(self.settings)
        return [
            *((MEASURING, seed) for seed in measuring),
            *((name, seed) for name in list_schedules(self.header["format"]) for seed in fresh),
        ]


def split_seeds(settings: dict[str, Any]) -> tuple[range, range]:
    """Those that measure, and the fresh ones on which schedules are tried."""
    first, measured = settings["seed"], settings["measured"]
    seeds = range(first, first + measured + settings["seeds"])
    return seeds[:measured], seeds[measured:]


def load_bridge(folder: PathLike) -> Bridge:
    """The finished run of the bridge that was saved in a folder.

    In format 2 the record is two files. `stretches.csv` is `Bridge.stretches`. `bridge.json` has
    `format`, `playjax_version`, and the `design`: the bridge's settings and the learner's. Format 1
    has no schedule `without play`, also when it is resumed, so its `play_pays` is null.
    """
    path = Path(folder).expanduser()
    saved = BridgeFolder(path)
    saved.load()
    if saved.unfinished_lives():
        raise InputError(f"The bridge in {path} is unfinished. Run it again to resume it.")
    stretches = saved.table()
    solver = ScheduleSolver(Ecology.from_settings(saved.settings), stretches)
    return Bridge(stretches, saved.header, solver)
