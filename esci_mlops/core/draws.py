"""Pairs that were drawn for people to judge, and what has come back of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from esci_mlops.core.commands import IN_MEMORY
from esci_mlops.core.pairs import PAIR_COLUMNS

UNRATABLE = "unratable"
# With no more than this share of its pairs unjudged, a draw is no sample: all is judged.
NEARLY_WHOLE = 0.05
_OF_A_SAMPLE = ("chance", "taken", "skipped", "reach")


def no_pairs(*columns: str) -> pd.DataFrame:
    return pd.DataFrame(columns=[*PAIR_COLUMNS, *columns], dtype="str")


@dataclass(frozen=True, eq=False)
class Assistant:
    """A model's guesses at labels.

    Attributes:
        guesses: `locale`, `query_id`, `query`, `product_id`, a `guess` at the gain as a share of
            the best one, and the model's probabilities as `p_<option>`.
    """

    name: str
    model: str
    guesses: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Draw:
    """One round of judging.

    Attributes:
        table: The pairs that it could have picked: `locale`, `query_id`, `query`, `product_id`,
            the `chance` that each had, whether it was `drawn`, and its `row` of the sheet, from 1.
            A drawn pair that an earlier round had judged has the row 0.
        runs: The names of those that it covers, by id.
        follows: The sheets of the earlier rounds that it adds to, by their draws' ids.
        in_order: Raters get its rows from the top down, and not at random from their tool.
    """

    table: pd.DataFrame
    sheet: str
    sheet_sha256: str
    runs: dict[str, str]
    follows: dict[str, str]
    in_order: bool = True
    assistant: Assistant | None = None
    id: str = ""


@dataclass(frozen=True, eq=False)
class Sample:
    """The rounds that have come back, as one.

    Attributes:
        table: By `locale`, `query_id` and `product_id`, the pairs that they could have picked:
            the `chance` that each had of a label, and whether it is `taken`: drawn and labelled.
            Raters passed over those that are `skipped`; `reach` is the chance of either.
        waiting: The draws on these queries of which no label has come back.
        has_first_look: The latest draw asked for no person's label, and no sheet has come back.
    """

    table: pd.DataFrame = field(default_factory=lambda: no_pairs(*_OF_A_SAMPLE))
    draws: Sequence[Draw] = ()
    waiting: Sequence[Draw] = ()
    assistant: Assistant | None = None
    notes: Sequence[str] = ()
    has_first_look: bool = False

    @property
    def fault(self) -> str | None:
        """Why the labels give no verdict, if they do not."""
        if not (gaps := self._gaps):
            return None
        later, earlier = next(iter(gaps.values()))
        return (
            f"The sheet {later} adds to the earlier {earlier}, whose labels are not here. Give "
            "every round's sheet, each with `labels=`."
        )

    @property
    def missing(self) -> list[str]:
        """The sheets that `labels=` lacks."""
        return [name if Path(name).suffix else IN_MEMORY for _, name in self._gaps.values()]

    @property
    def _gaps(self) -> dict[str, tuple[str, str]]:
        """By the id of each round that is not back: a sheet that adds to it, and its own."""
        back = {draw.id for draw in self.draws}
        gaps: dict[str, tuple[str, str]] = {}
        for draw in self.draws:
            for one, sheet in draw.follows.items():
                if one not in back:
                    gaps.setdefault(one, (draw.sheet, sheet))
        return gaps

    @property
    def next_sheet(self) -> str:
        """A name for the next round's file."""
        rounds = len(self.draws) + len(self.waiting)
        return f"to-judge-{rounds + 1}.xlsx" if rounds else "to-judge.xlsx"
