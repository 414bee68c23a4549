"""sentence-transformers and FastEmbed behind a minimal server, as a process of its own.

Their ONNX and OpenVINO back ends need an older Transformers than this project has. A request's
`model` is a back end and a batch size, as in `ONNX int8/4`.
"""

import argparse
import json
import os
import sys
import threading
from functools import cache
from pathlib import Path

# Both runtimes report to their makers, unless this is set and that package is missing.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

import sentence_transformers as peer  # noqa: E402
import torch  # noqa: E402
import uvicorn  # noqa: E402
from fastapi import FastAPI  # noqa: E402

FILES = {
    "ONNX int8": ("onnx", "onnx/model_stock.onnx"),
    "ONNX int8, signed": ("onnx", "onnx/model_quantized.onnx"),
    "OpenVINO": ("openvino", "openvino/openvino_model.xml"),
    "OpenVINO int8": ("openvino", "openvino/openvino_model_int8.xml"),
}


def convert(model: str, folder: Path) -> None:
    import nncf
    from openvino import Core, save_model
    from optimum.onnxruntime import AutoQuantizationConfig

    cpu = Path("/proc/cpuinfo")
    vnni = cpu.exists() and "avx512_vnni" in cpu.read_text()
    onnx, openvino = (peer.CrossEncoder(model, backend=name) for name in ("onnx", "openvino"))
    onnx.save_pretrained(f"{folder}/onnx")
    openvino.save_pretrained(f"{folder}/openvino")
    # Its preset for AVX2 has unsigned weights. Signed ones of seven bits take a faster kernel.
    signed = AutoQuantizationConfig.avx512(is_static=False, reduce_range=not vnni)
    for suffix, config in ("stock", "avx512_vnni" if vnni else "avx2"), ("quantized", signed):
        peer.export_dynamic_quantized_onnx_model(onnx, config, f"{folder}/onnx", file_suffix=suffix)
    # Its own function calibrates on single texts, which a cross-encoder never sees.
    pairs = json.loads((folder / "calibration.json").read_text())
    tokens = [
        dict(openvino.tokenizer(*pair, truncation=True, max_length=256, return_tensors="np"))
        for pair in pairs
    ]
    exact, int8 = (folder / "openvino" / FILES[name][1] for name in ("OpenVINO", "OpenVINO int8"))
    overflow = nncf.OverflowFix.DISABLE if vnni else nncf.OverflowFix.ENABLE
    calibrated = nncf.quantize(
        Core().read_model(exact),
        nncf.Dataset(tokens),
        model_type=nncf.ModelType.TRANSFORMER,
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=overflow),
    )
    save_model(calibrated, int8, compress_to_fp16=False)


@cache
def loaded(name: str):
    """A function of pairs and a batch size."""
    if name == "FastEmbed":
        from fastembed.common.model_description import ModelSource
        from fastembed.rerank.cross_encoder import TextCrossEncoder

        _, file = FILES["ONNX int8, signed"]
        TextCrossEncoder.add_custom_model("local", ModelSource(hf="local"), model_file=file)
        fast = TextCrossEncoder("local", specific_model_path=f"{given.folder}/onnx")
        return lambda pairs, size: list(fast.rerank_pairs(pairs, batch_size=size))
    options = {"max_length": 256, "activation_fn": torch.nn.Identity(), "device": "cpu"}
    if name == "PyTorch":
        encoder = peer.CrossEncoder(given.model, **options)
    else:
        backend, file = FILES[name]
        options |= {"backend": backend, "model_kwargs": {"file_name": file}}
        encoder = peer.CrossEncoder(f"{given.folder}/{backend}", **options)
    return lambda pairs, size: encoder.predict(pairs, batch_size=size, show_progress_bar=False)


app, one_at_a_time = FastAPI(), threading.Lock()  # Each call uses every core.


@app.get("/health")
def health() -> None:
    pass


@app.post("/rerank")
def rerank(request: dict) -> dict:
    name, size = request["model"].split("/")
    pairs = request.get("pairs") or [(request["query"], text) for text in request["documents"]]
    with one_at_a_time:
        scores = loaded(name)(list(map(tuple, pairs)), int(size))
    return {"results": [{"index": n, "relevance_score": float(s)} for n, s in enumerate(scores)]}


parser = argparse.ArgumentParser()
for argument in ("model", "folder", "--host", "--port"):
    parser.add_argument(argument)
given = parser.parse_args()
if given.port:
    uvicorn.run(app, host=given.host, port=int(given.port), log_level="warning")
else:
    convert(given.model, Path(given.folder))
