"""The title of a result in which some of a model's parameters vary."""

import re
from collections.abc import Iterable

from playjax.dp.array_parameters import Entry
from playjax.dp.model import Model, names_within, value_of
from playjax.dp.settings import settings, show_setting
from playjax.errors import show_number


def title_without(model: Model, names: Iterable[str]) -> str:
    """The model's title, less its settings of parameters that are about to vary."""
    title, current = model.title(), settings(model)
    varied = dict.fromkeys(entry for name in names for entry in names_within(model, name))
    shown = [f"{name} = {show_number(value_of(model, name))}" for name in varied if "[" in name]
    for name in dict.fromkeys(Entry.read(entry).name for entry in varied):
        if all(entry in varied for entry in names_within(model, name)):
            shown.append(f"{name} = {show_setting(current[name])}")
    for text in (re.escape(text) for text in shown if text in title):
        title = re.sub(rf"(?<= ){text}, |(,| with) {text}$", "", title)
    return title
