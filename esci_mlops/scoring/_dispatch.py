"""Handing batches to a scorer: concurrently, at its pace, within the budget and with retries."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from itertools import groupby

import tenacity

from esci_mlops.core.designs import Design
from esci_mlops.scoring._budget import Budget
from esci_mlops.systems import (
    Answers,
    Pair,
    RateLimitError,
    Scorer,
    TransientError,
    UnavailableError,
)

_LONGEST_WAIT_SECONDS = 300
_BACKOFF = tenacity.wait_exponential(multiplier=0.25, max=20) + tenacity.wait_random(0, 0.25)
# Requests do not all take equally long to arrive, so sending at the very limit would exceed it.
_SHARE_OF_RATE_LIMIT = 0.97


class Dispatcher:
    """Asks one scorer, over all the runs of a launch."""

    def __init__(self, scorer: Scorer, budget: Budget) -> None:
        self._scorer = scorer
        self._budget = budget
        rate = scorer.pace.requests_per_second
        self._interval = 1 / (rate * _SHARE_OF_RATE_LIMIT) if rate else 0
        self._next_turn = 0.0
        self._last_answer = 0.0
        self._turn = threading.Lock()
        self._stopping = threading.Event()

    def ask(
        self, pairs: Sequence[Pair], design: Design, keep: Callable[[range, Answers], None]
    ) -> None:
        """Pass each batch's positions and answers to `keep` as they arrive.

        The first failure, or an interrupt, stops the sending; what is in flight is still kept.
        """
        self._stopping.clear()
        remaining = iter(batches(self._scorer, pairs))

        def answer(batch: range) -> None:
            keep(batch, self._send_until_answered(pairs[batch.start : batch.stop], design))

        def work() -> None:
            try:
                for batch in remaining:
                    answer(batch)
            except CancelledError:
                pass

        # The first goes alone, so that a bad key or a surprising bill costs one request.
        answer(next(remaining))
        workers = self._scorer.pace.concurrency
        if workers == 1:
            return work()
        with ThreadPoolExecutor(workers) as pool:
            try:
                futures = [pool.submit(work) for _ in range(workers)]
                ended = wait(futures, return_when=FIRST_EXCEPTION).done
            finally:
                self._stopping.set()
        for future in ended:
            future.result()

    def _send_until_answered(self, pairs: Sequence[Pair], design: Design) -> Answers:
        attempts = self._scorer.pace.attempts
        failures, last_failure = 0, time.monotonic()

        def out_of_attempts(state: tenacity.RetryCallState) -> bool:
            """Being turned away while others get through is a queue, not a failure."""
            nonlocal failures, last_failure
            limited = state.outcome and isinstance(state.outcome.exception(), RateLimitError)
            failures += not (limited and self._last_answer > last_failure)
            last_failure = time.monotonic()
            return failures >= attempts

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=out_of_attempts,
            wait=_BACKOFF,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(self._send, pairs, design)
        except TransientError as error:
            raise UnavailableError(
                f"Gave up after attempt {attempts}: {error} The answers so far are kept: check "
                "the service, then run the same command again."
            ) from None

    def _send(self, pairs: Sequence[Pair], design: Design) -> Answers:
        scorer, tariff = self._scorer, self._scorer.hosting.tariff
        estimate = tariff.bill(scorer.estimate(pairs, design)) if tariff else 0
        with self._budget.spending(scorer, estimate) as charge:
            try:
                self._wait_for_turn()
                answers = scorer.score(pairs, design)
            except (CancelledError, UnavailableError):
                charge.usd = 0
                raise
            except TransientError as error:
                if not error.maybe_billed:
                    charge.usd = 0
                self._pause_everyone(error)
                raise
            charge.usd = tariff.bill(answers.usage) if tariff else 0
        self._last_answer = time.monotonic()
        return answers

    def _wait_for_turn(self) -> None:
        with self._turn:
            while (delay := self._next_turn - time.monotonic()) > 0:
                self._sleep(delay)
            self._sleep(0)
            # Waking a little late is made up for, and a longer pause is not.
            taken_at = max(self._next_turn, time.monotonic() - self._interval / 4)
            self._next_turn = taken_at + self._interval

    def _pause_everyone(self, error: TransientError) -> None:
        if error.retry_after > _LONGEST_WAIT_SECONDS:
            raise UnavailableError(
                f"{error} The service asks for a wait of {error.retry_after / 60:.0f} minutes. "
                "The answers so far are kept: run the same command again then."
            )
        self._next_turn = max(self._next_turn, time.monotonic() + error.retry_after)

    def _sleep(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise CancelledError


def batches(scorer: Scorer, pairs: Sequence[Pair]) -> list[range]:
    """The positions that go into each call."""
    pace = scorer.pace
    ranges: list[range] = []
    start = 0
    for _, group in groupby(pairs, lambda pair: pace.one_query_per_batch and pair.query):
        stop = start + len(list(group))
        firsts = range(start, stop, pace.batch_size)
        ranges.extend(range(first, min(first + pace.batch_size, stop)) for first in firsts)
        start = stop
    return ranges
