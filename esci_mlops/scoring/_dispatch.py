"""Handing batches to a scorer: at its pace and within the budget."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from itertools import groupby

from esci_mlops._plumbing.pacing import Pacer
from esci_mlops.core.designs import Design
from esci_mlops.scoring._budget import Budget
from esci_mlops.systems import Answers, Pair, Scorer, TransientError, UnavailableError


class Dispatcher:
    """Asks one scorer, over all the runs of a launch."""

    def __init__(self, scorer: Scorer, budget: Budget) -> None:
        self._scorer = scorer
        self._budget = budget
        pace = scorer.pace
        kept = "The answers so far are kept."
        self._pacer = Pacer(pace.concurrency, pace.requests_per_second, pace.attempts, kept)

    def ask(
        self, pairs: Sequence[Pair], design: Design, keep: Callable[[range, Answers], None]
    ) -> None:
        """Pass each batch's positions and answers to `keep` as they arrive."""

        def answer(batch: range) -> None:
            send = partial(self._send, pairs[batch.start : batch.stop], design)
            keep(batch, self._pacer.retried(send))

        self._pacer.each(batches(self._scorer, pairs), answer)

    def _send(self, pairs: Sequence[Pair], design: Design) -> Answers:
        scorer, tariff = self._scorer, self._scorer.hosting.tariff
        estimate = tariff.bill(scorer.estimate(pairs, design)) if tariff else 0
        with self._budget.spending(scorer, estimate) as charge:
            try:
                answers = self._pacer.in_turn(partial(scorer.score, pairs, design))
            except (CancelledError, UnavailableError):
                charge.usd = 0
                raise
            except TransientError as error:
                if not error.maybe_billed:
                    charge.usd = 0
                raise
            charge.usd = tariff.bill(answers.usage) if tariff else 0
        return answers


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
