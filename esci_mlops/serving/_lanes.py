"""How concurrent searches take turns on one scorer."""

import asyncio
import os
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from queue import Empty, SimpleQueue

import numpy as np

from esci_mlops._plumbing.pacing import Pacer
from esci_mlops.core.text import Pair
from esci_mlops.serving._reranker import Reranker, Scores

_LONGEST_TURN = 128  # Pairs. A larger search goes to the back of the queue between its turns.
_PAIRS_TO_FILL_A_CORE = 4
_PAIRS_TO_FILL_A_GPU = 512
_ATTEMPTS = 2  # A shopper is waiting.

_Turn = tuple[Sequence[Pair], Future[Scores]]


class Lanes:
    """Scores searches in the order that they came. If one is too small to fill the machine,
    those that wait behind it are scored with it.

    Args:
        local: The one thread on which every version and stage of a local model runs. Each
            search then has every core, and PyTorch's count of threads has one owner.
    """

    def __init__(self, reranker: Reranker, local: ThreadPoolExecutor) -> None:
        self.reranker = reranker
        scorer, pace = reranker.scorer, reranker.scorer.pace
        listwise = scorer.scope == "list"
        self._turn_size = pace.batch_size if listwise else min(pace.batch_size, _LONGEST_TURN)
        fill = _PAIRS_TO_FILL_A_CORE * (os.cpu_count() or 1)
        fill = min(_PAIRS_TO_FILL_A_GPU if scorer.hosting.gpus else fill, pace.batch_size)
        self._fill = 0 if listwise or scorer.remote or pace.one_query_per_batch else fill
        self._pacer = Pacer(1, pace.requests_per_second, min(pace.attempts, _ATTEMPTS))
        self._is_local = not scorer.remote and pace.concurrency == 1
        self._threads = local if self._is_local else ThreadPoolExecutor(pace.concurrency, "lane")
        self._waiting: SimpleQueue[_Turn] = SimpleQueue()
        self._first = Lanes(reranker.first, local) if reranker.first else None

    async def scores(self, pairs: Sequence[Pair]) -> Scores:
        """A cascade's two stages have no common scale, so its scores are ranks, up to 1."""
        if not self._first:
            return await self._own_scores(pairs)
        order = np.argsort(-await self._first.scores(pairs), kind="stable")
        top = np.sort(order[: self.reranker.top_k])
        scores = await self._own_scores([pairs[position] for position in top])
        order[: len(top)] = top[np.argsort(-scores, kind="stable")]
        return np.asarray(1 - order.argsort() / len(order))

    async def _own_scores(self, pairs: Sequence[Pair]) -> Scores:
        size, at_once = self._turn_size, self.reranker.scorer.pace.concurrency
        parts = [pairs[start : start + size] for start in range(0, len(pairs), size)]
        scores = [np.empty(0)]
        for first in range(0, len(parts), at_once):
            scores += await asyncio.gather(*map(self._queued, parts[first : first + at_once]))
        return np.concatenate(scores)

    def close(self) -> None:
        if self._first:
            self._first.close()
        # A turn whose caller has left may still be running.
        if self._is_local:
            self._threads.submit(self.reranker.scorer.close).result()
        else:
            self._threads.shutdown()
            self.reranker.scorer.close()

    def _queued(self, pairs: Sequence[Pair]) -> asyncio.Future[Scores]:
        result: Future[Scores] = Future()
        self._waiting.put((pairs, result))
        self._threads.submit(self._take_turns)
        return asyncio.wrap_future(result)

    def _take_turns(self) -> None:
        turns: list[_Turn] = []
        while not turns or sum(len(pairs) for pairs, _ in turns) < self._fill:
            try:
                pairs, result = self._waiting.get_nowait()
            except Empty:
                break
            if result.set_running_or_notify_cancel():
                turns.append((pairs, result))
        if turns:
            self._answer(turns)

    def _answer(self, turns: list[_Turn]) -> None:
        together = [pair for pairs, _ in turns for pair in pairs]
        send = partial(self.reranker.scorer.score, together, self.reranker.design)
        try:
            scores = self.reranker.scores(self._pacer.retried(partial(self._pacer.in_turn, send)))
        except Exception as error:
            if len(turns) == 1:
                return turns[0][1].set_exception(error)
            for turn in turns:  # One search's fault must not fail the others.
                self._answer([turn])
            return
        for pairs, result in turns:
            own, scores = np.split(scores, [len(pairs)])
            result.set_result(own)


class Desk:
    """Hands each search the lanes of the current version, which it keeps to its end."""

    def __init__(self, reranker: Reranker) -> None:
        self._local = ThreadPoolExecutor(1, "lane")
        self.current = Lanes(reranker, self._local)
        self._searches: Counter[Lanes] = Counter()
        self._changed = threading.Condition()

    @property
    def searches(self) -> int:
        with self._changed:
            return self._searches.total()

    @contextmanager
    def lanes(self) -> Iterator[Lanes]:
        with self._changed:
            lanes = self.current
            self._searches[lanes] += 1
        try:
            yield lanes
        finally:
            with self._changed:
                self._searches[lanes] -= 1
                self._changed.notify_all()

    def replace(self, reranker: Reranker) -> None:
        """Returns once the old version has answered its last search and is closed."""
        with self._changed:
            old, self.current = self.current, Lanes(reranker, self._local)
            self._changed.wait_for(lambda: not self._searches[old])
            del self._searches[old]
        old.close()
