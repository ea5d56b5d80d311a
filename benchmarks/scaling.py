"""How the time for Model 1 grows with its size. Rounds are interleaved; each figure is the best."""

import os
import platform
import time
from collections.abc import Callable

import jax

import playjax as pj

ROUNDS = 7
SIZES = {"default": {}, "X × 10": {"X": 3000}, "A × 10": {"A": 1000}, "T × 10": {"T": 2000}}


def jobs_for(model: pj.PlayModel) -> dict[str, Callable[[], object]]:
    play = jax.jit(lambda s_p: pj.play_fraction(model.replace(s_p=s_p)))
    return {"play_fraction": lambda: float(play(0.5)), "run": lambda: pj.run(model).value}


def milliseconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    jobs = {
        (name, size): job
        for size, settings in SIZES.items()
        for name, job in jobs_for(pj.paper_model("1", **settings)).items()
    }
    first, *rounds = [{key: milliseconds(job) for key, job in jobs.items()} for _ in range(ROUNDS)]
    best = {key: min(times[key] for times in rounds) for key in jobs}

    device = jax.devices()[0].device_kind
    print(f"{device}, {platform.machine()}, {os.cpu_count()} cores, JAX {jax.__version__}")
    print(f"{'':15}{'size':9}{'first call':>12}{'later calls':>13}{'growth':>8}")
    for name, size in sorted(jobs, key=lambda key: key[0]):
        later, growth = best[name, size], best[name, size] / best[name, "default"]
        print(f"{name:15}{size:9}{first[name, size]:9.0f} ms{later:10.1f} ms{growth:8.1f}")


if __name__ == "__main__":
    main()
