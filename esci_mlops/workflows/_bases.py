"""What a recipe's `base` stands for."""

from dataclasses import dataclass, field

from esci_mlops._plumbing.presets import read_presets
from esci_mlops.store import Registry
from esci_mlops.training.recipe import Recipe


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


def find_base(recipe: Recipe, registry: Registry) -> Base:
    """A preset such as `minilm`, a registered version, a folder or a hub name."""
    preset = read_presets().get(recipe.base, {})
    model = preset["model"] if preset.get("kind") == "cross-encoder" else recipe.base
    if not model.startswith("models:/"):
        return Base(model, recipe.revision or preset.get("revision"))
    version = registry.resolve(model)
    seen = frozenset(version.provenance.seen_queries)
    return Base(str(version.checkpoint), uri=version.uri, seen_queries=seen)
