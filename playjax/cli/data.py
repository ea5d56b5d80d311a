"""`playjax data`, and the options for reading field data, which `playjax fit` shares."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from playjax.cli import options

if TYPE_CHECKING:
    from playjax.analysis.observations.reader import Observations

File = Annotated[str, typer.Argument(metavar="FILE", help="Field data, as CSV, TSV or xlsx.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=HEADER",
        help="The column for age, total, an activity, behaviour, amount, group or animal. May be "
        "repeated.",
    ),
]
Form = Annotated[
    str | None,
    typer.Option(metavar="KIND", help="counts, durations, proportions, percentages or scans."),
]
AgeClasses = Annotated[
    list[str] | None,
    typer.Option(
        "--age-class", metavar="CLASS=AGE", help="An age, FROM:TO or NA. Give it for each class."
    ),
]
Codes = Annotated[
    list[str] | None,
    typer.Option(
        "--code",
        metavar="ACTIVITY=CODE",
        help="A behaviour that counts as an activity, or as missing. May be repeated.",
    ),
]
Activity = Annotated[str | None, typer.Option(metavar="NAME", help="The activity; play if unset.")]


def data(
    file: File,
    columns: Columns = None,
    form: Form = None,
    age_classes: AgeClasses = None,
    codes: Codes = None,
    activity: Activity = None,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    as_json: options.AsJson = False,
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
