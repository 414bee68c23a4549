import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, recall_score

from esci_mlops.core.designs import FOUR_WAY, ORDINAL, YES_NO
from esci_mlops.core.predictions import predictions_table
from esci_mlops.metrics import expected_calibration_error
from tests.support.tables import (
    classification_metrics,
    judged,
    predicted,
)


def measured(pairs, probabilities, design=FOUR_WAY):
    return classification_metrics(pairs, predictions_table(pairs, np.array(probabilities), design))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    st.text("ESCI", min_size=1, max_size=80), st.sampled_from([FOUR_WAY, ORDINAL]), st.integers(0)
)
def test_class_measures_agree_with_scikit_learn(labels, design, seed):
    pairs = judged(q=labels)
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(4), len(pairs))
    truth, guess = pairs["label"].tolist(), np.array(design.keys)[probabilities.argmax(axis=1)]
    expected = {
        f"recall_{label}": recall_score(truth, guess, labels=[label], average="macro")
        for label in set(truth)
    }
    expected["accuracy"] = accuracy_score(truth, guess)
    expected["macro_f1"] = f1_score(truth, guess, average="macro")
    ours = measured(pairs, probabilities, design)
    assert 0 <= ours.pop("ece") <= 1
    assert ours == pytest.approx(expected)


@given(st.integers(1, 10), st.integers(0))
def test_calibration_error_agrees_with_scikit_learns_quantile_bins(per_bin, seed):
    from sklearn.calibration import calibration_curve

    generator = np.random.default_rng(seed)
    confidence, correct = generator.random(15 * per_bin), generator.random(15 * per_bin) < 0.6
    accuracy, mean = calibration_curve(correct, confidence, n_bins=15, strategy="quantile")
    expected = np.abs(accuracy - mean).mean()
    assert expected_calibration_error(confidence, correct) == pytest.approx(expected)


def test_bins_of_equal_confidence_follow_the_pair_id():
    pairs = judged(q="EI" * 15).sample(frac=1, random_state=0)
    assert measured(pairs, [[0.5, 0.2, 0.2, 0.1]] * 30)["ece"] == 0


def test_a_tie_between_labels_goes_to_the_more_relevant_in_any_design():
    assert measured(judged(q="S"), [[0.4, 0.1, 0.4, 0.1]], ORDINAL)["accuracy"] == 1


def test_yes_no_is_exact_against_the_rest():
    metrics = measured(judged(q="EESI"), [[0.9, 0.1], [0.2, 0.8], [0.4, 0.6], [0, 1]], YES_NO)
    assert (metrics["accuracy"], metrics["recall_exact"]) == (0.75, 0.5)


def test_there_are_no_class_measures_for_bare_scores_or_other_labels():
    pairs = judged(q="ES")
    assert classification_metrics(pairs, predicted(pairs)) == {}
    assert measured(pairs.assign(label=["3", "1"]), [[1, 0, 0, 0]] * 2) == {}
