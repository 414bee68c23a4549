"""MLflow's own server, with a script on its page that keeps the view that a link has opened."""

import logging
import os
from pathlib import Path
from typing import Any

# A new browser gets MLflow's GenAI mode, and an assistant's panel over a quarter of the page. And
# once MLflow has copied a view's filter into the address, Back and reload lose the view's columns.
_SCRIPT = """
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
function keepView() {
  const [page, query] = location.hash.split("?");
  const given = [...new URLSearchParams(query)];
  if (given.some(([name]) => name === "viewStateShareKey")) {
    const ours = ["viewStateShareKey", "workflowType", "compareRunsMode"];
    const kept = given.filter(([name]) => ours.includes(name));
    history.replaceState(history.state, "", `${page}?${new URLSearchParams(kept)}`);
  }
}
keepView();
addEventListener("popstate", keepView);
"""


def create_app() -> Any:
    """For uvicorn, in a process of its own whose environment names the store."""
    from mlflow.server import app as pages
    from mlflow.server import constants, fastapi_app, handlers

    index = Path(str(pages.static_folder), "index.html").read_text("utf-8")
    index = index.replace("<title>", f"<script>{_SCRIPT}</script><title>", 1)
    pages.view_functions["serve"] = lambda: index
    # The page asks for a signed address before every file, and does without one.
    logging.getLogger("mlflow.server.handlers").addFilter(
        lambda record: "Presigned download is not supported" not in record.getMessage()
    )
    # What `mlflow server` sets, by default, for the process that it starts.
    os.environ |= {
        constants.BACKEND_STORE_URI_ENV_VAR: os.environ["MLFLOW_TRACKING_URI"],
        constants.REGISTRY_STORE_URI_ENV_VAR: os.environ["MLFLOW_REGISTRY_URI"],
        constants.SERVE_ARTIFACTS_ENV_VAR: "true",
        constants.ARTIFACT_ROOT_ENV_VAR: "mlflow-artifacts:/",
        constants.ARTIFACTS_DESTINATION_ENV_VAR: "./mlartifacts",
    }
    # Otherwise the page's first requests define MLflow's tables in several threads, which can fail.
    handlers.initialize_backend_stores()
    return fastapi_app.app
