"""The study's families of tests. Holm's adjustment is made within each."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from esci_mlops.core.designs import DESIGNS
from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.runs import MAIN
from esci_mlops.store import ScoredRun

_BASELINES = ("bm25", "bm25-words")


@dataclass(frozen=True)
class Family:
    """Each of `comparisons` is a run, and the run that is subtracted from it.

    The family between designs has no one `reference`.
    """

    name: str
    locale: str
    subset: str
    comparisons: list[tuple[ScoredRun, ScoredRun]]
    reference: ScoredRun | None = None


def families(runs: Sequence[ScoredRun], references: Sequence[str]) -> list[Family]:
    """For each locale: against each reference on all and on hard queries, and between designs.

    Args:
        runs: Newest first.
        references: Systems, each with `:design` if not its first. Left empty, they are those of
            the latest plan that named any, else BM25, else the cheapest system.
    """
    main = [run for run in runs if run.key.condition == MAIN]
    for name in references:
        if _find(name, main) is None:
            raise UserError(unknown("reference", name, sorted({run.key.system for run in main})))
    names = references or _planned(main)
    found: list[Family] = []
    for locale in sorted({run.key.locale for run in main}):
        in_locale = sorted((run for run in main if run.key.locale == locale), key=_order)
        chosen = {run.id: run for name in names if (run := _find(name, in_locale))}
        if not chosen and not references:
            chosen = {"default": _default_reference(in_locale)}
        found.extend(_in_locale(locale, in_locale, list(chosen.values())))
    return [family for family in found if family.comparisons]


def absent_references(runs: Sequence[ScoredRun]) -> list[str]:
    """Those of the plan that have no run, whether unscored or misspelt."""
    main = [run for run in runs if run.key.condition == MAIN]
    return [name for name in _planned(main) if _find(name, main) is None]


def _planned(runs: Sequence[ScoredRun]) -> list[str]:
    return next(
        (json.loads(run.tags["references"]) for run in runs if "references" in run.tags), []
    )


def _in_locale(locale: str, runs: list[ScoredRun], references: list[ScoredRun]) -> Iterator[Family]:
    members = [run for run in runs if "supplementary" not in run.tags]
    for reference in references:
        comparisons = [(run, reference) for run in members if run is not reference]
        against = f"{reference.key.system} {reference.key.design}".removesuffix(" none")
        for subset in ("all", "hard"):
            name = f"{locale}, {subset} queries, against {against}"
            yield Family(name, locale, subset, comparisons, reference)
    designs = [(a, b) for a, b in combinations(members, 2) if a.key.system == b.key.system]
    yield Family(f"{locale}, all queries, between designs", locale, "all", designs)


def _order(run: ScoredRun) -> tuple[str, int]:
    known = list(DESIGNS)
    return run.key.system, known.index(run.key.design) if run.key.design in known else len(known)


def _find(name: str, runs: Sequence[ScoredRun]) -> ScoredRun | None:
    named = (run for run in runs if name in (run.key.system, f"{run.key.system}:{run.key.design}"))
    return min(named, key=_order, default=None)


def _default_reference(runs: Sequence[ScoredRun]) -> ScoredRun:
    baseline = next((run for name in _BASELINES if (run := _find(name, runs))), None)
    return baseline or min(runs, key=lambda run: run.metrics.get("usd_per_1k_queries", math.inf))
