"""The files that the study's authors released: `results/<round>/raw/<model>/<task>/<condition>`."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.json

from esci_mlops.core.designs import FOUR_WAY, ORDINAL, YES_NO, Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.runs import MAIN
from esci_mlops.data import STUDY_TASKS, study_files

RETRIEVAL = "esci_us_retrieval"
OTHER_POOLS = ("wands", "esci_us_trainprobe")
_LOCALES = STUDY_TASKS | dict.fromkeys([RETRIEVAL, *OTHER_POOLS], "us")
_PAPER, _FURTHER = "main", "round1"
_SYSTEMS = {
    "jev": "jev",
    "pplx_api": "decider-api",
    "pplx": "decider",
    "clef": "clef",
    "clef_flash": "clef-flash",
    "qwen_readout": "qwen-readout",
    "gemma_readout": "gemma-readout",
    "qwen_readout1": "qwen-readout-single-pass",
    "gemma_readout1": "gemma-readout-single-pass",
    "qwen_gen": "qwen-generative",
    "gemma_gen": "gemma-generative",
    "qwen_reranker": "qwen-reranker",
    "qwen_reranker4b_default": "qwen-reranker-default",
    "qwen_reranker4b_esci": "qwen-reranker-esci",
    "qwen_reranker8b_ecommerce": "qwen-reranker-8b",
    "qwen_reranker8b_default": "qwen-reranker-8b-default",
    "qwen_reranker8b_esci": "qwen-reranker-8b-esci",
    "modernbert": "modernbert",
}
_LABEL_BUDGET = re.compile(r"modernbert_n(\d+|full)_s\d")
_CONDITIONS = {
    "choice": (FOUR_WAY, MAIN),
    "score": (ORDINAL, MAIN),
    "noul": (YES_NO, MAIN),
    "choice_reversed": (FOUR_WAY, "reversed"),
    "choice_shuffled": (FOUR_WAY, "shuffled"),
    "repeat1": (FOUR_WAY, "resend-1"),
    "repeat2": (FOUR_WAY, "resend-2"),
}


@dataclass(frozen=True)
class ReleasedFile:
    """One system's predictions. Only a file that `is_known` has a design and a condition."""

    path: Path

    @property
    def is_known(self) -> bool:
        named = self.path.suffix == ".jsonl" and self.path.stem in _CONDITIONS
        return named and bool(self.system and self.locale)

    @property
    def is_further(self) -> bool:
        """It is of the conditions that the authors ran after the paper's."""
        return _FURTHER in self.path.parts[-5:-3]

    @property
    def task(self) -> str:
        return self.path.parent.name

    @property
    def locale(self) -> str:
        return _LOCALES.get(self.task, "")

    @property
    def system(self) -> str:
        model = self.path.parent.parent.name
        if (
            model == "modernbert" and self.is_further
        ):  # It has a file of the same name in each round.
            return "modernbert-n50000-s0"
        return (
            model.replace("_", "-") if _LABEL_BUDGET.fullmatch(model) else _SYSTEMS.get(model, "")
        )

    @property
    def design(self) -> Design:
        return _CONDITIONS[self.path.stem][0]

    @property
    def condition(self) -> str:
        condition = _CONDITIONS[self.path.stem][1]
        return "drift" if self.is_further and condition == "resend-1" else condition

    def answers(self) -> pd.DataFrame:
        """By id, the last row without an error: `probs.<option>`, `latency_s`, `input_tokens`."""
        columns = {
            "id": pa.string(),
            "probs": pa.struct(dict.fromkeys(self.design.keys, pa.float64())),
            "latency_s": pa.float64(),
            "input_tokens": pa.float64(),
            "error": pa.string(),
        }
        rows = read_rows(self.path, columns)
        rows = rows[rows["error"].fillna("") == ""].drop_duplicates("id", keep="last")
        probabilities = rows.filter(like="probs.")
        total = probabilities.sum(axis=1, skipna=False)  # Rounded ones miss 1 slightly.
        if (bad := (probabilities < 0).any(axis=1) | ~(np.isfinite(total) & (total > 0))).any():
            raise UserError(
                f"{self.path}, row {rows.index[bad][0] + 1} has no error, and no probabilities for "
                f"each of {', '.join(self.design.keys)}. Download it again."
            )
        rows[probabilities.columns] = probabilities.div(total, axis=0)
        return rows.set_index("id")


def released_files(path: Path) -> list[ReleasedFile]:
    """The files of predictions in the released folder, in a part of it, or the one that it is."""
    if not path.is_dir():
        return [ReleasedFile(path)] if path.is_file() and ReleasedFile(path).is_known else []
    rounds = [parent / one for parent in (path / "results", path) for one in (_PAPER, _FURTHER)]
    roots = [raw for folder in [*rounds, path] if (raw := folder / "raw").is_dir()] or [path]
    found = (file for root in roots for n in range(3) for file in root.glob("*/" * n + "*.jsonl"))
    return list(map(ReleasedFile, sorted(found)))


def released_root(path: Path) -> Path | None:
    """The released folder that a path is, or lies in."""
    above = [folder for folder in path.parents[:6] if (folder / "data" / "tasks").is_dir()]
    return next((folder for folder in [path, *above] if study_files(folder)), None)


def read_rows(file: Path, columns: dict[str, pa.DataType]) -> pd.DataFrame:
    only_these = pyarrow.json.ParseOptions(pa.schema(columns), unexpected_field_behavior="ignore")
    try:
        rows: pd.DataFrame = (
            pyarrow.json.read_json(file, parse_options=only_these).flatten().to_pandas()
        )
    except pa.ArrowInvalid as error:
        raise UserError(
            f"{file} is not one of the study's files ({error}). Download it again; "
            "a clone may need `git lfs pull`."
        ) from None
    return rows
