"""A sweep's finished chunks in an SQLite file, whose commits survive a kill at any moment."""

import contextlib
import hashlib
import json
import math
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from playjax.analysis.labels import axes_of
from playjax.analysis.record import provenance
from playjax.analysis.sweeps.design import Design
from playjax.dp import Model
from playjax.dp.choice import ChoiceRule
from playjax.dp.description import grid_of
from playjax.dp.introspect import signature
from playjax.dp.model import show_setting
from playjax.errors import InputError, check_format
from playjax.io import formats
from playjax.io.files import require_writable

FORMAT = 1

_POINTS_SIGNED = 9


def describe_sweep(
    model: Model, choice: ChoiceRule, design: Design, outputs: Sequence[str], dtype: np.dtype
) -> dict[str, Any]:
    """The settings that a checkpoint must have been made with."""
    return provenance(model, choice, formats.SWEEP_CHECKPOINT, dtype=dtype) | {
        "design": design.kind,
        "varied": {name: _summary(values) for name, values in design.values.items()},
        "outputs": list(outputs),
    }


class CheckpointError(InputError):
    """A checkpoint that cannot be used."""


class Checkpoint:
    """An open checkpoint. No other process can use the file until it is closed."""

    def __init__(self, path: Path) -> None:
        require_writable(path)
        self.path = path
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            self.file = sqlite3.connect(path, timeout=0, isolation_level=None)

    def close(self) -> None:
        self.file.close()

    def resume(
        self, header: dict[str, Any], model: Model, design: Design, valid: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The stored points and their outputs, once it is sure that they belong to this sweep."""
        with self._explained():
            self.file.execute("PRAGMA locking_mode = EXCLUSIVE")
            self.file.execute("BEGIN EXCLUSIVE")
            if not self.file.execute("SELECT 1 FROM sqlite_master").fetchone():
                # Evenly spaced points could all lie on one diagonal or one edge of a grid.
                count = min(_POINTS_SIGNED, len(valid))
                chosen = np.random.default_rng(0).choice(valid, count, replace=False)
                signed = {str(n): _behaviour(model, design, n) for n in chosen.tolist()}
                self.file.execute("CREATE TABLE playjax_sweep (header TEXT)")
                self.file.execute("CREATE TABLE chunks (points BLOB, outputs BLOB)")
                stored = json.dumps(header | {"behaviour": signed})
                self.file.execute("INSERT INTO playjax_sweep VALUES (?)", [stored])
            else:
                [stored] = self.file.execute("SELECT header FROM playjax_sweep").fetchone()
                self._require_same(json.loads(stored), header, model, design)
            self.file.execute("COMMIT")
            chunks = []
            for points, table in self.file.execute("SELECT points, outputs FROM chunks"):
                points = np.frombuffer(points, "<i8")
                chunks.append((points, np.frombuffer(table, "<f8").reshape(len(points), -1)))
        return chunks

    def add(self, points: np.ndarray, table: np.ndarray) -> None:
        if len(points):
            blobs = [points.astype("<i8").tobytes(), table.astype("<f8").tobytes()]
            with self._explained():
                self.file.execute("INSERT INTO chunks VALUES (?, ?)", blobs)

    def _require_same(
        self, stored: dict[str, Any], header: dict[str, Any], model: Model, design: Design
    ) -> None:
        check_format(self.path, stored["format"], FORMAT)
        if difference := next(_differences(stored, header, model, design), None):
            raise CheckpointError(
                f"The checkpoint {self.path} is from another sweep: {difference}. Restore that to "
                "resume, or delete the checkpoint to start again."
            )

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, KeyError, TypeError, json.JSONDecodeError) as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith("SQLITE_BUSY"):
                fault = "is in use by another sweep. Wait for that one"
            elif isinstance(error, OSError) or code.startswith(_WRITE_ERRORS):
                fault = f"cannot be written ({error}). Make room for it"
            else:
                fault = "is damaged, or is not a sweep's. Delete it"
            raise CheckpointError(
                f"The checkpoint {self.path} {fault}, or name another."
            ) from error


_WRITE_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")


def _differences(
    stored: Mapping[str, Any], header: Mapping[str, Any], model: Model, design: Design
) -> Iterator[str]:
    def compare(subject: str, before: Any, now: Any) -> Iterator[str]:
        if before != now:
            yield f"{subject} {_show(before)}, not {_show(now)}"

    yield from compare("its model is a", stored["model"]["class"], header["model"]["class"])
    yield from compare("its design is", stored["design"], header["design"])
    yield from compare("it varies", list(stored["varied"]), list(header["varied"]))
    for name, before in stored["varied"].items():
        yield from compare(f"its {name} takes", before, header["varied"][name])
    for name, before in stored["parameters"].items():
        if name not in stored["varied"] or design.kind == "one_at_a_time":
            yield from compare(f"its {name} is", before, header["parameters"].get(name, "absent"))
    yield from compare("its choice rule is", stored["choice"], header["choice"])
    yield from compare("its outputs are", stored["outputs"], header["outputs"])
    yield from compare("its precision is", stored["dtype"], header["dtype"])
    for number, before in stored["behaviour"].items():
        now = _behaviour(model, design, int(number))
        for part in dict.fromkeys([*before, *now]):
            if not _is_close(before.get(part), now.get(part)):
                yield f"{part} of {type(model).__name__} has changed since"


def _behaviour(model: Model, design: Design, number: int) -> dict[str, Any]:
    model = model.replace(**design.point(number))
    axes = [
        [name, axis.low, axis.high, axis.points, bool(axis.death_at_low), bool(axis.death_at_high)]
        for name, axis in axes_of(model).items()
    ]
    return {
        "the grid": axes,
        "the horizon": model.T,
        "zero_is_hopeless": model.zero_is_hopeless,
        "payoff_scale": model.payoff_scale,
    } | signature(model, grid_of(model, np.dtype(np.float64)))


def _is_close(before: Any, now: Any) -> bool:
    """Another machine may round a sum differently."""
    if isinstance(before, float) and isinstance(now, float):
        return math.isclose(before, now, rel_tol=1e-11, abs_tol=1e-11)
    return bool(before == now)


def _summary(values: np.ndarray) -> str:
    is_text = values.dtype == object
    raw = json.dumps(values.tolist()).encode() if is_text else values.astype("<f8").tobytes()
    ends = "from {} to {}".format(*map(show_setting, values[[0, -1]].tolist()))
    return f"{len(values)} values {ends} (digest {hashlib.sha256(raw).hexdigest()[:12]})"


def _show(setting: Any) -> str:
    if isinstance(setting, dict):
        return " ".join(f"{key} {_show(value)}" for key, value in setting.items()).removeprefix(
            "rule "
        )
    return ", ".join(setting) if isinstance(setting, list) else show_setting(setting)
