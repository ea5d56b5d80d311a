"""Which rows are of one animal, and so are not independent."""

import re

import pandas as pd

from playjax.analysis.observations.columns import ANIMAL, GROUP, ROLES, rank_header
from playjax.analysis.observations.field_table import FieldTable
from playjax.analysis.observations.words import name_key, says, show_names
from playjax.errors import InputError
from playjax.io.cells import looks_numeric
from playjax.io.table_reader import TextTable

_WHOLE_NUMBER = re.compile(r"^0*(\d+?)([.,]0*)?$")
_DATE_OR_TIME = re.compile(r"\d+[-/.: ]\w+[-/.: ]\d+|\d+:\d\d")
_NO_NAME = (
    "none|missing|noid|noname|nofocalsubject|notidentified|"
    "(unk|unkn|unknown|unid|unidentified)(id|animal|individual|male|female|infant|juvenile|adult)?"
)
_PLURAL = "(animal|individual|subject|participant|focal)s"
# These count only if no usual header does. An actor beside a focal animal is another animal.
_RARER = (
    f"(actor|identity|nickname|eartag)(id|name|code)?|({_PLURAL}|unique|offspring|bird|dog|cat|"
    "horse|chimp|chimpanzee|bonobo|gorilla|baboon|macaque|lemur|rat|mouse|pig|piglet|lamb|goat|"
    "cow|wolf|bear|dolphin|elephant|fish)id"
)
_MAY_BE_A_FLAG = "focal|infant|juvenile|child|kid|pup|cub|calf|foal|chick"
_LABEL = "(id|name|code|no|nr|number)"
_TROOP = f"(social|study)?(group|troop){_LABEL}?"
_HOME = f"(herd|pack|pride|clan|colony|community|population|site|camp|litter|family){_LABEL}?"
_FEWEST_LABELS = 3  # two are more often sexes or seasons


def name_keys(table: TextTable, column: int) -> pd.Series:
    """Names as they are compared. A spreadsheet turns 007 into 7, and pandas 7 into 7.0."""
    text = table.text(column)
    return text.map({name: _WHOLE_NUMBER.sub(r"\1", name_key(name)) for name in text.unique()})


def is_unnamed(names: pd.Series) -> pd.Series:
    """A blank, or a placeholder such as "?" or "unknown"."""
    return names.isin([n for n in names.unique() if not n.strip("?-") or says(n, _NO_NAME)])


def with_troop(names: pd.Series, troops: pd.Series) -> pd.Series:
    """Each name that several troops use, followed by its troop."""
    is_shared = troops.where(troops != "").groupby(names).transform("nunique") > 1
    return names.mask(is_shared, names.astype(str) + " (" + troops.astype(str) + ")")


def find_animal_column(field: FieldTable) -> None:
    """Give the role to the column whose header suits it."""
    columns, header, numberings = field.columns, field.table.header, dict[bytes, int]()
    usual = sorted(columns.suiting(ANIMAL), key=lambda n: rank_header(header[n], ANIMAL) or 0)
    suiting = [n for n in usual if _holds_names(field, n)] or [
        n
        for n in columns.free()
        if says(header[n], _RARER) or (says(header[n], _PLURAL) and not _is_numeric(field, n))
        if _holds_names(field, n)
    ]
    for column in suiting:
        names = name_keys(field.table, column)
        is_row_number = names.is_unique and rank_header(header[column], ANIMAL) != 0
        if not (is_row_number and len(suiting) > 1):  # a name and its code agree
            numberings.setdefault(pd.factorize(names)[0].tobytes(), column)
    if len(numberings) > 1:
        raise columns.choice(ANIMAL, list(numberings.values()))
    for column in numberings.values():
        columns.used[ANIMAL] = [column]


def _holds_names(field: FieldTable, column: int) -> bool:
    names = name_keys(field.table, column)
    is_flag = says(field.table.header[column], _MAY_BE_A_FLAG) and names.isin(["", "0", "1"]).all()
    return not (is_flag or field.is_yes_or_no(column) or is_unnamed(names).all())


def _is_numeric(field: FieldTable, column: int) -> bool:
    return all(looks_numeric(cell) for cell in field.table.text(column).unique() if cell)


def read_animals(field: FieldTable, may_split: bool) -> pd.Series:
    """Each row's animal, spelled as it first appears."""
    [column] = field.columns.used[ANIMAL]
    text = field.table.text(column)
    if (text == "").mean() >= 0.5:
        remedy = (
            "the animal has no name. Fill it in on every row, with ? where it is not known, or "
            "leave it out with --column unused=HEADER."
        )
        field.refuse(text == "", column, lambda _: remedy)
    names = text.groupby(name_keys(field.table, column)).transform("first")
    for other, header in field.columns.free().items():
        if may_split and says(header, f"{_TROOP}|{_HOME}"):
            names = _split_by(field, names, other)
    if count := is_unnamed(names).sum():
        field.notices.append(
            f"No animal is named in {count:,} of the rows, so a fit takes those as independent."
        )
    return names


def _split_by(field: FieldTable, names: pd.Series, column: int) -> pd.Series:
    """Troops often number their animals alike. But an animal may also move, so others are asked."""
    troops, header, used = field.labels(column), field.table.header[column], field.columns.used
    named = names.mask(is_unnamed(names))
    groups = [field.labels(n) for n in used.get(GROUP, [])]
    is_shared = troops.where(troops != "").groupby([named, *groups]).transform("nunique") > 1
    if not len(shared := named[is_shared].unique()):
        return names
    are_numbers = all(re.search(r"\d", name) for name in shared)
    if not (says(header, _TROOP) and are_numbers and 2 * len(shared) >= named.nunique()):
        rename = "give each a name of its own" + ", or --column group=HEADER" * (not groups)
        raise InputError(
            f"In {field.table.source}, some animals occur under more than one {header!r}: "
            f"{show_names(shared, 5)}. If they are different animals, {rename}. If each name is "
            f"one animal, give --column unused={header}."
        )
    used[ANIMAL] = [*used[ANIMAL], column]
    field.notices.append(
        f"The animals are numbered alike in each {header!r}, so a number counts as a new animal in "
        f"each. If it is one animal, give --column unused={header}."
    )
    return with_troop(named, troops).fillna(names).mask(is_shared & (troops == ""), "")


def suggest_animal_column(field: FieldTable) -> None:
    """With no animals found, name the unused columns in which labels repeat."""

    def may_name_animals(column: int, header: str) -> bool:
        labels = field.table.text(column)
        labels = labels[labels != ""]
        if not _FEWEST_LABELS <= labels.nunique() < len(labels):
            return False
        if any(rank_header(header, role) is not None for role in ROLES):
            return False
        if _is_numeric(field, column):
            return says(header, f".*({_LABEL}|tag|ring|{_PLURAL})")
        return not _DATE_OR_TIME.match(labels.iloc[0])

    if found := [h for n, h in field.columns.free().items() if may_name_animals(n, h)]:
        field.notices.append(
            f"No column is taken for the animals, but labels repeat in {show_names(found, 5)}. If "
            "they name animals, give --column animal=HEADER, as their rows are not independent."
        )
