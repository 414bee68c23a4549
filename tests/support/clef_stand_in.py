"""Clef's documented entry points over a real backbone. Its trained head is not reproduced:
an option's logit here is the hidden state at that option's end."""

from dataclasses import dataclass
from types import SimpleNamespace

import torch
from transformers import AutoProcessor, Qwen3_5ForConditionalGeneration


@dataclass
class EncodedRecord:
    input_ids: list
    questions: list
    option_ends: list


def load_release_model(model_path, device="cuda", dtype=torch.bfloat16):
    backbone = Qwen3_5ForConditionalGeneration.from_pretrained(
        model_path, dtype=dtype, device_map={"": str(device)}
    )

    def model(batch):
        hidden = backbone.model.language_model(input_ids=batch["input_ids"]).last_hidden_state
        return [[row[ends, 0]] for row, ends in zip(hidden, batch["option_ends"], strict=True)]

    return model, AutoProcessor.from_pretrained(model_path)


def encode_record(tokenizer, record, max_length=16384):
    ((name, question),) = record["questions"].items()
    criteria = question.get("criteria")
    if question["type"] == "choice":
        options = dict(sorted(criteria.items()))
    elif question["type"] == "score":
        options = {str(level): text for level, text in enumerate(criteria)}
    else:
        options = {"true": "", "false": ""}
    pieces = [tokenizer.encode(f"{text} {key}") for key, text in options.items()]
    header = tokenizer.encode(question["instructions"])
    ids = tokenizer.encode(record["state"])[: max_length - sum(map(len, [header, *pieces]))]
    ids, ends = ids + header, []
    for piece in pieces:
        ids += piece
        ends.append(len(ids) - 1)
    return EncodedRecord(ids, [SimpleNamespace(question_id=name, option_ids=list(options))], ends)


def collate_records(records, pad_token_id, device):
    rows = [torch.tensor(record.input_ids) for record in records]
    return {
        "input_ids": torch.nn.utils.rnn.pad_sequence(rows, True, pad_token_id).to(device),
        "option_ends": [record.option_ends for record in records],
    }


def systemone(model, processor, request, max_length=16384):
    encoded = encode_record(processor.tokenizer, request, max_length)
    with torch.no_grad():
        ((logits,),) = model(collate_records([encoded], 0, "cpu"))
    values = [round(value, 4) for value in logits.softmax(0).tolist()]
    return dict(zip(encoded.questions[0].option_ids, values, strict=True))
