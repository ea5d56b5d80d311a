"""The settings of runs that were stored as format 1, so that those go on as they began."""

from collections.abc import Mapping
from typing import Any

# Settings that format 1 does not have, at the values that give its learner.
UNSTATED: dict[str, Any] = {
    "init": "",
    "algorithm": "playjax",
    "marks": 0.0,
    "gate": "advantage",
    "risk": 0.1,
    "recall": False,
    "symmetry": False,
    "candidates": 0,
    "ramp": 200,
    "forecasting": 1.0,
    "harm_limit": 0.03,
}
# A user's world may have these too, from the parameters of the meadow or the yard.
_UNSTATED_OF_WORLDS: dict[str, Any] = {"world.rim": 0.0, "world.push": False}
_UNSTATED_IN_ANY_FORMAT: dict[str, Any] = {"world.frailty": 0.0}
DEFAULTS = UNSTATED | {
    "schedule": "play+play+play+replay:819200, simulation:10240, "
    "normal+normal+normal+play+normal+replay:1720320",
    "tests": 16,
    "aversion": 0.1,
}


def began_in_format_1(stored_settings: Mapping[str, Any]) -> bool:
    return "recall" not in stored_settings


def as_stored(settings: Mapping[str, Any], stored: Mapping[str, Any] | None) -> dict[str, Any]:
    """Without those that the format leaves unstated, unless they have other values.

    Args:
        stored: The settings of the run that is being resumed, if any.
    """
    unstated = _UNSTATED_IN_ANY_FORMAT
    if stored is not None and began_in_format_1(stored):
        unstated = unstated | UNSTATED | _UNSTATED_OF_WORLDS
    return {
        name: value
        for name, value in settings.items()
        if name in (stored or ()) or unstated.get(name, ...) != value
    }
