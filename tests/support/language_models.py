"""Tiny checkpoints of the language and decision models' real architectures."""

import json
import shutil
from pathlib import Path
from string import ascii_uppercase

import pytest

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SIZES = {
    "vocab_size": 49_152,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "initializer_range": 0.2,
}


def _save(folder, model_class, config):
    import torch
    from transformers import AutoTokenizer

    torch.manual_seed(0)
    model_class(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(SMOLLM).save_pretrained(folder)
    return str(folder)


def _hybrid_config():
    """Qwen3.8's architecture: recurrent layers among those with full attention."""
    from transformers import Qwen3_5Config

    text = _SIZES | {
        "num_hidden_layers": 4,
        "layer_types": ["linear_attention", "full_attention"] * 2,
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 2,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [1, 1, 0]},
    }
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    return Qwen3_5Config(text_config=text, vision_config=vision | {"out_hidden_size": 32})


@pytest.fixture(scope="session")
def tiny_qwen(tmp_path_factory):
    from transformers import Qwen3Config, Qwen3ForCausalLM

    config = Qwen3Config(**_SIZES, num_hidden_layers=2, tie_word_embeddings=True)
    return _save(tmp_path_factory.mktemp("qwen"), Qwen3ForCausalLM, config)


@pytest.fixture(scope="session")
def tiny_hybrid(tmp_path_factory):
    from transformers import Qwen3_5ForConditionalGeneration

    folder = tmp_path_factory.mktemp("hybrid")
    return _save(folder, Qwen3_5ForConditionalGeneration, _hybrid_config())


@pytest.fixture(scope="session")
def tiny_gemma(tmp_path_factory):
    from transformers import Gemma4ForCausalLM, Gemma4TextConfig

    config = Gemma4TextConfig(
        **_SIZES,
        num_hidden_layers=2,
        layer_types=["sliding_attention", "full_attention"],
        sliding_window=32,
        global_head_dim=16,
        hidden_size_per_layer_input=0,
        final_logit_softcapping=2.0,
    )
    return _save(tmp_path_factory.mktemp("gemma"), Gemma4ForCausalLM, config)


@pytest.fixture(scope="session")
def tiny_decider(tmp_path_factory):
    import torch
    from safetensors.torch import save_file
    from transformers import Qwen3_5Model

    folder = tmp_path_factory.mktemp("decider")
    _save(folder, Qwen3_5Model, _hybrid_config())
    save_file({"weight": torch.randn(26, 32) * 0.3}, folder / "readout.safetensors")
    config = {
        "format_version": 1,
        "codes": list(ascii_uppercase),
        "token_ids": list(range(49, 75)),
        "temperature": 1.7,
        "attention_mode": "noncausal_full_attention",
        "pooling": "last",
    }
    (folder / "decision_config.json").write_text(json.dumps(config))
    return str(folder)


@pytest.fixture(scope="session")
def tiny_clef(tmp_path_factory, tiny_hybrid):
    """With the processor of images and video that the release has, which needs torchvision."""
    from transformers import (
        AutoTokenizer,
        Qwen2VLImageProcessor,
        Qwen3VLProcessor,
        Qwen3VLVideoProcessor,
    )

    folder = shutil.copytree(tiny_hybrid, tmp_path_factory.mktemp("clef"), dirs_exist_ok=True)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    Qwen3VLProcessor(Qwen2VLImageProcessor(), tokenizer, Qwen3VLVideoProcessor()).save_pretrained(
        folder
    )
    shutil.copy(Path(__file__).with_name("clef_stand_in.py"), folder / "joint_schema_model.py")
    return str(folder)
