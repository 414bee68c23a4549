"""Reading products out of an engine's reply."""

import json
from typing import Any

from esci_mlops.core.failures import TransientError, UnavailableError
from esci_mlops.core.text import as_cell
from esci_mlops.retrieval._base import Hit
from esci_mlops.retrieval._settings import EngineSettings, found_at


def hits_of(reply: Any, settings: EngineSettings, size: int, need_titles: bool) -> list[Hit]:
    """The first `size` products. One that comes twice, as variants do, keeps its better place."""
    if reason := settings.incomplete(reply):
        raise TransientError(f"The results are partial: {reason}.")
    found = found_at(settings.hits, reply)
    if not isinstance(found, list):
        raise UnavailableError(
            f"The reply has no list at {settings.hits!r}. Set `hits` to the path of its results. "
            + _contents(reply)
        )
    hits: dict[str, Hit] = {}
    documents = list(map(settings.document, found))
    for document in documents:
        fields = {
            f"field.{name}": _text(name, found_at(path, document))
            for name, path in settings.fields.items()
        }
        product_id = _product_id(document, settings.id)
        hits.setdefault(product_id, {"product_id": product_id, **fields})
    if need_titles and hits and not any(hit["field.title"] for hit in hits.values()):
        raise UnavailableError(
            f"No hit has a title at {settings.fields['title']!r}. Correct it under `fields`. "
            + _contents(documents[0])
        )
    return list(hits.values())[:size]


def _product_id(document: Any, path: str) -> str:
    value = found_at(path, document)
    if isinstance(value, list) and len(value) == 1:
        (value,) = value
    if type(value) not in (str, int) or not str(value).strip():
        raise UnavailableError(
            f"A hit has no single id at {path!r}. Set `id` to the field that holds the ids of "
            f"your judgements, and have the engine return it. {_contents(document)}"
        )
    return str(value).strip()


def _text(name: str, value: Any) -> str:
    """Half of a surrogate pair is valid in JSON, and in no file that we write."""
    return as_cell(name, value).encode(errors="replace").decode()


def _contents(content: Any) -> str:
    names = list(content)[:30] if isinstance(content, dict) else []
    return f"It has: {', '.join(names)}." if names else f"It is {json.dumps(content)[:80]}."
