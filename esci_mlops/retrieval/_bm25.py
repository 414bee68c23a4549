"""BM25 over a whole catalogue, on bm25s."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field

from esci_mlops.core.errors import UserError
from esci_mlops.core.events import progress
from esci_mlops.core.records import Record
from esci_mlops.core.tokens import Tokenizer, TokenRule, tokenizer
from esci_mlops.retrieval._base import Retrieved, Search, gathered

_BATCH = 50_000
# Every term that no query holds is indexed as this one, so that it still counts towards length.
_UNASKED = 0


class CatalogueSearchSettings(Record):
    """
    Attributes:
        ties: Ids often follow a product's age or category, so equal scores go by a hash of them.
    """

    kind: Literal["bm25"] = "bm25"
    tokens: TokenRule = "bigrams"
    k1: float = Field(1.5, gt=0)
    b: float = Field(0.75, ge=0, le=1)
    ties: Literal["hash", "id"] = "hash"


class CatalogueSearch:
    """Searches a table of `product_id`, `product_text` and maybe `locale`.

    A product that shares no term with a query is not among its results.
    """

    def __init__(self, settings: CatalogueSearchSettings, catalogue: pd.DataFrame) -> None:
        self._settings = settings
        self._catalogue = catalogue

    def retrieve(self, queries: pd.DataFrame, size: int) -> Retrieved:
        searches: dict[tuple[str, str], Search] = {}
        catalogues = {}
        for locale, texts in queries.groupby("locale")["query"]:
            products = self._products_in(str(locale))
            catalogues[locale] = _digest(products)
            for query, search in self._search(products, str(locale), list(texts.unique()), size):
                searches[str(locale), query] = search
        in_order = [searches[key] for key in zip(queries["locale"], queries["query"], strict=True)]
        identity = {**self._settings.model_dump(), "size": size, "catalogue": catalogues}
        return gathered(queries, in_order, identity)

    def _products_in(self, locale: str) -> pd.DataFrame:
        products = self._catalogue
        if "locale" in products and not (here := products["locale"] == locale).all():
            products = products[here]
        if products.empty:
            raise UserError(
                f"The catalogue has no product in the locale {locale!r}, so BM25 has nothing to "
                "search there. Give a `catalog=` that covers it, or choose other `locales=`."
            )
        return products

    def _search(
        self, products: pd.DataFrame, locale: str, queries: list[str], size: int
    ) -> Iterator[tuple[str, Search]]:
        from bm25s import BM25

        tokenize = tokenizer(self._settings.tokens, locale)
        asked = sorted({term for query in queries for term in tokenize(query)})
        vocabulary = {"": _UNASKED} | {term: number for number, term in enumerate(asked, 1)}
        index = BM25(self._settings.k1, self._settings.b, method="lucene", csc_backend="scipy")
        documents = _Documents(products["product_text"], tokenize, vocabulary)
        index.scores = index.build_index_from_ids(
            list(vocabulary.values()), documents, show_progress=False
        )
        ids = products["product_id"].to_numpy(object)
        by_id = self._settings.ties == "id"
        tie_order = pd.factorize(ids, sort=True)[0] if by_id else pd.util.hash_array(ids)
        with progress("Searching the catalogue", len(queries), unit="queries") as task:
            for query in queries:
                started = time.perf_counter()
                terms = sorted({vocabulary[term] for term in tokenize(query)})
                best = _best(index.get_scores_from_ids(terms), tie_order, size) if terms else []
                hits = [{"product_id": product_id} for product_id in ids[best]]
                yield query, Search(hits, time.perf_counter() - started, datetime.now(UTC))
                task.update()


class _Documents:
    """Each text as the numbers of its terms. As lists, a million would take over a gigabyte."""

    def __init__(self, texts: pd.Series, tokenize: Tokenizer, numbers: Mapping[str, int]) -> None:
        self._count = len(texts)
        self._batches = []
        with progress("Indexing the catalogue", len(texts), unit="products") as task:
            for batch in _batches(texts):
                self._batches.append(_numbered(batch, tokenize, numbers))
                task.update(len(batch))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[memoryview]:
        for terms, bounds in self._batches:
            view = terms.data
            yield from (view[start:end] for start, end in pairwise(bounds.tolist()))


def _numbered(
    texts: pd.Series, tokenize: Tokenizer, numbers: Mapping[str, int]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """All the texts' terms in a row, and where each text starts.

    No term spans a space, so each distinct piece between spaces is tokenised only once.
    """
    pieces = pc.ascii_split_whitespace(pa.chunked_array(texts).combine_chunks())
    distinct = pieces.flatten().dictionary_encode()
    terms_of_piece = [
        [numbers.get(term, _UNASKED) for term in tokenize(piece)]
        for piece in distinct.dictionary.to_pylist()
    ]
    number_type = pa.from_numpy_dtype(np.min_scalar_type(len(numbers)))
    terms = pa.array(terms_of_piece, pa.large_list(number_type)).take(distinct.indices)
    return terms.flatten().to_numpy(), terms.offsets.take(pieces.offsets).to_numpy()


def _best(scores: NDArray[Any], tie_order: NDArray[Any], size: int) -> list[int]:
    matched = np.flatnonzero(scores > 0)
    if len(matched) > size:
        found = scores[matched]
        matched = matched[found >= np.partition(found, -size)[-size]]
    return list(matched[np.lexsort((tie_order[matched], -scores[matched]))][:size])


def _digest(products: pd.DataFrame) -> str:
    digest = hashlib.sha256()
    for column in ("product_id", "product_text"):
        for batch in _batches(products[column]):
            digest.update("\0".join([*batch.tolist(), ""]).encode())
    return digest.hexdigest()


def _batches(texts: pd.Series) -> Iterator[pd.Series]:
    for start in range(0, len(texts), _BATCH):
        yield texts.iloc[start : start + _BATCH].astype("str")
