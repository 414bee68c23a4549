"""A shop whose labels a tiny ModernBERT learns in a second, and recipes for it."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

LOOKS = {"E": "perfect", "S": "similar", "C": "accessory", "I": "unrelated"}
WORDS = [f"w{number}" for number in range(60)]


def shop(name="shop.csv", queries=range(40), labels="ESCI", locale="us", looks=None):
    """One word of each title gives its label away. BM25 finds nothing to go on."""
    rows = []
    for query in queries:
        chance = random.Random(query)
        kinds = list(zip(labels, looks or LOOKS.values(), strict=False)) * 2
        chance.shuffle(kinds)
        for product, (label, look) in enumerate(kinds):
            title = " ".join([look, *chance.sample(WORDS, chance.randint(1, 3))])
            brand = chance.choice(["", "w1"])
            rows.append((f"query {query}", f"P{product}", label, title, brand, locale))
    columns = ["query", "product_id", "label", "title", "brand", "locale"]
    pd.DataFrame(rows, columns=columns).to_csv(name, index=False)
    return str(name)


def first_stage(data="shop.csv", name="results.csv", unjudged=0):
    """Each query's products in the order of their ids, and then so many that nobody judged
    and that look perfect. Returns the option that gives them."""
    rows = pd.read_csv(data).drop(columns="label")
    firsts = rows.drop_duplicates("query")
    new = [firsts.assign(product_id=f"N{n}", title=f"perfect w{n}") for n in range(unjudged)]
    rows = pd.concat([rows, *new], ignore_index=True)
    rows["rank"] = rows.groupby("query").cumcount() + 1
    rows.to_csv(name, index=False)
    return f"--first-stage={name}"


def save_base(folder, labels=None, edit=None):
    """ModernBERT with a vocabulary of the shop's words: a bare encoder, unless it has `labels`."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import (
        ModernBertConfig,
        ModernBertForMaskedLM,
        ModernBertForSequenceClassification,
        PreTrainedTokenizerFast,
    )

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *LOOKS.values(), *WORDS]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="[PAD]",
        model_input_names=["input_ids", "attention_mask"],
    ).save_pretrained(folder)
    config = ModernBertConfig(
        vocab_size=len(words),
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=2,
        classifier_pooling="mean",
        initializer_range=0.2,
        **{f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")},
        **({"id2label": dict(enumerate(labels))} if labels else {}),
    )
    torch.manual_seed(0)
    model = (ModernBertForSequenceClassification if labels else ModernBertForMaskedLM)(config)
    if edit:
        with torch.no_grad():
            edit(model)
    model.save_pretrained(folder)
    return str(folder)


def write_recipe(base, name="recipe.yaml", hyperparameters=None, **settings):
    hyperparameters = {"learning_rate": 0.01, "epochs": 2} | (hyperparameters or {})
    content = {"base": base, "hyperparameters": hyperparameters, "test_share": 0.3, **settings}
    Path(name).write_text(json.dumps(content))
    return str(name)


def provenance(uri):
    from esci_mlops.store import Registry, Store

    return Registry(Store()).resolve(uri).provenance


def aliases(app, name="reranker"):
    found = app.client.get_registered_model(name).aliases
    return {alias: int(number) for alias, number in found.items()}


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_base(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def reranker(tmp_path_factory):
    return save_base(tmp_path_factory.mktemp("reranker"), labels=["LABEL_0"])


@pytest.fixture
def train(app, encoder):
    """Train on the shop. A `poor` model has taken steps too small to learn anything."""

    def run(*options, data=None, poor=False, status=0, base=encoder, **settings):
        recipe = write_recipe(base, **settings)
        rate = ["--learning-rate=1e-9"] * poor
        return app(
            "train", "--recipe", recipe, "--data", data or shop(), *rate, *options, status=status
        )

    return run
