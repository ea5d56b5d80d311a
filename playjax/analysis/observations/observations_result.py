"""`Observations`: field data as they were read, with their summary and their figure."""

import dataclasses
from typing import TYPE_CHECKING, Any

import pandas as pd

from playjax.analysis.observations import (
    ages,
)
from playjax.analysis.observations.columns import (
    ROLES,
)
from playjax.analysis.observations.words import show_names
from playjax.io.display import Displayed, NumberTable
from playjax.io.files import PathLike
from playjax.io.formats import OBSERVATIONS_SUMMARY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS_SHOWN = 40


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Observations(Displayed):
    """Activity by age, as `read_observations` understood it.

    Attributes:
        rows: `age`, `total` and each activity in the unit of the total; also `group`, `animal`,
            `age_from`, `age_to` and the covariates, if there are any.
        source: The file's name.
        form: How the activities were recorded.
        counted: Whether the total counts scans, and does not measure time.
        columns: The header of each role's column.
        unused: The other headers.
        codes: Which behaviours count as each activity.
        dropped: The numbers of the rows left out, by reason.
        notices: What was assumed, one line each.
        age_unit: The unit of the ages, if they were worked out from dates.
        unread: Why an activity after the first was left out. A fit that needs it stops with that.
    """

    rows: pd.DataFrame
    source: str
    form: str
    counted: bool
    columns: dict[str, str]
    unused: list[str]
    codes: dict[str, list[str]]
    dropped: dict[str, list[int]]
    notices: tuple[str, ...]
    age_unit: str | None = None
    covariates: tuple[str, ...] = ()
    unread: dict[str, str] = dataclasses.field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        """The rows and how they were read, as `playjax data --json` prints them.

        Format 1 has `rows`, `source`, `form`, `counted`, `columns`, `unused`, `codes`, `age_unit`,
        `dropped` and `notices`.
        """
        rows = self.rows.astype(object).where(self.rows.notna(), None).to_dict("records")
        dropped = sorted((row, why) for why, some in self.dropped.items() for row in some)
        copied = ("source", "form", "counted", "columns", "unused", "codes", "age_unit")
        return {
            "rows": rows,
            **{name: getattr(self, name) for name in copied},
            "dropped": [{"row": row, "reason": reason} for row, reason in dropped],
            "notices": list(self.notices),
            "format": OBSERVATIONS_SUMMARY.version,
        }

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw each activity's share by age; and save that, if given a `path`."""
        from playjax.plots import frame  # matplotlib is slow to import
        from playjax.plots.observations_figure import observations_figure

        others = (*ROLES, ages.AGE_FROM, ages.AGE_TO, *self.covariates)
        path, shown = frame.figure_path(path), [str(x) for x in self.rows if x not in others]
        title = f"Activity by age in {self.source}"
        return frame.save(observations_figure(title, self.rows, shown, self.age_unit), path)

    def _sections(self) -> list[Any]:
        lines = [f"{self.source}: {len(self.rows):,} rows, from {self.form}"]
        lines += [f"  {role} is the column {header!r}" for role, header in self.columns.items()]
        lines += [f"  age is in {self.age_unit} since birth"] if self.age_unit else []
        lines += [f"  {name} is coded {show_names(codes)}" for name, codes in self.codes.items()]
        lines += [f"  not used: {show_names(self.unused)}"] if self.unused else []
        return ["\n".join(lines), NumberTable(self.rows, "", ".8g", "NA", _MOST_ROWS_SHOWN)]
