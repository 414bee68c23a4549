"""`promote` and `rollback`: score a challenger beside its rivals, and let the policy decide."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.comparison import Policy, Verdict, evidence, load_policy, pairings
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError, raise_together, validated
from esci_mlops.core.events import tell
from esci_mlops.core.measures import Yardstick
from esci_mlops.data import graded
from esci_mlops.runtime.checkpoint import Checkpoint
from esci_mlops.scoring import Answerer, Budget
from esci_mlops.store import (
    CHALLENGER,
    CHAMPION,
    Registry,
    Store,
    Version,
    already_promoted,
    crown,
    record_verdict,
    roll_back,
    stored_collection,
)
from esci_mlops.workflows._command import command, plan_and_store
from esci_mlops.workflows._first_stage import first_stage_runs, with_first_stage
from esci_mlops.workflows._planning import Planner
from esci_mlops.workflows._ranking import checked, rank, spending
from esci_mlops.workflows._reading import collection_for
from esci_mlops.workflows._run_log import RunLog
from esci_mlops.workflows._seen import without_seen
from esci_mlops.workflows.lineup import Lineup
from esci_mlops.workflows.options import FirstStageOptions
from esci_mlops.workflows.plans import Plan
from esci_mlops.workflows.results import Launch
from esci_mlops.workflows.scorers import own_fields, template_of


@dataclass(frozen=True)
class Promotion(Launch):
    """
    Attributes:
        model: The version's URI.
        promoted: It is the champion now.
        verdict: None if it was the champion already.
        override: The reason, if it was promoted against the verdict.
        evidence: Its tests against each rival.
    """

    model: str
    promoted: bool
    verdict: Verdict | None = None
    override: str | None = None
    evidence: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)


@command
def promote(
    *,
    name: str = "reranker",
    version: int | None = None,
    policy: str | Path | None = None,
    override: str | None = None,
    leave_out_seen: bool | None = None,
    **options: Unpack[FirstStageOptions],
) -> Promotion:
    """Make a version the champion if it wins on `data`, by default on its own test queries.

    Args:
        version: Its number, if it is not the challenger.
        override: Why it should be the champion even if it does not pass.
    """
    if override is not None and not override.strip():
        raise UserError("`override=` is recorded as the reason for the promotion. Say why.")
    rules = load_policy(policy and str(policy))
    plan, store = plan_and_store({**options, "leave_out_seen": leave_out_seen})
    if done := already_promoted(store, name, version):
        return Promotion(store, None, done.uri, promoted=True)
    registry = Registry(store)
    challenger = registry.resolve(
        f"models:/{name}" + (f"/{version}" if version else f"@{CHALLENGER}")
    )
    champion = registry.aliased(name, CHAMPION)
    lineup = _rivals(challenger, champion, rules)
    collection = _held_out(store, plan, lineup, [challenger, *filter(None, [champion])])
    tell(collection.describe())
    planner, answerer = (
        Planner(lineup, collection, store, plan.data.gains is not None),
        Answerer(Budget(0)),
    )
    raise_together(checked(planner, answerer, lineup.prices)[1], "The promotion cannot start:")
    params = {"name": name, "version": challenger.number, "data": collection.name}
    with store.launch("promote", params) as launch:
        launch.log(tags={"model": challenger.uri, "champion": champion and champion.uri})
        log = RunLog(store, launch, collection, _yardstick(plan, challenger))
        for run in first_stage_runs(collection):
            log.log(run)
        failures = rank(planner.runs, answerer, lineup.prices, log)
        launch.log(metrics=spending(answerer))
        raise_together(failures, "There is no verdict, as scoring failed:")
        tests = evidence(log.finished, challenger.uri)
        with launch.artifacts() as folder:
            write_csv(tests, folder / "evidence.csv")
        verdict = rules.judge(pairings(log.finished, challenger.uri))
        reason = None if verdict.outcome == "passed" else override
        promoted = verdict.outcome == "passed" or bool(reason)
        decision = {"verdict": verdict.outcome, "promoted": promoted, "reason": reason}
        launch.log(tags=decision | {"queries_needed": verdict.queries_needed})
        launch.log_json("verdict.json", asdict(verdict) | decision | {"policy": rules.model_dump()})
        record_verdict(launch, challenger, verdict.outcome, reason)
        if promoted:
            crown(store, challenger, replacing=champion)
    plan.first_stage.finish()
    return Promotion(store, launch.id, challenger.uri, promoted, verdict, reason, tests)


@command
def rollback(
    *,
    name: str = "reranker",
    reason: str | None = None,
    experiment: str | None = None,
    store: str | None = None,
) -> str:
    """Undo the last promotion. Returns the URI of the version that is the champion again."""
    opened = Store(experiment, store)
    roll_back(opened, name, reason)
    return Registry(opened).resolve(f"models:/{name}@{CHAMPION}").uri


def _rivals(version: Version, champion: Version | None, policy: Policy) -> Lineup:
    """The champion; or, for a first champion, BM25 and the untrained base on the version's text."""
    entries: dict[str, dict[str, Any]] = {one.uri: {} for one in (version, champion) if one}
    if champion:
        return Lineup.of(entries)
    base, template = version.provenance.base, template_of(version)
    text = {"fields": list(template.fields)} if template.required else {}
    if base["can_rank"] and policy.first_must_beat_base:
        folder = Path(base["model"])
        if folder.is_absolute() and not (
            folder.is_dir() and Checkpoint.resolve(str(folder)).revision == base["revision"]
        ):
            raise UserError(
                f"{version.uri} must beat its base, but {folder} has changed or is gone. Restore "
                "it, or give a `policy=` with `first_must_beat_base: false`."
            )
        entries["base"] = base_entry(base, version.provenance.recipe["max_length"]) | text
    return Lineup.of(entries | {"bm25": text})


def base_entry(base: dict[str, Any], max_length: int) -> dict[str, Any]:
    """The system that the `base` of a provenance stands for."""
    return {
        "kind": "cross-encoder",
        "model": base["model"],
        "revision": base["revision"],
        "max_length": max_length,
    }


def _held_out(store: Store, plan: Plan, lineup: Lineup, versions: list[Version]) -> Collection:
    of_results = ("catalog", "catalog_columns", "columns") if plan.first_stage.is_given else ()
    if plan.data.names_data(besides=of_results):
        collection = collection_for(replace(plan, lineup=lineup), store)
        return without_seen(versions, collection) if plan.lineup.leave_out_seen else collection
    own = stored_collection(store, versions[0].run_id)
    if not own.pool.fields:  # Format 1 kept the version's text, and no fields for another's.
        own = replace(own, pool=replace(own.pool, template=template_of(versions[0])))
    data = plan.data.keeping(own_fields(lineup, store))
    own = with_first_stage(graded(own, data), plan.first_stage, data, store)
    # The champion may have been trained on some of these.
    return without_seen(versions, own)


def _yardstick(plan: Plan, version: Version) -> Yardstick:
    """Unless told otherwise, a version is judged by the measure that it was trained for."""
    trained_for = {k: v for k, v in version.provenance.recipe.items() if k == "measure"}
    return validated(
        Yardstick, trained_for | plan.yardstick.model_dump(exclude_unset=True), "Options"
    )
