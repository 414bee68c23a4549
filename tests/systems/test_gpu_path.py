"""What runs on a GPU, as far as a CPU can check it."""

from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
from torch.nn.attention import varlen
from torch.nn.functional import scaled_dot_product_attention

from esci_mlops.core.errors import UserError
from esci_mlops.runtime.classifier import Classifier
from esci_mlops.runtime.local import LocalModel, LocalSettings
from esci_mlops.runtime.pair_reader import PairReader
from esci_mlops.runtime.unpadded import remove_padding
from esci_mlops.systems import Pair, make_scorer

PAIRS = [Pair(f"desk {n}", "A wide oak desk. " * (n * 7 % 50)) for n in range(11)]


def reader_and_model(folder, **config):
    local = LocalModel(LocalSettings(model=folder, device="cpu", batch_tokens=1024))
    return PairReader(local, 200), Classifier(local.checkpoint).load(**config).eval(), local


@varlen._varlen_attn.register_kernel("cpu")
def attention_as_documented(
    query, key, value, bounds, _, longest, __, is_causal=False, scale=None, window=None, *rest
):
    """PyTorch has this kernel for GPUs only."""
    assert bounds.dtype == torch.int32
    assert bounds.diff().max() == longest
    left, right = (len(query) if reach == -1 else reach for reach in window)
    seen = torch.block_diag(*(torch.ones(b - a, b - a) for a, b in pairwise(bounds.tolist())))
    heads = (part.transpose(0, 1) for part in (query, key, value))
    mask = seen.triu(-left).tril(right).bool()
    output = scaled_dot_product_attention(*heads, mask, scale=scale).transpose(0, 1)
    return output, torch.empty(0), torch.empty(0)


@pytest.mark.parametrize("pooling", ["cls", "mean"])
@torch.inference_mode()
def test_tokenising_ahead_and_leaving_out_padding_change_no_answer(tiny_classifier, pooling):
    reader, model, _ = reader_and_model(tiny_classifier, classifier_pooling=pooling)
    expected, truncated = reader.read(model, PAIRS)
    remove_padding(model)
    widths = []
    model.model.embeddings.register_forward_hook(lambda *call: widths.append(call[2].shape[:2]))
    logits, cut = reader.read_ahead(model, PAIRS, at_once=4)
    assert logits.numpy() == pytest.approx(expected.numpy(), abs=2e-5)
    assert cut == truncated != [False] * len(PAIRS)
    tokens = sum(len(pair["input_ids"]) for pair in reader.encode(PAIRS)[0])
    assert sum(rows * width for rows, width in widths) == tokens


@torch.inference_mode()
def test_batches_are_halved_until_they_fit(tiny_classifier):
    reader, model, local = reader_and_model(tiny_classifier)
    expected, _ = reader.read(model, PAIRS)

    def allocate(_, arguments, inputs):
        if inputs["input_ids"].numel() > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model.register_forward_pre_hook(allocate, with_kwargs=True)
    room = 300
    assert reader.read(model, PAIRS)[0].numpy() == pytest.approx(expected.numpy(), abs=2e-5)
    assert local.batch_tokens == 256
    room = 100
    with pytest.raises(UserError, match="200 tokens"):
        reader.read(model, PAIRS)


@pytest.fixture
def card(monkeypatch):
    """torch.cuda as the locked build shows one card. Without a driver, asking about it raises."""

    def install(capability=(9, 0), gigabytes=80, free=1, driver=True):
        def properties(device=None):
            if not driver:
                raise RuntimeError("The NVIDIA driver on your system is too old")
            major, minor = capability
            return SimpleNamespace(
                name="card", major=major, minor=minor, total_memory=gigabytes * 2**30
            )

        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: driver)
        monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90", "sm_120"])
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (int(free * 1e9), 0))

    return install


@pytest.mark.parametrize(
    ("fault", "cause"), [({"driver": False}, "driver"), ({"capability": (7, 0)}, "7.5")]
)
def test_an_unusable_card_is_passed_over_or_explained(card, tiny_ranker, fault, cause):
    card(**fault)
    settings = {"kind": "cross-encoder", "model": tiny_ranker}
    assert make_scorer("small", settings).identity["on"] == "cpu"
    (problem,) = make_scorer("large", settings | {"gpu_memory_gb": 20}).problems()
    assert cause in problem


@pytest.mark.parametrize(("width", "needed", "free"), [(4096, 8.5, 4), (5120, 12.4, 9)])
def test_batches_fit_in_the_memory_that_the_weights_leave(card, tmp_path, width, needed, free):
    """`needed` is the gigabytes that 32,768 tokens take in Clef-flash and in the 27B models."""
    card(free=free)
    (tmp_path / "config.json").write_text(f'{{"text_config": {{"hidden_size": {width}}}}}')
    local = LocalModel(LocalSettings(model=str(tmp_path)))
    local.fit_batches()
    assert free / 2 < local.batch_tokens / 32_768 * needed < free


def test_the_check_before_a_launch_counts_what_the_engine_and_the_card_add(card, tmp_path):
    def problems(engine="transformers", **settings):
        settings |= {"kind": "generative", "model": str(tmp_path), "gpu_memory_gb": 40}
        return " ".join(make_scorer("ours", settings | {"engine": engine}).problems())

    (tmp_path / "config.json").write_text('{"quantization_config": {"quant_method": "fp8"}}')
    card(capability=(8, 0), gigabytes=40)
    assert "needs 64 GB" in problems()
    assert "GB" not in problems("vllm")
    assert "2 GPUs" in problems("vllm", gpus=2)
    card(capability=(8, 0), gigabytes=80)
    assert problems() == ""
    (tmp_path / "config.json").write_text("{}")
    card(capability=(7, 5), gigabytes=48)
    assert "needs 80 GB" in problems()
    assert problems(precision="float16") == ""


@pytest.mark.parametrize(("gigabytes", "blocks", "least"), [(40, 100, 32), (80, 800, 512)])
def test_vllm_runs_no_more_sequences_than_it_has_blocks_for(
    card, tmp_path, gigabytes, blocks, least
):
    """`blocks` of 51 MB fit beside Qwen3.8's 30 GB of weights and 3 GB of activations."""
    card(gigabytes=gigabytes)
    settings = {"kind": "generative", "model": str(tmp_path), "engine": "vllm", "gpu_memory_gb": 40}
    assert least <= make_scorer("ours", settings)._engine.arguments()["max_num_seqs"] <= blocks
