"""What a header or a behaviour's code says, judged by its words."""

import functools
import re
import unicodedata

SECONDS_IN = (
    dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1)
    | dict.fromkeys(["min", "mins", "minute", "minutes"], 60)
    | dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600)
)
TIME = {*SECONDS_IN, "time", "duration", "dur", "length"}
COUNT = {
    "n",
    "num",
    "number",
    "count",
    "counts",
    "freq",
    "frequency",
    "scans",
    "samples",
    "records",
}
PERCENT = {"%", "percent", "percentage", "pct", "perc"}
PROPORTION = {"prop", "proportion", "fraction", "frac", "share"}
WHOLE = {"total", "tot", "all", "sum"}
WATCHING = {"obs", "observed", "observation", "observations", "effort", "focal", "scan", "sample"}
KINDS = {"social", "solitary", "object", "locomotor"}
AGE_UNITS = {"days", "weeks", "months", "years"}
AGE_WORDS = {
    *AGE_UNITS,
    "day",
    "week",
    "month",
    "year",
    "d",
    "mo",
    "y",
    "yr",
    "yrs",
    "wk",
    "wks",
    "mos",
    "mid",
    "in",
}
CLASS = {"class", "stage", "category", "cat", "group"}
BEHAVIOUR = {"behaviour", "behavior", "behav", "activity", "act", "state"}
MEASURES = TIME | COUNT | WHOLE | WATCHING | {"of", "in", "spent"}

_KNOWN = MEASURES | PERCENT | PROPORTION | KINDS | AGE_WORDS | CLASS | BEHAVIOUR | {"age", "code"}
_LONGEST_COMPOUND = 40


def words(text: str, activity: str = "") -> set[str]:
    """The words of `text`, with known ones told apart even when run together, as in OBSTIMESECS.

    Any form of `activity`, such as "playing", comes back as `activity` itself.
    """
    stem = "".join(_tokens(activity))
    forms = {stem, f"{stem}s", f"{stem.removesuffix('e')}ing"} if stem else set()
    if stem and "".join(_tokens(text)) == stem:
        return {activity}
    known = frozenset(word for word in _KNOWN | forms if len(word) > 1)
    found = (word for token in _tokens(text) for word in _split(token, known) or [token])
    return {activity if word in forms else word for word in found}


def mentions(text: str, activity: str) -> bool:
    """Whether `text` may be a kind of the activity, as "playfight" may and "non-play" may not."""
    said = words(text, activity)
    is_denied = said & {"no", "non", "not"} and said <= {activity, "no", "non", "not"}
    return not is_denied and any(word.startswith(activity) for word in said)


def seconds_in(header_words: set[str]) -> int | None:
    """The length of the unit of time that a header names, if it names one."""
    named = {SECONDS_IN[word] for word in header_words & SECONDS_IN.keys()}
    return named.pop() if len(named) == 1 else None


def _tokens(text: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(r"%|[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", plain).casefold())


@functools.lru_cache(4096)
def _split(token: str, known: frozenset[str]) -> list[str] | None:
    if token in known:
        return [token]
    for cut in range(len(token) - 1, 0, -1) if len(token) <= _LONGEST_COMPOUND else ():
        if token[:cut] in known and (rest := _split(token[cut:], known)):
            return [token[:cut], *rest]
    return None
