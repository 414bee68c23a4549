"""The contract that every kind of system meets."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from esci_mlops.core.designs import NONE, Design, state
from esci_mlops.core.errors import UserError
from esci_mlops.core.records import Record
from esci_mlops.core.text import Pair
from esci_mlops.core.usage import UNKNOWN, BusyClock, Hosting, Usage

BYTES_PER_TOKEN = 3.5  # Near enough for Latin scripts, and for Japanese at three bytes a sign.

ANY_PAIR = Pair("{query}", "{product}")


@dataclass(frozen=True)
class Answers:
    """A scorer's reply to some pairs.

    Attributes:
        values: A row for each pair: probabilities in the order of the design's options or, for
            a design without options, a score (one for each seed, if there are several).
        truncated: Which pairs had their product text cut to fit the model.
        invalid: Which pairs got an unusable generated answer, and so uniform probabilities.
        device: What was timed, if the scorer's own `hosting` does not say.
        model: What a server calls the model that answered. A change shows that it was replaced.
    """

    values: NDArray[np.float64]
    usage: Usage = field(default_factory=Usage)
    truncated: Sequence[bool] = ()
    invalid: Sequence[bool] = ()
    device: str | None = None
    model: str | None = None


@dataclass(frozen=True)
class Pace:
    """How pairs should be handed to a scorer."""

    batch_size: int = 256
    one_query_per_batch: bool = False
    concurrency: int = 1
    requests_per_second: float | None = None
    attempts: int = 1


class Backend(ABC):
    """Where a model runs: a server, or an engine in this process. Its scorer takes on these
    attributes and leaves these methods to it."""

    hosting: Hosting
    pace: Pace
    remote = False
    answer_lifetime: timedelta | None = None

    @abstractmethod
    def problems(self) -> list[str]: ...

    @abstractmethod
    def load(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


AnyBackend = TypeVar("AnyBackend", bound=Backend)


class Settings(Record):
    """What every kind accepts. `seconds_per_pair` only informs the estimate of a dry run."""

    kind: str
    seconds_per_pair: PositiveFloat | None = None


class Scorer(ABC):
    """A kind of system. Implement `answer`; reuse, the budget, retries and timing are done for it.

    Constructing one is cheap: it resolves versions, and loads and sends nothing.

    Attributes:
        designs: Those that it can answer, the preferred one first.
        identity: Everything but the question and the pairs that can change an answer, as JSON.
            Without one, no answer is kept.
        scope: What an answer depends on. With `list`, a call holds one query's products, and is
            reused only whole. With `locale`, one call holds every pair, and nothing is kept.
        hosting: Where it runs. With a tariff, every call goes through the budget.
        answer_lifetime: Set if the model's version cannot be verified. Answers are then checked
            before they are reused, and expire.
        rounded: Its probabilities arrive rounded.
        remote: The work is done by a server, not by this process.
    """

    settings_type: ClassVar[type[Settings]] = Settings

    designs: tuple[Design, ...] = (NONE,)
    identity: dict[str, Any] | None = None
    scope: Literal["pair", "list", "locale"] = "pair"
    pace: Pace = Pace()
    answer_lifetime: timedelta | None = None
    rounded = False
    remote = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.hosting = Hosting.this_cpu()
        self._clock = BusyClock()
        self._backend: Backend | None = None

    def _runs_on(self, backend: AnyBackend) -> AnyBackend:
        self._backend = backend
        self.hosting, self.pace, self.remote = backend.hosting, backend.pace, backend.remote
        self.answer_lifetime = backend.answer_lifetime
        return backend

    @property
    def machine(self) -> str:
        """What a latency is measured on."""
        device, pace = self.hosting.device, self.pace
        if self.remote and pace.batch_size == 1:
            limit = f", {pace.requests_per_second:g} a second" if pace.requests_per_second else ""
            return f"{device} ({pace.concurrency} requests at once{limit})"
        if self.remote or self.hosting.gpus or self.hosting.tariff:
            return device
        return f"{device} (threads: {os.environ.get('OMP_NUM_THREADS') or os.cpu_count()})"

    def in_locale(self, locale: str) -> "Scorer":
        """The scorer to use for a locale's pairs, if its `scope` is `locale`."""
        return self

    def problems(self) -> list[str]:
        """What this machine lacks to run the system, such as a key or a GPU, with remedies."""
        return self._backend.problems() if self._backend else []

    def load(self) -> None:
        """Do the slow preparation, which must not be timed as scoring."""
        if self._backend:
            self._backend.load()

    def close(self) -> None:
        """Give back what `load` took."""
        if self._backend:
            self._backend.close()

    def wording(self, design: Design) -> str:
        """The prompt or request that puts a question, for `ANY_PAIR`. Empty if there is none."""
        return ""

    def warm_up(self) -> None:
        """A device's first pass pays for starting its kernels, which is not scoring."""
        self.answer([Pair("a", "b")], self.designs[0])

    def estimate(self, pairs: Sequence[Pair], design: Design) -> Usage:
        """The tokens that one call with these pairs should take, without a tokenizer."""
        question = " ".join([design.instructions, *(o.description for o in design.options)])
        size = sum(len(state(*pair).encode()) + len(question) for pair in pairs)
        return Usage(billed_tokens=size / BYTES_PER_TOKEN)

    def score(self, pairs: Sequence[Pair], design: Design) -> Answers:
        """Answer and time one batch. Values reach the host before the clock stops, so a GPU's
        queued work is included."""
        started, cpu_started = time.perf_counter(), time.process_time()
        busy_started = self._clock.start()
        try:
            answers = self.answer(pairs, design)
        finally:
            busy_seconds = self._clock.stop() - busy_started
        usage = replace(
            answers.usage,
            seconds=time.perf_counter() - started,
            busy_seconds=busy_seconds,
            cpu_seconds=UNKNOWN if self.remote else time.process_time() - cpu_started,
        )
        values = np.asarray(answers.values, np.float64)
        if values.ndim != 2 or values.shape != (len(pairs), len(design.options) or values.shape[1]):
            raise UserError(
                f"The kind {self.settings.kind!r} gave values of the shape {values.shape}. Its "
                f"`answer` must give {len(pairs)} rows of {len(design.options) or 1} here."
            )
        if not (finite := np.isfinite(values).all(axis=1)).all():
            query = pairs[int(finite.argmin())].query
            raise UserError(
                f"The model gave no finite score for the query {query!r}. "
                "Check its weights, or try `precision: float32`."
            )
        return replace(answers, values=values, usage=usage)

    @abstractmethod
    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        """A row of values for each pair. Raise `TransientError` if another try may succeed."""
