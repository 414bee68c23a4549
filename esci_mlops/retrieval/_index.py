"""A bm25s index of the terms that will be searched for."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import bm25s
import numpy as np
import pandas as pd
import pyarrow as pa
from bm25s.scoring import _select_idf_scorer, _select_tfc_scorer
from numpy.typing import NDArray
from scipy import sparse

from esci_mlops.core.events import progress
from esci_mlops.core.term_counts import term_counts
from esci_mlops.core.tokens import Tokenizer

_BATCH = 25_000


class Index(bm25s.BM25):  # type: ignore[misc]
    """bm25s indexes one text at a time, which takes half a minute for a million. This applies its
    formulas to whole batches.

    Attributes:
        digest: A hash of the products.
    """

    def __init__(
        self, products: pd.DataFrame, tokenize: Tokenizer, terms: list[str], k1: float, b: float
    ) -> None:
        super().__init__(k1, b, method="lucene")
        self.vocab_dict = {term: number for number, term in enumerate(terms)}
        self.nonoccurrence_array = None
        count = partial(_counted, tokenize=tokenize, vocabulary=pa.array(terms, pa.string()))
        parts = [products.iloc[n : n + _BATCH] for n in range(0, len(products), _BATCH)]
        batches, digest = [], hashlib.sha256()
        indexing = progress("Indexing the catalogue", len(products), unit="products")
        # A third thread would only wait for Python's lock.
        with indexing as task, ThreadPoolExecutor(2) as pool:
            for counts, lengths, its_digest in pool.map(count, parts):
                batches.append((counts, lengths))
                digest.update(its_digest)
                task.update(len(lengths))
        self.digest = digest.hexdigest()

        having = sum(np.bincount(counts.indices, minlength=len(terms)) for counts, _ in batches)
        idf = np.vectorize(_select_idf_scorer(self.idf_method), [float])(having, len(products))
        mean_length = max(sum(lengths.sum() for _, lengths in batches), 1) / len(products)
        for counts, lengths in batches:
            of_each_match = lengths.repeat(np.diff(counts.indptr))
            weights = _select_tfc_scorer(self.method)(
                counts.data, of_each_match, mean_length, k1, b
            )
            counts.data = (weights * idf[counts.indices]).astype(self.dtype)
        by_product = sparse.vstack([counts for counts, _ in batches], "csr")
        batches.clear()
        by_term = by_product.tocsc()
        arrays = {"data": by_term.data, "indices": by_term.indices, "indptr": by_term.indptr}
        self.scores = {**arrays, "num_docs": len(products)}


def _counted(
    products: pd.DataFrame, tokenize: Tokenizer, vocabulary: pa.Array
) -> tuple[sparse.csr_array, NDArray[np.int64], bytes]:
    """The products' term counts, lengths and digest."""
    texts = products["product_text"].tolist()
    digest = hashlib.sha256("\0".join([*products["product_id"].tolist(), *texts]).encode())
    counts, lengths = term_counts(texts, tokenize, vocabulary)
    counts.indices, counts.indptr = counts.indices.astype(np.int32), counts.indptr.astype(np.int32)
    return counts, lengths, digest.digest()
