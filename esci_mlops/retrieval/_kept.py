"""An engine's replies on disk, so that a launch that was cut off can go on."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from esci_mlops.core.errors import UserError
from esci_mlops.retrieval._base import Search

FORMAT = 1
_TIME_TO_GO_ON = timedelta(days=1)


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps([FORMAT, content], sort_keys=True).encode()).hexdigest()[:32]


class KeptSearches:
    """A file for each request. It is `pending` until a launch has finished with it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, request: str, reuse_for: timedelta) -> Search | None:
        for state, lifetime in ("pending", max(reuse_for, _TIME_TO_GO_ON)), ("done", reuse_for):
            # A file that was being written when its process was killed counts as absent.
            with suppress(OSError, ValueError):
                kept = json.loads(self._path(request, state).read_bytes())
                searched_at = datetime.fromisoformat(kept["searched_at"])
                if datetime.now(UTC) - searched_at < lifetime:
                    return Search(kept["hits"], kept["seconds"], searched_at)
        return None

    def write(self, request: str, search: Search) -> None:
        content = {"format": FORMAT, **vars(search), "searched_at": search.searched_at.isoformat()}
        with self._writing():
            self._path(request, "pending").write_text(json.dumps(content))

    def finish(self) -> None:
        for path in self._folder.glob("*.pending.json"):
            with self._writing(), suppress(FileNotFoundError):
                path.replace(self._path(path.name.partition(".")[0], "done"))

    def discard(self, requests: Iterable[str]) -> None:
        with self._writing():
            for request in requests:
                self._path(request, "pending").unlink(missing_ok=True)

    def _path(self, request: str, state: str) -> Path:
        return self._folder / f"{request}.{state}.json"

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            raise UserError(
                f"Cannot keep the engine's results in {self._folder}: {error.strerror}. Free some "
                "space or set ESCI_MLOPS_HOME to another folder, then run the same command again."
            ) from error
