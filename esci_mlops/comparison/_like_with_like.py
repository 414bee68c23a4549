"""Making one locale's runs comparable, before any of them is measured."""

from collections.abc import Sequence
from dataclasses import replace

from esci_mlops.comparison._families import incumbent_of
from esci_mlops.core.pairs import among, rows_in
from esci_mlops.core.runs import PREVIOUS, RETRIEVED, Run
from esci_mlops.core.wording import counted


def made_comparable(
    runs: Sequence[Run], references: Sequence[str], left_out: list[str]
) -> list[Run]:
    return _on_one_pool(_as_retrieved(runs, references), left_out)


def cut_to(run: Run, other: Run) -> Run:
    """Without the products that the other did not rank for a query that it was asked."""
    predictions = run.predictions
    shared = rows_in(other.predictions, predictions) >= 0
    shared |= ~among(predictions["query_id"], other.queries)
    kept, gaps = predictions[shared], False
    if "place" in kept:  # A place that nothing takes would count as an unlisted result.
        places = kept.groupby("query_id")["place"].rank().astype(int)
        kept, gaps = kept.assign(place=places), bool((places != kept["place"]).any())
    return run if shared.all() and not gaps else replace(run, predictions=kept)


def _as_retrieved(runs: Sequence[Run], references: Sequence[str]) -> list[Run]:
    """Where a shop has judged just what it serves, its ranking equals the judged pool. It was not
    handed that pool, so against other retrieved products it counts in full."""
    incumbent = incumbent_of([run.record for run in runs], references)
    names = {run.key.system for run in runs}
    served = {name for one in names if one + PREVIOUS in names for name in (one, one + PREVIOUS)}
    served = {run.key.system for run in runs if run.record.is_given} & served
    if incumbent and any(not run.record.ranks_the_pool for run in runs):
        served.add(incumbent.key.system)
    return [
        replace(run, record=replace(run.record, tags={**run.record.tags, "ranks": RETRIEVED}))
        if run.key.system in served
        else run
        for run in runs
    ]


def _on_one_pool(runs: list[Run], left_out: list[str]) -> list[Run]:
    """A run on a pool that has grown since would lose by the products that it never saw."""
    of_a_pool = [run for run in runs if run.record.ranks_the_pool]
    # An imported run may lack some of its pool, so the largest run stands for each.
    by_size = sorted(of_a_pool, key=lambda run: len(run.predictions))
    pools = {run.record.tags["data_sha256"]: run for run in by_size}
    cut = {run: run for run in of_a_pool}
    for digest, pool in pools.items():
        others = [run for run in of_a_pool if run.record.tags["data_sha256"] != digest]
        before = {run: len(cut[run].predictions) for run in others}
        cut |= {run: cut_to(cut[run], pool) for run in others}
        if lost := max((before[run] - len(cut[run].predictions) for run in others), default=0):
            names = dict.fromkeys(run.key.system for run in of_a_pool if run not in others)
            left_out.append(
                f"{counted(lost, 'pair')} in {pool.key.locale} for every system, since "
                f"{', '.join(names)} did not rank them. Score again to count them"
            )
    return [cut.get(run, run) for run in runs]
