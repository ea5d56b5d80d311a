"""The twelve experiments on the play-mode account, and finding one by name."""

from pathlib import Path
from typing import Any

from playjax.errors import InputError, unknown_name
from playjax.experiments.claims.development import CAREGIVER, ORDER, PRETEND
from playjax.experiments.claims.framing import HEARTBEAT, MANIPULATION, TAGS
from playjax.experiments.claims.teaching import DRILL, HARM, SUBSTITUTION
from playjax.experiments.claims.transfer import DRIVE, RECALIBRATION, TRANSFER
from playjax.experiments.spec import Experiment
from playjax.user_code import run_file

SHIPPED = {
    each.name: each
    for each in (
        *(HARM, SUBSTITUTION, TRANSFER, RECALIBRATION, TAGS, DRIVE),
        *(ORDER, PRETEND, CAREGIVER, MANIPULATION, HEARTBEAT, DRILL),
    )
}


def find_experiment(name: Any) -> Experiment:
    """From a shipped experiment's name, "file.py" or "file.py:name"."""
    if isinstance(name, Experiment):
        return name
    name = str(name).strip()
    if name.lower() in SHIPPED:
        return SHIPPED[name.lower()]
    file, _, attribute = (name, "", "") if name.endswith(".py") else name.rpartition(":")
    if not file.endswith(".py"):
        raise unknown_name("experiment", name, [*SHIPPED, "FILE.py:NAME"])
    contents = vars(run_file(Path(file).expanduser()))
    found = {key: value for key, value in contents.items() if isinstance(value, Experiment)}
    if not found:
        raise InputError(f"{file} declares no experiment. Make a playjax.Experiment in it.")
    if not attribute and len(found) == 1:
        return found.popitem()[1]
    if attribute not in found:
        raise InputError(f"In {file}: {unknown_name('experiment', attribute, found)}")
    return found[attribute]
