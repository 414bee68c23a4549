"""What a command has to say while it works. It goes to the logger `esci_mlops`, and no further
unless someone listens."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

logger = logging.getLogger("esci_mlops")


def tell(message: str) -> None:
    logger.info("%s", message)


@dataclass(eq=False)
class Progress:
    """A listener finds this as the `progress` of a record at the level DEBUG."""

    description: str
    total: int
    done: int
    unit: str
    ended: bool = False

    def update(self, count: int = 1) -> None:
        self.done += count
        told = self.description, self.done, self.total, self.unit
        logger.debug("%s: %d of %d %s", *told, extra={"progress": self})


@contextmanager
def progress(
    description: str, total: int, done: int = 0, unit: str = "pairs"
) -> Iterator[Progress]:
    task = Progress(description, total, done, unit)
    task.update(0)
    try:
        yield task
    finally:
        task.ended = True
        task.update(0)
