"""Tiny checkpoints of real architectures."""

import pytest

MINILM = "cross-encoder/ms-marco-MiniLM-L6-v2"


def save_tiny_encoder(folder, labels=("LABEL_0",), seed=0, edit=None):
    """A random ModernBERT classifier. `edit` may change the model before it is saved."""
    import torch
    from transformers import AutoTokenizer, ModernBertConfig, ModernBertForSequenceClassification

    tokenizer = AutoTokenizer.from_pretrained("answerdotai/ModernBERT-base")
    config = ModernBertConfig(
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=2,
        classifier_pooling="mean",
        initializer_range=0.2,
        id2label=dict(enumerate(labels)),
    )
    torch.manual_seed(seed)
    model = ModernBertForSequenceClassification(config)
    if edit:
        with torch.no_grad():
            edit(model)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def save_tiny_ettin(folder):
    """A bare ModernBERT with its head in modules, written by sentence-transformers itself."""
    import torch
    from sentence_transformers import CrossEncoder
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    norm = modules.LayerNorm(32)
    for weights in norm.parameters():
        torch.nn.init.normal_(weights)
    steps = [
        modules.Transformer(save_tiny_encoder(folder / "encoder")),
        modules.Pooling(32, "cls"),
        modules.Dense(32, 32, bias=False, activation_function=torch.nn.GELU()),
        norm,
        modules.Dense(32, 1, activation_function=None, module_output_name="scores"),
    ]
    CrossEncoder(modules=steps, device="cpu").save(str(folder / "model"), create_model_card=False)
    return str(folder / "model")


@pytest.fixture(scope="session")
def tiny_ranker(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("ranker"))


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """MiniLM's architecture and tokenizer."""
    import torch
    from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification

    folder = tmp_path_factory.mktemp("bert")
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    config = BertConfig(**sizes, num_attention_heads=2, initializer_range=0.2, num_labels=1)
    torch.manual_seed(0)
    BertForSequenceClassification(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(MINILM).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_embedder(tmp_path_factory, tiny_ranker):
    from sentence_transformers import SentenceTransformer

    folder = str(tmp_path_factory.mktemp("embedder"))
    SentenceTransformer(tiny_ranker, device="cpu").save(folder, create_model_card=False)
    return folder


@pytest.fixture(scope="session")
def tiny_classifier(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("classifier"), labels="ICSE")
