"""`score --first-stage bm25` on a large catalogue, as one whole process.

python -m benchmarks.bm25_retrieval [--products N] [--queries N]

The products are real ones, drawn again and again, each time with some words of their own so that
the vocabulary grows as a real one does. A query is four words of a title, and its one judged
product is the one that has that title. The only system is `random`, which takes no time.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from pyarrow.csv import CSVWriter
from pyarrow.parquet import ParquetFile

from benchmarks._timing import REAL_DATA
from benchmarks.bm25_scoring import timed, write_pairs
from esci_mlops._plumbing.environment import silence_libraries
from esci_mlops.cli._terminal import show_table
from esci_mlops.core.study import SEED


def write_judgements(catalogue: Path, queries: int, path: Path) -> None:
    generator = np.random.default_rng(SEED)
    products = pd.read_parquet(catalogue, columns=["product_id", "product_title"])
    judged = products.sample(queries, random_state=generator)
    words = (generator.choice(title.split(), 4) for title in judged.pop("product_title"))
    judged.assign(query=list(map(" ".join, words)), label="Exact").to_csv(path, index=False)


def main(folder: Path, products: int, queries: int) -> None:
    write_pairs(Path(REAL_DATA), products, folder / "catalog.parquet")
    write_judgements(folder / "catalog.parquet", queries, folder / "judged.csv")
    source = ParquetFile(folder / "catalog.parquet")
    with CSVWriter(folder / "catalog.csv", source.schema_arrow) as writer:
        for batch in source.iter_batches(10_000):
            writer.write(batch)
    score = ["-m", "esci_mlops", "score", "--systems=random"]
    timed(folder, *score)  # Creates the store.
    rows = []
    for name, file in {"Parquet": "catalog.parquet", "CSV": "catalog.csv"}.items():
        timing = timed(
            folder, *score, "--data=judged.csv", f"--catalog={file}", "--first-stage=bm25"
        )
        size = (folder / file).stat().st_size / 1e9
        rows.append([name, *(f"{value:.1f}" for value in (size, *timing))])
    show_table(
        f"BM25 for {queries:,} queries over {products:,} products",
        ["Catalogue", "GB", "Seconds", "CPU-seconds", "Peak GB"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=1000)
    options = parser.parse_args()
    silence_libraries()
    with TemporaryDirectory() as scratch:
        main(Path(scratch), options.products, options.queries)
