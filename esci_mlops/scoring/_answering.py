"""Getting a job's predictions: from disk where they are kept, and from the scorer otherwise."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops._plumbing.environment import home
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import progress, tell
from esci_mlops.core.predictions import predictions_table
from esci_mlops.scoring._answer_store import AnswerStore
from esci_mlops.scoring._budget import Budget
from esci_mlops.scoring._cascade import merged_ranking, top_of_each_query
from esci_mlops.scoring._dispatch import Dispatcher
from esci_mlops.scoring._generations import Generations
from esci_mlops.scoring._jobs import Job
from esci_mlops.scoring._probe import has_changed
from esci_mlops.scoring._receipts import Receipt, receipt_for
from esci_mlops.scoring._shelf import Shelf, values_of
from esci_mlops.scoring._stage import Positions, Stage
from esci_mlops.scoring._whole_locale import answer_whole_locale
from esci_mlops.scoring._work import Work, remaining_work, to_probe
from esci_mlops.systems import Answers, Scorer, Usage


class Answerer:
    """Answers the jobs of one launch, with one model in memory at a time.

    Args:
        fresh: Start a new generation of answers, or go on with one that was left unfinished.
    """

    def __init__(self, budget: Budget, fresh: bool = False) -> None:
        self.budget = budget
        self.fresh = fresh
        self.started = time.time()
        self._store = AnswerStore(home())
        self._generations = Generations(self._store, fresh)
        self._dispatchers: dict[Scorer, Dispatcher] = {}
        self._checked: set[str] = set()
        self._failed = False
        self._callers_exception = sys.exception()

    @property
    def spent(self) -> dict[Scorer, Usage]:
        """What each scorer has really used in this launch."""
        return {one.scorer: one.spent for one in self._dispatchers.values() if one.spent.seconds}

    def predict(self, job: Job) -> tuple[pd.DataFrame, list[Receipt]]:
        """The job's predictions, and a receipt for each of its stages."""
        if job.first is not None:
            ranking, receipts = self.predict(job.first)
            reranked, more_receipts = self.predict(second_stage(job, ranking["score"]))
            return merged_ranking(ranking, reranked), receipts + more_receipts
        try:
            values, receipt = self._answer(job)
        except BaseException:
            self._failed = True
            raise
        return predictions_table(job.pairs, values, job.design, job.scorer.rounded), [receipt]

    def shelf(self, stage: Stage) -> Shelf:
        """Where a stage would find its answers. Looking changes nothing."""
        if stage.scorer.identity is None:
            return Shelf(AnswerStore(None), stage, 0, 0)
        lifetime = stage.scorer.answer_lifetime
        since = 0 if lifetime is None else self.started - lifetime.total_seconds()
        return Shelf(self._store, stage, self._generations.upcoming(stage), since)

    def close(self) -> None:
        """End the launch. Call it in a `finally`: it has ended well only if no job failed and no
        exception is on its way out."""
        self._unload(list(self._dispatchers.values()))
        if not self._failed and sys.exception() is self._callers_exception:
            self._generations.finish()
        self._store.close()

    def _answer(self, job: Job) -> tuple[NDArray[np.float64], Receipt]:
        if job.scorer.scope == "locale":
            scorer = job.scorer.in_locale(job.locale)
            return answer_whole_locale(Stage(job), self._dispatcher(scorer))
        stage = Stage(job)
        shelf = self.shelf(stage)
        with shelf.store.claim(stage.system, job.system):
            if job.scorer.identity is not None:
                shelf = replace(shelf, generation=self._generations.begin(stage))
            rows = shelf.answers()
            if self._model_was_replaced(stage, rows):
                shelf = replace(shelf, generation=self._generations.replace(stage))
                rows = shelf.answers()
            work = remaining_work(shelf, rows, self.started)
            if work.warm_up or work.timed or work.rest:
                self._do(work, shelf)
                rows = shelf.answers()
            self._require_one_model(stage, rows)
        if job.scorer.answer_lifetime is not None:
            self._checked.update(stage.keys)
        return values_of(rows), receipt_for(shelf, rows, work.missing.count(False))

    def _model_was_replaced(self, stage: Stage, rows: pd.DataFrame) -> bool:
        def ask(requests: Sequence[Positions]) -> list[Answers]:
            pairs = list(map(stage.pairs, requests))
            return self._dispatcher(stage.scorer).answers(pairs, stage.design)

        requests = to_probe(stage, rows, self.started, self._checked)
        if not (requests and has_changed(stage, rows.dropna(subset="answer"), requests, ask)):
            return False
        tell(
            f"{stage.job.system}: the server no longer gives the answers that were kept, so its "
            "model seems to have changed. None is reused, and every pair is asked again."
        )
        return True

    def _require_one_model(self, stage: Stage, rows: pd.DataFrame) -> None:
        if len(names := rows["model"].dropna().unique()) > 1:
            self._generations.replace(stage)
            raise UserError(
                f"The server answered as {names[0]!r} and as {names[1]!r}, so this run would mix "
                "two models. Once it serves only one, run the same command again."
            )

    def _do(self, work: Work, shelf: Shelf) -> None:
        stage, missing = shelf.stage, work.missing
        with progress(stage.job.name, len(missing), missing.count(False)) as bar:

            def ask(requests: Sequence[Positions]) -> Usage:
                def keep(number: int, answers: Answers) -> None:
                    shelf.keep(requests[number], answers, missing)
                    bar.update(sum(missing[position] for position in requests[number]))

                pairs = list(map(stage.pairs, requests))
                return self._dispatcher(stage.scorer).ask(pairs, stage.design, keep)

            ask(stage.requests(work.warm_up))
            for search in work.timed:
                usage = ask(stage.requests(search))
                if not math.isnan(usage.seconds):
                    shelf.keep_timing(search, usage)
            ask(work.rest)

    def _dispatcher(self, scorer: Scorer) -> Dispatcher:
        if scorer not in self._dispatchers:
            make_room = partial(self._make_room_for, scorer)
            self._dispatchers[scorer] = Dispatcher(scorer, self.budget, make_room)
        return self._dispatchers[scorer]

    def _make_room_for(self, scorer: Scorer) -> None:
        """A client, or a baseline such as BM25, fits beside a model."""
        if not scorer.remote and scorer.scope != "locale":
            self._unload([one for one in self._dispatchers.values() if not one.scorer.remote])

    @staticmethod
    def _unload(dispatchers: Sequence[Dispatcher]) -> None:
        for dispatcher in dispatchers:
            dispatcher.unload()


def second_stage(job: Job, scores: pd.Series) -> Job:
    return replace(job, first=None, pairs=top_of_each_query(job.pairs, scores, job.top_k))
