"""The arguments that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from playjax.errors import InputError

if TYPE_CHECKING:
    from playjax.dp import Model

ModelName = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="1, 2, 3a, 3b, patch_selection, patch_reproduction, willow_tit, a TOML file of "
        "parameters, or file.py:name.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter. May be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def model_from(name: str, settings: list[str] | None) -> "Model":
    pairs = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals or not key.strip():
            raise InputError(f"Cannot read --set {setting}. Write NAME=VALUE, as in --set s_p=0.4.")
        pairs[key.strip()] = value

    from playjax.models.catalogue import load_model

    return load_model(name, **pairs)
