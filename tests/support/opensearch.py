"""A real OpenSearch on loopback. The first test to need it starts it, for all the workers."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from filelock import FileLock

from tests.support.app import free_port, missing, wait_until

# Where .ci/run installs it. It refuses to run as root, so others must be able to read it.
PREFIX = Path(os.environ.get("ESCI_MLOPS_TEST_OPENSEARCH", "/opt/esci-mlops-opensearch"))
_MODULES = [
    "ingest-common",
    "lang-mustache",
    "lang-painless",
    "rank-eval",
    "reindex",
    "transport-netty4",
]
_QUICK_START = ["-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
_SETTINGS = {
    "discovery.type": "single-node",
    "network.host": "127.0.0.1",
    "node.processors": 1,
    "cluster.routing.allocation.disk.threshold_enabled": "false",
}
_SHARED = "ESCI_MLOPS_TEST_OPENSEARCH_HOME"


class OpenSearch(httpx.Client):
    """A client of the shared server. Give each test's index a name of its own."""

    def __init__(self, url):
        super().__init__(base_url=url, trust_env=False, timeout=120)
        self.url = url

    def index(self, name, documents, **definition):
        """Create an index of one shard from a mapping of ids to documents."""
        shard = {"number_of_shards": 1, "number_of_replicas": 0}
        self.put(f"/{name}", json={"settings": shard, **definition}).raise_for_status()
        lines = [
            part for id_, source in documents.items() for part in ({"index": {"_id": id_}}, source)
        ]
        reply = self.post(
            f"/{name}/_bulk?refresh=true",
            content="".join(json.dumps(line) + "\n" for line in lines),
            headers={"Content-Type": "application/x-ndjson"},
        )
        assert not reply.json()["errors"], reply.text[:2000]


def _start(home):
    """Java is called directly: the package's script would start three more JVMs first."""
    installed, port = PREFIX / "libexec/opensearch", free_port()
    for folder in ("config", "lib", "agent", *(f"modules/{name}" for name in _MODULES)):
        shutil.copytree(installed / folder, home / folder)
    for folder in ("bin", "plugins", "extensions", "logs", "tmp"):
        (home / folder).mkdir()
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        for path in (home, *home.rglob("*")):
            shutil.chown(path, user)
    settings = _SETTINGS | {"http.port": port, "transport.port": free_port()}
    command = [
        PREFIX / "lib/jvm/bin/java",
        *_QUICK_START,
        "-javaagent:agent/opensearch-agent.jar",
        f"-Djava.io.tmpdir={home}/tmp",
        f"-Dopensearch.path.home={home}",
        f"-Dopensearch.path.conf={home}/config",
        "-Dopensearch.distribution.type=tar",
        "-Dlog4j2.disable.jmx=true",
        *("-cp", "lib/*", "org.opensearch.bootstrap.OpenSearch"),
        *(f"-E{name}={value}" for name, value in settings.items()),
    ]
    with (home / "output").open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        server = subprocess.Popen(command, cwd=home, user=user, **streams)
    (home / "pid").write_text(str(server.pid))
    url = f"http://127.0.0.1:{port}"

    def healthy():
        assert server.poll() is None, (home / "output").read_text()
        with suppress(httpx.TransportError):
            return client.get("/_cluster/health?wait_for_status=green").is_success

    with OpenSearch(url) as client:
        wait_until(healthy, 300)
    (home / "url").write_text(url)


def pytest_configure(config):
    """The process that outlives the workers names the folder, and stops the server."""
    if hasattr(config, "workerinput"):
        return
    home = Path(tempfile.mkdtemp(prefix="opensearch-"))
    os.environ[_SHARED] = str(home)

    def stop():
        with suppress(FileNotFoundError, psutil.NoSuchProcess):
            psutil.Process(int((home / "pid").read_text())).kill()
        shutil.rmtree(home, ignore_errors=True)

    config.add_cleanup(stop)


@pytest.fixture(scope="session")
def opensearch():
    if not (PREFIX / "libexec/opensearch").is_dir():
        missing(
            f"No OpenSearch in {PREFIX}; ESCI_MLOPS_TEST_OPENSEARCH names another conda prefix."
        )
    home = Path(os.environ[_SHARED])
    with FileLock(home / "lock"):
        if not (home / "url").exists():
            _start(home)
    with OpenSearch((home / "url").read_text()) as client:
        yield client
