"""`score` with BM25 on as many pairs as ESCI's test split, beside rank-bm25 with ir-measures.

python -m benchmarks.bm25_scoring [DATA] [--pairs N]

DATA is a Parquet file in ESCI's columns, whose queries and products are drawn again and again,
each time with some words of their own so that the vocabulary grows as a real one does. Each side
is a whole process that reads the file, builds the product text, scores, measures and saves.

rank-bm25 runs twice. Used plainly, it copies every document's length for each query; the second
time, those lengths are made an array beforehand, which its users are not told to do.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks._timing import REAL_DATA, environment_in
from esci_mlops._plumbing.environment import silence_libraries
from esci_mlops.cli._terminal import say, show_table
from esci_mlops.core.study import SEED

CANDIDATES = 23
_QUERIES_AT_ONCE = 1000
_ESCI_COLUMNS = [
    "esci_label",
    "product_title",
    "product_brand",
    "product_color",
    "product_bullet_point",
]
_WITH_RANK_BM25 = r"""
import math, re, sys
import ir_measures, numpy as np, pandas as pd
from rank_bm25 import BM25Okapi

class StudyBM25(BM25Okapi):
    def _calc_idf(self, having):
        n = self.corpus_size
        self.idf = {term: math.log(1 + (n - k + 0.5) / (k + 0.5)) for term, k in having.items()}

def words(text):
    return re.findall(r"\w+", text.lower())

def text(title, brand, color, bullets):
    features = " | ".join([line for line in bullets.split("\n") if line.strip()][:3])
    named = [("", title), ("Brand:", brand), ("Color:", color), ("Features:", features)]
    parts = [f"{n} {v}" for n, v in named if v.strip().lower() not in ("", "nan", "none")]
    return " ".join(" ".join(parts).split())[:1200]

pairs = pd.read_parquet("pairs.parquet").fillna("")
fields = [pairs[f"product_{name}"].tolist() for name in ("title", "brand", "color", "bullet_point")]
index = StudyBM25(words(text(*product)) for product in zip(*fields))
if sys.argv[1] == "tuned":
    index.doc_len = np.array(index.doc_len)
scores, queries = np.zeros(len(pairs)), pairs["query"].tolist()
for rows in pairs.groupby("query_id").indices.values():
    scores[rows] = index.get_batch_scores(sorted(set(words(queries[rows[0]]))), rows.tolist())

# trec_eval breaks ties by descending id, and wants whole gains.
table = pd.DataFrame({
    "query_id": pairs["query_id"],
    "doc_id": (10**9 - pairs["product_id"].rank(method="dense").astype(int)).astype(str),
    "score": scores,
    "relevance": pairs["esci_label"].str[0].map({"E": 100, "S": 10, "C": 1, "I": 0}),
})
table = table[table.groupby("query_id")["relevance"].transform("max") > 0]
means = ir_measures.calc_aggregate([ir_measures.nDCG @ 10, ir_measures.RR(rel=100)], table, table)
pairs[["product_id"]].assign(score=scores).to_parquet("peer.parquet")
open("peer.txt", "w").write(str(means[ir_measures.nDCG @ 10]))
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float


def write_pairs(source: Path, size: int, path: Path) -> None:
    real = pd.read_parquet(source, columns=["query", *_ESCI_COLUMNS]).astype("str")
    groups = list(real.groupby("query").indices.values())
    generator = np.random.default_rng(SEED)

    def rare_words(count: int) -> pd.Series:
        return "x" + pd.Series(generator.zipf(1.1, count) % 10**9).astype("str")

    with pq.ParquetWriter(path, _schema()) as writer:
        for start in range(0, size, _QUERIES_AT_ONCE * CANDIDATES):
            number = pd.Series(range(start, min(start + _QUERIES_AT_ONCE * CANDIDATES, size)))
            drawn = generator.integers(len(groups), size=_QUERIES_AT_ONCE)
            rows = np.concatenate([generator.choice(groups[n], CANDIDATES) for n in drawn])
            part = real.iloc[rows[: len(number)]].reset_index(drop=True)
            own = rare_words(_QUERIES_AT_ONCE).repeat(CANDIDATES)[: len(part)].to_numpy()
            for _ in range(3):
                part["product_title"] += " " + rare_words(len(part))
            part = part.assign(
                query=part["query"] + " " + own,
                query_id=(number // CANDIDATES).astype("str"),
                product_id="B" + number.astype("str").str.zfill(9),
            )
            writer.write_table(pa.Table.from_pandas(part, _schema(), preserve_index=False))


def _schema() -> pa.Schema:
    names = ["query_id", "query", "product_id", *_ESCI_COLUMNS]
    return pa.schema(dict.fromkeys(names, pa.string()))


def timed(folder: Path, *arguments: str) -> Timing:
    environment = environment_in(folder)
    started = time.perf_counter()
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as child:
        _, status, used = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments[:3]} failed.")
    peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(time.perf_counter() - started, used.ru_utime + used.ru_stime, peak_bytes / 1e9)


def ours(folder: Path, data: str) -> Timing:
    return timed(
        folder, "-m", "esci_mlops", "score", f"--data={data}", "--systems=bm25-words", "--ties=id"
    )


def check_agreement(folder: Path) -> None:
    from esci_mlops.store import Store, stored_predictions, stored_records

    store = Store(uri=f"sqlite:///{folder}/mlflow.db")
    run = next(run for run in stored_records(store) if run.tags["data"] == "pairs.parquet")
    theirs = pd.read_parquet(folder / "peer.parquet")
    both = stored_predictions(store, run).merge(theirs, on="product_id")
    gap = (both["score_x"] - both["score_y"]).abs().max()
    ndcg = run.metrics["ndcg_at_10"], float((folder / "peer.txt").read_text())
    say(f"Scores differ by at most {gap:.1e}; nDCG@10 is {ndcg[0]:.6f} and {ndcg[1]:.6f}.")
    # trec_eval compares scores in single precision, which can tie two that are very close.
    if len(both) < len(theirs) or gap > 1e-9 or abs(ndcg[0] - ndcg[1]) > 1e-5:
        sys.exit("The answers disagree.")


def main(folder: Path, source: Path, size: int) -> None:
    write_pairs(source, size, folder / "pairs.parquet")
    ours(folder, "demo")  # Creates the store.
    score = ours(folder, "pairs.parquet")
    timings = {"esci-mlops score": score}
    for name, mode in ("rank-bm25, plainly", "plain"), ("rank-bm25, tuned", "tuned"):
        timings[name] = timed(folder, "-c", _WITH_RANK_BM25, mode)
    write_pairs(source, 10 * size, folder / "more.parquet")
    timings["esci-mlops score, 10 times the pairs"] = ours(folder, "more.parquet")
    rows = [
        [name, *(f"{value:.2f} ({value / own:.1f}×)" for value, own in zip(t, score, strict=True))]
        for name, t in timings.items()
    ]
    show_table(f"BM25 on {size:,} pairs", ["", "Seconds", "CPU-seconds", "Peak GB"], rows)
    check_agreement(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=REAL_DATA)
    parser.add_argument("--pairs", type=int, default=336_000)
    options = parser.parse_args()
    silence_libraries()
    with TemporaryDirectory() as scratch:
        main(Path(scratch), options.data, options.pairs)
