"""The arguments that several commands share, how they are parsed, and how a result is printed."""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playjax.errors import InputError

if TYPE_CHECKING:
    from playjax.dp import Model
    from playjax.dp.choice import ChoiceRule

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
Temperature = Annotated[
    str | None, typer.Option(metavar="NUMBER", help="Use smooth choice, as in 1e-5.")
]
SmoothTemperature = Annotated[
    str, typer.Option(metavar="NUMBER", help="The temperature of smooth choice.")
]
Priority = Annotated[
    str | None,
    typer.Option(metavar="A,B,C", help="Give ties to actions in this order, not split them."),
]
Tolerance = Annotated[
    str | None,
    typer.Option(metavar="NUMBER", help="The relative gap that counts as a tie; 1e-12 if unset."),
]
Precision = Annotated[
    str,
    typer.Option("--dtype", metavar="KIND", help="float32 is less exact, but faster on some GPUs."),
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The worksheet to read, if several would do.")
]
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", help="The table's decimal mark, if it is ambiguous.")
]
Distributed = Annotated[
    bool,
    typer.Option("--distributed", help="Share the work among the tasks of a Slurm or MPI job."),
]


def model_from(name: str, settings: list[str] | None = None) -> "Model":
    changes = parse_settings(settings)

    from playjax.models.load import load_model

    return load_model(name, **changes)


def parse_settings(given: list[str] | None) -> dict[str, str]:
    """A model's `--set` arguments. A later one overrides an earlier one."""
    return dict(_split_pair("--set", setting, "s_p=0.4") for setting in given or [])


def parse_pairs(
    flag: str, given: list[str] | None, example: str, bare: bool = False
) -> dict[str, Any]:
    """The NAME=VALUE arguments of a flag. If `bare`, a name alone has the value `None`."""
    pairs: dict[str, str | None] = {}
    for text in given or []:
        if bare and "=" not in text:
            key, value = text.strip(), None
        else:
            key, value = _split_pair(flag, text, example)
        if key in pairs:
            raise InputError(f"{flag} names {key} twice. Name it once.")
        pairs[key] = value
    return pairs


def parse_names(text: str | None) -> list[str] | None:
    """The names in A,B,C."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def parse_repeated_pairs(flag: str, given: list[str] | None, example: str) -> dict[str, list[str]]:
    """The NAME=VALUE arguments of a flag that may give a name several values."""
    lists: dict[str, list[str]] = {}
    for key, value in (_split_pair(flag, text, example) for text in given or []):
        lists.setdefault(key, []).append(value)
    return lists


def folder_from(out: str | None) -> Path | None:
    if out is not None and not out.strip():
        raise InputError("--out is empty. Name a folder, as in --out results.")
    return None if out is None else Path(out).expanduser()


def choice_rule(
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
    gap = DEFAULT_TOLERANCE if tolerance is None else tolerance
    if priority is None:
        return SplitTies(gap)
    return Priority([name.strip() for name in priority.split(",")], gap)


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2))


def print_result(
    result: Any,
    as_json: bool,
    out: str | None = None,
    files: Sequence[str] = (),
    more: Callable[[], str] | None = None,
) -> None:
    """Print a result that has a summary and notices, and then name the files written."""
    if as_json:
        print_json(result.summary())
        for notice in result.notices:
            print(f"Notice: {notice}", file=sys.stderr)
    else:
        print(result, *([more()] if more else []), sep="\n\n")
    if out:
        print(f"\nWrote to {out}: {', '.join(files)}", file=sys.stderr)


def _split_pair(flag: str, text: str, example: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"Cannot read {flag} {text}. Write NAME=VALUE, as in {flag} {example}.")
    return key.strip(), value
