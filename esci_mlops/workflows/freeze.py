"""`freeze`: record what will be run and tested, so that later runs can be held against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from esci_mlops.core.errors import raise_together
from esci_mlops.core.events import tell
from esci_mlops.core.runs import MAIN
from esci_mlops.store import log_freeze, stored_records
from esci_mlops.workflows._command import command, plan_and_store
from esci_mlops.workflows._frozen import specification
from esci_mlops.workflows._planning import PlannedRun, Planner
from esci_mlops.workflows._reading import collection_for
from esci_mlops.workflows.options import PlanOptions
from esci_mlops.workflows.plans import DEFAULT_PLAN
from esci_mlops.workflows.results import Launch


@dataclass(frozen=True)
class Frozen(Launch):
    """The specification of each of its `runs`, and how many runs on its data came before it."""

    runs: dict[str, dict[str, Any]]
    scored_before: int


@command
def freeze(**options: Unpack[PlanOptions]) -> Frozen:
    """Record a plan before scoring it. This needs no key and no GPU."""
    plan, store = plan_and_store(options, DEFAULT_PLAN)
    lineup, collection = plan.lineup, collection_for(plan, store, fresh=True, send=False)
    tell(collection.describe())
    here = lineup.model_copy(update={"ray_address": None})
    planner = Planner(here, collection, store, plan.data.gains is not None)
    raise_together(planner.problems, "The plan cannot be frozen:")
    hashes = list(collection.data_sha256.values())
    earlier = sum(run.tags["data_sha256"] in hashes for run in stored_records(store))
    runs = {
        run.job.name: specification(run, lineup, collection, plan.yardstick) for run in planner.runs
    }
    params = {"data": collection.source, "systems": ",".join(lineup.systems)}
    with store.launch("freeze", params) as launch:
        families = _families(planner.runs, lineup.references)
        content = {"plan": plan.as_json(), "families": families, "runs": runs}
        log_freeze(launch, content, list(lineup.references), hashes, earlier)
    return Frozen(store, launch.id, runs, earlier)


def _families(runs: Sequence[PlannedRun], references: Sequence[str]) -> dict[str, Any]:
    """Who will be tested against whom. Holm's adjustment is within each locale and reference."""
    return {
        locale: {
            "references": [name for name in references if name in {r.job.system for r in here}],
            "members": [run.job.name for run in here if not run.system.supplementary],
        }
        for locale in dict.fromkeys(run.job.locale for run in runs)
        if (here := [run for run in runs if (run.job.locale, run.job.condition) == (locale, MAIN)])
    }
