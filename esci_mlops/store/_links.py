"""Links that open MLflow on the right runs."""

import json
import shlex
import sys
from collections.abc import Sequence
from urllib.parse import quote, urlencode

from esci_mlops._plumbing.store_address import is_server, sqlite_file, ui_address
from esci_mlops.core.events import tell
from esci_mlops.store._store import PARENT_TAG, Store

# Without this, a fresh browser opens on an empty page about generative AI.
_CLASSIC_VIEW = {"workflowType": "machine_learning"}
_VIEW_TAG = "mlflow.sharedViewState."
_METRICS = ["ndcg_at_10", "ndcg_at_10_hard", "mrr", "usd_per_1k_queries"]


def runs_table_link(store: Store, address: str, launch_id: str | None = None) -> str:
    """The scored runs of a launch, or of the experiment, best first and with their metrics."""
    experiment_id = str(store.experiment_id())
    condition = f"tags.`{PARENT_TAG}` = '{launch_id}'" if launch_id else "tags.system != ''"
    view = {
        "searchFilter": condition,
        "orderByKey": "metrics.`ndcg_at_10`",
        "orderByAsc": False,
        "selectedColumns": [f"metrics.`{name}`" for name in _METRICS],
    }
    # A link cannot name columns, but it can name a view that is kept with the experiment.
    key = launch_id or "scored-runs"
    store.client.set_experiment_tag(experiment_id, _VIEW_TAG + key, json.dumps(view))
    return _link(address, f"experiments/{experiment_id}/runs", {"viewStateShareKey": key})


def links(
    store: Store, launch_id: str, run_ids: Sequence[str] = (), artifact: str | None = None
) -> dict[str, str]:
    """How to see a launch, by label: its scored runs side by side, or else its own artifacts."""
    address, experiment_id = ui_address(store.uri), str(store.experiment_id())
    found = {}
    if not is_server(store.uri):
        # Another database's URI may hold a password, so it is left to MLFLOW_TRACKING_URI.
        option = ["--store", store.uri] if sqlite_file(store.uri) else []
        found["Start MLflow"] = shlex.join([sys.executable, "-m", "esci_mlops", "ui", *option])
    if artifact or not run_ids:
        page = f"experiments/{experiment_id}/runs/{launch_id}/artifacts"
        found["Results"] = _link(address, f"{page}/{quote(artifact)}" if artifact else page, {})
    if run_ids:
        found["Runs table"] = runs_table_link(store, address, launch_id)
        lists = {"runs": list(run_ids), "experiments": [experiment_id]}
        view = {name: json.dumps(ids, separators=(",", ":")) for name, ids in lists.items()}
        found["Side by side"] = _link(address, "compare-runs", view)
    return found


def show_links(store: Store, launch_id: str, run_ids: Sequence[str] = ()) -> None:
    tell("")
    for label, text in links(store, launch_id, run_ids).items():
        tell(f"{label + ':':<15}{text}")


def _link(address: str, page: str, view: dict[str, str]) -> str:
    return f"{address}/#/{page}?{urlencode(view | _CLASSIC_VIEW, quote_via=quote)}"
