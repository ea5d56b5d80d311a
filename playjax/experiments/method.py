"""What an experiment's design says about its fairness, before any of it has run."""

from typing import Any

from playjax.learner.config import MODULES
from playjax.learner.schedule import Mode, parse_phase


def design_flaw(design: dict[str, Any]) -> str:
    """Why no run of this design can have a verdict, or nothing."""
    if reason := design.get("by_construction"):
        return f"the claim holds by construction, because {reason}"
    if not (contrast := design["contrast"]):
        return ""
    updates = {
        arm: _count_updates(design, arm) for arm in (contrast["favoured"], *contrast["rivals"])
    }
    most, least = (pick(updates, key=updates.__getitem__) for pick in (max, min))
    if updates[most] == updates[least]:
        return ""
    return (
        f"the arm {most!r} makes {updates[most]:,} updates and {least!r} makes "
        f"{updates[least]:,}, which could explain a difference. Give them as many rounds of "
        "simulation, and as many with every module frozen"
    )


def _count_updates(design: dict[str, Any], arm: str) -> int:
    """In a life that no set score cuts short."""
    settings, count = design["settings"], 0
    for phase in (design["phases"][index] for index in design["arms"][arm]):
        if len(phase["settings"].get("frozen", ())) < len(MODULES):
            modes, rounds = parse_phase(phase["schedule"], settings["streams"] * settings["bout"])
            turns = (len(range(at, rounds, len(modes))) for at in range(len(modes)))
            count += sum(n for n, mode in zip(turns, modes, strict=True) if mode != Mode.SIMULATION)
    return count * settings["updates"]
