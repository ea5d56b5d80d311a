"""`playjax bridge`."""

from typing import Annotated, Any

import typer

from playjax.cli import cache, options
from playjax.io.files import output_folder, staged, write_json

_FILES = ("summary.json", "rates.csv", "map.csv", "schedule.nc", "figure.png")


def bridge(
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change a setting, as in danger=0.6."),
    ] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="N", help="Fresh seeds for each schedule; 8 if unset.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Run a few short lives, to see that it works.")
    ] = False,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Write the results here, or resume from here.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure the learner, solve for when it should play, and try that schedule on it."""
    changes, folder = options.parse_pairs("--set", settings, "danger=0.6"), output_folder(out)
    changes |= {} if seeds is None else {"seeds": seeds}

    from playjax.bridging.bridge_folder import BridgeFolder
    from playjax.bridging.run_bridge import run_on_learner
    from playjax.io.table_writer import write_csv

    cache.use_compilation_cache()
    result = run_on_learner(changes, quick, folder, progress=True)
    if folder:
        with staged(folder, _FILES) as scratch:
            summary, rates, gains, schedule, figure = (scratch / name for name in _FILES)
            write_json(result.summary(), summary)
            write_csv(result.rates, rates)
            write_csv(result.map.to_dataframe().reset_index(), gains)
            encoding: Any = {"activity": {"dtype": "S1", "zlib": True}}
            result.schedule.to_netcdf(schedule, engine="h5netcdf", encoding=encoding)
            result.plot(figure)
    files = [BridgeFolder.header_file, BridgeFolder.table_file, *_FILES]
    options.print_result(result, as_json, out, files)
