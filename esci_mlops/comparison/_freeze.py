"""Whether a comparison is the one that was frozen beforehand."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

from mlflow.exceptions import MlflowException

from esci_mlops.comparison._contest import Contest
from esci_mlops.comparison._results import Result
from esci_mlops.core.runs import AS_FROZEN
from esci_mlops.core.wording import counted
from esci_mlops.data import Judgements
from esci_mlops.store import Store, frozen_runs


def freeze_notes(
    store: Store, judgements: Judgements, results: Sequence[Result], contests: Sequence[Contest]
) -> list[str]:
    """Sentences about the latest freeze that a run names. Empty if no run names one."""
    freeze_id = next((r.run.tags["freeze"] for r in results if "freeze" in r.run.tags), None)
    if freeze_id is None:
        return []
    try:
        freeze = store.client.get_run(freeze_id)
    except MlflowException:
        return [f"The runs name the freeze {freeze_id}, which is no longer in the store."]
    day = datetime.fromtimestamp(freeze.info.start_time / 1000, UTC).date()
    under = [result for result in results if result.run.tags.get("freeze") == freeze_id]
    same = sum(result.run.tags.get("freeze_status") == AS_FROZEN for result in under)
    notes = [
        f"The plan was frozen on {day} (run {freeze_id[:8]}). "
        f"As frozen: {same} of {counted(len(results), 'run')}."
    ]
    if earlier := int(freeze.data.tags.get("scored_before_freeze", 0)):
        notes.append(f"{counted(earlier, 'run')} on this data came before the freeze.")
    if outside := dict.fromkeys(result.name for result in results if result not in under):
        notes.append(f"Not scored under this freeze: {', '.join(outside)}.")
    compared = {str(result.run.key) for result in results}
    if absent := [name for name in frozen_runs(store, freeze_id) if name not in compared]:
        notes.append(f"Frozen, but not in this comparison: {', '.join(absent)}.")
    if frozen := set(json.loads(freeze.data.tags.get("references", "[]"))):
        used = {r.run.key[:2]: r.name for contest in contests for r in contest.references}
        added = [name for key, name in used.items() if not frozen & {key[0], ":".join(key)}]
        if added:
            notes.append(f"Chosen as a reference afterwards: {', '.join(added)}.")
    if any(result.other_gains for result in results):
        notes.append("The gains were chosen afterwards.")
    elif any(r.run.fingerprint != judgements.fingerprints[r.run.key.locale] for r in results):
        notes.append("What stands for Exact or for Irrelevant was chosen afterwards.")
    return notes
