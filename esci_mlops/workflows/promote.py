"""The `promote` command: score a challenger beside its rivals, and let the policy decide."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.comparison._policy import Policy, Verdict
from esci_mlops.core.errors import UserError, raise_together
from esci_mlops.core.events import tell
from esci_mlops.data import DataSpec, Judgements, load_judgements, regrade
from esci_mlops.metrics import per_query
from esci_mlops.runtime.checkpoint import Checkpoint
from esci_mlops.scoring import Answerer, Budget
from esci_mlops.store import (
    OpenRun,
    Store,
    log_judgements,
    read_judgements,
    read_predictions,
    show_links,
)
from esci_mlops.store._champions import crown
from esci_mlops.store._versions import CHALLENGER, CHAMPION, Registry, Version
from esci_mlops.workflows._evidence import (
    base_settings,
    evidence,
    pairings,
    plan_against,
    show_evidence,
)
from esci_mlops.workflows._seen import without_seen
from esci_mlops.workflows.plans import Plan
from esci_mlops.workflows.score import checked_jobs, run_jobs


def promote(
    store: Store,
    name: str,
    number: int | None,
    spec: DataSpec,
    policy: Policy,
    leave_out_seen: bool = False,
    override: str | None = None,
) -> None:
    """
    Args:
        number: The version, if not the challenger.
        spec: Without `data`, the version's own test queries are used.
        override: Why the version should be the champion even if it does not pass.
    """
    registry = Registry(store)
    version = registry.resolve(f"models:/{name}" + (f"/{number}" if number else f"@{CHALLENGER}"))
    champion = registry.aliased(name, CHAMPION)
    if champion and champion.number == version.number:
        tell(f"{version.uri} is the champion already.")
        return
    plan = _plan(version, champion, policy)
    judgements = _held_out(store, version, spec, plan, leave_out_seen)
    tell(judgements.describe())
    answerer = Answerer(Budget(0))
    jobs = checked_jobs(plan, judgements, answerer)

    params = {"name": name, "version": version.number, "data": judgements.name}
    with store.launch("promote", params) as launch:
        launch.log(tags={"model": version.uri, "champion": champion and champion.uri})
        log_judgements(launch, judgements)
        runs, failures = run_jobs(jobs, plan, judgements, store, launch, answerer)
        raise_together(failures, "There is no verdict, as scoring failed:")
        queries = {
            (run.key.system, run.key.locale): per_query(
                judgements.by_locale[run.key.locale], read_predictions(store, run.id)
            )
            for run in runs
        }
        tests = evidence(queries, version.uri)
        with launch.artifacts() as folder:
            write_csv(tests, folder / "evidence.csv")
        show_evidence(tests, f"nDCG@10 of {version.uri}")
        verdict = policy.judge(pairings(queries, version.uri))
        tell("\n".join(["", *verdict.findings]))
        reason = None if verdict.outcome == "passed" else override
        if promoted := verdict.outcome == "passed" or bool(reason):
            crown(store, version, replacing=champion)
        _record(launch, version, policy, verdict, promoted, reason)
        show_links(store, launch.id)
    if not promoted:
        remedy = "Give `data=` more queries" if verdict.outcome == "undecided" else "Train again"
        raise UserError(
            f"{version.uri} is not promoted: the verdict is {verdict.outcome}. {remedy}, or "
            'promote it anyway with `override=` "your reason".'
        )
    tell(f"\n{version.uri} is now @{CHAMPION}" + (f", by override: {reason}" if reason else "."))


def _plan(version: Version, champion: Version | None, policy: Policy) -> Plan:
    models: dict[str, dict[str, Any]] = {
        one.uri: {"model": one.uri} for one in (version, champion) if one
    }
    base = version.provenance.base
    if not champion and base["can_rank"] and policy.first_must_beat_base:
        folder = Path(base["model"])
        if folder.is_absolute() and not (
            folder.is_dir() and Checkpoint.resolve(str(folder)).revision == base["revision"]
        ):
            raise UserError(
                f"{version.uri} must beat its base, but {folder} has changed or is gone. Restore "
                "it, or give a `policy=` with `first_must_beat_base: false`."
            )
        max_length = version.provenance.recipe["max_length"]
        models["base"] = base_settings(base) | {"max_length": max_length}
    return plan_against(models, bm25=not champion)


def _held_out(
    store: Store, version: Version, spec: DataSpec, plan: Plan, leave_out_seen: bool
) -> Judgements:
    if spec.names_data():
        judgements = load_judgements(spec)
        return without_seen(plan, judgements) if leave_out_seen else judgements
    own = read_judgements(store, version.run_id)
    # The champion may have been trained on some of these.
    return without_seen(plan, regrade(own, spec))


def _record(
    launch: OpenRun,
    version: Version,
    policy: Policy,
    verdict: Verdict,
    promoted: bool,
    reason: str | None,
) -> None:
    decision = {"verdict": verdict.outcome, "promoted": promoted, "reason": reason}
    launch.log(tags=decision | {"queries_needed": verdict.queries_needed})
    launch.log_json("verdict.json", asdict(verdict) | decision | {"policy": policy.model_dump()})
    links = {"run": launch.id, "verdict": verdict.outcome, "reason": (reason or "")[:5000]}
    for key, value in links.items():
        launch.client.set_model_version_tag(version.name, version.number, f"promotion_{key}", value)
