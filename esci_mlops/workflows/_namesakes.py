"""Runs that share a name and are not one system."""

from collections import Counter
from dataclasses import replace

from esci_mlops.core.pairs import among, rows_in
from esci_mlops.core.predictions import in_served_order
from esci_mlops.core.runs import (
    FIRST_STAGE,
    MAIN,
    POOL,
    PREVIOUS,
    PRODUCTION,
    RELEASED,
    Run,
    RunRecord,
    deciding_settings,
)

LeftOut = list[tuple[str, RunRecord]]


def told_apart(runs: list[Run], left_out: LeftOut, keep_all: bool = False) -> list[Run]:
    """Each system under a name of its own. `runs` come newest first.

    Args:
        keep_all: The user named these runs, so none is dropped as out of date.
    """
    runs = _beside_reruns(runs)
    if not keep_all:
        runs = _current(runs, left_out)
    runs = _by_settings(_by_first_stage(runs))
    firsts = {run.key: run for run in runs[::-1]}
    # Every launch on a first stage logs it again, and the copies are one system.
    runs = [r for r in runs if r is firsts[r.key] or not _same(r, firsts[r.key])]
    counts = Counter(run.key for run in runs)
    return [
        _named(r, f"{r.key.system}#{r.record.id[:8]}") if counts[r.key] > 1 else r for r in runs
    ]


def _beside_reruns(runs: list[Run]) -> list[Run]:
    """The authors' own run of a system gives up its name to a rerun."""
    rerun = {run.key.system for run in runs if RELEASED not in run.record.tags}
    return [
        _named(run, f"{run.key.system}-{RELEASED}")
        if RELEASED in run.record.tags and run.key.system in rerun
        else run
        for run in runs
    ]


def _same(run: Run, other: Run) -> bool:
    return run.record.kind == other.record.kind == FIRST_STAGE and run.predictions.equals(
        other.predictions
    )


def _current(runs: list[Run], left_out: LeftOut) -> list[Run]:
    """A reranker is its first stage's results too, so it goes out of date with them."""
    stages = {
        (r.key.system, r.key.locale): r
        for r in runs
        if r.record.is_given and r.key.condition == MAIN
    }
    on_a_stage = {run.key for run in runs if run.record.first_stage}
    kept: list[Run] = []
    for run in runs:
        stage = stages.get((run.record.first_stage or "", run.key.locale))
        if stage and not run.key.system.endswith(PREVIOUS) and not _reorders(run, stage):
            left_out.append((f"on earlier results of {stage.key.system}", run.record))
        elif (
            run.record.ranks_the_pool
            and run.key in on_a_stage
            and any(r.key == run.key for r in kept)
        ):
            left_out.append(("replaced by a later one", run.record))
        else:
            kept.append(run)
    return kept


def _reorders(run: Run, stage: Run) -> bool:
    """Whether it re-ordered just what the first stage now returns, on the queries that both
    have."""
    if run.record.launch_id == stage.record.launch_id:
        return True
    theirs, depth = stage.predictions, int(run.record.params["depth"])
    if "place" not in theirs:
        theirs = in_served_order(theirs).rename(columns={"rank": "place"})
    ours = run.predictions[among(run.predictions["query_id"], stage.queries)]
    theirs = theirs[among(theirs["query_id"], run.queries)]
    if len(ours) != len(theirs) or ((rows := rows_in(theirs, ours)) < 0).any():
        return False
    # The order within the depth plays no part, since the reranker undoes it.
    places = ours["place"].to_numpy(), theirs["place"].to_numpy()[rows]
    return bool((places[0].clip(min=depth) == places[1].clip(min=depth)).all())


def _by_first_stage(runs: list[Run]) -> list[Run]:
    """The plain name goes to the run on production's results, or else to the latest on any."""
    stages: dict[str, list[str]] = {}
    for run in runs:
        stages.setdefault(run.key.system, []).append(run.record.first_stage or POOL)
    plain = {
        name: min(its, key=lambda s: (s != PRODUCTION, s == POOL)) for name, its in stages.items()
    }
    return [
        run
        if (stage := run.record.first_stage or POOL) == plain[run.key.system]
        else _named(run, f"{run.key.system} on {stage}")
        for run in runs
    ]


def _by_settings(runs: list[Run]) -> list[Run]:
    """The plain name goes to the latest settings, and others get the id of their latest run."""
    firsts: dict[str, list[Run]] = {}
    renamed = []
    for run in runs:
        known = firsts.setdefault(run.key.system, [])
        first = next((one for one in known if _alike(one.record, run.record)), None)
        if first is None:
            known.append(first := run)
        renamed.append(
            run if first is known[0] else _named(run, f"{run.key.system}#{first.record.id[:8]}")
        )
    return renamed


def _alike(one: RunRecord, other: RunRecord) -> bool:
    """Each locale's ranking may be imported from its own file. A setting that only one run has
    came with a later release."""
    if one.is_given or other.is_given:
        return one.is_given == other.is_given
    ours, theirs = (deciding_settings(run.params) for run in (one, other))
    shared = ours.keys() & theirs.keys()
    moved = {
        name for name in shared if f"{name}_revision" in shared and "model_version" not in shared
    }
    return all(
        ours[name] == theirs[name] for name in shared - moved if name.rpartition(".")[2] != "on"
    )


def _named(run: Run, system: str) -> Run:
    return replace(run, record=run.record.named(system))
