"""From the stored draws and the labels at hand to the chance that each pair had of a label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.draws import Draw, Sample
from esci_mlops.core.pairs import PAIR_KEY, QUERY_KEY, looked_up, rows_in, same_queries
from esci_mlops.core.wording import counted
from esci_mlops.judging._chances import Floats, Marks

_STEPS = 500
_NONE_DONE = 1e-3
# Labels from elsewhere fall on a sheet's pairs as they do on the rest. Its own fall on it alone.
_MORE_THAN_BY_CHANCE = 2


def sample_of(draws: Sequence[Draw], collection: Collection) -> Sample:
    """`draws` come oldest first. Those on other queries play no part."""
    draws = [replace(draw, table=_under_known_ids(draw.table, collection)) for draw in draws]
    draws = [draw for draw in draws if len(draw.table)]
    assistant = next((draw.assistant for draw in draws[::-1] if draw.assistant), None)
    if assistant:
        assistant = replace(assistant, guesses=_under_known_ids(assistant.guesses, collection))
    sheets = [draw for draw in draws if draw.table["row"].any()]
    back = _Rounds(sheets, collection).back if sheets else []
    waiting = [draw for draw in sheets if draw not in back]
    if not back:
        looked = bool(draws and draws[-1].assistant and draws[-1] not in sheets)
        return Sample(waiting=waiting, assistant=assistant, has_first_look=looked)
    rounds = _Rounds(back, collection)
    return Sample(rounds.table(), back, waiting, assistant, rounds.notes())


class _Rounds:
    """Each array has a row for every pair that some draw could pick, and a column for each draw."""

    def __init__(self, draws: Sequence[Draw], collection: Collection) -> None:
        self._draws, judgements = draws, collection.judgements
        pairs = pd.concat(draw.table[PAIR_KEY] for draw in draws)
        self._pairs = pairs.drop_duplicates(ignore_index=True)
        rows = [rows_in(draw.table, self._pairs, PAIR_KEY) for draw in draws]
        self._chance, drawn, self._row = (
            np.column_stack(
                [np.append(one.table[name], 0)[at] for one, at in zip(draws, rows, strict=True)]
            )
            for name in ("chance", "drawn", "row")
        )
        self._drawn = drawn > 0
        self._labelled = rows_in(judgements.table, self._pairs, PAIR_KEY) >= 0
        self._unratable = rows_in(judgements.unratable, self._pairs, PAIR_KEY) >= 0

    @property
    def back(self) -> list[Draw]:
        undrawn = (self._chance > 0) & ~self._drawn.any(axis=1, keepdims=True)
        by_chance = self._labelled @ (undrawn * 1.0) / undrawn.sum(axis=0).clip(1)
        done = _shares_done(self._drawn, self._labelled)
        begun = (self._row[self._labelled] > 0).any(axis=0)
        is_back = begun & (done > np.maximum(_MORE_THAN_BY_CHANCE * by_chance, _NONE_DONE))
        return [draw for draw, one in zip(self._draws, is_back, strict=True) if one]

    def table(self) -> pd.DataFrame:
        def overall(done: Marks) -> Floats:
            return np.asarray(1 - (1 - self._chance * _shares_done(self._drawn, done)).prod(axis=1))

        skipped = self._skipped().any(axis=1)
        return self._pairs.assign(
            chance=overall(self._labelled),
            taken=self._labelled & self._drawn.any(axis=1),
            skipped=np.asarray(skipped),
            reach=overall(self._labelled | skipped),
        )

    def notes(self) -> list[str]:
        notes = []
        for draw, rows, skipped in zip(
            self._draws, self._row.T > 0, self._skipped().T, strict=True
        ):
            done, unratable = (int((rows & of).sum()) for of in (self._labelled, self._unratable))
            blank = int((rows & skipped & ~self._unratable).sum())
            parts = [f"{done:,} of its {counted(int(rows.sum()), 'pair')} are labelled"]
            parts += [f"{unratable:,} marked unratable"] if unratable else []
            parts += [f"{blank:,} skipped or sorted out of turn"] if blank else []
            if done < rows.sum():
                notes.append(f"The sheet {draw.sheet}: {', '.join(parts)}.")
        return notes

    def _skipped(self) -> Marks:
        """The rows are shuffled, so stopping anywhere is fair. A blank above the last answer was
        passed over, or the rater sorted the sheet: either may have to do with the product."""
        on_sheet, answered = self._row > 0, self._labelled | self._unratable
        # A pair that is on two sheets does not show how far the rater of either has come.
        alone = on_sheet & (on_sheet.sum(axis=1, keepdims=True) == 1)
        telling = np.where(alone.any(axis=0), alone, on_sheet) & answered[:, None]
        last = (self._row * telling).max(axis=0) * [draw.in_order for draw in self._draws]
        passed = on_sheet & (self._row < last)
        passed &= (passed == on_sheet).all(axis=1, keepdims=True)
        passed |= self._drawn & self._unratable[:, None]
        return np.asarray(passed & ~self._labelled[:, None])


def _shares_done(drawn: Marks, done: Marks) -> Floats:
    """How much of each sheet is done. A pair on several sheets may owe its label to any, so this
    is the maximum-likelihood share, by expectation and maximisation."""
    on_any = drawn.any(axis=1)
    kinds, counts = np.unique(drawn[on_any & done], axis=0, return_counts=True)
    shares, sizes = np.full(drawn.shape[1], 0.5), drawn.sum(axis=0).clip(1)
    for _ in range(_STEPS):
        before, either = shares, 1 - (1 - kinds * shares).prod(axis=1)
        shares = (shares * ((counts / either) @ kinds) / sizes).clip(max=1)
        if np.allclose(before, shares, rtol=0, atol=1e-9):
            break
    return np.where(done @ (drawn * 1.0) == sizes, np.where(shares < 0.5, shares, 1), shares)


def _under_known_ids(table: pd.DataFrame, collection: Collection) -> pd.DataFrame:
    queries = table.drop_duplicates(QUERY_KEY, ignore_index=True)
    rows = same_queries(collection.queries, queries)[rows_in(queries, table, QUERY_KEY)]
    table = table.assign(query_id=looked_up(collection.queries["query_id"], rows).array)
    return table[rows >= 0].drop_duplicates(PAIR_KEY, ignore_index=True)
