"""`playjax data`."""

from playjax.cli import options, reading


def data(
    file: reading.File,
    columns: reading.Columns = None,
    form: reading.Form = None,
    age_classes: reading.AgeClasses = None,
    codes: reading.Codes = None,
    activity: reading.Activity = None,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    as_json: options.AsJson = False,
) -> None:
    """Show how a file of field data is understood, and which of its rows are dropped."""
    activities = [activity] if activity else []
    found = reading.observations_from(
        file, columns, form, age_classes, codes, activities, sheet, decimal
    )
    options.print_result(found, as_json)
