"""The authors' retrieve-then-rerank task: BM25's best products for the US queries."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import FIELD_PREFIX, among, looked_up, rows_in
from esci_mlops.core.text import FINISHED_TEXT, product_text
from esci_mlops.data import DataSpec, load_collection, with_results
from esci_mlops.paper.files import read_rows

FIRST_STAGE = "bm25-top-40"
_DEPTH = 40
_COLUMNS = {
    **dict.fromkeys(["id", "product_id", "product_text", "label"], pa.string()),
    **dict.fromkeys(["query_id", "bm25_rank"], pa.int64()),
    "judged": pa.bool_(),
}


def retrieval_collection(task: Path, spec: DataSpec) -> Collection:
    """The US judgements, with the task's results under the ids that its predictions use.

    The task's own file calls every unjudged result irrelevant, and lacks the judged products that
    were not retrieved, so it cannot stand for the judgements.
    """
    spec = spec.model_copy(update={"data": (str(task.with_name("esci_us")),)})
    collection = load_collection(spec, text_needed=False)
    rows = read_rows(task / "test.jsonl", _COLUMNS).astype({"query_id": "str"})
    rows = rows[among(rows["query_id"], collection.queries["query_id"])].reset_index(drop=True)
    rows["product_text"] = rows["product_text"].map(product_text)
    judged = collection.judged
    # The judged file has no product ids. Products with the same text and label are interchangeable.
    alike = ["query_id", "product_text", "label"]
    known, wanted = (
        one.assign(copy=one.groupby(alike).cumcount()) for one in (judged, rows[rows["judged"]])
    )
    found = rows_in(known, wanted, [*alike, "copy"])
    if (found < 0).any():
        raise UserError(
            f"{task}: the judged result {wanted['id'].iloc[found.argmin()]!r} is not among the "
            "pairs of esci_us. Download both again, and leave out `candidates=`."
        )
    at = np.full(len(rows), -1)
    at[wanted.index] = found
    results = pd.DataFrame(
        {
            "locale": "us",
            "query_id": rows["query_id"],
            "product_id": looked_up(judged["product_id"], at).where(at >= 0, rows["product_id"]),
            "place": rows["bm25_rank"],
            FIELD_PREFIX + FINISHED_TEXT: rows["product_text"],
        }
    )
    collection = with_results(collection, results, FIRST_STAGE, spec, _DEPTH)
    table = collection.candidates.table
    table = table.assign(released_id=looked_up(rows["id"], rows_in(results, table)))
    return replace(collection, retrieved=replace(collection.candidates, table=table))
