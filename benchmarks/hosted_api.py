"""A hosted API on loopback that takes 0.283 s and allows 100 requests a second.

python -m benchmarks.hosted_api

Ours is the whole `score` command. Both rates are taken at the server, first request to last.
"""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks._timing import REAL_DATA, environment_in
from esci_mlops.cli._terminal import show_table
from tests.support.service import Service, decide

SECONDS, LIMIT, STUDYS_CONCURRENCY = 0.283, 100, 12


def with_score(service: Service, folder: Path) -> None:
    system = service.system(api_key_env=None, requests_per_second=LIMIT)
    plan = {"data": REAL_DATA, "queries": 50, "systems": {"jev": system}}
    (folder / "plan.yaml").write_text(json.dumps(plan))
    command = [sys.executable, "-m", "esci_mlops", "score", "--plan=plan.yaml"]
    subprocess.run(command, cwd=folder, env=environment_in(folder), check=True, capture_output=True)


def as_the_study(service: Service, requests: list[object]) -> None:
    with httpx.Client(trust_env=False) as client, ThreadPoolExecutor(STUDYS_CONCURRENCY) as pool:
        list(pool.map(lambda body: client.post(service.url, json=body).json(), requests))


def rates(service: Service) -> list[float]:
    """The mean rate, and the most that arrived within any one second."""
    times = np.array(service.arrivals)
    service.arrivals.clear()
    most = (np.searchsorted(times, times + 1) - np.arange(len(times))).max()
    return [(len(times) - 1) / (times[-1] - times[0]), most]


if __name__ == "__main__":
    with Service() as service, TemporaryDirectory() as scratch:
        service.reply = lambda request, handler: time.sleep(SECONDS) or decide(request)
        threading.Thread(target=service.serve_forever, daemon=True).start()
        with_score(service, Path(scratch))
        measured = {"esci-mlops": rates(service)}
        title = f"{len(service.requests):,} requests"
        as_the_study(service, service.requests[:600])
        measured[f"{STUDYS_CONCURRENCY} at once"] = rates(service)
    ours, most = measured["esci-mlops"]
    rows = ([n, f"{r:.1f}", str(m), f"{ours / r:.2f}×"] for n, (r, m) in measured.items())
    show_table(title, ["", "A second", "Most in a second", "Ratio"], rows)
    if most > LIMIT:
        sys.exit("The limit was exceeded.")
