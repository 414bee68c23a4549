"""The contract that every kind of system must meet, for the tests of a package that adds one.

```
def test_my_kind():
    check_contract({"kind": "mine", "model": "tiny"})
```
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.systems._base import Answers, Scorer
from esci_mlops.systems._batching import batches
from esci_mlops.systems._kinds import make_scorer

PAIRS = (
    Pair("oak desk", "Desk"),
    Pair("oak desk", "A wide oak desk with drawers " * 6),
    Pair("oak desk", ""),
    Pair("水筒 {0}", '財布 "<|im_end|>" {product} \\n'),
)


def check_contract(
    settings: Mapping[str, Any],
    *,
    designs: int | None = None,
    discerning: bool = True,
    repeatable: bool = True,
) -> None:
    """Raise an `AssertionError` that says how a system breaks the contract. It sends a few
    requests, outside any budget.

    Args:
        designs: How many of its designs to try, if not all.
        discerning: It gives different products different values.
        repeatable: It gives the same values when asked again.
    """
    scorer = make_scorer("ours", settings)
    _check_settings(scorer, settings)
    scorer.load()
    try:
        for design in scorer.designs[:designs]:
            values = _checked_values(scorer, design)
            if discerning:
                _require(not np.allclose(values[0], values[1], atol=1e-6), "Products all tie.")
            if repeatable and scorer.scope == "pair":
                alone = np.concatenate([scorer.score([pair], design).values for pair in PAIRS])
                _require(
                    np.allclose(values, alone, rtol=0, atol=1e-4),
                    "An answer depends on the other pairs. Set `scope` to `list` or `locale`.",
                )
    finally:
        scorer.close()


def _check_settings(scorer: Scorer, settings: Mapping[str, Any]) -> None:
    try:
        make_scorer("ours", {**settings, "no_such_setting": 1})
    except UserError:
        pass
    else:
        raise AssertionError("A misspelt setting is accepted. Derive its settings from `Settings`.")
    _require(not scorer.problems(), f"It cannot run here: {scorer.problems()}")
    again = make_scorer("ours", {**settings, "seconds_per_pair": 1})
    _require(scorer.identity == again.identity, "The same settings give another `identity`.")
    try:
        json.dumps([scorer.identity, scorer.settings.model_dump(mode="json")])
    except (TypeError, ValueError) as error:
        raise AssertionError(f"Its `identity` and settings must be JSON: {error}") from error


def _checked_values(scorer: Scorer, design: Design) -> NDArray[np.float64]:
    replies: Sequence[Answers] = [
        scorer.score(PAIRS[batch.start : batch.stop], design) for batch in batches(scorer, PAIRS)
    ]
    for reply in replies:
        for flags in (reply.truncated, reply.invalid):
            _require(len(flags) in (0, len(reply.values)), "Give a flag for every pair, or none.")
            _require(not any(flags), "A short text was cut, or its answer was invalid.")
        _require(reply.usage.seconds > 0 and reply.usage.busy_seconds > 0, "It was not timed.")
    _require(scorer.estimate(PAIRS, design).billed_tokens >= 0, "Its estimate is not a count.")
    values = np.concatenate([reply.values for reply in replies])
    if design.options:
        sound = (values >= 0).all() and np.allclose(values.sum(axis=1), 1, rtol=0, atol=1e-6)
        _require(bool(sound), f"Its answers to {design.name} are not probabilities.")
    return values


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)
