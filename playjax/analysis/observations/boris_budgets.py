"""BORIS's time budget: each subject's seconds of each behaviour, and their share of the whole."""

import math
from collections.abc import Mapping

import pandas as pd

from playjax.analysis.observations import boris
from playjax.analysis.observations.columns import AMOUNT, TOTAL
from playjax.analysis.observations.field_table import FieldTable, number_rows
from playjax.analysis.observations.words import says

_ROUNDING = 0.05001  # BORIS gives percentages to one decimal


def read_time_budget(
    field: FieldTable, keys: pd.DataFrame, doing: Mapping[str, pd.Series], unseen: pd.Series
) -> pd.DataFrame:
    """Each row's seconds of each activity, and each subject's total on its first row."""
    columns = field.columns
    unpaired = field.text(AMOUNT).str.upper() == "UNPAIRED"
    for name, chosen in doing.items():
        with field.checking(name):
            boris.refuse_unpaired(field, unpaired, (chosen | unseen)[unpaired.index])
    field.drop(unpaired, "its state has no duration")
    has_occurred = boris.text_under(field, *boris.OCCURRENCES).str.contains("[1-9]")
    is_untimed = has_occurred & ~(field.sum_columns(AMOUNT) > 0)
    remedy = (
        "this behaviour occurred, but has no duration. Fill it in; or, if its events are points "
        "that mark scans, export aggregated events and use --form scans."
    )
    for name, chosen in doing.items():
        with field.checking(name):
            is_needed = (chosen | unseen)[is_untimed.index]
            field.refuse(is_needed & is_untimed, columns.used[AMOUNT][0], lambda _: remedy)
    session = boris.sessions(field, keys)
    seconds, unseen = field.sum_columns(AMOUNT).fillna(0), unseen[session.index]
    rows = pd.DataFrame({name: seconds.where(chosen, 0) for name, chosen in doing.items()})
    away = seconds.where(unseen, 0)
    if boris.wants_time_coded(field):
        return rows.assign(**{TOTAL: seconds - away})
    if TOTAL in columns.stated:
        length = boris.named_length(field)
        field.refuse(length.isna(), columns.used[TOTAL][0], lambda _: "this is no length. Mend it.")
        total = field.count_total_once(session, length, rows.add(away, axis=0))
        return rows.assign(**{TOTAL: total - away})

    parts = pd.DataFrame(
        {"seconds": seconds, "unseen": unseen, "length": math.nan, "percent": math.nan}
    )
    for column, header in field.table.header.items():
        if says(header, "timebudgetdurations?"):
            parts["length"] = boris.stated_length(field, column)
        elif says(header, "(%|x|percent)?oftotal(media)?length"):
            parts["percent"] = boris.stated_length(field, column).where(seconds > 0)
            parts["percent"] *= 1 + 99 * field.table.text(column).str.endswith("%")
        else:
            continue
        columns.used.setdefault(TOTAL, []).append(column)
    number = number_rows(session)
    total = number.map({n: _total(own) for n, own in parts.groupby(number)}).astype(float)

    # BORIS lists every subject that was selected, even one that is not in the observation.
    coded = (seconds - away).groupby(number).transform("sum")
    is_blank, observation = seconds.groupby(number).transform("sum") == 0, session["observation"]
    is_whole = (coded >= 0.99 * total)[~is_blank].groupby(observation).all()
    is_absent = is_blank & observation.map(is_whole).eq(True)
    total = total.fillna(total.groupby(observation).transform("max").where(is_blank))
    field.refuse(
        total.isna() & ~is_absent,
        columns.used[AMOUNT][0],
        lambda _: (
            "the time budget does not say how long this subject was watched. Name a column "
            "of that with --column total=HEADER; or, for the sum of its behaviours, use --column "
            f'"total={columns.header(AMOUNT)}".'
        ),
    )
    field.refuse(
        rows.iloc[:, 0].groupby(number).transform("sum") > total * (1 + 1e-3),
        columns.used[AMOUNT][0],
        lambda row: (
            f"{rows.columns[0]} adds up to more than the total, {total[row]:.12g}, so its "
            "states overlap. Export aggregated events, in which overlaps count once."
        ),
    )
    field.drop(is_absent, "nothing is coded for its subject")
    return rows.assign(**{TOTAL: total.where(~number.duplicated() & ~is_absent, 0)})


def _total(parts: pd.DataFrame) -> float:
    """One subject's time in sight, or NaN. BORIS may have left that out of its percentages."""
    away, length = parts["seconds"][parts["unseen"]].sum(), parts["length"].max()
    shares = parts[parts["percent"].notna()]
    seen, unseen = shares[~shares["unseen"]], shares[shares["unseen"]]
    if not seen["percent"].any():
        return (
            0.0 if math.isnan(length) and away and unseen["percent"].sum() > 99 else length - away
        )

    def fits(whole: float, rows: pd.DataFrame) -> bool:
        return bool(((100 * rows["seconds"] / whole - rows["percent"]).abs() <= _ROUNDING).all())

    for whole in (length, parts["seconds"].sum()):
        if fits(whole, seen) or fits(whole - away, seen):
            return whole - away
    whole = 100 * seen["seconds"].sum() / seen["percent"].sum()
    # The share of a behaviour that is left out is still one of the full length.
    misfits = [abs(100 * away / full - unseen["percent"].sum()) for full in (whole, whole + away)]
    return whole - away if misfits[0] < misfits[1] else whole
