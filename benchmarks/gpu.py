"""Check an accelerator's answers against a CPU's, and then time sweeps and batches.

It runs from a plain checkout. Without an accelerator it compares the CPU with itself, and says so.

Usage: python benchmarks/gpu.py [--out FILE] [--tiny]
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from batches import PROGRAMS

import playjax as pj

CHUNK_SIZES, TINY_CHUNK_SIZES = (64, 256, 1024), (2,)
TINY_MODEL = dict(X=30, A=8, T=20, tau=6, x_crit=18, x_start=10)
TINY_LEARNER = dict(width=4, latent=2, context=1, foresight=1, depth=0, streams=2, bout=10)
# A near tie may fall the other way under other rounding, and training is in float32.
TOLERANCES = dict(values=1e-10, lifetime_play=1e-6, sweep=1e-6, gradient=1e-5, training=2e-2)
TOLERANCES |= dict.fromkeys(PROGRAMS, 1e-5)
RATES = ("s_p", "s_f", "m_f")


def answers(is_tiny: bool) -> dict[str, list[float]]:
    size = TINY_MODEL if is_tiny else {}
    lives = [pj.run(pj.paper_model(name, **size)) for name in ("1", "2", "3a", "3b")]
    model = pj.paper_model("1", **size)

    def smooth_play(rates: dict[str, Any]) -> Any:
        return pj.play_fraction(model.replace(**rates), temperature=1e-5)

    with jax.enable_x64(True):
        slopes = jax.grad(smooth_play)({name: getattr(model, name) for name in RATES})
    learner = TINY_LEARNER | dict(schedule="play:40") if is_tiny else dict(schedule="play:4096")
    trained = pj.learn(world="pond", layouts=8, tests=1, progress=False, **learner).final
    return {
        "values": [life.value for life in lives],
        "lifetime_play": [life.lifetime["play"] for life in lives],
        "sweep": scan(model, 4, chunk_size=2).tolist(),
        "gradient": [float(slopes[name]) for name in RATES],
        "training": trained[["e1_loss", "e2_loss", "e3_loss"]].iloc[0].tolist(),
    } | {name: ends_of_batch(name, is_tiny) for name in PROGRAMS}


@functools.cache
def batch_job(name: str, is_tiny: bool) -> tuple[Callable[[], Any], int]:
    """A program under `vmap`, and its number of points. A CPU takes only the first and the last."""
    prepare, points = PROGRAMS[name]
    points = 2 if jax.default_backend() == "cpu" else points
    batched = jax.jit(jax.vmap(prepare(**(TINY_MODEL if is_tiny else {}))))

    def job() -> Any:
        with jax.enable_x64(True):
            return jax.device_get(batched(np.linspace(0.3, 0.7, points)))

    return job, points


def ends_of_batch(name: str, is_tiny: bool) -> list[float]:
    job, _ = batch_job(name, is_tiny)
    return np.hstack([leaf[[0, -1]].ravel() for leaf in jax.tree.leaves(job())]).tolist()


def batch_rate(name: str, is_tiny: bool) -> dict[str, Any]:
    job, points = batch_job(name, is_tiny)
    seconds = min(timeit.repeat(job, number=1, repeat=5))
    return {"points": points, "points_per_second": points / seconds}


def scan(model: pj.Model, points: int, chunk_size: int) -> np.ndarray:
    vary = {"s_p": np.linspace(0.3, 0.7, points)}
    result = pj.sweep(model, vary, outputs=["play"], chunk_size=chunk_size, progress=False)
    return result["play"].to_numpy()


def compared(found: list[float], expected: list[float], tolerance: float) -> dict[str, Any]:
    error = float(np.abs(np.subtract(found, expected)).max() / np.abs(expected).max())
    return {"error": error, "tolerance": tolerance, "passed": error <= tolerance}


def throughput(is_tiny: bool, chunk_size: int) -> dict[str, Any]:
    """Of whole calls of `pj.sweep`, with their checks."""
    model, points = pj.paper_model("1", **(TINY_MODEL if is_tiny else {})), 4 * chunk_size
    seconds = []
    with warnings.catch_warnings(record=True, action="always") as warned:
        for _ in range(3):
            began = time.perf_counter()
            scan(model, points, chunk_size)
            seconds.append(time.perf_counter() - began)
    return {
        "chunk_size": chunk_size,
        "warnings": sorted({str(each.message) for each in warned}),  # as of a halved chunk
        "points": points,
        "first_call_seconds": seconds[0],
        "solves_per_second": points / min(seconds[1:]),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="write the JSON here too, after each step")
    parser.add_argument("--tiny", action="store_true", help="only show that it all runs")
    parser.add_argument("--answers", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.answers:
        print(json.dumps(answers(given.tiny)))
        return 0

    def save() -> None:
        if given.out:
            given.out.write_text(json.dumps(report, indent=2) + "\n")

    device = jax.devices()[0]
    report: dict[str, Any] = {
        "device": device.device_kind,
        "is_accelerator": device.platform != "cpu",
        "tiny": given.tiny,
        "jax": jax.__version__,
        "playjax": pj.__version__,
    }
    save()
    words = [sys.executable, __file__, "--answers", *["--tiny"] * given.tiny]
    on_cpu = os.environ | {"JAX_PLATFORMS": "cpu", "PLAYJAX_PLATFORM": "cpu"}
    with subprocess.Popen(words, env=on_cpu, stdout=subprocess.PIPE) as reference:
        if not report["is_accelerator"]:
            reference.wait()  # the two would only compete
        found = answers(given.tiny)
        expected = json.loads(reference.communicate()[0])
    report["checks"] = {
        name: compared(found[name], expected[name], most) for name, most in TOLERANCES.items()
    }
    save()
    report["batches"] = {name: batch_rate(name, given.tiny) for name in PROGRAMS}
    report["throughput"] = []
    for chunk_size in TINY_CHUNK_SIZES if given.tiny else CHUNK_SIZES:
        save()
        report["throughput"].append(throughput(given.tiny, chunk_size))
    save()
    print(json.dumps(report, indent=2))
    return 0 if all(check["passed"] for check in report["checks"].values()) else 1


if __name__ == "__main__":
    sys.exit(main())
