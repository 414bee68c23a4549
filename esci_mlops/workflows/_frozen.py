"""What a freeze records of a run, and how a later run or comparison stands against it."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import esci_mlops
from esci_mlops._plumbing.secrets import redacted_values
from esci_mlops.comparison import Comparison
from esci_mlops.core.collection import Collection, hash_text
from esci_mlops.core.measures import Yardstick
from esci_mlops.core.runs import ADDED_AFTERWARDS, AS_FROZEN, FIRST_STAGE, deciding_settings
from esci_mlops.core.wording import counted
from esci_mlops.store import Freeze, Store, stored_freeze
from esci_mlops.workflows._planning import PlannedRun
from esci_mlops.workflows.lineup import Lineup

# Unless the plan sets these, they follow the machine, and a plan may be frozen on a laptop.
_AUTOMATIC = {"engine", "on", "precision"}


def specification(
    run: PlannedRun, lineup: Lineup, collection: Collection, yardstick: Yardstick
) -> dict[str, Any]:
    job, judgements = run.job, collection.judgements
    resolved = {k: v for k, v in job.params.items() if k.rpartition(".")[2] not in _AUTOMATIC}
    found = deciding_settings(run.system.settings | resolved) | {
        "data": collection.data_sha256[job.locale],
        "gains": judgements.gains_text,
        **judgements.thresholds._asdict(),
        "pairs": len(job.pairs),
        "prompt": job.scorer.wording(job.design),
        "references": lineup.references,
        "supplementary": run.system.supplementary,
        "code": _code_version(),
        **yardstick.model_dump(mode="json", exclude_defaults=True),
    }
    if "url" in collection.candidates.origin:
        # A live engine's results cannot be known beforehand, so its request stands for them.
        found |= {"first_stage": collection.candidates.origin, "pairs": None}
    elif collection.retrieved:
        found["first_stage"] = hash_text(job.pairs, ["query_id", "product_id", "product_text"])
    if collection.traffic:
        searches = collection.queries.astype({"searches": "str"})
        found["traffic"] = hash_text(searches, ["query_id", "searches"])
    return dict(json.loads(json.dumps(redacted_values(found))))


def freeze_tags(
    freeze: Freeze | None,
    lineup: Lineup,
    collection: Collection,
    yardstick: Yardstick,
    run: PlannedRun,
) -> dict[str, Any]:
    if freeze is None:
        return {}
    if run.job.name not in freeze.runs:
        return {"freeze": freeze.id, "freeze_status": ADDED_AFTERWARDS}
    frozen, now = (
        redacted_values(freeze.runs[run.job.name]),
        specification(run, lineup, collection, yardstick),
    )
    # A later release may know other settings, and a folder is known by its content.
    moot = {name for name in run.defaults if name not in frozen or name not in now}
    moot |= {n for n, v in now.items() if f"{n}_revision" in now and Path(str(v)).is_absolute()}
    changed = [
        name for name in frozen | now if frozen.get(name) != now.get(name) and name not in moot
    ]
    return {
        "freeze": freeze.id,
        "freeze_status": f"changed: {', '.join(changed)}" if changed else AS_FROZEN,
    }


def freeze_notes(store: Store, comparison: Comparison) -> list[str]:
    """Sentences about the latest freeze that a run names. Empty if no run names one."""
    runs = [run for run in comparison.runs if run.record.kind != FIRST_STAGE]
    freeze_id = next((r.record.tags["freeze"] for r in runs if "freeze" in r.record.tags), None)
    if freeze_id is None:
        return []
    if not (freeze := stored_freeze(store, freeze_id)):
        return [f"The runs name the freeze {freeze_id}, which is no longer in the store."]
    under = [run for run in runs if run.record.tags.get("freeze") == freeze_id]
    same = sum(run.record.tags.get("freeze_status") == AS_FROZEN for run in under)
    notes = [
        f"The plan was frozen on {freeze.day} (run {freeze_id[:8]}). As frozen: {same} of "
        f"{counted(len(runs), 'run')}."
    ]
    if freeze.scored_before:
        notes.append(f"{counted(freeze.scored_before, 'run')} on this data came before the freeze.")
    if outside := dict.fromkeys(run.name for run in runs if run not in under):
        notes.append(f"Not scored under this freeze: {', '.join(outside)}.")
    compared = {str(run.run.key) for run in runs}
    if absent := [name for name in freeze.runs if name not in compared]:
        notes.append(f"Frozen, but not in this comparison: {', '.join(absent)}.")
    if frozen := set(freeze.references):
        used = {
            r.run.key[:2]: r.name for one in comparison.locales for r in one.references if r in runs
        }
        if added := [name for key, name in used.items() if not frozen & {key[0], ":".join(key)}]:
            notes.append(f"Chosen as a reference afterwards: {', '.join(added)}.")
    return notes + _changes_of_measuring(comparison, freeze, under)


def _changes_of_measuring(comparison: Comparison, freeze: Freeze, runs: list[Any]) -> list[str]:
    collection, notes = comparison.collection, []

    def differs(name: str, hashes: dict[str, str]) -> bool:
        return any(run.record.tags[name] != hashes[run.run.key.locale] for run in runs)

    if differs("data_sha256", collection.data_sha256):
        notes.append("The judgements have changed since they were scored.")
    if any(run.other_gains for run in runs):
        notes.append("The gains were chosen afterwards.")
    elif not notes and differs("gains_sha256", collection.gains_sha256):
        notes.append("What stands for Exact or for Irrelevant was chosen afterwards.")
    frozen = next(iter(freeze.runs.values()), {})
    now = comparison.yardstick.model_dump(mode="json", exclude_defaults=True)
    later = [name for name in Yardstick.model_fields if frozen.get(name) != now.get(name)]
    later += ["traffic"] * (("traffic" in frozen) != bool(collection.traffic))
    return notes + ([f"Chosen afterwards: {', '.join(later)}."] if later else [])


@cache
def _code_version() -> str:
    """The release and a hash of its source, which also tells edited checkouts apart."""
    digest = hashlib.sha256()
    for path in sorted(Path(esci_mlops.__file__).parent.rglob("*.py"), key=Path.as_posix):
        if "_bundled" not in path.parts:
            digest.update(path.read_text("utf-8").encode())
    return f"{esci_mlops.__version__} ({digest.hexdigest()[:16]})"
