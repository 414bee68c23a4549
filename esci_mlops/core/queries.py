"""When two queries count as the same one, for telling training from testing."""

import hashlib
import unicodedata

import pandas as pd


def normalised(query: str) -> str:
    """A query without its case, character widths, punctuation and spacing.

    >>> normalised("  Men’s ＵＳＢ-C  cable!"), normalised("!!!")
    ('mensusbccable', '!!!')
    """
    text = unicodedata.normalize("NFKC", query).casefold()
    return "".join(sign for sign in text if unicodedata.category(sign)[0] not in "PZC") or text


def query_hashes(queries: pd.Series) -> pd.Series:
    """Registered versions store these: changing them changes the registry's format."""
    hashes = {
        query: hashlib.sha256(normalised(query).encode()).hexdigest()[:16]
        for query in queries.unique()
    }
    return queries.map(hashes)
