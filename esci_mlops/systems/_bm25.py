"""BM25 as the study defines it: every pair of the locale is a document."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field
from rank_bm25 import BM25Okapi
from scipy import sparse

from esci_mlops.core.designs import Design
from esci_mlops.core.pairs import NO_LOCALE
from esci_mlops.core.term_counts import count_matrix, term_counts, tokenized
from esci_mlops.core.text import Pair
from esci_mlops.core.tokens import TokenRule, tokenizer
from esci_mlops.systems._base import Answers, Scorer, Settings

Integers = NDArray[np.int64]

_BATCH = 20_000
_THREADS = 2  # A third of the counting holds the interpreter, so more would mostly wait.


class Bm25Settings(Settings):
    """
    Attributes:
        language: A code such as `de`, for data whose locale does not say it.
    """

    tokens: TokenRule = "bigrams"
    language: str = ""
    k1: float = Field(1.5, gt=0)
    b: float = Field(0.75, ge=0, le=1)


class _Matches(BM25Okapi):  # type: ignore[misc]
    """Each match of a query term in a product, as a document of that one term.

    An index of the whole locale would make rank-bm25 walk all of it for every query.
    """

    def __init__(self, settings: Bm25Settings, mean_length: float) -> None:
        self.k1, self.b, self.avgdl, self.idf = settings.k1, settings.b, mean_length, {"term": 1}

    def weights(self, counts: Integers, lengths: Integers) -> NDArray[np.float64]:
        """What each match scores, before its IDF. Matches that are alike are scored once."""
        span = counts.max(initial=0) + 1
        kind_of, kinds = pd.factorize(lengths.astype(np.int64) * span + counts)
        self.doc_len, counts = np.divmod(kinds, span)
        self.doc_freqs = [{"term": count} for count in counts.tolist()]
        self.corpus_size = len(kinds)
        return np.asarray(self.get_scores(["term"])[kind_of])


class Bm25(Scorer):
    settings_type = Bm25Settings
    settings: Bm25Settings
    scope = "locale"

    def in_locale(self, locale: str) -> "Bm25":
        language = self.settings.language or ("en" if locale == NO_LOCALE else locale)
        return Bm25(self.settings.model_copy(update={"language": language}))

    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        tokenize = tokenizer(self.settings.tokens, self.settings.language)
        queries = pa.array([pair.query for pair in pairs], pa.large_string()).dictionary_encode()
        query_tokens = tokenized(queries.dictionary, tokenize)
        vocabulary = query_tokens.flatten().unique().sort()
        asked = count_matrix(query_tokens, vocabulary).sign()

        def counted(start: int) -> tuple[sparse.csr_array, Integers, Integers]:
            texts = [pair.product_text for pair in pairs[start : start + _BATCH]]
            counts, lengths = term_counts(texts, tokenize, vocabulary)
            matches = counts * asked[queries.indices[start : start + _BATCH].to_numpy()]
            return matches, lengths, np.bincount(counts.indices, minlength=len(vocabulary))

        starts = range(0, len(pairs), _BATCH)
        with ThreadPoolExecutor(_THREADS) as pool:
            spread = pool.map if len(starts) > 1 else map
            matched, measured, documents_with = zip(*spread(counted, starts), strict=True)

        # Each pair sums its terms in one order, so that equal products tie exactly.
        matches = sparse.vstack(matched, "csr").sorted_indices().tocoo()
        lengths = np.concatenate(measured)
        scorer = _Matches(self.settings, max(lengths.sum(), 1) / len(pairs))
        weights = scorer.weights(matches.data, lengths[matches.row])
        weights *= _idf(np.sum(documents_with, axis=0), len(pairs))[matches.col]
        return Answers(np.bincount(matches.row, weights, len(pairs)).astype(float)[:, None])


def _idf(documents_with_term: Integers, documents: int) -> NDArray[np.float64]:
    """Never negative, unlike the Okapi form."""
    odds = (documents - documents_with_term + 0.5) / (documents_with_term + 0.5)
    return np.asarray(np.log(1 + odds))
