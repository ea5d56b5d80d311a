"""A result's summary, written once and shown as text in a terminal or as HTML in a notebook."""

import html
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from playjax.io.table_writer import aligned_table

_LINE_WIDTH = 100
# A notebook would otherwise typeset whatever lies between two dollar signs in a name.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


class Displayed:
    """A result that shows its `_sections` and then its `notices`.

    A section is text, or an object with `__str__` and `_repr_html_`.
    """

    def _sections(self) -> Sequence[Any]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._sections(), self.notices)  # type: ignore[attr-defined]

    def _repr_html_(self) -> str:
        return as_html(self._sections(), self.notices)  # type: ignore[attr-defined]


class Prose(NamedTuple):
    """Sentences that a terminal gets in lines of a readable length."""

    text: str

    def __str__(self) -> str:
        return textwrap.fill(self.text, _LINE_WIDTH)

    def _repr_html_(self) -> str:
        return _paragraph(self.text)


class NumberTable(NamedTuple):
    """A DataFrame's columns, with its floats in the format `digits`."""

    table: pd.DataFrame
    caption: str = ""
    digits: str = ".4g"
    missing: str = ""
    most_rows: int | None = None

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.caption, self.table.to_string(**self._options())]))

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return _paragraph(self.caption) + self.table.to_html(border=0, **self._options())

    def _options(self) -> dict[str, Any]:
        return dict(
            index=False,
            float_format=f"{{:{self.digits}}}".format,
            na_rep=self.missing,
            max_rows=self.most_rows,
        )


class WordTable(NamedTuple):
    """Cells that are text already."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        return aligned_table(self.header, self.rows)

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self.rows, columns=list(self.header))
        return NumberTable(table)._repr_html_()


def as_text(sections: Iterable[Any], notices: Iterable[str]) -> str:
    lines = "\n".join(f"Notice: {notice}" for notice in notices)
    return "\n\n".join(filter(None, [*map(str, sections), lines]))


def as_html(sections: Iterable[Any], notices: Iterable[str] = ()) -> str:
    parts = [_paragraph(x) if isinstance(x, str) else x._repr_html_() for x in sections]
    parts += [f"<p><b>Notice:</b> {html.escape(notice)}</p>" for notice in notices]
    return f'<div class="{_NO_MATHS}">{"".join(parts)}</div>'


def _paragraph(text: str) -> str:
    return text and f'<p style="white-space:pre-wrap">{html.escape(text)}</p>'
