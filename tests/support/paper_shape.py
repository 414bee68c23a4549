"""An invented experiment of the paper's shape: its sizes, its 51 runs and its costs.

The systems are labels seen through noise, so their figures say nothing about the real ones.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.collection import Collection
from esci_mlops.core.designs import DESIGNS, FOUR_WAY, NONE, QUESTIONS, YES_NO, Design
from esci_mlops.core.predictions import predictions_table
from esci_mlops.core.runs import RunKey
from esci_mlops.core.study import SEED
from esci_mlops.data import DataSpec, load_collection
from esci_mlops.store import Store
from tests.support.runs import logging_runs

QUERIES = {"us": 1000, "es": 200, "jp": 200}
REFERENCES = ["bm25-words", "qwen-reranker"]

_LABEL_SHARES = [0.447, 0.344, 0.041, 0.168]
# How clearly a system sees a label, and US$ per 1,000 queries for each of its designs.
_SYSTEMS: dict[str, tuple[float, dict[str, float]]] = {
    "jev": (0.60, {"four-way": 0.51, "ordinal": 0.48, "yes-no": 0.37}),
    "clef": (0.63, {"four-way": 1.00, "ordinal": 0.97, "yes-no": 0.76}),
    "clef-flash": (0.60, {"four-way": 0.37, "ordinal": 0.35, "yes-no": 0.29}),
    "decider": (0.72, {"four-way": 0.98, "ordinal": 0.97, "yes-no": 0.76}),
    "decider-api": (0.715, {"four-way": 0.14, "ordinal": 0.14, "yes-no": 0.10}),
    "qwen-readout": (0.62, {"four-way": 6.60, "ordinal": 6.53, "yes-no": 3.02}),
    "gemma-readout": (0.54, {"four-way": 1.32, "ordinal": 1.32, "yes-no": 0.88}),
    "qwen-generative": (0.45, {"four-way": 1.56}),
    "gemma-generative": (0.46, {"four-way": 0.83}),
    "qwen-reranker": (0.55, {"yes-no": 0.04}),
    "modernbert": (0.52, {"four-way": 0.02}),
    "bm25-words": (0.30, {"none": 0.00001}),
    "random": (0, {"none": 0.000001}),
}
_TAGS = {
    "decider-api": {
        "deployment_of": "decider",
        "version": "unverified",
        "answered": "2026-10-10 to 2026-10-12",
    }
}
_STABILITY = {"jev": ["reversed", "shuffled", "resend-1"], "qwen-readout": ["reversed", "shuffled"]}


def judged_file(path: Path, queries: dict[str, int] = QUERIES) -> Path:
    """The demo's queries and titles, repeated with new labels, and a `department` to slice by."""
    generator = np.random.default_rng(SEED)
    demo = load_collection(DataSpec()).pool.by_locale
    tables = []
    for locale, count in queries.items():
        query = np.repeat(np.arange(count), generator.integers(8, 34, count))
        texts = demo[locale]["query"].unique()
        table = {
            "locale": locale,
            "query_id": [f"{locale}-{number}" for number in query],
            "query": [f"{texts[number % len(texts)]} {number}" for number in query],
            "product_id": [f"P{number:06}" for number in range(len(query))],
            "title": generator.choice(demo[locale]["title"], len(query)),
            "label": generator.choice(FOUR_WAY.keys, len(query), p=_LABEL_SHARES),
            "department": np.array(["Home & Garden (EU)", "Electronics", "キッチン"])[query % 3],
        }
        tables.append(pd.DataFrame(table))
    pd.concat(tables, ignore_index=True).to_csv(path, index_label="example_id")
    return path


def log_experiment(store: Store, judged: Path, stability: bool = False) -> Collection:
    """Log the 51 main runs, and with `stability` a few under other conditions."""
    collection = load_collection(DataSpec(data=str(judged)))
    with logging_runs(store, collection) as log:
        for key in _keys(stability):
            pairs = collection.judgements.by_locale[key.locale]
            design = DESIGNS[key.design]
            predictions = predictions_table(pairs, _answers(pairs, key, design), design)
            if key.condition != "main":
                pairs = pairs[pairs["query_id"].isin(pairs["query_id"].unique()[:50])]
                predictions = predictions.loc[pairs.index]
            cost = _SYSTEMS[key.system][1][key.design]
            hosted = key.system in ("jev", "decider-api")
            used = "billed_tokens" if hosted else "cpu_seconds" if design is NONE else "gpu_seconds"
            metrics = {"usd_per_1k_queries": cost, "seconds_per_pair": cost / 14, used: 1}
            if key.system != "modernbert":
                median = 250 + 100 * cost if hosted else 900 * cost + 0.5
                metrics |= {"latency_p50_ms": median, "latency_p95_ms": 1.6 * median}
            tags = {"references": REFERENCES, **_TAGS.get(key.system, {})}
            log(key, predictions, metrics=metrics, tags=tags)
    return collection


def _keys(stability: bool) -> list[RunKey]:
    keys = []
    for system, (_, costs) in _SYSTEMS.items():
        keys += [RunKey(system, design, "us") for design in costs]
        if system != "modernbert":
            keys += [RunKey(system, next(iter(costs)), locale) for locale in ("es", "jp")]
        if stability:
            keys += [RunKey(system, "four-way", "us", name) for name in _STABILITY.get(system, [])]
    return keys


def _answers(pairs: pd.DataFrame, key: RunKey, design: Design) -> NDArray[np.float64]:
    def noise(*seeds: str) -> NDArray[np.float64]:
        generator = np.random.default_rng([SEED, *"/".join(seeds).encode()])
        return generator.normal(size=(len(pairs), 4))

    if key.system == "random":
        return np.hstack([noise(key.locale, str(seed)) for seed in range(5)])
    # Systems share much of their luck, and the runs of one model nearly all of it.
    model = key.system.removesuffix("-api")
    luck = 0.6 * noise(key.locale) + 0.3 * noise(key.locale, model) + 0.05 * noise(*key)
    truth = pairs["label"].to_numpy()[:, None] == np.array(FOUR_WAY.keys)
    odds = np.exp(2 * (_SYSTEMS[key.system][0] * truth + luck) + np.log(_LABEL_SHARES))
    four_way = odds / odds.sum(axis=1, keepdims=True)
    if design not in QUESTIONS:
        return four_way[:, :1]
    if design is YES_NO:
        return np.column_stack([four_way[:, 0], 1 - four_way[:, 0]])
    return four_way[:, [FOUR_WAY.keys.index(option) for option in design.keys]]
