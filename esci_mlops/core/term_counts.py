"""How often texts hold the terms of a vocabulary, as a sparse matrix."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from esci_mlops.core.tokens import Tokenizer


def term_counts(
    texts: Collection[str], tokenize: Tokenizer, vocabulary: pa.Array
) -> tuple[sparse.csr_array, NDArray[np.int64]]:
    """How often each text has each term, and its length in tokens.

    No token spans a space, so each distinct piece between spaces is tokenised only once.
    """
    pieces = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
    numbered = pieces.flatten().dictionary_encode()
    tokens = tokenized(numbered.dictionary, tokenize)
    ones = np.ones(len(numbered), np.int32)
    holds = sparse.csr_array(
        (ones, numbered.indices.to_numpy(), pieces.offsets.to_numpy()), (len(texts), len(tokens))
    )
    return holds @ count_matrix(tokens, vocabulary), holds @ np.diff(tokens.offsets.to_numpy())


def tokenized(texts: pa.Array, tokenize: Tokenizer) -> pa.ListArray:
    return pa.array(map(tokenize, texts.to_pylist()), pa.list_(pa.string()), size=len(texts))


def count_matrix(tokens: pa.ListArray, vocabulary: pa.Array) -> sparse.csr_array:
    """A row for each list of tokens, and a column for each term."""
    terms = pc.index_in(tokens.flatten(), vocabulary)
    rows = pc.list_parent_indices(tokens).filter(terms.is_valid()).to_numpy()
    cells = np.ones(len(rows), np.int32), (rows, terms.drop_null().to_numpy())
    return sparse.csr_array(cells, (len(tokens), len(vocabulary)))
