"""One model beside its rivals, over all locales together and in each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from esci_mlops.comparison._gauge import Floats
from esci_mlops.comparison._measured import MeasuredRun
from esci_mlops.core.errors import UserError
from esci_mlops.core.measures import Unjudged
from esci_mlops.metrics import paired_tests, weighted_mean


class Pairing(NamedTuple):
    """Each query's value under the model and under a reference. No `locale` means all."""

    reference: str
    locale: str | None
    own: Floats
    other: Floats
    weights: Floats | None = None
    unjudged: Unjudged = "irrelevant"


def unproven(runs: Sequence[MeasuredRun], model: str) -> str | None:
    """Why a sample of labels gives no verdict on the model, if it does not."""
    own = {run.run.key.locale: run.run for run in runs if run.run.key.system == model}
    rivals = (run for run in runs if run.run.key.system != model)
    reasons = (run.gauge.unproven(own[run.run.key.locale], run.run) for run in rivals)
    return next(filter(None, reasons), None)


def pairings(runs: Sequence[MeasuredRun], model: str) -> list[Pairing]:
    """For each reference and each treatment of unjudged results that matters: all locales together
    and then, if there are several, each alone."""
    own = {run.run.key.locale: run for run in runs if run.run.key.system == model}
    first, *others = next(iter(own.values())).gauge.ways
    found: list[Pairing] = []
    for reference in dict.fromkeys(
        run.run.key.system for run in runs if run.run.key.system != model
    ):
        pairs = [(own[r.run.key.locale], r) for r in runs if r.run.key.system == reference]
        unjudged = any(run.judged_share < 1 for pair in pairs for run in pair)
        for way in [first, *others] if unjudged else [first]:
            found += _in_locales(reference, pairs, way)
    return found


def _in_locales(
    reference: str, pairs: list[tuple[MeasuredRun, MeasuredRun]], way: Unjudged
) -> Iterator[Pairing]:
    weighted = any(run.gauge.weights is not None for run, _ in pairs)
    parts: dict[str | None, Floats] = {}
    for run, other in pairs:
        weights = run.gauge.weights
        if weights is None:
            weights = np.full(len(run.values()), float(not weighted))
        # Pairs that raters skipped are taken in the way that is worse for the model.
        values = run.values(way=way) + run.gauge.doubt(run.run, other.run)[0]
        table = np.array([values, other.values(way=way), weights])
        if (used := ~np.isnan(table).any(axis=0) & (weights > 0)).any():
            parts[run.run.key.locale] = table[:, used]
    if not parts:
        raise UserError("No query has a relevant product. Give `data=` other judged queries.")
    tables = {None: np.hstack(list(parts.values())), **(parts if len(parts) > 1 else {})}
    for locale, table in tables.items():
        both, weights = pairs[0][0].gauge.for_testing(table[:2].T, table[2] if weighted else None)
        yield Pairing(reference, locale, both[:, 0], both[:, 1], weights, way)


def evidence(runs: Sequence[MeasuredRun], model: str) -> pd.DataFrame:
    """A row for each pairing, with its difference, 95% interval and p."""
    measure = runs[0].gauge.measure
    return pd.DataFrame(
        {
            "reference": one.reference,
            "locale": one.locale or "all",
            "queries": len(one.own),
            measure.column: weighted_mean(one.own, one.weights),
            f"reference_{measure.column}": weighted_mean(one.other, one.weights),
            **paired_tests((one.own - one.other)[:, None], weights=one.weights).iloc[0].to_dict(),
            "measure": str(measure),
            "unjudged": one.unjudged,
        }
        for one in pairings(runs, model)
    )
