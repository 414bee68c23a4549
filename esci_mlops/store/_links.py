"""Links that open MLflow on the right runs."""

import json
import shlex
import sys
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlencode

from mlflow.entities import Run

from esci_mlops._plumbing.store_address import is_server, sqlite_file, ui_address
from esci_mlops.core.measures import NDCG_AT_10, Measure
from esci_mlops.core.runs import MAIN
from esci_mlops.store._store import PARENT_TAG, Store
from esci_mlops.store._views import chart_view, table_view, tag_is

# Without this, a fresh browser opens on an empty page about generative AI.
_CLASSIC_VIEW = {"workflowType": "machine_learning"}
_VIEW_TAG = "mlflow.sharedViewState."
_MAIN_RUNS = f"tags.condition = '{MAIN}'"


def latest_runs_link(store: Store, address: str) -> str:
    """The runs on the data that was scored last, best first."""
    condition = f"{_MAIN_RUNS} and tags.command != 'promote' and attributes.status = 'FINISHED'"
    latest = store.client.search_runs([str(store.experiment_id())], condition, max_results=1)
    if not latest:
        return _link(address, f"experiments/{store.experiment_id()}/runs", {})
    condition += f" and {tag_is('data', latest[0].data.tags['data'])}"
    return _view_link(store, address, "scored-runs", table_view(condition, _metric(latest[0])))


def links(
    store: Store, launch_id: str, run_ids: Sequence[str] = (), artifact: str | None = None
) -> dict[str, str]:
    """How to see a launch, by label: its scored runs, or else its own artifacts."""
    address, found = ui_address(store.uri), {}
    if not is_server(store.uri):
        # Another database's URI may hold a password, so it is left to MLFLOW_TRACKING_URI.
        option = ["--store", store.uri] if sqlite_file(store.uri) else []
        found["Start MLflow"] = shlex.join([sys.executable, "-m", "esci_mlops", "ui", *option])
    if artifact or not run_ids:
        page = f"experiments/{store.experiment_id()}/runs/{launch_id}/artifacts"
        found["Results"] = _link(address, f"{page}/{quote(artifact)}" if artifact else page, {})
    return found | (_views_of_launch(store, address, launch_id) if run_ids else {})


def _views_of_launch(store: Store, address: str, launch_id: str) -> dict[str, str]:
    condition = f"tags.`{PARENT_TAG}` = '{launch_id}'"
    runs = store.search(condition)[::-1]
    if main := [run for run in runs if run.data.tags.get("condition") == MAIN]:
        runs, condition = main, f"{condition} and {_MAIN_RUNS}"
    metric = _metric(runs[0])
    found = {"Runs table": _view_link(store, address, launch_id, table_view(condition, metric))}
    locales = list(dict.fromkeys(run.data.tags["locale"] for run in runs))
    for number, locale in enumerate(locales):
        view = chart_view(f"{condition} and {tag_is('locale', locale)}", metric)
        link = _view_link(store, address, f"{launch_id}-{number}", view, compareRunsMode="CHART")
        found["Side by side" if len(locales) == 1 else f"Side by side, {locale}"] = link
    return found


def _metric(run: Run) -> str:
    return Measure.parse(run.data.tags.get("measure", NDCG_AT_10)).column


def _view_link(store: Store, address: str, key: str, view: dict[str, Any], **mode: str) -> str:
    experiment_id = str(store.experiment_id())
    store.client.set_experiment_tag(experiment_id, _VIEW_TAG + key, json.dumps(view))
    return _link(address, f"experiments/{experiment_id}/runs", {"viewStateShareKey": key, **mode})


def _link(address: str, page: str, view: dict[str, str]) -> str:
    return f"{address}/#/{page}?{urlencode(view | _CLASSIC_VIEW, quote_via=quote)}"
