"""The study's families of tests. Holm's adjustment is made within each."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from esci_mlops.core.designs import DESIGNS
from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.runs import FIRST_STAGE, MAIN, PREVIOUS, PRODUCTION, RunRecord

_BASELINES = ("bm25", "bm25-words")


@dataclass(frozen=True)
class Family:
    """Each of `comparisons` is a run, and the run that is subtracted from it.

    The family between designs has no one `reference`.
    """

    comparisons: list[tuple[RunRecord, RunRecord]]
    reference: RunRecord | None = None


def reference_names(runs: Sequence[RunRecord], chosen: Sequence[str]) -> list[str]:
    """The user's, which must have runs, or else those of the latest plan that named any."""
    main = [run for run in runs if run.key.condition == MAIN]
    for name in chosen:
        if find(name, main) is None:
            raise UserError(unknown("reference", name, sorted({run.key.system for run in main})))
    planned = (json.loads(run.tags["references"]) for run in main if "references" in run.tags)
    return list(chosen) or next(planned, [])


def incumbent_of(runs: Sequence[RunRecord], references: Sequence[str]) -> RunRecord | None:
    """What the shop serves today, if one of a locale's runs is that."""
    current = sorted((r for r in runs if not r.key.system.endswith(PREVIOUS)), key=_order)
    files = [run for run in current if run.is_from_a_file]
    retrieved = [run for run in files if not run.ranks_the_pool]
    guesses = [
        find(PRODUCTION, [run for run in current if run.first_stage is None]),
        *(find(name.removesuffix(PREVIOUS), files) for name in references),
        # Of several rankings, nothing says which is served.
        retrieved[0] if len(retrieved) == 1 else None,
        *(run for run in current if run.kind == FIRST_STAGE),
    ]
    return next(filter(None, guesses), None)


def families(runs: Sequence[RunRecord], references: Sequence[str]) -> list[Family]:
    """Of one locale's main runs: against each reference, and between designs.

    Args:
        references: Systems, each with `:design` if not its first. If none has a run, the reference
            is the incumbent, else BM25, else the cheapest system. The incumbent always is one.
    """
    runs = sorted(runs, key=_order)
    incumbent = incumbent_of(runs, references)
    named = [run for name in references if (run := find(name, runs))]
    if not named:
        baseline = next((run for name in _BASELINES if (run := find(name, runs))), None)
        reranking = any(run.first_stage for run in runs)
        named = [run for run in (incumbent, None if reranking else baseline) if run]
    named = named or [min(runs, key=lambda run: run.metrics.get("usd_per_1k_queries", math.inf))]
    chosen = {run.key: run for run in [*named, incumbent] if run}
    return [family for family in _families(runs, list(chosen.values())) if family.comparisons]


def _families(runs: list[RunRecord], references: list[RunRecord]) -> Iterator[Family]:
    members = [run for run in runs if "supplementary" not in run.tags]
    members = [run for run in members if not run.key.system.endswith(PREVIOUS)]
    for reference in references:
        system = reference.key.system
        # An earlier run of a system is a yardstick for that system alone.
        own = [run for run in runs if run.key.system + PREVIOUS == system]
        yield Family(
            [(run, reference) for run in own or members if run is not reference], reference
        )
    yield Family([(a, b) for a, b in combinations(members, 2) if a.key.system == b.key.system])


def _order(run: RunRecord) -> tuple[str, int]:
    known = list(DESIGNS)
    return run.key.system, known.index(run.key.design) if run.key.design in known else len(known)


def find(name: str, runs: Sequence[RunRecord]) -> RunRecord | None:
    named = (run for run in runs if name in (run.key.system, f"{run.key.system}:{run.key.design}"))
    return min(named, key=_order, default=None)
