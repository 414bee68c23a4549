"""Stored runs are found by the hash of their sorted pairs, so neither may ever change."""

import hashlib

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from esci_mlops.core.collection import hash_text
from esci_mlops.core.pairs import in_order

KEY = ["locale", "query_id", "pair_id"]
rows = st.lists(st.tuples(*[st.text("aB1é水😀ｚ ", max_size=2)] * 3), max_size=8)


def table(cells):
    return pd.DataFrame(cells, columns=KEY, dtype="str")


@given(rows, rows, st.integers(0, 4))
def test_the_hash_is_of_lengths_and_text_however_the_table_was_put_together(first, second, skip):
    expected = hashlib.sha256()
    for column in zip(*(first + second)[skip:], strict=True):
        expected.update(np.array(list(map(len, column)), "<i8").tobytes())
        expected.update("".join(column).encode())
    joined = pd.concat([table(first), table(second)]).iloc[skip:]
    assert hash_text(joined, KEY) == expected.hexdigest()


@given(rows)
def test_pairs_are_sorted_by_code_point(cells):
    assert list(in_order(table(cells)).itertuples(index=False, name=None)) == sorted(cells)
