import numpy as np
import onnx
import pytest
import torch
import transformers

from esci_mlops._plumbing.environment import home
from esci_mlops.core.errors import UserError
from esci_mlops.runtime.classifier import Classifier
from esci_mlops.runtime.first_token import finish_only_the_first_token
from esci_mlops.runtime.graphs import write_graph
from esci_mlops.runtime.int8 import Int8Model, write_int8_graph
from esci_mlops.systems import Pair, make_scorer

PAIRS = [Pair("oak desk", text) for text in ("Desk", "A wide oak desk " * 45, "水筒", "", "Lamp")]
SMALL = {"vocab_size": 99, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
SMALL |= {"num_attention_heads": 4, "num_labels": 8, "initializer_range": 0.1, "pad_token_id": 1}
SPECIAL = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 0)
ARCHITECTURES = {
    "bert": {},
    "xlm-roberta": {},
    "modernbert": {"classifier_pooling": "cls", "local_attention": 16, **SPECIAL},
}


def small_model(architecture, attention="eager"):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **SMALL, **ARCHITECTURES[architecture])
    classifier = transformers.AutoModelForSequenceClassification
    model = classifier.from_config(config, attn_implementation=attention).eval()
    for name, weights in model.requires_grad_(False).named_parameters():
        if name.endswith("bias"):
            weights.normal_(std=0.1)
    return model


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_shortened_last_layer_gives_the_same_logits_on_padded_rows(architecture, attention):
    model, ids = small_model(architecture, attention), torch.randint(2, 99, (3, 30))
    mask = torch.arange(30) < torch.tensor([[30], [4], [19]])
    expected = model(ids, mask).logits
    finish_only_the_first_token(model)
    assert model.base_model(ids, mask).last_hidden_state.shape == (3, 1, 64)
    torch.testing.assert_close(model(ids, mask).logits, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_architecture_stays_close_with_weights_that_no_processor_overflows_on(
    architecture, tmp_path
):
    model = small_model(architecture)
    rows = [torch.randint(2, 99, (length,)) for length in (5, 40, 12, 64, 23, 3)]
    expected = torch.cat([model(row[None]).logits for row in rows])
    finish_only_the_first_token(model)
    write_int8_graph(model, ["input_ids"], 64, path := tmp_path / "int8.onnx")

    logits = Int8Model(path).logits([{"input_ids": row.tolist()} for row in rows])
    assert 0 < (logits - expected).std() < 0.1 * expected.std(0).mean()
    weights = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
    largest = [np.abs(w.astype(int)).max() for w in weights if w.dtype == np.int8 and w.ndim == 2]
    # Without VNNI, two products with an input of up to 255 are added in 16 bits.
    assert len(largest) >= 8
    assert 2 * 255 * max(largest) < 2**15


def test_one_token_with_a_huge_activation_does_not_blur_the_others(tmp_path):
    model = small_model("bert")
    model.bert.embeddings.word_embeddings.weight[2, 0] = 50
    layer = model.bert.encoder.layer[0]
    layer.intermediate.dense.weight[0] = 1000 * torch.eye(64)[0]
    layer.intermediate.dense.bias[0] = -4000
    layer.output.dense.weight[:, 0] = 0
    rows = torch.randint(3, 99, (8, 20)).index_fill(1, torch.tensor(9), 2)
    expected = model(rows).logits
    write_int8_graph(model, ["input_ids"], 20, path := tmp_path / "int8.onnx")
    logits = Int8Model(path).logits([{"input_ids": row} for row in rows.tolist()])
    assert (logits - expected).std() < 0.2 * expected.std(0).mean()


def test_a_graph_that_holds_for_one_length_only_is_refused(tmp_path):
    model = small_model("bert")
    model.bert.embeddings.register_forward_hook(lambda *io: io[2] * int(io[2].shape[1]))
    with pytest.raises(UserError, match="other lengths"):
        write_graph(model, ["input_ids"], 64, tmp_path / "model.onnx")


def test_int8_is_another_system_converted_once_whose_scores_ignore_other_pairs(
    tiny_classifier, monkeypatch
):
    def loaded(**settings):
        scorer = make_scorer("m", {"kind": "cross-encoder", "model": tiny_classifier, **settings})
        scorer.load()
        return scorer

    float32, int8 = loaded(device="cpu"), loaded(precision="int8")
    (design,) = int8.designs
    values = int8.score(PAIRS, design).values
    assert 0 < np.abs(values - float32.score(PAIRS, design).values).max() < 0.03
    assert int8.identity not in (float32.identity, float32.identity | {"precision": "int8"})

    monkeypatch.delattr(Classifier, "load")
    again = loaded(precision="int8")
    assert [again.score([pair], design).values[0].tolist() for pair in PAIRS] == values.tolist()

    (kept,) = (home() / "converted").glob("*.onnx")
    kept.write_bytes(kept.read_bytes()[:1000])
    with pytest.raises(UserError, match=kept.name):
        loaded(precision="int8")
