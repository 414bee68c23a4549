"""Getting a job's predictions: from disk where they are kept, and from the scorer otherwise."""

import threading
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops._plumbing.environment import home
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import progress
from esci_mlops.core.predictions import predictions_table
from esci_mlops.scoring._answer_store import USAGE_COLUMNS, AnswerStore, answer_keys
from esci_mlops.scoring._budget import Budget
from esci_mlops.scoring._cascade import merged_ranking, top_of_each_query
from esci_mlops.scoring._dispatch import Dispatcher, batches
from esci_mlops.scoring._jobs import Job
from esci_mlops.systems import Answers, Pair, Scorer, UnavailableError, Usage


@dataclass(frozen=True)
class Receipt:
    """What one scorer's part in a run took. Reused answers count with their original usage."""

    scorer: Scorer
    pairs: int
    usage: Usage
    devices: tuple[str, ...]
    reused: int = 0
    truncated: int = 0
    invalid: int = 0
    answered_between: tuple[float, float] | None = None


class Answerer:
    """Answers the jobs of one launch, with one model in memory at a time.

    Attributes:
        spent: What each scorer has really used in this launch.
    """

    def __init__(self, budget: Budget, fresh: bool = False) -> None:
        self.budget = budget
        self.spent: dict[Scorer, Usage] = {}
        self._store = AnswerStore(home())
        self._started = time.time()
        self.fresh = fresh
        self._dispatchers: dict[Scorer, Dispatcher] = {}
        self._loaded: Scorer | None = None
        self._lock = threading.Lock()

    def predict(self, job: Job) -> tuple[pd.DataFrame, list[Receipt]]:
        """The job's predictions, and a receipt for each of its stages."""
        if job.first is None:
            answer = self._answer_together if job.scorer.identity is None else self._answer_by_pair
            values, receipt = answer(job)
            table = predictions_table(job.pairs, values, job.design, job.scorer.rounded)
            return table, [receipt]
        ranking, receipts = self.predict(job.first)
        top = top_of_each_query(job.pairs, ranking["score"], job.top_k)
        reranked, more_receipts = self.predict(replace(job, first=None, pairs=top))
        return merged_ranking(ranking, reranked), receipts + more_receipts

    def unanswered(self, job: Job) -> dict[str, Pair]:
        """The distinct pairs of a single-stage job that have no answer to reuse, by key."""
        pairs = job.texts
        keys = answer_keys(job.scorer, job.design, job.resend, pairs)
        kept = set(self._store.read(keys, self._reusable_since(job.scorer)).index)
        return {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in kept}

    def close(self) -> None:
        if self._loaded:
            self._loaded.close()
        self._loaded = None

    def _reusable_since(self, scorer: Scorer) -> float:
        if self.fresh:
            return self._started
        lifetime = scorer.answer_lifetime
        return 0 if lifetime is None else self._started - lifetime.total_seconds()

    def _answer_together(self, job: Job) -> tuple[NDArray[np.float64], Receipt]:
        answers = job.scorer.score(job.texts, job.design)
        self._add_spent(job.scorer, answers.usage)
        devices = (job.scorer.hosting.device,)
        return answers.values, Receipt(job.scorer, len(job.pairs), answers.usage, devices)

    def _answer_by_pair(self, job: Job) -> tuple[NDArray[np.float64], Receipt]:
        keys = answer_keys(job.scorer, job.design, job.resend, job.texts)
        with self._store.claim(job.scorer, job.system):
            if missing := self.unanswered(job):
                self._ask(job, missing)
            rows = self._store.read(keys, since=0).loc[keys]
        receipt = Receipt(
            scorer=job.scorer,
            pairs=len(rows),
            usage=_usage_alone(job, rows),
            devices=tuple(rows["device"].unique()),
            reused=sum(key not in missing for key in keys),
            truncated=int(rows["truncated"].sum()),
            invalid=int(rows["invalid"].sum()),
            answered_between=(rows["answered_at"].min(), rows["answered_at"].max()),
        )
        return np.frombuffer(b"".join(rows["answer"]), "<f8").reshape(len(rows), -1), receipt

    def _ask(self, job: Job, missing: dict[str, Pair]) -> None:
        scorer, keys = job.scorer, list(missing)
        self._load(scorer)
        dispatcher = self._dispatchers.setdefault(scorer, Dispatcher(scorer, self.budget))
        with progress(job.name, len(job.pairs), len(job.pairs) - len(keys)) as bar:

            def keep(batch: range, answers: Answers) -> None:
                device = answers.device or scorer.hosting.device
                self._store.write(keys[batch.start : batch.stop], answers, device)
                with self._lock:
                    self._add_spent(scorer, answers.usage)
                    bar.update(len(batch))

            dispatcher.ask(list(missing.values()), job.design, keep)

    def _load(self, scorer: Scorer) -> None:
        if self._loaded is scorer:
            return
        self.close()
        try:
            scorer.load()
        except UserError as error:
            raise UnavailableError(str(error)) from error
        except Exception as error:  # Model libraries raise anything at all.
            raise UnavailableError(
                f"Cannot load the model ({type(error).__name__}: {error}). "
                "Check its files, and that it fits in memory."
            ) from error
        self._loaded = scorer

    def _add_spent(self, scorer: Scorer, usage: Usage) -> None:
        self.spent[scorer] = self.spent.get(scorer, Usage()) + usage


def _usage_alone(job: Job, rows: pd.DataFrame) -> Usage:
    """What the job's own requests would take, whichever requests first brought its answers."""
    searches = rows["billed_searches"].to_numpy()
    requests = [batch.start for batch in batches(job.scorer, job.texts)]
    usage = Usage(*rows[USAGE_COLUMNS].sum(skipna=False))
    return replace(usage, billed_searches=np.maximum.reduceat(searches, requests).sum())
