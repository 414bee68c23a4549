"""What the process takes from its surroundings: folders, bundled files and privacy switches."""

import logging
import os
from pathlib import Path

LOOPBACK = ("127.0.0.1", "localhost", "::1")
NO_CALLS_HOME = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
}
_QUIET = {
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Half a minute for each call to a tracking server that has gone, instead of four.
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4"}


def silence_libraries() -> None:
    """Switch off telemetry and chatter. Call this before the libraries are imported."""
    for name, value in (NO_CALLS_HOME | _QUIET | _PATIENCE).items():
        os.environ.setdefault(name, value)
    # MLflow logs the traceback of a database's error before it raises it.
    logging.getLogger("mlflow.store.db.utils").addFilter(_has_no_traceback)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def home() -> Path:
    """The folder that keeps answers and studies between launches."""
    import platformdirs

    chosen = os.environ.get("ESCI_MLOPS_HOME") or platformdirs.user_data_dir("esci-mlops")
    return Path(chosen).expanduser().absolute()


def bundled(folder: str) -> Path:
    """A folder of editable files, such as `experiments`, in a wheel or in a checkout."""
    package = Path(__file__).parent.parent
    in_wheel = package / "_bundled" / folder
    return in_wheel if in_wheel.is_dir() else package.parent / folder
