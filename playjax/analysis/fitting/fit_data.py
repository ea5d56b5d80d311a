"""Field data as a fit needs them: the rows before maturity, as counts on the model's steps."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from playjax.analysis.observations.ages import AGE_FROM, AGE_TO
from playjax.analysis.observations.columns import AGE, ANIMAL, GROUP, TOTAL
from playjax.analysis.observations.identity import with_troop
from playjax.analysis.observations.observations_result import Observations
from playjax.analysis.observations.reader import read_observations
from playjax.analysis.sweeps.ranges import read_names
from playjax.dp import Model
from playjax.dp.parameters import Declaration, read_argument
from playjax.errors import InputError, require_known, show_given, show_number

Column = Float[np.ndarray | Array, " rows"]
Index = Int[np.ndarray | Array, " rows"]

# Time has no natural trials, so the median row is cut into this many, whatever its unit.
PARTS_IN_A_ROW = 10_000

_MATURITY = Declaration("the age that is step T", 1e-12)


class Sample(NamedTuple):
    """Rows as the likelihood needs them. Groups and animals are numbered in order of appearance.

    Attributes:
        covariates: In standard deviations from their means.
        animal: `None` if the rows are independent.
    """

    first_step: Column
    last_step: Column
    successes: Float[np.ndarray | Array, "rows activities"]
    trials: Column
    covariates: Float[np.ndarray | Array, "rows columns"]
    group: Index
    animal: Index | None
    weight: Column

    def take(self, rows: Any) -> "Sample":
        return Sample(*(column if column is None else column[rows] for column in self))  # type: ignore[arg-type]

    def merge_duplicates(self) -> "Sample":
        """Rows that are alike, kept once with a weight."""
        table = np.column_stack([column for column in self if column is not None])
        _, firsts, counts = np.unique(table, axis=0, return_index=True, return_counts=True)
        return self.take(firsts)._replace(weight=counts.astype(float))


class FitData(NamedTuple):
    """The observations, their `rows` up to maturity, and those rows one for one as a `sample`.

    Attributes:
        scales: The mean and the standard deviation of each covariate, in the sample's order.
    """

    observations: Observations
    activities: tuple[str, ...]
    maturity: float
    rows: pd.DataFrame
    sample: Sample
    scales: dict[str, tuple[float, float]]

    @property
    def animals(self) -> int | None:
        """How many have an effect of their own; `None` if the rows are independent."""
        return None if self.sample.animal is None else int(self.sample.animal.max()) + 1

    @property
    def digest(self) -> str:
        """Equal for fits whose likelihoods can be compared."""
        counts = np.sort(self.sample.successes + 1j * self.sample.trials[:, None], axis=None)
        return hashlib.sha256(counts.tobytes()).hexdigest()[:16]

    def of_group(self, group: str) -> Sample:
        labels = self.observations.rows.reindex(self.rows.index, columns=[GROUP])[GROUP]
        require_known("group", [group], labels.dropna().unique())
        sample = self.sample.take((labels == group).to_numpy())
        if sample.animal is None:
            return sample
        return sample._replace(animal=pd.factorize(np.asarray(sample.animal))[0])


def choose_activities(model: Model, given: Any) -> tuple[str, ...]:
    given = model.focus if given is None else given
    if not given:
        raise InputError(
            f"{type(model).__name__} has no focus, so name the activity that was seen."
        )
    if not isinstance(given, str | list | tuple) or not all(isinstance(x, str) for x in given):
        raise InputError(f"activity takes a name or a list of names, not {show_given(given)}.")
    return tuple(read_names(given))


def read_fit_data(
    model: Model,
    observations: Any,
    activity: Any,
    maturity: Any,
    *,
    by_group: bool = False,
    covariates: Sequence[str] = (),
    random: bool = True,
) -> FitData:
    """Unless `by_group`, the groups are pooled."""
    activities, covariates = choose_activities(model, activity), list(dict.fromkeys(covariates))
    if not isinstance(observations, Observations):
        options: dict[str, Any] = {"columns": {GROUP: GROUP} if by_group else None}
        options |= {"activities": activities, "covariates": covariates, "find_animals": random}
        observations = read_observations(observations, **options)
    observations = _with_each(observations, activities)
    for name in (name for name in covariates if name not in observations.covariates):
        raise InputError(f"The observations have no {name}. Read them with covariates=[{name!r}].")
    if maturity is None and observations.age_unit:
        raise InputError(
            f"The ages are in {observations.age_unit}, and the model's are in steps. Give the age "
            f"at maturity, in {observations.age_unit}, with --maturity, or in Python maturity=."
        )
    maturity = model.T if maturity is None else maturity
    maturity = float(read_argument("maturity", maturity, _MATURITY))
    rows = observations.rows
    rows = rows[rows[AGE_TO if AGE_TO in rows else AGE] <= maturity]
    if rows.empty:
        raise InputError(
            f"Every age in {observations.source} is past maturity, {show_number(maturity)}, where "
            "the model ends. Give --maturity in the unit of the ages."
        )
    _require_room(rows, activities, observations.source)
    scales = {name: _scale_of(rows[name]) for name in covariates}
    animal = _number_animals(rows) if random else None
    if GROUP in rows and not by_group:
        if ANIMAL in rows:
            rows = rows.assign(**{ANIMAL: with_troop(rows[ANIMAL], rows[GROUP])})
        rows = rows.drop(columns=GROUP)
    trials = total = rows[TOTAL].to_numpy(float)
    if not observations.counted:
        trials = np.maximum(np.round(PARTS_IN_A_ROW * total / np.median(total)), 1)
    # Rounded as running sums, they cannot pass the trials.
    running = np.round(
        rows[list(activities)].to_numpy().cumsum(1) / total[:, None] * trials[:, None]
    )
    standardised = [(rows[name].to_numpy() - mean) / sd for name, (mean, sd) in scales.items()]
    sample = Sample(
        model.T / maturity * rows[AGE_FROM if AGE_FROM in rows else AGE].to_numpy(),
        model.T / maturity * rows[AGE_TO if AGE_TO in rows else AGE].to_numpy(),
        np.diff(np.minimum(running, trials[:, None]), axis=1, prepend=0),
        trials,
        np.reshape(standardised, (len(scales), len(rows))).T,
        pd.factorize(rows[GROUP])[0] if GROUP in rows else np.zeros(len(rows), int),
        animal,
        np.ones(len(rows)),
    )
    return FitData(observations, activities, maturity, rows, sample, scales)


def _with_each(observations: Observations, activities: Sequence[str]) -> Observations:
    """The rows that give every one of these activities."""
    rows, notices = observations.rows, list(observations.notices)
    for name in activities:
        if name not in rows:
            raise InputError(
                observations.unread.get(name)
                or f"The observations have no {name}. Name its column with --column {name}=HEADER "
                f"or its code with --code; in Python, read them with activities={[*activities]!r}."
            )
        if (is_blank := rows[name].isna()).all():
            raise InputError(f"In {observations.source}, no row is left with {name}. Fill it in.")
        if count := int(is_blank.sum()):
            notices.append(f"Dropped {count:,} row{'s' * (count > 1)}: {name} is missing.")
            rows = rows[~is_blank]
    return dataclasses.replace(observations, rows=rows, notices=tuple(notices))


def _require_room(rows: pd.DataFrame, activities: Sequence[str], source: str) -> None:
    used = rows[list(activities)].sum(axis=1)
    excess = used > rows[TOTAL] * (1 + 1e-9)
    for row in rows.index[excess][:1]:
        raise InputError(
            f"In {source}, {' and '.join(activities)} add up to more than the total in "
            f"{excess.sum():,} of the rows: first to {used[row]:.12g} of {rows[TOTAL][row]:.12g}, "
            f"at age {rows[AGE][row]:g}. Activities in one fit must exclude each other, so mend "
            "the rows or fit them one at a time."
        )


def _scale_of(column: pd.Series) -> tuple[float, float]:
    if column.min() == column.max():
        raise InputError(
            f"The covariate {column.name} is {column.iloc[0]:g} in every row before maturity, so "
            "it can explain nothing. Leave it out."
        )
    return float(column.mean()), float(column.std(ddof=0))


def _number_animals(rows: pd.DataFrame) -> np.ndarray | None:
    """`None` unless there are several animals, and one has several rows.

    Troops often number their animals alike, so a name counts only within its group.
    """
    if ANIMAL not in rows:
        return None
    numbers = rows.groupby(list(rows.filter([GROUP, ANIMAL])), sort=False).ngroup().to_numpy(float)
    unnamed = np.isnan(numbers) | (numbers < 0)
    numbers = pd.factorize(np.where(unnamed, -1 - np.arange(len(rows)), numbers))[0]
    return numbers if 1 < numbers.max() + 1 < len(rows) else None
