"""Which scorer each kind stands for."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from esci_mlops.core.errors import UserError, unknown, validated
from esci_mlops.systems._base import Scorer

# Named, not imported, so that a launch loads only the libraries of its own kinds.
KINDS = {
    "random": "_random:RandomOrder",
    "bm25": "_bm25:Bm25",
    "cross-encoder": "_cross_encoder:CrossEncoder",
    "bi-encoder": "_bi_encoder:BiEncoder",
    "decision": "_decision.api:DecisionApi",
    "decider": "_decision.decider:Decider",
    "clef": "_decision.clef:Clef",
    "readout": "_llm.scorers:Readout",
    "generative": "_llm.scorers:Generative",
    "qwen-reranker": "_llm.scorers:QwenReranker",
    "rerank": "_rerank:Rerank",
    "function": "_function:Function",
}
ENTRY_POINT_GROUP = "esci_mlops.kinds"


def make_scorer(name: str, settings: Mapping[str, Any]) -> Scorer:
    """The scorer of a system. Its `kind` is a name, or a subclass of `Scorer`.

    Every error names the system.
    """
    kind = settings.get("kind")
    if isinstance(kind, type):
        scorer_type = _checked(name, kind)
        settings = {**settings, "kind": f"{kind.__module__}:{kind.__qualname__}"}
    elif str(kind) in KINDS:
        scorer_type = resolve_name(f"{__package__}.{KINDS[str(kind)]}")
    else:
        scorer_type = _checked(name, _installed(name, str(kind)))
    if kind == "function":  # Nothing else tells two lambdas of one version apart.
        settings = {"name": name, **settings}
    checked = validated(scorer_type.settings_type, settings, name)
    try:
        return scorer_type(checked)
    except UserError as error:
        raise UserError(f"{name}: {error}") from error


def _installed(name: str, kind: str) -> Any:
    """A kind that another package brings."""
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if kind not in installed.names:
        raise UserError(f"{name}: {unknown('kind', kind, [*KINDS, *sorted(installed.names)])}")
    entry = installed[kind]
    try:
        return entry.load()
    except Exception as error:
        raise UserError(
            f"{name}: The kind {kind!r} cannot be imported from {entry.value} "
            f"({type(error).__name__}: {error}). Check the package that brings it."
        ) from error


def _checked(name: str, found: Any) -> type[Scorer]:
    if not (isinstance(found, type) and issubclass(found, Scorer)) or found.__abstractmethods__:
        raise UserError(f"{name}: {found!r} must be a `Scorer` that defines `answer`.")
    return found
