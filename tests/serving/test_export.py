import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from tokenizers import Tokenizer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from esci_mlops.core.errors import UserError
from esci_mlops.runtime.pair_reader import PairReader
from esci_mlops.serving import write_export
from tests.support.models import MINILM
from tests.support.rerankers import reranker_of
from tests.support.training import first_stage, shop

PAIRS = [("oak desk", "Desk"), ("a wide oak desk " * 5, "A narrow pine shelf. " * 40)]


def export(model, **settings):
    settings |= {"kind": "cross-encoder", "model": model, "max_length": 32, "device": "cpu"}
    return write_export(reranker_of(settings), Path("out"))


def as_opensearch_scores(archive):
    with zipfile.ZipFile(archive) as files:
        tokenizer = Tokenizer.from_buffer(files.read("tokenizer.json"))
        session = onnxruntime.InferenceSession(files.read("model.onnx"))
    for encoded in (tokenizer.encode(*pair) for pair in PAIRS):
        inputs = {
            "input_ids": [encoded.ids],
            "attention_mask": [encoded.attention_mask],
            "token_type_ids": [encoded.type_ids],
        }
        (((score,),),) = session.run(None, inputs)
        yield score


def plain_logits(model):
    tokenizer = AutoTokenizer.from_pretrained(model)
    inputs = tokenizer(PAIRS, truncation="only_second", max_length=32, padding=True)
    with torch.no_grad():
        network = AutoModelForSequenceClassification.from_pretrained(model)
        return network(**inputs.convert_to_tensors("pt")).logits


def test_four_classes_in_any_order_become_one_expected_gain(tiny_classifier):
    export(tiny_classifier)
    expected = plain_logits(tiny_classifier).softmax(1).numpy() @ [0, 0.01, 0.1, 1]
    assert list(as_opensearch_scores("out/opensearch.zip")) == pytest.approx(expected, abs=1e-5)
    sha256 = hashlib.sha256(Path("out/opensearch.zip").read_bytes()).hexdigest()
    assert sha256 in Path("out/opensearch.txt").read_text()
    assert json.loads(Path("out/export.json").read_text())["identity"]["max_length"] == 32


def test_the_real_minilm_in_int8_needs_only_standard_operators():
    assert export(MINILM, precision="int8").largest_difference < 0.5
    scores = np.array(list(as_opensearch_scores("out/opensearch.zip")))
    assert scores == pytest.approx(plain_logits(MINILM)[:, 0].numpy(), abs=0.3)
    model = onnx.load("out/model.onnx")
    onnx.checker.check_model(model)
    assert {node.domain for node in model.graph.node} == {""}
    assert "MatMulInteger" in {node.op_type for node in model.graph.node}
    assert model.ir_version <= 9  # What the runtime in OpenSearch 2 reads.


def test_nothing_is_written_if_the_check_fails_or_over_other_files(tiny_ranker, monkeypatch):
    def save_uncut(reader, path):
        tokenizer = Tokenizer.from_file(f"{tiny_ranker}/tokenizer.json")
        tokenizer.enable_padding()
        tokenizer.save(str(path))

    monkeypatch.setattr(PairReader, "save_tokenizer", save_uncut)
    with pytest.raises(UserError, match="differ"):
        export(tiny_ranker)
    assert not Path("out").exists()
    Path("out").mkdir()
    Path("out/tokenizer.json").write_text("mine")
    with pytest.raises(UserError, match="tokenizer"):
        export(tiny_ranker)
    with pytest.raises(UserError, match="cross-encoder"):
        write_export(reranker_of({"kind": "bm25"}), Path("other"))


def test_a_version_that_was_not_evaluated_here_has_the_depth_of_its_training(app, train):
    train(first_stage(shop()), "--depth=5", "--experiment=elsewhere")
    app("export", "--system=models:/reranker/1", "--out=out")
    assert json.loads(Path("out/export.json").read_text())["depth"] == 5
