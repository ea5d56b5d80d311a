"""`playjax parameters`."""

import json
from typing import Any

from playjax.cli.options import AsJson, ModelName, Settings, model_from


def parameters(model: ModelName, settings: Settings = None, as_json: AsJson = False) -> None:
    """List a model's parameters: each name, value, meaning and allowed range."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from playjax.dp import model as models
    from playjax.dp.model import settings as settings_of
    from playjax.dp.model import show_setting
    from playjax.dp.parameters import Link, declarations

    chosen = model_from(model, settings)
    values, stored = models.values(chosen), settings_of(chosen)
    listing: dict[str, dict[str, Any]] = {
        name: {
            "value": values[name] if isinstance(values[name], int | float) else stored[name],
            "follows": stored[name] if isinstance(vars(chosen)[name], Link) else None,
            "meaning": declared.meaning,
            "allowed": declared.allowed(values),
        }
        for name, declared in declarations(type(chosen)).items()
    }
    if as_json:
        print(json.dumps(listing, indent=2))
        return
    table = Table("Name", "Value", "Meaning", "Allowed", box=box.SIMPLE_HEAD, title=chosen.title())
    for name, row in listing.items():
        value = show_setting(row["value"]) + (f" (= {row['follows']})" if row["follows"] else "")
        table.add_row(name, value, row["meaning"], row["allowed"])
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # one line for each parameter, for grep
    console.print(table)
