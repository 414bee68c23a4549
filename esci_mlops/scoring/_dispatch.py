"""Handing requests to a scorer: at its pace and within the budget."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial

from esci_mlops._plumbing.pacing import Pacer
from esci_mlops.core.errors import UserError
from esci_mlops.scoring._billing import billable_usage, expected_usage
from esci_mlops.scoring._budget import Budget
from esci_mlops.systems import (
    Answers,
    Design,
    Pair,
    Scorer,
    TransientError,
    UnavailableError,
    Usage,
)


class Dispatcher:
    """Asks one scorer, over all the runs of a launch.

    Args:
        make_room: Called before the scorer is loaded.

    Attributes:
        spent: What it has really used.
    """

    def __init__(self, scorer: Scorer, budget: Budget, make_room: Callable[[], None]) -> None:
        self.scorer = scorer
        self.spent = Usage()
        self._budget = budget
        self._make_room = make_room
        pace = scorer.pace
        kept = "The answers so far are kept." if scorer.identity is not None else ""
        self._pacer = Pacer(pace.concurrency, pace.requests_per_second, pace.attempts, kept)
        self._loaded = False
        self._lock = threading.Lock()

    def ask(
        self,
        requests: Sequence[Sequence[Pair]],
        design: Design,
        keep: Callable[[int, Answers], None] = lambda number, answers: None,
    ) -> Usage:
        """Pass each request's number and answers to `keep` as they arrive, one call at a time.

        Returns:
            Their usage. For a server, its `seconds` run from the first request's leaving to the
            last reply, and are unknown if the budget held any request back.
        """
        if requests:
            self._load()
        total, waits = Usage(), self._budget.waits
        moments: list[float] = []

        def score(pairs: Sequence[Pair]) -> Answers:
            moments.append(time.perf_counter())
            answers = self.scorer.score(pairs, design)
            moments.append(time.perf_counter())
            return answers

        def answer(number: int) -> None:
            nonlocal total
            pairs = requests[number]
            answers = self._pacer.retried(partial(self._paid, pairs, design, partial(score, pairs)))
            with self._lock:
                total += answers.usage
                self.spent += answers.usage
                keep(number, answers)

        self._pacer.each(range(len(requests)), answer)
        if moments and self.scorer.remote:
            wall = max(moments) - min(moments) if self._budget.waits == waits else math.nan
            return total + Usage(seconds=wall - total.seconds)
        return total

    def answers(self, requests: Sequence[Sequence[Pair]], design: Design) -> list[Answers]:
        arrived: dict[int, Answers] = {}
        self.ask(requests, design, arrived.__setitem__)
        return [arrived[number] for number in range(len(requests))]

    def unload(self) -> None:
        if self._loaded:
            self._loaded = False
            self.scorer.close()

    def _load(self) -> None:
        if self._loaded:
            return
        self._make_room()
        try:
            self.scorer.load()
        except UserError as error:
            raise UnavailableError(str(error)) from error
        except Exception as error:  # Model libraries raise anything at all.
            raise UnavailableError(
                f"Cannot load the model ({type(error).__name__}: {error}). "
                "Check its files, and that it fits in memory."
            ) from error
        self._loaded = True

    def _paid(self, pairs: Sequence[Pair], design: Design, score: Callable[[], Answers]) -> Answers:
        scorer, tariff = self.scorer, self.scorer.hosting.tariff
        if not tariff:
            return self._pacer.in_turn(score)
        estimate = tariff.bill(expected_usage(scorer, pairs, design))
        with self._budget.spending(scorer, estimate) as charge:
            try:
                answers = self._pacer.in_turn(score)
            except (CancelledError, UnavailableError):
                charge.usd = 0
                raise
            except TransientError as error:
                if not error.maybe_billed:
                    charge.usd = 0
                raise
            usage, charge.estimated = billable_usage(scorer, pairs, design, answers.usage)
            charge.usd = tariff.bill(usage)
        return answers
