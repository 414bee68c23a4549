"""A running rerank endpoint."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from esci_mlops.core.errors import UserError
from esci_mlops.core.events import logger, tell
from esci_mlops.serving._engines import endpoint_setup
from esci_mlops.serving._lanes import Desk
from esci_mlops.serving._reranker import Reranker
from esci_mlops.serving._settings import ServerSettings

POLL_SECONDS = 5.0
_POLLS_BETWEEN_TRIES = 6
_IDLE_CONNECTION_SECONDS = 330  # Longer than the engines' pools keep theirs.
_SECONDS_TO_FINISH = 30


class Server:
    """It answers from the moment that it is made until it is closed.

    Args:
        latest: For a system that follows an alias: given the reranker that answers now, the one
            that should, or None if that is the same.

    Attributes:
        url: Its address, without a route.
    """

    def __init__(
        self,
        reranker: Reranker,
        settings: ServerSettings,
        latest: Callable[[Reranker], Reranker | None] | None = None,
    ) -> None:
        import uvicorn

        from esci_mlops.serving._app import make_app
        from esci_mlops.serving._metrics import ServerMetrics

        self._key = settings.key()
        self._closing = threading.Event()
        self._metrics = ServerMetrics()
        with ExitStack() as stack:
            listener = stack.enter_context(_bound(settings.host, settings.port))
            self.url = _address(settings.host, listener.getsockname()[1])
            reranker.load()
            self._desk = Desk(reranker)
            stack.callback(lambda: self._desk.current.close())
            config = uvicorn.Config(
                make_app(self._desk, self._metrics, self._key, settings.max_queue),
                log_config=None,
                access_log=False,
                lifespan="off",
                timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
                timeout_graceful_shutdown=_SECONDS_TO_FINISH,
            )
            self._http = uvicorn.Server(config)
            listener.listen(config.backlog)
            self._answering = _started(lambda: self._http.run([listener]))
            stack.callback(self._answering.join)
            self._opened = stack.pop_all()
        if latest:
            _started(lambda: self._follow(latest))

    @property
    def version(self) -> str:
        """What answers now: a registered version's URI, or the system's name."""
        return self._desk.current.reranker.version

    @property
    def setup(self) -> str:
        """The requests that put it behind OpenSearch or Elasticsearch, for their consoles."""
        return endpoint_setup(self._desk.current.reranker, self.url, self._key is not None)

    def wait(self) -> None:
        """Until it is closed from another thread, or this one is interrupted."""
        while not self._closing.is_set():
            time.sleep(0.2)  # An interrupt cannot end a wait for a lock on Windows.
            if not self._answering.is_alive() and not self._closing.is_set():
                raise RuntimeError("The web server has stopped.")

    def close(self) -> None:
        """Searches that it has taken are answered first."""
        self._closing.set()
        self._http.should_exit = True
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self, latest: Callable[[Reranker], Reranker | None]) -> None:
        fault = ""
        while not self._closing.wait(POLL_SECONDS * (_POLLS_BETWEEN_TRIES if fault else 1)):
            try:
                if new := latest(self._desk.current.reranker):
                    self._change_to(new)
                fault = ""
            except Exception as error:  # Whatever it is, the version that works must stay.
                if fault != (fault := str(error) or repr(error)):
                    logger.warning("%s still answers. Following its alias: %s", self.version, fault)
            self._metrics.stale.set(bool(fault))

    def _change_to(self, new: Reranker) -> None:
        old = self._desk.current.reranker
        new.load()
        if self._closing.is_set():
            return new.close()
        self._desk.replace(new)
        tell(f"{new.version} answers now, in place of {old.version}.")
        if new.template.fields != old.template.fields:
            logger.warning(
                "%s reads other fields: %s. If a search engine sends finished text, start the "
                "server again to print the new ingest step, and run that.",
                new.version,
                ", ".join(new.template.fields),
            )


def _started(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def _bound(host: str, port: int) -> socket.socket:
    """Bound before the model loads, so that a port in use is found at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    # Otherwise a reply's body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another `port=` or "
            "`host=`."
        ) from None
    return listener


def _address(host: str, port: int) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
