"""Label Studio's exports: whole tasks in JSON, and a row an answer in JSON_MIN and CSV."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from esci_mlops.core.draws import UNRATABLE
from esci_mlops.core.wording import plain
from esci_mlops.data.formats.records import Json
from esci_mlops.data.formats.schema import Schema

_CONTROLS = ("choices", "rating", "number")
_NUMBER_AS_JSON = r'^\[\{"(?:rating|number)": ?([\d.-]+)\}\]$'


def is_task(record: Json) -> bool:
    return isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list)


def tasks(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    """The only question is the label, whatever its name. Of several, the names must tell."""
    answered = [(task["data"], list(map(_given, task["annotations"]))) for task in records]
    questions = sorted(
        {name for _, annotations in answered for one in annotations for name in one or ()}
    )
    names = {question: question for question in questions}
    if len(questions) < 2 and "label" not in schema.chosen:
        names = {"".join(questions): "label"}
    for shown, annotations in answered:
        # What the rater was shown, such as the product's stars, is not the answer.
        data = {f"data.{key}" if _is_a_label(key, schema) else key: shown[key] for key in shown}
        for judge, given in enumerate(annotations or [{}]):
            cells = {
                name: UNRATABLE if given is None else given.get(q) for q, name in names.items()
            }
            yield data | cells | {"judge": judge}


def is_answer(record: Json) -> bool:
    return "annotator" in record and any(map(_is_wrapped, record.values()))


def answers(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    for record in records:
        yield {key: _value(one[0]) if _is_wrapped(one) else one for key, one in record.items()}


def sheet(batches: Iterable[pd.DataFrame], schema: Schema) -> Iterator[pd.DataFrame]:
    for batch in batches:
        if "annotator" in batch.columns:
            batch = batch.apply(lambda cells: cells.str.replace(_NUMBER_AS_JSON, r"\1", regex=True))
        yield batch


def _given(annotation: Json) -> Json | None:
    """The answer to each question, or None if the rater skipped the task."""
    if annotation.get("was_cancelled"):
        return None
    results = (one for one in annotation["result"] if one["type"] in _CONTROLS)
    return {one["from_name"]: _value(one["value"]) for one in results}


def _is_a_label(key: str, schema: Schema) -> bool:
    return "label" in schema.names and any(plain(key) in t for t in schema.names["label"].tiers())


def _is_wrapped(value: Any) -> bool:
    is_one = isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict)
    return is_one and _value(value[0]) is not None


def _value(answer: Json) -> Any:
    return next((answer[control] for control in _CONTROLS if control in answer), None)
