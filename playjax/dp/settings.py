"""A model's parameters as plain numbers and text, for files, titles and listings."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import equinox as eqx
import numpy as np

from playjax.dp.parameters import Declaration, declarations
from playjax.dp.reading import OFF, places, read_value
from playjax.dp.stand_ins import Fixed, Knots, Link, Table
from playjax.errors import show_number

if TYPE_CHECKING:
    from playjax.dp.model import Model

_MOST_KNOTS_SHOWN = 4


def settings(model: "Model") -> dict[str, int | float | str]:
    """Each parameter as a plain number or as text. `replace` reads these back."""

    def plain(value: Any, declaration: Declaration) -> int | float | str:
        if isinstance(value, Table):
            if isinstance(value.source, Knots):
                return str(value.source)
            at = places(declaration, len(value.values) - 1)
            return str(Knots(tuple(at), tuple(np.asarray(value.values))))
        if isinstance(value, Fixed):
            return value.value
        return OFF if value is None else str(value) if isinstance(value, Link) else float(value)

    declared = declarations(type(model))
    return {name: plain(vars(model)[name], declared[name]) for name in declared}


def show_setting(setting: int | float | str) -> str:
    """A setting for a title or a listing, where a long table has no room."""
    if not isinstance(setting, str):
        return show_number(setting)
    return "a function" if setting.count(":") > _MOST_KNOTS_SHOWN else setting


def describe_changes(name: str, model: "Model", baseline: Mapping[str, Any]) -> str:
    """`name`, and the parameters that differ from the class's defaults updated by `baseline`."""
    declared = declarations(type(model))
    defaults = {field.name: field.default for field in dataclasses.fields(model)} | dict(baseline)

    def is_default(key: str) -> bool:
        given = defaults[key]
        if given is dataclasses.MISSING or isinstance(vars(model)[key], Table):
            return False
        return bool(eqx.tree_equal(read_value(key, given, declared), vars(model)[key]))

    changes = [f"{k} = {show_setting(v)}" for k, v in settings(model).items() if not is_default(k)]
    return f"{name} with {', '.join(changes)}" if changes else name


def title_without(model: "Model", names: Iterable[str]) -> str:
    """The model's title, less its settings of parameters that are about to vary."""
    title, current = model.title(), settings(model)
    for name in names:
        entry = re.escape(f"{name} = {show_setting(current[name])}")
        title = re.sub(rf"(?<= ){entry}, |(,| with) {entry}$", "", title)
    return title
