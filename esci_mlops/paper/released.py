"""The predictions that the study's authors released: `<model>/<task>/<condition>.jsonl`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.json

from esci_mlops._plumbing.presets import read_presets
from esci_mlops.core.collection import Collection
from esci_mlops.core.designs import FOUR_WAY, ORDINAL, YES_NO, Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import NO_LOCALE
from esci_mlops.core.predictions import ID_COLUMNS, predictions_table
from esci_mlops.core.runs import IMPORTED, MAIN, POOL, Run, RunKey, RunRecord
from esci_mlops.core.usage import Prices, usage_metrics, usd
from esci_mlops.core.wording import counted
from esci_mlops.data import STUDY_TASKS
from esci_mlops.systems import UNKNOWN, Hosting, Tariff, Usage

_SYSTEMS = {
    "jev": "jev",
    "pplx_api": "decider-api",
    "pplx": "decider",
    "clef": "clef",
    "clef_flash": "clef-flash",
    "qwen_readout": "qwen-readout",
    "gemma_readout": "gemma-readout",
    "qwen_gen": "qwen-generative",
    "gemma_gen": "gemma-generative",
    "qwen_reranker": "qwen-reranker",
    "modernbert": "modernbert",
}
_HOSTED = ("jev", "decider-api")
_CONDITIONS = {
    "choice": (FOUR_WAY, MAIN),
    "score": (ORDINAL, MAIN),
    "noul": (YES_NO, MAIN),
    "choice_reversed": (FOUR_WAY, "reversed"),
    "choice_shuffled": (FOUR_WAY, "shuffled"),
    "repeat1": (FOUR_WAY, "resend-1"),
    "repeat2": (FOUR_WAY, "resend-2"),
}


def released_files(path: Path) -> list[Path]:
    """The files of predictions in the released folder, in a part of it, or the one that it is."""
    if not path.is_dir():
        return [path] if path.is_file() and _is_known(path) else []
    roots = [path / "results/main/raw", path / "main/raw", path / "raw", path]
    root = next(folder for folder in roots if folder.is_dir())
    return sorted(file for depth in range(3) for file in root.glob("*/" * depth + "*.jsonl"))


def released_runs(
    files: list[Path],
    collection: Collection,
    systems: Mapping[str, Mapping[str, Any]],
    prices: Prices,
    notes: list[str],
) -> list[Run]:
    """`systems` has the settings of those that a plan changes from their presets."""
    settings, judgements = read_presets() | dict(systems), collection.judgements
    runs, skipped = [], []
    for file in files:
        task = STUDY_TASKS.get(file.parent.name)
        # A single judged file, copied out of its folder, no longer says which locale it is.
        locale = NO_LOCALE if NO_LOCALE in judgements.by_locale else task
        if not _is_known(file) or locale not in judgements.by_locale:
            skipped.append(file)
            continue
        system, (design, condition) = _SYSTEMS[file.parents[1].name], _CONDITIONS[file.stem]
        key = RunKey(system, design.name, locale, condition)
        pairs, answers = judgements.by_locale[locale], _last_answers(file, design)
        at = answers.index.get_indexer(pd.Index(pairs["pair_id"]))
        if answers.empty:
            notes.append(f"No run for {key}: every row of its file holds an error.")
        elif (at >= 0).any():
            design = design.with_gains(judgements.gains)
            own = answers.iloc[at[at >= 0]].set_axis(pairs.index[at >= 0])
            runs.append(_run(key, file, own, pairs, design, settings[system], prices))
        elif locale == NO_LOCALE or condition != MAIN:
            skipped.append(file)
        else:
            raise UserError(
                f"{file}: the id {answers.index[0]!r} matches none in {collection.name}, which has "
                f"{pairs['pair_id'].iloc[0]!r}. Give the released folder as `data=` too."
            )
    if not runs:
        raise UserError(
            f"No file such as {files[0]} is of the study's systems and on the pairs of "
            f"{collection.name}. Give the released folder as both `predictions=` and `data=`."
        )
    if skipped:
        folders = dict.fromkeys(f"{file.parents[1].name}/{file.parent.name}" for file in skipped)
        notes.append(
            f"Skipped {counted(len(skipped), 'file')} of other systems, conditions or data, "
            f"in {', '.join(folders)}."
        )
    return runs


def _is_known(file: Path) -> bool:
    model, task = file.parent.parent.name, file.parent.name
    named = file.suffix == ".jsonl" and file.stem in _CONDITIONS
    return named and model in _SYSTEMS and task in STUDY_TASKS


def _last_answers(file: Path, design: Design) -> pd.DataFrame:
    """By id, the last row without an error: `probs.<option>`, `latency_s` and `input_tokens`."""
    schema = {
        "id": pa.string(),
        "probs": pa.struct(dict.fromkeys(design.keys, pa.float64())),
        "latency_s": pa.float64(),
        "input_tokens": pa.float64(),
        "error": pa.string(),
    }
    only_these = pyarrow.json.ParseOptions(pa.schema(schema), unexpected_field_behavior="ignore")
    try:
        rows: pd.DataFrame = (
            pyarrow.json.read_json(file, parse_options=only_these).flatten().to_pandas()
        )
    except pa.ArrowInvalid as error:
        raise UserError(
            f"{file} is not a file of the study's predictions ({error}). Download it again; "
            "a clone may need `git lfs pull`."
        ) from None
    rows = rows[rows["error"].fillna("") == ""].drop_duplicates("id", keep="last")
    probabilities = rows.filter(like="probs.")
    total = probabilities.sum(axis=1, skipna=False)  # Rounded ones miss 1 slightly.
    if (bad := (probabilities < 0).any(axis=1) | ~(np.isfinite(total) & (total > 0))).any():
        raise UserError(
            f"{file}, row {rows.index[bad][0] + 1} has no error, and no probabilities for "
            f"each of {', '.join(design.keys)}. Download it again."
        )
    rows[probabilities.columns] = probabilities.div(total, axis=0)
    return rows.set_index("id")


def _run(
    key: RunKey,
    file: Path,
    answers: pd.DataFrame,
    pairs: pd.DataFrame,
    design: Design,
    settings: dict[str, Any],
    prices: Prices,
) -> Run:
    """`answers` are indexed as their `pairs` are."""
    answered = pairs.loc[answers.index, ID_COLUMNS]
    if key.condition != MAIN:  # These ran on a subset of the queries.
        pairs = pairs[pairs["query_id"].isin(answered["query_id"].unique())].reset_index(drop=True)
    probabilities = np.ascontiguousarray(answers.filter(like="probs."))
    predictions = predictions_table(answered, probabilities, design, bool(settings.get("rounded")))

    hosting, price = Hosting("GPU: the study's", gpus=1), {}
    if key.system in _HOSTED:
        price = {"usd_per_million_tokens": settings["usd_per_million_tokens"]}
        hosting = Hosting("Server: the vendor's, as the study timed it", UNKNOWN, Tariff(**price))
    tags = {name: settings.get(name) or None for name in ("rounded", "deployment_of")}
    params = {"kind": IMPORTED, "predictions": str(file), **price, **prices.model_dump()}
    costs = _costs(answers, pairs, hosting, prices)
    record = RunRecord(key, params, tags | {"device": hosting.device, "ranks": POOL}, costs)
    return Run(record, predictions, pd.Index(pairs["query_id"].unique()))


def _costs(
    answers: pd.DataFrame, pairs: pd.DataFrame, hosting: Hosting, prices: Prices
) -> dict[str, float]:
    """From the means of the answers, so that a pair without one does not look free."""
    seconds, tokens = answers["latency_s"].mean(), answers["input_tokens"].mean()
    usage = Usage(busy_seconds=seconds, cpu_seconds=UNKNOWN, billed_tokens=tokens) * len(pairs)
    return usage_metrics(usage, hosting) | {
        "seconds_per_pair": seconds,
        "usd_per_1k_queries": usd(usage, hosting, prices) / pairs["query_id"].nunique() * 1000,
    }
