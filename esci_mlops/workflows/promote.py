"""`promote` and `rollback`: moving the champion, with a record of why."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from esci_mlops.comparison import Verdict, load_policy
from esci_mlops.core.errors import UserError
from esci_mlops.store import (
    CHALLENGER,
    CHAMPION,
    Registry,
    Store,
    already_promoted,
    crown,
    record_verdict,
    roll_back,
)
from esci_mlops.workflows._command import command, plan_and_store
from esci_mlops.workflows._earlier_options import GIVEN_TAG, judging
from esci_mlops.workflows._hearing import Hearing, rivals
from esci_mlops.workflows._seen import NoEvidenceError
from esci_mlops.workflows.options import FirstStageOptions
from esci_mlops.workflows.results import Launch


@dataclass(frozen=True)
class Promotion(Launch):
    """
    Attributes:
        model: The version's URI.
        promoted: It is the champion now.
        verdict: None if it was the champion already.
        override: The reason, if it was promoted against the verdict.
        evidence: Its tests against each rival. Empty if there are too few labels for any.
    """

    model: str
    promoted: bool
    verdict: Verdict | None = None
    override: str | None = None
    evidence: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)

    @property
    def next_step(self) -> str | None:
        """If the verdict waits for labels, the command that draws them."""
        waits = self.verdict and self.verdict.needs_labels and not self.promoted
        return judging(self.store, self.launch_id)[0] if waits and self.launch_id else None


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
    """Make a version the champion if it wins on `data`, by default on its own test queries
    or its cross-validation.

    Args:
        version: Its number, if it is not the challenger.
        override: Why it should be the champion even if it does not pass.
    """
    if override is not None and not override.strip():
        raise UserError("`override=` is recorded as the reason for the promotion. Say why.")
    rules = load_policy(str(policy) if policy else None)
    plan, store = plan_and_store({**options, "leave_out_seen": leave_out_seen})
    if done := already_promoted(store, name, version):
        return Promotion(store, None, done.uri, promoted=True)
    registry = Registry(store)
    challenger = registry.resolve(
        f"models:/{name}" + (f"/{version}" if version else f"@{CHALLENGER}")
    )
    champion = registry.aliased(name, CHAMPION)
    lineup = rivals(challenger, champion, rules)
    chosen = lineup.model_copy(update={"leave_out_seen": plan.lineup.leave_out_seen})
    params = {"name": name, "version": challenger.number}
    hearing = None
    try:
        hearing = Hearing(store, replace(plan, lineup=chosen), challenger, champion)
        params["data"] = hearing.collection.name
    except NoEvidenceError as error:
        if not override:
            raise
        verdict, tests = Verdict("undecided", [str(error)]), pd.DataFrame()
    with store.launch("promote", params) as launch:
        given = plan.given | {"version": version, "policy": policy and str(policy)}
        launch.log(tags={"model": challenger.uri, "champion": champion and champion.uri})
        launch.log(tags={GIVEN_TAG: given})
        if hearing:
            verdict, tests = hearing.hold(launch, rules)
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
