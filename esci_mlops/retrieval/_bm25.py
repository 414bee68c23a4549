"""BM25 over a whole catalogue, on bm25s."""

import time
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from esci_mlops.core.errors import UserError
from esci_mlops.core.events import progress
from esci_mlops.core.records import Record
from esci_mlops.core.tokens import TokenRule, tokenizer
from esci_mlops.retrieval._base import USUAL_SIZE, Retrieved, Search, gathered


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
    size: PositiveInt = USUAL_SIZE


class CatalogueSearch:
    """Searches a table of `product_id`, `product_text` and maybe `locale`.

    A product that shares no term with a query is not among its results.
    """

    def __init__(self, settings: CatalogueSearchSettings, catalogue: pd.DataFrame) -> None:
        self._settings = settings
        self._catalogue = catalogue

    def retrieve(self, queries: pd.DataFrame, size: int) -> Retrieved:
        searches, digests = {}, {}
        for locale, texts in queries.groupby("locale")["query"]:
            digests[locale], searches[locale] = self._search(str(locale), set(texts), size)
        rows = zip(queries["locale"], queries["query"], strict=True)
        identity = {**self._settings.model_dump(), "size": size, "catalogue": digests}
        return gathered(queries, [searches[locale][query] for locale, query in rows], identity)

    def _search(self, locale: str, queries: set[str], size: int) -> tuple[str, dict[str, Search]]:
        """The digest of the locale's products, and each query's search of them."""
        from esci_mlops.retrieval._index import Index

        settings, products = self._settings, self._products_in(locale)
        tokenize = tokenizer(settings.tokens, locale)
        asked = sorted({term for query in queries for term in tokenize(query)})
        index = Index(products, tokenize, asked, settings.k1, settings.b)
        ids = products["product_id"].to_numpy(object)
        by_id = settings.ties == "id"
        tie_order = pd.factorize(ids, sort=True)[0] if by_id else pd.util.hash_array(ids)
        searches = {}
        with progress("Searching the catalogue", len(queries), unit="queries") as task:
            for query in queries:
                started = time.perf_counter()
                terms = sorted(set(tokenize(query)))
                best = _best(index.get_scores(terms), tie_order, size) if terms else []
                hits = [{"product_id": product_id} for product_id in ids[best]]
                searches[query] = Search(hits, time.perf_counter() - started, datetime.now(UTC))
                task.update()
        return index.digest, searches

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


def _best(scores: NDArray[Any], tie_order: NDArray[Any], size: int) -> list[int]:
    matched = np.flatnonzero(scores > 0)
    if len(matched) > size:
        found = scores[matched]
        matched = matched[found >= np.partition(found, -size)[-size]]
    return list(matched[np.lexsort((tie_order[matched], -scores[matched]))][:size])
