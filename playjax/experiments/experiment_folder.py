"""An experiment's folder: its settings as JSON, and each finished life's tests as tidy rows."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from playjax.errors import InputError
from playjax.experiments.curriculum import STAGES
from playjax.experiments.finding import LABEL_COLUMNS, Finding
from playjax.io.files import PathLike
from playjax.io.formats import EXPERIMENT_FOLDER, Header
from playjax.io.manifest import SUMMARY_FILE
from playjax.io.resumable import ResultsFolder, ResumeError, value_differences
from playjax.io.table_reader import read_records

_HEADER_KEYS = {"playjax_version", "design", "report", "baselines", "columns"}
_DESIGN_KEYS = {"name", "quick", "seeds", "phases", "arms", "competence", "contrast", "also"}
_INDENTED_LEVELS = 3


class ExperimentFolder(ResultsFolder):
    """Each row is a dictionary of one test's columns."""

    format = EXPERIMENT_FOLDER
    header_file, table_file = "settings.json", "tests.csv"
    companions = (table_file, SUMMARY_FILE)
    command, part_columns = "experiment", ("seed", "arm")

    def read_header(self) -> Header:
        header = super().read_header()
        if not (set(header) >= _HEADER_KEYS and set(header["design"] or ()) >= _DESIGN_KEYS):
            raise self.format.damaged_error(self.path)
        return header

    def stored_settings(self) -> dict[str, Any] | None:
        """The learner's, if an experiment has begun here."""
        has_begun = self.folder and self.has_begun()
        return self.read_header()["design"].get("settings") if has_begun else None

    def header_text(self) -> str:
        return _compact_json(self.header)

    def differences_in(self, name: str, before: Header, now: Header) -> Iterator[str]:
        if name != "phases":
            yield from super().differences_in(name, before, now)
        elif len(before[name]) != len(now[name]):
            yield "its phases differ"
        else:
            for number, pair in enumerate(zip(before[name], now[name], strict=True), start=1):
                yield from value_differences(*pair, name=f"phase {number}")

    def read_rows(self, path: Path) -> list[Any]:
        design, remedy = self.header["design"], self.format.remedy
        words = {"arm": design["arms"], "stage": ["", *STAGES]}
        integers = [name for name in (*LABEL_COLUMNS, "steps") if name not in words]
        tests = read_records(path, self.header["columns"], words, integers, remedy)
        if unknown := sorted(set(tests["seed"]) - set(design["seeds"])):
            raise InputError(
                f"{path} has seed {unknown[0]}, which is not in {self.header_file}. {remedy}"
            )
        last_rows = tests.groupby(["seed", "arm"])["is_last"].transform("sum")
        if (last_rows > 1).any():
            seed, arm = tests[last_rows > 1].iloc[0][["seed", "arm"]]
            raise InputError(f"{path} has seed {seed} of the arm {arm!r} twice. {remedy}")
        return tests[last_rows == 1].to_dict("records")

    def to_table(self, rows: list[Any]) -> pd.DataFrame:
        arm_order = {arm: index for index, arm in enumerate(self.header["design"]["arms"])}
        rows = sorted(rows, key=lambda row: (arm_order[row["arm"]], row["seed"], row["steps"]))
        return pd.DataFrame(rows, columns=self.header["columns"])

    def unfinished_arms(self) -> dict[int, list[str]]:
        """By seed, for the seeds that have any."""
        design, done = self.header["design"], {(row["seed"], row["arm"]) for row in self.rows}
        arms = {
            seed: [arm for arm in design["arms"] if (seed, arm) not in done]
            for seed in design["seeds"]
        }
        return {seed: names for seed, names in arms.items() if names}

    def require_comparable(self, header: Header) -> None:
        """Refuse to add to rows that had other measures, or a world that has since changed."""
        if not self.rows:
            return
        if self.header["columns"] != header["columns"]:
            raise ResumeError(
                f"The results in {self.folder} have other measures. Name another folder."
            )
        before, now = pd.DataFrame(self.header["baselines"]), pd.DataFrame(header["baselines"])
        # The tolerance allows for another machine's rounding.
        if before.shape != now.shape or not np.allclose(before, now, 1e-2, 1e-2, equal_nan=True):
            raise ResumeError(
                f"The world has changed since the results in {self.folder} were begun: its "
                "baselines' returns differ. Name another folder to start again."
            )


def load_finding(folder: PathLike) -> Finding:
    """The finished experiment that was saved in a folder.

    In format 2 the record is two files, of up to 500 MB each. `tests.csv` is `Finding.tests`.
    `settings.json` has `format`, `playjax_version`, the `report`'s words, `baselines`, `columns`,
    and the `design`: seeds, settings, phases, arms, trials and contrasts, and any `control`,
    `spread` and `by_construction`.

    The design's `behaviour` identifies a world of your own, as in a learner's checkpoint, and a
    probe of your own. A probe is known by a digest of its code, your code that it names, and the
    data that those name, compared under one version of Python. That misses files that the probe
    reads, and the contents of lists, arrays and objects if the probe writes to any.
    """
    path = Path(folder).expanduser()
    if (finding := _load_if_finished(path)) is None:
        raise InputError(f"The experiment in {path} is unfinished. Run it again to resume it.")
    return finding


def load_findings(parent: Path, first: Sequence[str]) -> dict[str, Finding]:
    """The finished experiments in a folder's folders, by name, with those in `first` leading."""
    folders = (path.parent for path in sorted(parent.glob(f"*/{ExperimentFolder.header_file}")))
    found = {path.name: finding for path in folders if (finding := _load_if_finished(path))}
    if not found:
        raise InputError(
            f"{parent} has no folder with a finished experiment in it. Make one, as with "
            f"`playjax experiment drill --out {parent / 'drill'}`."
        )
    return {name: found[name] for name in first if name in found} | found


def _load_if_finished(path: Path) -> Finding | None:
    folder = ExperimentFolder(path)
    folder.load()
    is_finished = folder.rows and not folder.unfinished_arms()
    return Finding(folder.table(), folder.header) if is_finished else None


def _compact_json(value: Any, level: int = 0) -> str:
    """Indented JSON in which lists of numbers, and whatever is deeply nested, take one line."""
    is_object = isinstance(value, dict)
    is_list_of_objects = isinstance(value, list) and value and isinstance(value[0], dict)
    if level == _INDENTED_LEVELS or not value or not (is_object or is_list_of_objects):
        return json.dumps(value, ensure_ascii=False)
    if is_object:
        items = [f"{json.dumps(key)}: {_compact_json(value[key], level + 1)}" for key in value]
    else:
        items = [_compact_json(item, level + 1) for item in value]
    opening, closing = "{}" if is_object else "[]"
    lines = ",\n".join(" " * (level + 1) + item for item in items)
    return f"{opening}\n{lines}\n{' ' * level}{closing}"
