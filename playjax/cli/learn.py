"""`playjax learn`."""

import json
from typing import Annotated

import typer

from playjax.cli import cache, options
from playjax.cli.options import option, switch
from playjax.cli.saving import OutputFolder
from playjax.errors import InputError
from playjax.io.files import output_folder, write_json

_SUMMARY, _CURVE, _CONFIGURATION = "summary.json", "curve.csv", "configuration.toml"
_CURVES, _EPISODE = ("figure.png", "figure.pdf"), ("episode.png", "episode.gif")
_FILES = (_SUMMARY, _CURVE, _CONFIGURATION, *_CURVES)


def learn(
    configuration: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="A TOML file of settings.")
    ] = None,
    settings: list[str] | None = option(
        "NAME=VALUE", "Change a setting, as in leak=0.1 or world.slip=0.2.", flag="--set"
    ),
    seed: str | None = option("N", "The first seed; 0 if unset."),
    seeds: str | None = option("N", "Train this many seeds."),
    out: str | None = option(
        "DIR", "Write the checkpoint, curves and pictures here, or resume from here."
    ),
    lists: bool = switch("--list", "Print every setting as TOML, and stop."),
    as_json: bool = options.AS_JSON,
) -> None:
    """Train the E1, E2, E3 learner through a schedule of modes, and test it on unseen layouts."""
    changes = options.parse_pairs("--set", settings, "leak=0.1")
    for name, value in {"seed": seed, "seeds": seeds}.items():
        if value is not None and changes.setdefault(name, value) != value:
            raise InputError(f"--{name} and --set both give {name}. Give it once.")
    path = output_folder(out)

    import jax

    from playjax.learner.checkpoint import CHECKPOINT_FILE, stored_settings
    from playjax.learner.config_reader import configure
    from playjax.learner.train import train

    cache.use_compilation_cache()
    with jax.enable_x64(False):
        configured = configure(configuration, changes, stored=stored_settings(path))
        if lists:
            text = json.dumps(configured.settings, indent=2) if as_json else configured.as_toml()
            print(text.rstrip())
            return
        repeated = None if changes else configuration
        is_baseline = configured.setup.network.is_baseline  # which imagines nothing to draw
        files = _FILES if is_baseline else (*_FILES, *_EPISODE)
        folder = OutputFolder(path, "learn", files, repeated) if path else None
        result = train(configured, path, shows_progress=True)
    if folder:
        from playjax.io.table_writer import write_csv
        from playjax.learner.demonstration import demonstrate
        from playjax.learner.training_result import plot_training_curves
        from playjax.plots.learning import plot_episode

        with folder.staged() as scratch:
            write_json(result.summary(), scratch / _SUMMARY)
            (scratch / _CONFIGURATION).write_text(configured.as_toml(), "utf-8")
            write_csv(result.curve, scratch / _CURVE)
            plot_training_curves(result, [scratch / name for name in _CURVES])
            if not is_baseline:
                bouts = demonstrate(configured, result.learner)
                plot_episode(bouts, [scratch / name for name in _EPISODE])
    options.print_result(result, as_json, out, [CHECKPOINT_FILE, *folder.names] if folder else ())
