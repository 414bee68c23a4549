"""The study's constants, and its way of drawing queries."""

import random
from collections.abc import Iterable

SEED = 20261010

# In this order, which also settles a tie between the most probable labels.
ESCI_GAINS = {"exact": 1.0, "substitute": 0.1, "complement": 0.01, "irrelevant": 0.0}
ESCI_SPELLINGS = {spelling: label for label in ESCI_GAINS for spelling in (label, label[0])}


def seeded(locale: str, purpose: str = "", seed: int = SEED) -> random.Random:
    """The generator that the study uses for a locale's sample, `subset` or `shuffle`."""
    return random.Random("-".join(filter(None, [str(seed), f"esci_{locale}", purpose])))


def draw_queries(query_ids: Iterable[str], size: int, generator: random.Random) -> list[str]:
    """A sample of distinct ids, or all of them if there are too few. Row order plays no part."""
    ids = sorted(set(query_ids))
    if all(query_id.isdecimal() for query_id in ids):
        ids.sort(key=int)
    return generator.sample(ids, min(size, len(ids)))
