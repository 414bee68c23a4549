"""MiniLM in int8, beside `predict` in float32 and on its ONNX and OpenVINO back ends.

python -m benchmarks.cross_encoder_int8
"""

import json
import os
import subprocess
import sys
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks._peers import predict
from benchmarks._timing import MINILM, judged, loaded, pairs_of, race, scored
from esci_mlops._plumbing.environment import NO_CALLS_HOME
from esci_mlops.cli._terminal import say
from esci_mlops.core.designs import NONE
from esci_mlops.core.predictions import predictions_table
from esci_mlops.metrics import per_query

BACK_ENDS = ("ONNX int8", "OpenVINO", "OpenVINO int8")
BATCH_SIZES = (32, 4)  # Its default, and one that suits a CPU better.


def peers_command(folder: str) -> list[str]:
    (calibration := Path(folder, "calibration")).mkdir()
    judged()[["product_text"]].sample(300, random_state=0).to_parquet(calibration / "train.parquet")
    cpu = Path("/proc/cpuinfo")
    instructions = "avx512_vnni" if cpu.exists() and "avx512_vnni" in cpu.read_text() else "avx2"
    packages = ["sentence-transformers[onnx,openvino]", "datasets>=3", f"torch=={version('torch')}"]
    uv = [sys.executable, "-m", "uv", "run", "--quiet", "--isolated", "--no-project"]
    script = ["python", "-P", str(Path(__file__).with_name("_exported_peers.py"))]
    arguments = [MINILM, folder, instructions, str(calibration)]
    return [*uv, *(f"--with={package}" for package in packages), *script, *arguments]


def main(folder: str) -> None:
    ours = loaded(kind="cross-encoder", model=MINILM, precision="int8")
    pairs = pairs_of(judged(25, candidates=20))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    quiet = os.environ | NO_CALLS_HOME | {"ORT_DISABLE_TELEMETRY": "1", "NNCF_CI": "1"}
    with subprocess.Popen(peers_command(folder), text=True, env=quiet, **pipes) as server:

        def exported(name: str, batch_size: int, pairs: list) -> np.ndarray:
            print(json.dumps([name, batch_size, pairs]), file=server.stdin, flush=True)
            reply = next(line for line in server.stdout if line.startswith("SCORES"))
            return np.array(json.loads(reply.removeprefix("SCORES")))

        ways = {"esci-mlops, int8": partial(scored, ours), "predict": predict(MINILM)}
        for name, size in product(BACK_ENDS, BATCH_SIZES):
            ways[f"predict, {name}, batches of {size}"] = partial(exported, name, size)
        for way in ways.values():
            way(pairs[:4])
        race("MiniLM", len(pairs), {name: partial(way, pairs) for name, way in ways.items()}, 2)

    table, ndcg = judged(), []
    for scorer in (loaded(kind="cross-encoder", model=MINILM, device="cpu"), ours):
        predictions = predictions_table(table, scored(scorer, pairs_of(table)), NONE)
        ndcg.append(per_query(table, predictions)["ndcg_at_10"].mean())
    say(f"nDCG@10 on all {len(table):,} pairs: {ndcg[0]:.5f} in float32, {ndcg[1]:.5f} in int8.")
    if ndcg[1] < ndcg[0] - 0.005:
        sys.exit("int8 loses more than 0.005.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(scratch)
