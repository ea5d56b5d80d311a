"""The arguments that several commands share, how they are parsed, and how a result is printed."""

import contextlib
import json
import re
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playjax.errors import InputError
from playjax.io.inputs import noting_opened_files

if TYPE_CHECKING:
    from playjax.dp import Model
    from playjax.dp.choice import ChoiceRule


def option(metavar: str, meaning: str, default: str | None = None, flag: str = "") -> Any:
    """An option that takes a value. Without a `flag`, it is named after its parameter."""
    return typer.Option(default, *([flag] if flag else []), metavar=metavar, help=meaning)


def switch(flag: str, meaning: str) -> Any:
    return typer.Option(False, flag, help=meaning)


ModelName = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="1, 2, 3a, 3b, a shipped example such as forager, a TOML file of parameters, or "
        "file.py:name.",
    ),
]
SETTINGS = option("NAME=VALUE", "Change a parameter. May be repeated.", flag="--set")
AS_JSON = switch("--json", "Print only JSON on standard output.")
TEMPERATURE = option("NUMBER", "Use smooth choice, as in 1e-5.")
SMOOTH_TEMPERATURE = option("NUMBER", "The temperature of smooth choice.", "1e-5")
PRIORITY = option("A,B,C", "Give ties to actions in this order, not split them.")
TOLERANCE = option("NUMBER", "The relative gap that counts as a tie; 1e-12 if unset.")
PRECISION = option(
    "KIND", "float32 is less exact, but faster on some GPUs.", "float64", flag="--dtype"
)
SHEET = option("NAME", "The worksheet to read, if several would do.")
DECIMAL = option("MARK", "The table's decimal mark, if it is ambiguous.")
DISTRIBUTED = switch("--distributed", "Share the work among the tasks of a Slurm or MPI job.")
EVOLVED = option(
    "NAME=VALUE", "It chooses as it would in a world with this setting. May be repeated."
)
PREVENT = option(
    "ACTION[=FROM:TO]", "Forbid an action at FROM ≤ t < TO, or for life. May be repeated."
)
UNFORESEEN = switch("--unforeseen", "It has not adapted to --prevent. --evolved implies this.")
EQUILIBRIUM = switch("--equilibrium", "Use a game's equilibrium, for a model with feedback.")


def scenario_from(
    evolved: list[str] | None, prevent: list[str] | None, unforeseen: bool
) -> dict[str, Any]:
    """The arguments `evolved_in` and `prevent`."""
    if unforeseen and not (prevent or evolved):
        raise InputError("--unforeseen needs a ban, as in --prevent play=0:50.")
    bans: dict[str, list[str]] = {}
    for text in prevent or []:
        action, equals, ages = text.partition("=")
        bans.setdefault(action.strip(), []).append(ages if equals else ":")
    changes = parse_settings(evolved, "--evolved")
    return {
        "evolved_in": changes if changes or unforeseen else None,
        "prevent": {action: ",".join(spans) for action, spans in bans.items()},
    }


def model_from(name: str, settings: list[str] | None = None) -> "Model":
    changes = parse_settings(settings)

    from playjax.models.load import load_model

    with noting_opened_files() if "." in name else contextlib.nullcontext():  # a file has a suffix
        return load_model(name, **changes)


def parse_settings(given: list[str] | None, flag: str = "--set") -> dict[str, str]:
    """A model's `--set` arguments. A later one overrides an earlier one."""
    settings: dict[str, str] = {}
    for name, value in (_split_pair(flag, setting, "s_p=0.4") for setting in given or []):
        settings = {
            k: v for k, v in settings.items() if name not in (k, k.partition("[")[0].strip())
        }
        settings[name] = value
    return settings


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
    """The names in A,B,C. A comma between brackets, as in switching[0,1], is part of a name."""
    if text is None:
        return None
    return [name.strip() for name in re.split(r",(?![^\[]*\])", text) if name.strip()]


def parse_repeated_pairs(flag: str, given: list[str] | None, example: str) -> dict[str, list[str]]:
    """The NAME=VALUE arguments of a flag that may give a name several values."""
    lists: dict[str, list[str]] = {}
    for key, value in (_split_pair(flag, text, example) for text in given or []):
        lists.setdefault(key, []).append(value)
    return lists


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


def print_json(content: Any, notices: Sequence[str] = ()) -> None:
    print(json.dumps(content, indent=2))
    for notice in notices:
        print(f"Notice: {notice}", file=sys.stderr)


def print_result(
    result: Any,
    as_json: bool,
    out: str | None = None,
    files: Sequence[str] = (),
    more: Callable[[], str] | None = None,
) -> None:
    """Print a result that has a summary and notices, and then name the files written."""
    if as_json:
        print_json(result.summary(), result.notices)
    else:
        print(result, *([more()] if more else []), sep="\n\n")
    if out:
        print(f"\nWrote to {out}: {', '.join(files)}", file=sys.stderr)


def _split_pair(flag: str, text: str, example: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"Cannot read {flag} {text}. Write NAME=VALUE, as in {flag} {example}.")
    return key.strip(), value
