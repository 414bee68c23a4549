"""Pre-specification: record what will be run and tested, and hold later runs against it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import esci_mlops
from esci_mlops.core.errors import raise_together
from esci_mlops.core.events import tell
from esci_mlops.core.runs import ADDED_AFTERWARDS, AS_FROZEN, MAIN
from esci_mlops.core.wording import counted
from esci_mlops.data import Judgements
from esci_mlops.scoring._jobs import Job
from esci_mlops.store import Store, frozen_runs, log_freeze, scored_runs, show_links
from esci_mlops.workflows._planning import judgements_of, plan_jobs
from esci_mlops.workflows.plans import Plan

# Settings that say how fast, where or at what price, and not what is asked of which model.
_OPERATIONAL = {
    *["api_key_env", "account_env", "attempts", "batch_tokens", "concurrency", "device", "gpus"],
    *["gpu_memory_gb", "requests_per_second", "reuse_days", "seconds_per_pair", "timeout_seconds"],
    *["tokens_per_request", "trust_remote_code", "usd_per_1k_searches", "usd_per_million_tokens"],
    "usd_per_million_output_tokens",
}
# Unless the plan sets these, they follow the machine, and a plan may be frozen on a laptop.
_AUTOMATIC = {"engine", "on", "precision"}


@dataclass(frozen=True)
class Freeze:
    """
    Attributes:
        runs: The specification of each planned run, by name.
    """

    id: str
    runs: dict[str, dict[str, Any]]

    def tags(self, job: Job, plan: Plan, judgements: Judgements) -> dict[str, str]:
        return {"freeze": self.id, "freeze_status": self._status(job, plan, judgements)}

    def _status(self, job: Job, plan: Plan, judgements: Judgements) -> str:
        if job.name not in self.runs:
            return ADDED_AFTERWARDS
        frozen, now = self.runs[job.name], _specification(job, plan, judgements)
        changed = [name for name in frozen | now if frozen.get(name) != now.get(name)]
        return f"changed: {', '.join(changed)}" if changed else AS_FROZEN


def freeze(plan: Plan, store: Store) -> None:
    """Needs no key and no GPU, so that it can come before anything is set up."""
    judgements = judgements_of(plan)
    here = plan.model_copy(update={"ray_address": None})
    jobs, problems = plan_jobs(here, judgements, check_machine=False)
    raise_together(problems, "The plan cannot be frozen:")
    hashes = _data_hashes(judgements)
    seen = [run.id for run in scored_runs(store) if run.fingerprint.data_sha256 in hashes]
    with store.launch("freeze", {"data": plan.data, "systems": ",".join(plan.systems)}) as run:
        content = {
            "plan": plan.model_dump(mode="json"),
            "families": _families(plan, jobs),
            "runs": {job.name: _specification(job, plan, judgements) for job in jobs},
        }
        log_freeze(run, content)
        tags = {"references": list(plan.references) or None, "frozen_data": hashes}
        run.log(tags=tags | {"scored_before_freeze": len(seen)})
        tell(
            f"Froze {counted(len(jobs), 'run')}. Later runs in this experiment show if they match."
        )
        if seen:
            tell(f"{counted(len(seen), 'run')} on this data came earlier, and that is recorded.")
        show_links(store, run.id)


def freeze_in_force(store: Store, judgements: Judgements) -> Freeze | None:
    """The experiment's latest freeze of this data, or else its latest of any."""
    freezes = store.search("tags.command = 'freeze' and attributes.status = 'FINISHED'")
    if not freezes:
        return None
    hashes = set(_data_hashes(judgements))
    of_this_data = (run for run in freezes if hashes & {*json.loads(run.data.tags["frozen_data"])})
    run_id = next(of_this_data, freezes[0]).info.run_id
    return Freeze(run_id, frozen_runs(store, run_id))


def _specification(job: Job, plan: Plan, judgements: Judgements) -> dict[str, Any]:
    system = plan.systems[job.system]
    resolved = {k: v for k, v in job.params.items() if k.rpartition(".")[2] not in _AUTOMATIC}
    settings = {
        name: value
        for name, value in (system.settings | resolved).items()
        if name.rpartition(".")[2] not in _OPERATIONAL and value is not None
    }
    specification = {
        "data": judgements.fingerprints[job.locale].data_sha256,
        "gains": judgements.gains_text,
        **judgements.thresholds._asdict(),
        "pairs": len(job.pairs),
        "prompt": job.scorer.wording(job.design),
        "references": plan.references,
        "supplementary": system.supplementary,
        "code": _code_version(),
    }
    return dict(json.loads(json.dumps(settings | specification)))


def _families(plan: Plan, jobs: Sequence[Job]) -> dict[str, Any]:
    """Who will be tested against whom. Holm's adjustment is within each locale and reference."""
    return {
        locale: {
            "references": [name for name in plan.references if name in {j.system for j in here}],
            "members": [job.name for job in here if not plan.systems[job.system].supplementary],
        }
        for locale in dict.fromkeys(job.locale for job in jobs)
        if (here := [job for job in jobs if (job.locale, job.condition) == (locale, MAIN)])
    }


def _data_hashes(judgements: Judgements) -> list[str]:
    return [fingerprint.data_sha256 for fingerprint in judgements.fingerprints.values()]


@cache
def _code_version() -> str:
    """The release and a hash of its source, which also tells edited checkouts apart."""
    digest = hashlib.sha256()
    for path in sorted(Path(esci_mlops.__file__).parent.rglob("*.py"), key=Path.as_posix):
        if "_bundled" not in path.parts:
            digest.update(path.read_text("utf-8").encode())
    return f"{esci_mlops.__version__} ({digest.hexdigest()[:16]})"
