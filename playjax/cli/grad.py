"""`playjax grad`."""

from typing import Annotated

import typer

from playjax.cli import cache, options
from playjax.cli.saving import output_folder


def grad(
    model: options.ModelName,
    parameters: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="If unset, every one that the model reads.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="value, an action or no_payoff; if unset, play."),
    ] = None,
    age: Annotated[
        str | None, typer.Option(metavar="T", help="Take the budget at this age, not its mean.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Set differences of the exact model beside each slope.")
    ] = False,
    settings: options.Settings = None,
    temperature: options.Softness = "1e-5",
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Write the table and a tornado plot here.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """How lifetime play, or another output, changes with each parameter."""
    chosen = options.model_from(model, settings)
    folder = output_folder(out, ["gradient.csv"])

    from playjax.analysis.gradient import gradient

    cache.use_compilation_cache()
    how: dict = dict(output=output, age=age, temperature=temperature, check=check)
    result = gradient(chosen, options.listed(parameters), **how)
    if folder:
        from playjax.plots.gradients import tornado_figure

        folder.write(result.summary(), [result.table.reset_index()], tornado_figure(result))
    options.show(result, as_json, out, folder.names if folder else ())
