"""A table in words, which the page and the terminal both show, so that they cannot disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from esci_mlops.comparison import MeasuredRun

Tone = Literal["", "good", "bad", "muted", "open"]


class Cell(NamedTuple):
    """`note` qualifies the text wherever it is shown. Only the page has room for `detail`."""

    text: str
    note: str = ""
    tone: Tone = ""
    detail: str = ""


@dataclass(frozen=True)
class ShownTable:
    """
    Attributes:
        name: The page's class for it.
        lead: How to read it. Only the page has room for this.
        scope: What its figures are of, in a few words.
        rows: Cells by their column's header. A column that no row has is left out.
        words: How many of the first columns hold words, not numbers.
        page_only: The headers of the columns that the terminal has no room for.
        source: Where the paper has the like.
    """

    name: str
    title: str
    lead: str
    rows: Sequence[Mapping[str, Cell]]
    words: int = 1
    page_only: Sequence[str] = ()
    scope: str = ""
    source: str = ""

    @property
    def headers(self) -> list[str]:
        fullest = sorted(self.rows, key=len, reverse=True)
        return list(dict.fromkeys(header for row in fullest for header in row))


def named(run: MeasuredRun) -> Cell:
    return Cell(run.name, ", ".join(run.marks))
