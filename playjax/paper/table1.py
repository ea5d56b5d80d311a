"""The ranges in which the paper's Table 1 predicts play for 5% of life or more."""

from collections.abc import Mapping
from typing import NamedTuple

from playjax.analysis.thresholds import PLAY_THRESHOLD, Intervals
from playjax.models.play import PRESETS, SCAN_RANGES

# A row for each parameter and a column for each model. An open end is that of Appendix A.4. After
# the "|" come values some way outside the printed range, which are playjax's choice.
_ROWS = {
    "X": ("..", "..", "..", ".."),
    "A": ("..121 | 150 250", "40..100 | 20 130", "..", "60..150 | 40 180"),
    "T": ("175.. | 50 150", "200.. | 150", "..", "150..300 | 100 350"),
    "tau": ("..80 | 90 100", "10..50 | 1 60", "..", ".."),
    "w_e": ("..5 | 6 10", "1..3 | 0 4", "..", ".."),
    "w_z": ("..", "0.2..0.7 | 0 0.1 0.8", "..", ".."),
    "y_e": ("3.. | 2", "5.. | 4", "3.. | 2", "4.. | 3"),
    "y_z": ("0.5.. | 0.4", "..0.1 | 0.2", "0.4.. | 0.3", "0.5.. | 0.4"),
    "c_f": ("..3 | 4", "2..2 | 1 3", "..3 | 4", "..3 | 4"),
    "c_p": ("..5 | 6", "..3 | 4", "1..14", "..12 | 14"),
    "c_r": ("1.. | 0", "1.. | 0", "..", "..2 | 3"),
    "m_f": (
        "0.0012.. | 0.0008",
        "0.0017.. | 0.001",
        "..0.06 | 0.12",
        "0.0003..0.015 | 0.0001 0.03",
    ),
    "m_p": ("..0.006 | 0.012", "..0.00015 | 0.0004", "..", "..0.001 | 0.002"),
    "m_r": ("..", "0.0001.. | 0.00001", "..", ".."),
    "s_f": ("0.5.. | 0 0.4", "..0.27 0.46..0.8 | 0.35 0.4 0.9", "..", ".."),
    "s_p": ("0.3.. | 0.2", "0.5.. | 0.4", "0.01.. | 0", "0.05.. | 0"),
    "x_crit": ("90.. | 60", "150.. | 120", "..", ".."),
    "q": ("..", "..", "..", "..0.05 | 0.2 1"),
    "omega_0": (None, None, "..0.75 | 0.85", "..0.85 | 0.95"),
    "x_start": ("..160 | 200", "30..100 280.. | 10 130 200", "..", ".."),
    "a_start": ("..85 | 95", "0..0 | 5", "..90 | 95", "..40 | 55"),
}


class PrintedRange(NamedTuple):
    """A printed range, and the values outside it at which it is also probed."""

    intervals: Intervals
    outside: list[float]

    @property
    def probes(self) -> dict[float, bool]:
        """Whether the paper predicts play, at each end of the range and at each value outside."""
        ends = [end for interval in self.intervals for end in interval]
        return dict.fromkeys(ends, True) | dict.fromkeys(self.outside, False)

    def missed_probes(self, curve: Mapping[float, float]) -> list[float]:
        """The probes at which these lifetime shares disagree. The range holds if there are none."""
        return [at for at, plays in self.probes.items() if (curve[at] >= PLAY_THRESHOLD) != plays]

    def gaps(self, curve: Mapping[float, float]) -> list[float]:
        """The values between the probes, inside the range, at which play falls short."""
        inside = (
            at for at in sorted(curve) if any(low < at < high for low, high in self.intervals)
        )
        return [at for at in inside if curve[at] < PLAY_THRESHOLD]


def _parse_cell(name: str, cell: str) -> PrintedRange:
    printed, _, outside = cell.partition("|")
    least, greatest, _ = SCAN_RANGES[name]
    ends = (interval.split("..") for interval in printed.split())
    intervals = [(float(low or least), float(high or greatest)) for low, high in ends]
    return PrintedRange(intervals, [float(value) for value in outside.split()])


TABLE_1: dict[str, dict[str, PrintedRange]] = {
    model: {name: _parse_cell(name, cell) for name, row in _ROWS.items() if (cell := row[column])}
    for column, model in enumerate(PRESETS)
}
