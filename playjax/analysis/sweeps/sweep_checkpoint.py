"""A sweep's finished chunks in an SQLite file, whose commits survive a kill at any moment.

In format 2, the table `playjax_sweep` holds the settings as JSON, with the model's `behaviour` and
any digests of its `code`. Each row of `chunks` holds the numbers of some points as little-endian
int64, and their outputs as float64. Every row ends in the CRC-32 of its other columns. Format 1 has
no checksums, so a changed output in it cannot be noticed; it becomes format 2 when it is resumed.

To notice an edited model, its chances, moves, payoffs and start are compared at nine scattered
points. A method that can differ between points is also compared by a digest of what it computes,
unless the version of playjax or JAX has changed, or it uses a JAX callback.
"""

import contextlib
import hashlib
import json
import math
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from playjax.analysis.games.game import feedback_digest
from playjax.analysis.record import provenance
from playjax.analysis.sweeps.code_digest import SOFTWARE, code_digests
from playjax.analysis.sweeps.design import ONE_AT_A_TIME, Design
from playjax.analysis.sweeps.jobs import GroupSolver
from playjax.dp import Model
from playjax.dp.array_parameters import entry_names
from playjax.dp.choice import ChoiceRule
from playjax.dp.description import grid_of
from playjax.dp.introspect import fingerprint
from playjax.dp.scenario import Scenario
from playjax.dp.settings import show_setting
from playjax.errors import InputError
from playjax.io import formats
from playjax.io.files import require_writable
from playjax.io.formats import Header
from playjax.io.resumable import ResumableResults, ResumeError

_POINTS_FINGERPRINTED = 9
_WRITE_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")


def describe_sweep(
    model: Model,
    choice: ChoiceRule,
    scenario: Scenario,
    design: Design,
    outputs: Sequence[str],
    dtype: np.dtype,
) -> Header:
    """The settings that a checkpoint must have been made with."""
    return provenance(model, choice, formats.SWEEP_CHECKPOINT, dtype=dtype, scenario=scenario) | {
        "design": design.kind,
        "varied": {name: _summarise(values) for name, values in design.values.items()},
        "outputs": list(outputs),
    }


class SweepCheckpoint(ResumableResults):
    """An open checkpoint. No other process can use the file until it is closed."""

    format = formats.SWEEP_CHECKPOINT
    to_start_again = "delete the checkpoint"

    def __init__(self, path: Path, model: Model, design: Design, is_game: bool = False) -> None:
        super().__init__(path)
        self.model, self.design, self.is_game = model, design, is_game
        require_writable(path)
        with self._explaining_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            self.file = sqlite3.connect(path, timeout=0, isolation_level=None)

    def close(self) -> None:
        self.file.close()

    def read_chunks(
        self, header: Header, solvers: Sequence[GroupSolver]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The stored points and their outputs, once it is sure that they belong to this sweep.

        A chunk that fails its checksum is left out, and so is computed again.
        """
        header = header | {"code": {SOFTWARE: code_digests(solvers)}}
        with self._explaining_errors():
            self.file.execute("PRAGMA locking_mode = EXCLUSIVE")
            self.file.execute("BEGIN EXCLUSIVE")
            self._require_intact()
            if not (stored := self.resume(header)):
                self._begin(header, np.sort(np.concatenate([s.group.points for s in solvers])))
            elif stored["format"] == 1:
                self._add_checksums(stored)
            self.file.execute("COMMIT")
            chunks = []
            for *blobs, checksum in self.file.execute(
                "SELECT points, outputs, checksum FROM chunks"
            ):
                if _checksum(*blobs) == checksum:
                    points = np.frombuffer(blobs[0], "<i8")
                    chunks.append((points, np.frombuffer(blobs[1], "<f8").reshape(len(points), -1)))
        return chunks

    def add(self, points: np.ndarray, table: np.ndarray) -> None:
        if len(points):
            blobs = [points.astype("<i8").tobytes(), table.astype("<f8").tobytes()]
            with self._explaining_errors():
                self.file.execute(
                    "INSERT INTO chunks VALUES (?, ?, ?)", [*blobs, _checksum(*blobs)]
                )

    def has_begun(self) -> bool:
        return bool(self.file.execute("SELECT 1 FROM sqlite_master").fetchone())

    def read_header(self) -> Header:
        text, *checksum = self.file.execute("SELECT * FROM playjax_sweep").fetchone()
        self.format.check(self.path, header := json.loads(text))
        if checksum != ([] if header["format"] == 1 else [_checksum(text.encode())]):
            raise sqlite3.DatabaseError
        return header

    def differences(self, stored: Header, header: Header) -> Iterator[str]:
        def compare(subject: str, before: Any, now: Any) -> Iterator[str]:
            if before != now:
                yield f"{subject} {_show(before)}, not {_show(now)}"

        yield from compare("its model is a", stored["model"]["class"], header["model"]["class"])
        yield from compare("its design is", stored["design"], header["design"])
        yield from compare("it varies", list(stored["varied"]), list(header["varied"]))
        for name, before in stored["varied"].items():
            yield from compare(f"its {name} takes", before, header["varied"][name])
        for name, before in stored["parameters"].items():
            if name not in stored["varied"] or self.design.kind == ONE_AT_A_TIME:
                now = header["parameters"].get(name, "absent")
                if np.ndim(before) and np.shape(before) == np.shape(now):
                    first = np.not_equal(before, now).argmax()
                    name = entry_names(name, np.shape(before))[first]
                    before, now = np.ravel(before)[first], np.ravel(now)[first]
                yield from compare(f"its {name} is", before, now)
        yield from compare("its choice rule is", stored["choice"], header["choice"])
        yield from compare("its outputs are", stored["outputs"], header["outputs"])
        yield from compare("its precision is", stored["dtype"], header["dtype"])
        for key in ("evolved_in", "policy", "prevent", "equilibrium"):
            if stored.get(key) != header.get(key):
                yield f"its {key} was another"
        for number, before in stored["behaviour"].items():
            now = self._behaviour_at(int(number))
            for part in dict.fromkeys([*before, *now]):
                if not _is_close(before.get(part), now.get(part)):
                    yield f"{part} of {type(self.model).__name__} has changed since"
        for group, before in stored.get("code", {}).get(SOFTWARE, {}).items():
            now = header["code"][SOFTWARE].get(group, before)
            for method in before | now:
                if before.get(method) != now.get(method):
                    yield f"the code or data of {type(self.model).__name__}.{method} has changed"

    def _begin(self, header: Header, valid: np.ndarray) -> None:
        # Evenly spaced points could all lie on one diagonal or one edge of a grid.
        count = min(_POINTS_FINGERPRINTED, len(valid))
        chosen = np.random.default_rng(0).choice(valid, count, replace=False)
        behaviour = {str(number): self._behaviour_at(number) for number in chosen.tolist()}
        self.file.execute("CREATE TABLE chunks (points BLOB, outputs BLOB, checksum INTEGER)")
        self._write_header(header | {"behaviour": behaviour})

    def _write_header(self, header: Header) -> None:
        text = json.dumps(header)
        self.file.execute("CREATE TABLE playjax_sweep (header TEXT, checksum INTEGER)")
        self.file.execute(
            "INSERT INTO playjax_sweep VALUES (?, ?)", [text, _checksum(text.encode())]
        )

    def _add_checksums(self, stored: Header) -> None:
        """Bring format 1 up to date."""
        self.file.create_function("checksum_of", 2, _checksum)
        self.file.execute("ALTER TABLE chunks ADD COLUMN checksum INTEGER")
        self.file.execute("UPDATE chunks SET checksum = checksum_of(points, outputs)")
        self.file.execute("DROP TABLE playjax_sweep")
        self._write_header(stored | {"format": self.format.version})

    def _require_intact(self) -> None:
        """SQLite by itself reads the lost end of a file as zeros."""
        (page_size,) = self.file.execute("PRAGMA page_size").fetchone()
        (verdict,) = self.file.execute("PRAGMA quick_check(1)").fetchone()
        if self.path.stat().st_size % page_size or verdict != "ok":
            raise sqlite3.DatabaseError

    def _behaviour_at(self, number: int) -> dict[str, Any]:
        model = self.model.replace(**self.design.point(number))
        grid = grid_of(model)
        axes = [
            [name, a.low, a.high, a.points, bool(a.death_at_low), bool(a.death_at_high), *a.uneven]
            for name, a in grid.declared
        ]
        feedback = {"the feedback": feedback_digest(model)} if self.is_game else {}
        return (
            feedback
            | {
                "the grid": axes,
                "the horizon": model.T,
                "zero_is_hopeless": model.zero_is_hopeless,
                "payoff_scale": model.payoff_scale,
            }
            | fingerprint(model, grid)
        )

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (
            sqlite3.Error,
            OSError,
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
        ) as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith("SQLITE_BUSY"):
                fault = "is in use by another sweep. Wait for that one"
            elif isinstance(error, OSError) or code.startswith(_WRITE_ERRORS):
                fault = f"cannot be written ({error}). Make room for it"
            else:
                fault = "is damaged, or is not a sweep's. Delete it"
            raise ResumeError(f"The checkpoint {self.path} {fault}, or name another.") from error


def _checksum(*blobs: Any) -> int:
    return zlib.crc32(b"".join(blobs))


def _is_close(before: Any, now: Any) -> bool:
    """Another machine may round a sum differently."""
    if isinstance(before, float) and isinstance(now, float):
        return math.isclose(before, now, rel_tol=1e-11, abs_tol=1e-11)
    return bool(before == now)


def _summarise(values: np.ndarray) -> str:
    is_text = values.dtype == object
    raw = json.dumps(values.tolist()).encode() if is_text else values.astype("<f8").tobytes()
    ends = f"from {show_setting(values[0])} to {show_setting(values[-1])}"
    return f"{len(values)} values {ends} (digest {hashlib.sha256(raw).hexdigest()[:12]})"


def _show(setting: Any) -> str:
    if isinstance(setting, dict):
        words = " ".join(f"{key} {_show(value)}" for key, value in setting.items())
        return words.removeprefix("rule ")
    are_names = isinstance(setting, list) and all(isinstance(each, str) for each in setting)
    return ", ".join(setting) if are_names else show_setting(setting)
