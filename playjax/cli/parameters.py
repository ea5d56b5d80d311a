"""`playjax parameters`."""

import json

from playjax.cli.options import AsJson, ModelName, Settings, model_from


def parameters(model: ModelName, settings: Settings = None, as_json: AsJson = False) -> None:
    """List a model's parameters: each name, value, meaning and allowed range."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from playjax.dp import model as models

    chosen = model_from(model, settings)
    values, stored = models.values(chosen), models.settings(chosen)
    listing = {
        name: {
            "value": values[name],
            "follows": stored[name] if isinstance(stored[name], str) else None,
            "meaning": declared.meaning,
            "allowed": declared.allowed(values),
        }
        for name, declared in models.declarations(type(chosen)).items()
    }
    if as_json:
        print(json.dumps(listing, indent=2))
        return
    table = Table("Name", "Value", "Meaning", "Allowed", box=box.SIMPLE_HEAD, title=chosen.title())
    for name, row in listing.items():
        value = f"{row['value']:.12g}" + (f" (= {row['follows']})" if row["follows"] else "")
        table.add_row(name, value, row["meaning"], row["allowed"])
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # one line for each parameter, for grep
    console.print(table)
