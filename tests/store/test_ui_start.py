import os
import subprocess
import sys

# A page's first GraphQL request imports MLflow's tables of users. This holds that half way.
_REQUEST_DURING_THE_IMPORT = """
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sqlalchemy import event, orm

from esci_mlops.store._ui_app import create_app

create_app()
from mlflow.server import app

@event.listens_for(orm.Mapper, "instrument_class")
def meanwhile(mapper, table):
    if table.__name__ == "SqlRole":
        search = "/ajax-api/2.0/mlflow/model-versions/search"
        asked.append(ThreadPoolExecutor().submit(app.test_client().get, search))
        with suppress(TimeoutError):
            asked[0].result(3)

asked = []
with suppress(ImportError):
    import mlflow.server.auth.db.models
print(asked[0].result().status_code)
"""


def test_a_pages_first_requests_do_not_break_each_other(app):
    environment = os.environ | {"MLFLOW_REGISTRY_URI": os.environ["MLFLOW_TRACKING_URI"]}
    command = [sys.executable, "-c", _REQUEST_DURING_THE_IMPORT]
    assert subprocess.check_output(command, env=environment, text=True).strip() == "200"
