"""Which scorer each kind stands for."""

from collections.abc import Mapping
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
}


def make_scorer(name: str, settings: Mapping[str, Any]) -> Scorer:
    """The scorer of a system. Every error names the system."""
    kind = str(settings.get("kind"))
    if kind not in KINDS:
        raise UserError(f"{name}: {unknown('kind', kind, KINDS)}")
    scorer_type: type[Scorer] = resolve_name(f"{__package__}.{KINDS[kind]}")
    checked = validated(scorer_type.settings_type, settings, name)
    try:
        return scorer_type(checked)
    except UserError as error:
        raise UserError(f"{name}: {error}") from error
