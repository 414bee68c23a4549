import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import spearmanr

from esci_mlops.systems import Pair, make_scorer
from esci_mlops.training import Hyperparameters, load_recipe
from esci_mlops.training.fitting import Fitting
from esci_mlops.training.learner import Learner
from esci_mlops.training.losses import fit_temperature, pair_weights, pairwise_losses
from esci_mlops.training.splits import load_for_training
from esci_mlops.training.splitting import split
from esci_mlops.training.steps import training_steps
from tests.support.training import save_base, shop, write_recipe


def prepared(base, **settings):
    recipe = load_recipe(write_recipe(base, **settings), {"data": shop()})
    splits = split(load_for_training(recipe.data), recipe)
    learner = Learner(recipe, base, None, splits.collection.judgements.gains)
    return learner, learner.examples(splits["train"]), learner.examples(splits["validation"])


def fitted(base, **settings):
    learner, training, validation = prepared(base, **settings)
    fitting = Fitting(learner, learner.recipe.hyperparameters)
    fitting.run(training, validation)
    return fitting, learner.predict(validation)


def test_the_ranking_loss_of_a_case_worked_by_hand():
    gains = torch.tensor([1, 0.1, 0])
    probabilities = torch.tensor([[0.5, 0.0, 0.5], [0.75, 0.0, 0.25], [0.1, 0.0, 0.9]]) + 1e-9
    # The Exact has odds of 1 and the Substitute of 3. The third product is another query's.
    weights = pair_weights(gains, np.array([0, 0, 1]), gains)
    loss = (weights * pairwise_losses(probabilities.log(), gains)).sum()
    assert loss.item() == pytest.approx(0.9 * math.log(1 + 3))


def test_the_temperature_undoes_overconfidence():
    chance = np.random.default_rng(0)
    logits = chance.normal(size=(20_000, 4))
    classes = (logits + chance.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(3 * logits, classes) == pytest.approx(3, rel=0.03)


def test_an_epoch_holds_each_pair_once_beside_others_of_its_query():
    queries = np.repeat(np.arange(10), 16)
    steps = training_steps(queries, Hyperparameters(epochs=2, batch_size=8, group_size=4), seed=0)
    first, second = np.concatenate(steps).reshape(2, -1)
    assert sorted(first) == sorted(second) == list(range(160))
    assert list(first) != list(second)
    assert max(len(set(queries[rows])) for rows in steps) == 2


@pytest.mark.parametrize("rank_weight", [0, 1])
def test_a_step_in_small_passes_equals_the_step_in_one(encoder, rank_weight):
    settings = {"hyperparameters": {"rank_weight": rank_weight, "epochs": 1, "learning_rate": 1e-3}}
    (whole, at_once), (_, in_parts) = (
        fitted(encoder, batch_tokens=tokens, **settings) for tokens in (10_000, 100)
    )
    assert whole.history[0].train_loss > 0
    np.testing.assert_allclose(in_parts, at_once, atol=1e-3)


@pytest.mark.parametrize(("teacher", "alike"), [([], False), (["jev"], True)])
def test_dropout_is_off_for_a_student(encoder, tmp_path, teacher, alike):
    config = Path(shutil.copytree(encoder, tmp_path / "noisy"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"mlp_dropout": 0.5}))
    settings = {"teacher": teacher, "hyperparameters": {"epochs": 1}}
    plain, noisy = (fitted(base, **settings)[1] for base in (encoder, str(config.parent)))
    assert np.array_equal(plain, noisy) == alike


def test_early_stopping_ends_with_the_best_weights(encoder):
    fitting, logits = fitted(encoder, patience=2, hyperparameters={"epochs": 20})
    assert fitting.history[-3] == fitting.kept
    assert fitting.history[-1].epoch < 20
    np.testing.assert_array_equal(logits, fitting.logits)


@pytest.mark.parametrize("labels", [["LABEL_0"], "ICSE"])
def test_training_starts_from_the_order_that_the_base_gives(tmp_path, labels):
    base = save_base(tmp_path / "base", labels)
    learner, training, validation = prepared(base)
    learner.start(training)
    first = softmax(learner.predict(validation), axis=1) @ list(learner.gains.values())

    scorer = make_scorer("base", {"kind": "cross-encoder", "model": base})
    scorer.load()
    design, pairs = scorer.designs[0], validation.pairs
    values = scorer.score(list(map(Pair, pairs["query"], pairs["product_text"])), design).values
    own = design.expected_value(values) if design.options else values[:, 0]
    assert spearmanr(first, own).statistic > 0.999
