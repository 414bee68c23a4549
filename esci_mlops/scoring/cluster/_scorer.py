"""A scorer whose batches go to whichever replica is idle."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError
from esci_mlops.scoring.cluster._connection import Share
from esci_mlops.scoring.cluster._worker import Blueprint, Replica, Survey, survey
from esci_mlops.systems import Answers, Pair, Scorer, TransientError, UnavailableError, Usage

_ATTEMPTS = 4


def on_cluster(scorer: Scorer) -> Scorer:
    """Only models on a device move. An endpoint has its own machines."""
    on_device = {"model", "device", "precision"} <= type(scorer.settings).model_fields.keys()
    named = ":" not in scorer.settings.kind  # A worker cannot look up a class that was handed in.
    moves = on_device and named and scorer.identity and not scorer.remote
    return _Replicated(scorer) if moves else scorer


class _Replicated(Scorer):
    def __init__(self, here: Scorer) -> None:
        import ray

        super().__init__(here.settings)
        self._here = here
        self._blueprint = Blueprint.of(here)
        settings = self._blueprint.settings
        cpu_only = settings["device"] == "cpu" or settings["precision"] == "int8"
        self._share = Share.of_gpus_or_cores(0 if cpu_only else int(settings.get("gpus") or 1))
        self._check_room()
        with _errors_of_workers():
            task = ray.remote(survey).options(**vars(self._share))
            self._found: Survey = ray.get(task.remote(self._blueprint))
        self.designs, self.scope = here.designs, here.scope
        self.identity, self.hosting = self._found.identity, self._found.hosting
        self.pace = replace(
            self._found.pace, concurrency=self._share.replicas(), attempts=_ATTEMPTS
        )
        self._replicas: list[Any] = []

    @property
    def machine(self) -> str:
        return self._found.machine

    def problems(self) -> list[str]:
        return [f"On the cluster: {problem}" for problem in self._found.problems]

    def wording(self, design: Design) -> str:
        return self._here.wording(design)

    def estimate(self, pairs: Sequence[Pair], design: Design) -> Usage:
        return self._here.estimate(pairs, design)

    def load(self) -> None:
        """Replicas join as they become ready, so one that finds no room holds nothing up."""
        self._idle: SimpleQueue[tuple[Any, Future[Any]]] = SimpleQueue()
        for _ in range(self.pace.concurrency):
            self._start_replica()

    def close(self) -> None:
        import ray

        while self._replicas:
            ray.kill(self._replicas.pop())

    def score(self, pairs: Sequence[Pair], design: Design) -> Answers:
        """The replica does the timing, so waiting for one costs nothing."""
        return self.answer(pairs, design)

    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        import ray

        replica, loaded = self._next_idle()
        try:
            with _errors_of_workers():
                if loaded.result() != self.identity:
                    raise UnavailableError(
                        "The workers differ in precision, engine or model files, so their answers "
                        "cannot be mixed. Set `precision` and `engine` for the system."
                    )
                answers: Answers = ray.get(replica.score.remote(pairs, design))
        except TransientError:
            self._start_replica()
            raise
        except BaseException:
            self._idle.put((replica, loaded))
            raise
        self._idle.put((replica, loaded))
        return answers

    def _start_replica(self) -> None:
        import ray

        replica: Any = ray.remote(Replica).options(**vars(self._share)).remote()
        self._replicas.append(replica)
        idle = self._idle
        loading = replica.load.remote(self._blueprint).future()
        loading.add_done_callback(lambda loaded: idle.put((replica, loaded)))

    def _next_idle(self) -> tuple[Any, Future[Any]]:
        while True:
            with suppress(Empty):
                return self._idle.get(timeout=5)
            self._check_room()

    def _check_room(self) -> None:
        if not self._share.replicas():
            raise UnavailableError(
                "The Ray cluster has no worker for it. Add one, then run the same command again."
            )


@contextmanager
def _errors_of_workers() -> Iterator[None]:
    from ray.exceptions import RayActorError, RayError, RayTaskError

    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise error.cause from None
        raise UnavailableError(
            f"A worker failed ({type(error.cause).__name__}: {error.cause}). Check that it has "
            "this project's dependencies, and memory for the model."
        ) from None
    except RayActorError:
        raise TransientError("A worker died.") from None
    except RayError as error:
        raise UnavailableError(f"Ray: {error} Check the cluster with `ray status`.") from None
