"""`playjax run`."""

import contextlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playjax.cli.cache import use_compilation_cache
from playjax.cli.options import AsJson, ModelName, Settings, model_from
from playjax.errors import InputError
from playjax.files import staged

if TYPE_CHECKING:
    from playjax.dp.choice import ChoiceRule


def run(
    model: ModelName,
    settings: Settings = None,
    temperature: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="Use smooth choice, as in 1e-5.")
    ] = None,
    priority: Annotated[
        str | None,
        typer.Option(metavar="A,B,C", help="Give ties to actions in this order, not split them."),
    ] = None,
    tolerance: Annotated[
        str | None,
        typer.Option(
            metavar="NUMBER", help="The relative gap that counts as a tie; 1e-12 if unset."
        ),
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Write the figure, tables and result here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Solve a model and follow a cohort: its policy, activity budget and figure."""
    chosen = model_from(model, settings)
    rule = _choice_rule(temperature, priority, tolerance)
    if out is not None and not out.strip():
        raise InputError("--out is empty. Name a folder, as in --out results.")

    from playjax.analysis import running
    from playjax.cli.outputs import FILE_NAMES, write_outputs
    from playjax.cli.policy_text import policy_text

    use_compilation_cache()
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(staged(Path(out).expanduser(), FILE_NAMES)) if out else None
        life = running.run(chosen, rule)
        if scratch:
            write_outputs(life, scratch)

    if as_json:
        print(json.dumps(life.summary(), indent=2))
        for notice in life.notices:
            print(f"Notice: {notice}", file=sys.stderr)
    else:
        print(life, policy_text(life), sep="\n\n")
    if out:
        print(f"\nWrote to {out}: {', '.join(FILE_NAMES)}", file=sys.stderr)


def _choice_rule(
    temperature: str | None, priority: str | None, tolerance: str | None
) -> "ChoiceRule":
    from playjax.dp.choice import DEFAULT_TOLERANCE, Priority, Smooth, SplitTies

    if temperature is not None:
        if priority is not None or tolerance is not None:
            raise InputError(
                "--priority and --tolerance settle ties under exact choice, and --temperature "
                "asks for smooth choice. Give one or the other."
            )
        return Smooth(temperature)
    within = DEFAULT_TOLERANCE if tolerance is None else tolerance
    if priority is None:
        return SplitTies(within)
    return Priority([name.strip() for name in priority.split(",")], within)
