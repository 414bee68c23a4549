"""What a recipe's `base` stands for."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from esci_mlops._plumbing.presets import read_presets
from esci_mlops.store import Registry
from esci_mlops.training.recipe import Recipe

if TYPE_CHECKING:
    from esci_mlops.training.learner import Learner


@dataclass(frozen=True)
class Base:
    """
    Attributes:
        model: A hub name or a folder.
        uri: The numbered version, if it is a registered one.
        seen_queries: Hashes of the queries that it is known to have learnt from.
    """

    model: str
    revision: str | None = None
    uri: str | None = None
    seen_queries: frozenset[str] = field(default_factory=frozenset)

    def origin(self, learner: "Learner") -> dict[str, Any]:
        """As a version's provenance records it."""
        checkpoint = learner.local.checkpoint
        return {
            "model": self.uri or checkpoint.model,
            "revision": checkpoint.revision,
            "can_rank": learner.base_can_rank,
        }


def find_base(recipe: Recipe, registry: Registry) -> Base:
    """A preset such as `minilm`, a registered version, a folder or a hub name."""
    preset = read_presets().get(recipe.base, {})
    model = preset["model"] if preset.get("kind") == "cross-encoder" else recipe.base
    if not model.startswith("models:/"):
        return Base(model, recipe.revision or preset.get("revision"))
    version = registry.resolve(model)
    seen = frozenset(version.provenance.seen_queries)
    return Base(str(version.checkpoint), uri=version.uri, seen_queries=seen)


def base_entry(base: dict[str, Any], max_length: int) -> dict[str, Any]:
    """The system that the `base` of a provenance stands for."""
    return {
        "kind": "cross-encoder",
        "model": base["model"],
        "revision": base["revision"],
        "max_length": max_length,
    }
