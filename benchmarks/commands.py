"""Whole commands as a user waits for them, on small and large inputs, and one served query.

python -m benchmarks.commands
"""

import os
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import pandas as pd

from benchmarks._timing import environment_in, judged
from esci_mlops.cli._terminal import say, show_table
from tests.support.servers import serving

_COLUMNS = {"query": "query", "product_id": "product_id", "label": "label", "product_text": "title"}
_SERVED_QUERIES = 30


def seconds(*arguments: str) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "esci_mlops", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True)
    # A promotion that is refused has done all its work too.
    if ended.returncode and "--override" not in ended.stderr:
        sys.exit(ended.stderr)
    return time.perf_counter() - started


def write_inputs(real: pd.DataFrame) -> dict[str, str]:
    """The large file repeats the real pairs under new product ids, so their answers are shared."""
    training = real["query"].isin(real["query"].unique()[:10])
    real[training].groupby("query").head(20).to_parquet("training.parquet")
    small = real[real["query"].isin(real["query"].unique()[10:20])].groupby("query").head(20)
    copies = [small.assign(product_id=small["product_id"] + f"-{n}") for n in range(100)]
    for name, table in {"small": small, "large": pd.concat(copies)}.items():
        table.to_parquet(f"{name}.parquet")
        ranking = table[["query", "product_id"]].assign(score=np.arange(len(table)))
        ranking.to_csv(f"{name}.csv", index=False)
    return {"small": f"{len(small):,} pairs", "large": f"{100 * len(small):,} pairs"}


def time_commands(sizes: dict[str, str]) -> None:
    seconds("train", "--data=training.parquet", "--recipe=cpu", "--trials=0")
    commands = {
        "--help": ["--help"],
        "score bm25": ["score", "--data={}.parquet", "--systems=bm25"],
        "score minilm, all answers kept": ["score", "--data={}.parquet", "--systems=minilm"],
        "import": ["import", "--data={}.parquet", "--predictions={}.csv", "--name=production"],
        "compare": ["compare", "--data={}.parquet"],
        "promote, all answers kept": ["promote", "--data={}.parquet"],
    }

    def best_of_four(arguments: list[str], size: str) -> str:
        times = [seconds(*(argument.format(size) for argument in arguments)) for _ in range(4)]
        return f"{min(times):.2f}"

    rows = [[name, *(best_of_four(c, size) for size in sizes)] for name, c in commands.items()]
    show_table("Seconds", ["", *sizes.values()], rows)


def time_serving(real: pd.DataFrame) -> None:
    model = ["--model-uri=models:/reranker/1", "--env-manager=local"]
    command = [sys.executable, "-m", "mlflow", "models", "serve", *model]
    times = []
    with serving(command, Path("log")) as address, httpx.Client(trust_env=False) as client:
        for _, pairs in list(real.groupby("query"))[:_SERVED_QUERIES]:
            body = {"dataframe_records": pairs[["query", "title"]].head(20).to_dict("records")}
            reply = client.post(f"{address}/invocations", json=body, timeout=60).raise_for_status()
            times.append(reply.elapsed.total_seconds())
    median, slow = np.percentile(times, [50, 95])
    say(f"\nA served query of 20 products: median {median:.3f} s, 95th percentile {slow:.3f} s.")


if __name__ == "__main__":
    pairs = judged()[list(_COLUMNS)].rename(columns=_COLUMNS)
    with TemporaryDirectory() as folder, chdir(folder):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ |= environment_in(Path(folder)) | {"PATH": path}
        time_commands(write_inputs(pairs))
        time_serving(pairs)
