"""Which generation of a system's answers a launch uses."""

from esci_mlops.core.events import tell
from esci_mlops.scoring._answer_store import AnswerStore
from esci_mlops.scoring._stage import Stage


class Generations:
    """A fresh launch starts a new generation for each system. Its jobs stay marked until a launch
    with them ends well, so that the same command goes on instead of starting over."""

    def __init__(self, store: AnswerStore, fresh: bool) -> None:
        self._store = store
        self._fresh = fresh
        self._begun: set[str] = set()
        self._jobs: set[tuple[str, str]] = set()

    def upcoming(self, stage: Stage) -> int:
        """What `begin` would return, with nothing changed."""
        starts_anew = (
            self._fresh
            and stage.system not in self._begun
            and not self._store.is_unfinished(*_marker(stage))
        )
        return self._store.generation(stage.system) + starts_anew

    def begin(self, stage: Stage) -> int:
        """Call this while the system is claimed."""
        generation = self.upcoming(stage)
        if generation > self._store.generation(stage.system):
            self._store.forget_unfinished(stage.system)
            self._store.set_generation(stage.system, generation)
        elif self._fresh and stage.system not in self._begun:
            tell(
                f"{stage.job.system}: going on with a fresh launch that did not finish. Once this "
                "one does, `fresh=` starts over."
            )
        marker = _marker(stage)
        if self._fresh:
            self._store.mark_unfinished(*marker)
        self._begun.add(stage.system)
        self._jobs.add(marker)
        return generation

    def replace(self, stage: Stage) -> int:
        """Set aside all that the system has answered."""
        generation = self._store.generation(stage.system) + 1
        self._store.set_generation(stage.system, generation)
        return generation

    def finish(self) -> None:
        if self._jobs:
            self._store.mark_finished(self._jobs)
        self._begun, self._jobs = set(), set()


def _marker(stage: Stage) -> tuple[str, str]:
    return stage.system, stage.key_of(range(len(stage.keys)))
