"""A folder in the layout of the study's released files, with invented predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from esci_mlops.data import DataSpec, load_collection
from tests.support.formats import json_lines
from tests.support.tables import write

LABELS = ["exact", "substitute", "complement", "irrelevant"]
OPTIONS = {"score": LABELS[::-1], "noul": ["yes", "no"]}
THREE_DESIGNS = ["jev", "pplx_api", "pplx", "clef", "clef_flash", "qwen_readout", "gemma_readout"]


def files():
    """The model, locale and condition of each of the released files."""
    for model in [*THREE_DESIGNS, "qwen_gen", "gemma_gen"]:
        yield from ((model, locale, "choice") for locale in ("us", "es", "jp"))
    yield from (("qwen_reranker", locale, "noul") for locale in ("us", "es", "jp"))
    yield "modernbert", "us", "choice"
    for model in THREE_DESIGNS:
        conditions = ["score", "noul"]
        conditions += ["choice_reversed", "choice_shuffled"] * (model != "pplx_api")
        conditions += ["repeat1", "repeat2"] * (model in ("jev", "pplx_api"))
        yield from ((model, "us", condition) for condition in conditions)


def answer(pair_id, probabilities, **fields):
    row = {"id": pair_id, "probs": probabilities, "latency_s": 0.25, "input_tokens": 600}
    return json.dumps(row | {"meta": {"raw": None}, "error": None} | fields) + "\n"


def released_folder(folder="study", wanted=None, judged=None):
    """Judged pairs, by default the demo's, and noisy predictions in no fixed order."""
    judged = load_collection(DataSpec()).judged if judged is None else judged
    if "id" not in judged:
        ids = [f"esci-{n}" for n in range(len(judged))]
        judged = judged.assign(id=ids, query_id=pd.factorize(judged["query_id"])[0])
    for locale, pairs in judged.groupby("locale"):
        write_task(folder, f"esci_{locale}", pairs)
    for model, locale, condition in wanted or files():
        write_predictions(f"{folder}/results/main/raw/{model}/esci_{locale}/{condition}.jsonl")
    return Path(folder)


def write_task(folder, task, pairs, *further):
    columns = ["id", "query_id", "query", "product_text", "label", *further]
    write(json_lines(pairs[columns]), f"{folder}/data/tasks/{task}/test.jsonl")


def write_predictions(path):
    """For the pairs of the task that the path names."""
    path = Path(path)
    model, task, condition = path.parts[-3], path.parts[-2], path.stem
    generator = np.random.default_rng(list(str(path.parts[-5:]).encode()))
    pairs = pd.read_json(path.parents[5] / f"data/tasks/{task}/test.jsonl", lines=True)
    if condition.startswith(("choice_", "repeat")):
        pairs = pairs[pairs["query_id"].isin(pairs["query_id"].unique()[:5])]
    pairs = pairs.sample(frac=1, random_state=generator)
    options = OPTIONS.get(condition, LABELS)
    truth = (
        np.where(pairs["label"] == "exact", "yes", "no") if condition == "noul" else pairs["label"]
    )
    weights = generator.random((len(pairs), len(options)))
    weights += 0.5 * (np.asarray(truth)[:, None] == np.array(options))
    probabilities = (weights / weights.sum(axis=1, keepdims=True)).round(
        2 if model == "jev" else 12
    )
    rows = [
        answer(one, dict(zip(options, row, strict=True)), model=model, condition=condition)
        for one, row in zip(pairs["id"], probabilities.tolist(), strict=True)
    ]
    write("".join(rows), str(path))
