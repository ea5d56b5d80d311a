"""A total that every row of one watch repeats."""

import pandas as pd

from playjax.analysis.observations.reading import Reading
from playjax.analysis.observations.roles import TOTAL


def once_for_each(
    reading: Reading, watch: pd.DataFrame, total: pd.Series, parts: pd.DataFrame
) -> pd.Series:
    """The total, kept on only the first row of each watch.

    Args:
        watch: What tells each row's watch from the others.
        parts: Each activity's amount in each row. A watch's sum cannot pass its total.
    """
    column, by = reading.columns.used[TOTAL][0], [watch[key] for key in watch]
    reading.refuse(
        total != total.groupby(by).transform("first"),
        column,
        lambda row: (
            f"the total is {total[row]:.12g}, and an earlier row with this "
            f"{' and '.join(watch.columns)} gives another. Make them agree, or use --column "
            "animal=HEADER."
        ),
    )
    for name, summed in parts.groupby(by).transform("sum").items():
        reading.refuse(
            summed > total * (1 + 1e-9) + 1e-3,
            column,
            lambda row, name=name, summed=summed: (
                f"{name} adds up to {summed[row]:.12g}, which is "  # type: ignore[misc]
                f"more than the total, {total[row]:.12g}. Mend it."
            ),
        )
    return total.where(~watch.duplicated(), 0)
