"""The bridge's own settings, apart from the learner's."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from playjax.bridging.ecology import Ecology
from playjax.learner.config import parse_setting, setting


@dataclasses.dataclass(frozen=True)
class _Sampling:
    stretch: int = setting(32768, "Steps in a stretch", 1, 10**7)
    measured: int = setting(10, "Lives in which the rates are measured", 2, 1024)
    seeds: int = setting(8, "Fresh seeds on which each schedule is tried", 2, 1024)
    seed: int = setting(0, "The first seed", 0, 2**30)


FIELDS = {f.name: f for table in (Ecology, _Sampling) for f in dataclasses.fields(table)}


def own_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    settings = {
        name: parse_setting(name, given.get(name, field.default), field.default, field.metadata)
        for name, field in FIELDS.items()
    }
    ecology_of({"settings": settings})
    return settings


def ecology_of(design: dict[str, Any]) -> Ecology:
    return Ecology(**{f.name: design["settings"][f.name] for f in dataclasses.fields(Ecology)})
