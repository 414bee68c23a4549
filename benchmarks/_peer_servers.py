"""Other programs that rerank on a CPU, each on loopback with its telemetry off.

Their environments and converted models are made once, and kept under ESCI_MLOPS_HOME.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import httpx
import numpy as np
from numpy.typing import NDArray

from benchmarks._timing import MINILM, judged, pairs_of
from esci_mlops._plumbing.environment import NO_CALLS_HOME, home
from tests.support.app import ROOT
from tests.support.gguf_files import write_minilm_as_gguf
from tests.support.servers import program, serving

KEPT = home() / "peers"
_QUIET = NO_CALLS_HOME | {"DO_NOT_TRACK": "1", "NNCF_CI": "1", "PYTHONPATH": ""}
_PACKAGES = {
    "libraries": ["sentence-transformers[onnx,openvino]", "fastembed"],
    "infinity": ["infinity-emb[server,optimum,torch,logging]"],
}
_WITH_TORCH = ["torch", "torch-*", "torchgen", "functorch", "nvidia*", "cuda*", "sympy*", "mpmath*"]
_WITH_TORCH += ["networkx*", "jinja2*", "markupsafe*"]


def libraries(model: str) -> AbstractContextManager[httpx.Client]:
    script = Path(__file__).with_name("_exported_peers.py")
    command = [_environment("libraries") / "python", "-P", script, model, KEPT / Path(model).name]
    if not (done := KEPT / Path(model).name / "converted").exists():
        done.parent.mkdir(parents=True, exist_ok=True)
        pairs = pairs_of(judged().sample(64, random_state=0))
        done.with_name("calibration.json").write_text(json.dumps(pairs))
        subprocess.run(command, env=os.environ | _QUIET, check=True)
        done.touch()
    return connected(command, "libraries")


def infinity(engine: str, batch_size: int) -> AbstractContextManager[httpx.Client]:
    """For the engine `optimum`, `libraries` must have converted MiniLM."""
    model, folder = MINILM, KEPT / "infinity-onnx"
    if engine == "optimum":  # It finds an ONNX file only in the folder that it starts in.
        model, converted = ".", KEPT / Path(MINILM).name / "onnx"
        shutil.copytree(converted, folder, ignore=lambda *_: ["onnx"], dirs_exist_ok=True)
        shutil.copy(converted / "onnx/model_quantized.onnx", folder)
    folder.mkdir(exist_ok=True)
    command = [_environment("infinity") / "infinity_emb", "v2", "--model-id", model]
    options = ["--engine", engine, "--batch-size", batch_size, "--device", "cpu"]
    plain = ["--no-model-warmup", "--no-bettertransformer", "--onnx-disable-optimize"]
    return connected([*command, *options, *plain, "--log-level", "warning"], "infinity", folder)


def llama_cpp(weights: str, slots: int) -> AbstractContextManager[httpx.Client]:
    if not (file := KEPT / f"minilm-{weights}.gguf").exists():
        write_minilm_as_gguf(exact := KEPT / "minilm.gguf")
        subprocess.run([program("llama-quantize"), exact, file, weights], check=True)
    options = ["--reranking", "--parallel", slots, "-c", 512 * slots, "--threads", os.cpu_count()]
    return connected([program("llama-server"), "-m", file, *options], "llama")


@contextmanager
def connected(command: list, name: str, folder: Path = ROOT) -> Iterator[httpx.Client]:
    KEPT.mkdir(parents=True, exist_ok=True)
    with (
        serving(command, KEPT / f"{name}.log", env=os.environ | _QUIET, cwd=folder) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=3600) as client,
    ):
        yield client


def logits_from(client: httpx.Client, **request: object) -> NDArray[np.float64]:
    """In the order that the documents were sent."""
    reply = client.post("/rerank", json={"raw_scores": True, **request}).raise_for_status()
    results = sorted(reply.json()["results"], key=lambda result: result["index"])
    return np.array([result["relevance_score"] for result in results])


def _environment(name: str) -> Path:
    """Its folder of programs. It borrows our PyTorch, which is gigabytes."""
    folder = KEPT / name
    if not (folder / "installed").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        (folder / "excluded").write_text("torch\ntorchvision\n")
        install = ["pip", "install", "--python", folder, "--excludes", folder / "excluded"]
        subprocess.run([*uv, *install, "fastapi", "uvicorn", *_PACKAGES[name]], check=True)
        (theirs,), ours = folder.glob("lib/*/site-packages"), Path(sysconfig.get_path("purelib"))
        for part in (part for pattern in _WITH_TORCH for part in ours.glob(pattern)):
            if not (theirs / part.name).exists():
                (theirs / part.name).symlink_to(part)
        (folder / "installed").touch()
    return folder / "bin"
