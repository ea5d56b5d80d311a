"""A table with a row for each animal, joined to the observations by the animals' names."""

from collections.abc import Mapping, Sequence

import pandas as pd

from playjax.analysis.observations.columns import AGE, ANIMAL, BORN, GROUP, ColumnRoles
from playjax.analysis.observations.field_table import FieldTable
from playjax.analysis.observations.identity import name_keys
from playjax.analysis.observations.words import name_key, show_names
from playjax.errors import InputError
from playjax.io.dates import DateStyle, read_dates
from playjax.io.table_reader import TextTable, first_row

_ROLES = (BORN, GROUP, AGE)  # what a table of animals can give


class AnimalTable:
    """The animals' rows.

    Attributes:
        left_over: The stated headers that belong to the observations.
        wants_born: Whether the user has named its column of births.
    """

    def __init__(
        self, table: TextTable, observed: TextTable, stated: Mapping[str, Sequence[str]]
    ) -> None:
        here, there = ColumnRoles(table, {}), ColumnRoles(observed, {})
        own = {
            role: stated[role]
            for role in _ROLES
            if role in stated and not there.matching(stated[role][0])
        }
        for header in (h for [h] in own.values() if not here.matching(h)):
            headers = show_names([*observed.header.values(), *table.header.values()], 40)
            raise InputError(
                f"Neither {observed.source} nor {table.source} has a column {header!r}. Choose "
                f"from: {headers}."
            )
        self.table, self.columns, self.wants_born = table, ColumnRoles(table, own), BORN in own
        self.left_over = {role: list(stated[role]) for role in stated if role not in own}
        given = self.left_over.pop(ANIMAL, [])
        if theirs := [h for h in given if there.matching(h) or not here.matching(h)]:
            self.left_over[ANIMAL] = theirs[:1]
        if ours := [h for h in given if [h] != theirs[:1]]:
            self.columns.used[ANIMAL] = [here.look_up(ours[0])]

    def join(self, field: FieldTable) -> None:
        """Find the columns of names, and add to the observations those that the user named."""
        pairs = [(n, k) for n in self._name_columns(field) for k in self._key_columns(field, n)]
        found = {
            (n, k): name_keys(field.table, n).isin(set(name_keys(self.table, k)) - {""})
            for n, k in pairs
        }
        most = max((rows.sum() for rows in found.values()), default=0)
        best = [pair for pair in pairs if found[pair].sum() == most]
        if not best or any(
            not self._rows(field, *p).equals(self._rows(field, *best[0])) for p in best
        ):
            raise InputError(
                f"It is not clear which columns name the animals. Give --column animal=HEADER for "
                f"{field.table.source} ({show_names(field.table.header.values())}), and again for "
                f"{self.table.source} ({show_names(self.table.header.values())})."
            )
        field.columns.used[ANIMAL], self.columns.used[ANIMAL] = ([n] for n in best[0])
        for role in self.columns.stated - {BORN}:
            self.lend(field, role)
            field.columns.stated.add(role)

    def lend(self, field: FieldTable, role: str) -> None:
        """Give the observations a column of this table."""
        text = self._spread(field, self.table.text(self.columns.used[role][0])).fillna("")
        field.columns.used[role] = [field.add_column(self.columns.header(role), text)]

    def births(self, field: FieldTable, style: DateStyle) -> pd.Series:
        """The day on which each observation's animal was born."""
        [days] = read_dates(self.table, self.columns.used[BORN], style, self._is_seen(field))
        return self._spread(field, days).astype(float)

    def require_each_once(self, field: FieldTable) -> None:
        """Every animal that was seen must be listed, and in one way."""
        [column], [key] = field.columns.used[ANIMAL], self.columns.used[ANIMAL]
        if (absent := self._rows(field, column, key).isna()).any():
            raise InputError(
                f"{field.table.where(first_row(absent), column)}: {self.table.source} does not "
                f"list {show_names(field.labels(column)[absent].unique())} under "
                f"{self.table.header[key]!r}. Mend the spelling, or add a row for each. An animal "
                "that is listed with NA is left out."
            )
        names = name_keys(self.table, key)[self._is_seen(field)]
        facts = [some[0] for role, some in self.columns.used.items() if role != ANIMAL]
        for rows in names[names.duplicated(keep=False)].groupby(names).groups.values():
            twice = (
                f"{self.table.source} lists {self.table.text(key)[rows[0]]!r} in rows "
                f"{rows[0]} and {rows[-1]}"
            )
            for fact in facts:
                if self.table.text(fact)[rows].map(name_key).nunique() > 1:
                    raise InputError(
                        f"{twice}, which differ in {self.table.header[fact]!r}. Keep one row, or "
                        "give each animal a name of its own."
                    )
            field.notices.append(f"{twice}, which agree.")

    def _name_columns(self, field: FieldTable) -> list[int]:
        columns = field.columns
        usual = [*columns.candidates(ANIMAL, 0), *columns.candidates(ANIMAL, 1)]
        ours = self.columns.used.get(ANIMAL) or list(self.table.header)[:1]
        return columns.used.get(ANIMAL) or usual or columns.with_headers(self.table.header[ours[0]])

    def _key_columns(self, field: FieldTable, column: int) -> list[int]:
        """By their headers; or else the first column. A column of mothers also holds names."""
        same = self.columns.with_headers(field.table.header[column])
        usual = [*self.columns.candidates(ANIMAL, 0), *self.columns.candidates(ANIMAL, 1)]
        return self.columns.used.get(ANIMAL) or [*same, *usual] or list(self.columns.free())[:1]

    def _rows(self, field: FieldTable, column: int, key: int) -> pd.Series:
        """Each observation's row in this table."""
        listed = name_keys(self.table, key).drop_duplicates()
        row_of = {name: row for row, name in listed.items() if name}
        return name_keys(field.table, column).map(row_of).astype(float)

    def _spread(self, field: FieldTable, values: pd.Series) -> pd.Series:
        rows = self._rows(field, field.columns.used[ANIMAL][0], self.columns.used[ANIMAL][0])
        return rows.map(values.to_dict())

    def _is_seen(self, field: FieldTable) -> pd.Series:
        seen = set(name_keys(field.table, field.columns.used[ANIMAL][0]).unique()) - {""}
        return name_keys(self.table, self.columns.used[ANIMAL][0]).isin(seen)
