"""A hosted API on loopback that takes 0.283 s and allows 100 requests a second.

python -m benchmarks.hosted_api

Ours is the whole `score` command. The rates are taken at the server, first request to last. A run
starts with 31 searches one at a time, for their latency, so the rate after those is shown too.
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
SOME = 600  # The 19 searches that are not timed have more requests than this.


def with_score(service: Service, folder: Path) -> None:
    system = service.system(api_key_env=None, requests_per_second=LIMIT)
    plan = {"data": REAL_DATA, "queries": 50, "systems": {"jev": system}}
    (folder / "plan.yaml").write_text(json.dumps(plan))
    command = [sys.executable, "-m", "esci_mlops", "score", "--plan=plan.yaml"]
    subprocess.run(command, cwd=folder, env=environment_in(folder), check=True, capture_output=True)


def as_the_study(service: Service, requests: list[object]) -> None:
    with httpx.Client(trust_env=False) as client, ThreadPoolExecutor(STUDYS_CONCURRENCY) as pool:
        list(pool.map(lambda body: client.post(service.url, json=body).json(), requests))


def rates(arrivals: list[float]) -> list[float]:
    """The mean rate, and the most that arrived within any one second."""
    times = np.array(arrivals)
    most = (np.searchsorted(times, times + 1) - np.arange(len(times))).max()
    return [(len(times) - 1) / (times[-1] - times[0]), most]


if __name__ == "__main__":
    with Service() as service, TemporaryDirectory() as scratch:
        service.reply = lambda request, handler: time.sleep(SECONDS) or decide(request)
        threading.Thread(target=service.serve_forever, daemon=True).start()
        with_score(service, Path(scratch))
        measured = {
            "esci-mlops": rates(service.arrivals),
            f"its last {SOME}": rates(service.arrivals[-SOME:]),
        }
        title = f"{len(service.requests):,} requests"
        as_the_study(service, service.requests[:SOME])
        measured[f"{STUDYS_CONCURRENCY} at once"] = rates(service.arrivals[-SOME:])
    studys = measured[f"{STUDYS_CONCURRENCY} at once"][0]
    rows = ([n, f"{r:.1f}", str(m), f"{r / studys:.2f}×"] for n, (r, m) in measured.items())
    show_table(title, ["", "A second", "Most in a second", "Ratio"], rows)
    if measured["esci-mlops"][1] > LIMIT:
        sys.exit("The limit was exceeded.")
