"""A model's parameters as plain values, for files, and as words, for titles.

`Model` calls these, so they know it only as an Equinox module.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, SupportsFloat

import equinox as eqx
import numpy as np

from playjax.dp.array_parameters import Entry, is_list_text, show_list
from playjax.dp.expressions import (
    Knots,
    Link,
    StaticValue,
    TabulatedFunction,
    read_value,
    tabulation_points,
)
from playjax.dp.parameters import OFF, Declaration, declarations, is_list
from playjax.errors import show_number

Setting = int | float | str | list[Any]

_MOST_KNOTS_SHOWN = 4
_MOST_CHANGED_ENTRIES_SHOWN = 3


def settings(model: eqx.Module) -> dict[str, Setting]:
    """Each parameter as a plain number, text or lists. `replace` reads these back."""

    def plain(value: Any, declaration: Declaration) -> Setting:
        if is_list(value):
            return np.asarray(value, np.float64).tolist()
        if isinstance(value, TabulatedFunction):
            if isinstance(value.source, Knots):
                return str(value.source)
            at = tabulation_points(declaration, len(value.values) - 1)
            return str(Knots(tuple(at.tolist()), tuple(np.asarray(value.values).tolist())))
        if isinstance(value, StaticValue):
            return value.value
        return OFF if value is None else str(value) if isinstance(value, Link) else float(value)

    declared = declarations(type(model))
    return {name: plain(vars(model)[name], declared[name]) for name in declared}


def show_setting(setting: SupportsFloat | Setting) -> str:
    """A setting for a title or a listing, where a long table has no room."""
    if isinstance(setting, list) or is_list_text(setting):
        return show_list(setting)
    if not isinstance(setting, str):
        return show_number(setting)
    return "a function" if setting.count(":") > _MOST_KNOTS_SHOWN else setting


def describe_changes(name: str, model: eqx.Module, baseline: Mapping[str, Any]) -> str:
    """`name`, and the parameters that differ from the class's defaults updated by `baseline`."""
    declared = declarations(type(model))
    defaults = {
        field.name: _default_of(field)
        for field in dataclasses.fields(model)
        if field.name in declared
    }
    defaults |= baseline

    def changes_to(key: str, setting: Setting) -> list[str]:
        whole, stored = [f"{key} = {show_setting(setting)}"], vars(model)[key]
        if defaults[key] is dataclasses.MISSING or isinstance(stored, TabulatedFunction):
            return whole
        usual = read_value(key, defaults[key], declared)
        if not (declared[key].rank and usual.shape == stored.shape):
            return [] if eqx.tree_equal(usual, stored) else whole
        changed = [tuple(position) for position in np.argwhere(usual != stored).tolist()]
        if len(changed) > _MOST_CHANGED_ENTRIES_SHOWN or len(changed) == usual.size:
            return whole
        return [f"{Entry(key, at)} = {show_number(stored[at])}" for at in changed]

    changes = [text for item in settings(model).items() for text in changes_to(*item)]
    return f"{name} with {', '.join(changes)}" if changes else name


def _default_of(field: dataclasses.Field) -> Any:
    return (
        field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    )
