"""What runs on a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from esci_mlops.core.designs import Design
from esci_mlops.systems import Answers, Hosting, Pace, Pair, Scorer, make_scorer

_PIECE_BYTES = 2**27


@dataclass(frozen=True)
class Blueprint:
    """All that a worker needs to make a scorer.

    Attributes:
        files: A checkpoint that lies on the launch's disk, in pieces in Ray's object store.
    """

    settings: dict[str, Any]
    files: dict[str, list[Any]]

    @classmethod
    def of(cls, scorer: Scorer) -> "Blueprint":
        settings = scorer.settings.model_dump()
        folder = Path(settings["model"]).expanduser()
        if not folder.is_dir():
            # Each worker downloads it, and the hub's branch may move meanwhile.
            return cls(settings | {"revision": (scorer.identity or {})["model_revision"]}, {})
        return cls(settings, {p.name: _pieces(p) for p in folder.iterdir() if p.is_file()})

    def build(self, folder: str) -> Scorer:
        import ray

        for name, pieces in self.files.items():
            with Path(folder, name).open("wb") as file:
                file.writelines(ray.get(piece) for piece in pieces)
        return make_scorer("worker", self.settings | ({"model": folder} if self.files else {}))


@dataclass(frozen=True)
class Survey:
    """A scorer as a worker finds it. Its device and precision may differ from the launch's."""

    identity: dict[str, Any] | None
    hosting: Hosting
    machine: str
    pace: Pace
    problems: list[str]


def survey(blueprint: Blueprint) -> Survey:
    with TemporaryDirectory() as folder:
        scorer = blueprint.build(folder)
        return Survey(
            scorer.identity, scorer.hosting, scorer.machine, scorer.pace, scorer.problems()
        )


class Replica:
    def load(self, blueprint: Blueprint) -> dict[str, Any] | None:
        """Returns the identity of what was loaded."""
        with TemporaryDirectory() as folder:
            self._scorer = blueprint.build(folder)
            self._scorer.load()
        return self._scorer.identity

    def score(self, pairs: Sequence[Pair], design: Design) -> Answers:
        return replace(self._scorer.score(pairs, design), device=self._scorer.hosting.device)


def _pieces(path: Path) -> list[Any]:
    import ray

    with path.open("rb") as file:
        return [ray.put(piece) for piece in iter(partial(file.read, _PIECE_BYTES), b"")]
