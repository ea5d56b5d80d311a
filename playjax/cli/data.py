"""`playjax data`, and the options for reading field data, which `playjax fit` shares."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from playjax.cli import options
from playjax.cli.options import option

if TYPE_CHECKING:
    from playjax.analysis.observations.reader import Observations

File = Annotated[str, typer.Argument(metavar="FILE", help="Field data, as CSV, TSV or xlsx.")]
COLUMNS = option(
    "ROLE=HEADER",
    "The column for age, total, an activity, behaviour, amount, group or animal. May be repeated.",
    flag="--column",
)
FORM = option("KIND", "counts, durations, proportions, percentages or scans.")
AGE_CLASSES = option(
    "CLASS=AGE", "An age, FROM:TO or NA. Give it for each class.", flag="--age-class"
)
CODES = option(
    "ACTIVITY=CODE",
    "A behaviour that counts as an activity, or as missing. May be repeated.",
    flag="--code",
)
ACTIVITY = option("NAME", "The activity; play if unset.")


def data(
    file: File,
    columns: list[str] | None = COLUMNS,
    form: str | None = FORM,
    age_classes: list[str] | None = AGE_CLASSES,
    codes: list[str] | None = CODES,
    activity: str | None = ACTIVITY,
    sheet: str | None = options.SHEET,
    decimal: str | None = options.DECIMAL,
    as_json: bool = options.AS_JSON,
) -> None:
    """Show how a file of field data is understood, and which of its rows are dropped."""
    activities = [activity] if activity else []
    found = observations_from(file, columns, form, age_classes, codes, activities, sheet, decimal)
    options.print_result(found, as_json)


def observations_from(
    file: str,
    columns: list[str] | None,
    form: str | None,
    age_classes: list[str] | None,
    codes: list[str] | None,
    activities: Sequence[str],
    sheet: str | None,
    decimal: str | None,
) -> "Observations":
    from playjax.analysis.observations.reader import USUAL_ACTIVITIES, read_observations

    return read_observations(
        file,
        columns=options.parse_repeated_pairs("--column", columns, "age=MONTHS"),
        form=form,
        age_classes=options.parse_pairs("--age-class", age_classes, "infant=0:12"),
        codes=options.parse_repeated_pairs("--code", codes, "play=SP"),
        activities=[*activities, *USUAL_ACTIVITIES],
        sheet=sheet,
        decimal=decimal,
    )
