"""What a request should cost, and what it is taken to have cost if the reply does not say."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from esci_mlops.systems import BYTES_PER_TOKEN, Design, Pair, Scorer, Usage


def expected_usage(scorer: Scorer, pairs: Sequence[Pair], design: Design) -> Usage:
    """Never zero in a unit that can be priced, so that no request passes for free."""
    usage = scorer.estimate(pairs, design)
    least = {"billed_tokens": len(pairs), "output_tokens": len(pairs), "billed_searches": 1}
    return replace(usage, **{n: float(np.fmax(vars(usage)[n], least[n])) for n in least})


def billable_usage(
    scorer: Scorer, pairs: Sequence[Pair], design: Design, reported: Usage
) -> tuple[Usage, bool]:
    """The usage to charge for, and whether it is estimated.

    Tokens that a paid service leaves out, or gives as zero, are counted at one for each byte,
    which no tokenizer exceeds. Searches can be counted exactly.
    """
    tariff = scorer.hosting.tariff
    priced = tariff.unit_prices if tariff else {}
    lacking = {amount for amount in priced if not vars(reported)[amount] > 0}
    if lacking == {"output_tokens"} and reported.output_tokens == 0 and len(priced) > 1:
        return reported, False  # Beside a real bill, a model may well have written nothing.
    if not lacking:
        return reported, False
    expected = expected_usage(scorer, pairs, design)
    bound = replace(expected * BYTES_PER_TOKEN, billed_searches=expected.billed_searches)
    counted = replace(reported, **{amount: vars(bound)[amount] for amount in lacking})
    return counted, lacking != {"billed_searches"}
