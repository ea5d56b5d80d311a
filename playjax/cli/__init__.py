"""The `playjax` command. Commands import what they need when called, so that help is quick."""

import atexit
import contextlib
import gc
import os
import sys
import warnings
from collections.abc import Iterator

import typer

from playjax._version import __version__
from playjax.cli import cache
from playjax.cli.bridge import bridge
from playjax.cli.experiment import experiment, findings, grow
from playjax.cli.fit import data, fit
from playjax.cli.info import info
from playjax.cli.learn import learn
from playjax.cli.questions import equilibrium, stationary, worth
from playjax.cli.reproduce import answers, reproduce
from playjax.cli.run import parameters, run
from playjax.cli.saving import CLAIMS
from playjax.cli.sensitivity import grad, sensitivity, thresholds
from playjax.cli.sweep import sweep
from playjax.errors import InputError
from playjax.io.files import NO_ROOM
from playjax.io.inputs import forget_inputs

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    *(run, parameters, worth, stationary, equilibrium, sweep, sensitivity, thresholds),
    *(reproduce, answers, grad, data, fit),
    *(learn, grow, experiment, findings, bridge, info),
):
    app.command()(command)


def _print_version(wanted: bool) -> bool:
    if wanted:
        print(f"playjax {__version__}")
        raise typer.Exit
    return wanted


@app.callback()
def _playjax(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Fast, differentiable models of when and why animals should play."""


def main() -> None:
    # Importing and tracing make many lasting objects. Searching them for cycles, as they are made
    # and again at exit, would take a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # a legacy console must not stop a run
    forget_inputs()
    try:
        with warnings.catch_warnings(), CLAIMS, _printing():
            warnings.filterwarnings("always", cache.FAULT.pattern)
            warnings.showwarning = _show_warning
            app(prog_name="playjax")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


@contextlib.contextmanager
def _printing() -> Iterator[None]:
    """Standard output may lead to a file, on a disk that is full."""
    try:
        try:
            yield
        finally:
            with contextlib.suppress(BrokenPipeError):
                sys.stdout.flush()
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        with contextlib.suppress(OSError):
            sys.stdout.close()  # or Python would try again as it exits
        raise InputError(
            f"Cannot print the result: {os.strerror(error.errno).lower()}. Make room, or send "
            "it to another disk."
        ) from None


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    if not cache.drop_faulty_entries(str(message)):
        print(f"Warning: {message}", file=sys.stderr)
