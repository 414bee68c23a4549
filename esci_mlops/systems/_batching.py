"""Which pairs go into each call of a scorer."""

from collections.abc import Sequence
from itertools import groupby

from esci_mlops.core.text import Pair
from esci_mlops.systems._base import Scorer


def batches(scorer: Scorer, pairs: Sequence[Pair]) -> list[range]:
    """The positions that go into each call."""
    if scorer.scope == "locale":
        return [range(len(pairs))]
    size = scorer.pace.batch_size
    by_query = scorer.pace.one_query_per_batch or scorer.scope == "list"
    ranges: list[range] = []
    start = 0
    for _, group in groupby(pairs, lambda pair: by_query and pair.query):
        stop = start + len(list(group))
        ranges.extend(range(first, min(first + size, stop)) for first in range(start, stop, size))
        start = stop
    return ranges
