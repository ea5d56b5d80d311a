"""Other worlds, bans and worth as multiples of `pj.run`; and the social game from a cold start.

Usage: python benchmarks/questions.py
"""

import tempfile

from timing import best_rounds, hardware, python, seconds

import playjax as pj

BAN = {"play": (0, 50)}


def main() -> None:
    print(hardware(), flush=True)
    wild, dry = pj.paper_model("1"), pj.paper_model("1", y_z=0.6)
    jobs = {
        "run": lambda: pj.run(wild),
        "in another world": lambda: pj.run(dry, evolved_in=wild),
        "under a foreseen ban": lambda: pj.run(wild, prevent=BAN),
        "under an unforeseen ban": lambda: pj.run(wild, prevent=BAN, evolved_in=wild),
        "by a rule of thumb": lambda: pj.run(wild, policy=play_then_forage),
        "worth": lambda: pj.worth(wild),
    }
    for job in jobs.values():
        job()
    times = best_rounds(jobs)
    for name, taken in times.items():
        print(f"{name:25}{1e3 * taken:7.0f} ms{taken / times['run']:7.2f}", flush=True)
    with tempfile.TemporaryDirectory() as cache:
        for state in ("cold", "warm"):
            words = "-m", "playjax", "equilibrium", "social_game"
            taken = seconds(lambda words=words: python(*words, XDG_CACHE_HOME=cache))
            print(f"playjax equilibrium social_game, {state}: {taken:.0f} s", flush=True)


def play_then_forage(state: pj.State, t: int) -> dict[str, bool]:
    return {"play": t < 30, "forage": t >= 30}


if __name__ == "__main__":
    main()
