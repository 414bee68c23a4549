import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from esci_mlops.core.designs import FOUR_WAY, YES_NO
from esci_mlops.core.predictions import predictions_table
from esci_mlops.metrics import (
    classified,
    confusion_matrix,
    design_agreement,
    label_changes,
    mistake_metrics,
)
from tests.support.tables import judged

PAIRS = judged(a="EEESCI", b="EESSII", c="EEEE", d="SCI")


def answers(seed, design=FOUR_WAY):
    shares = np.random.default_rng(seed).dirichlet(np.ones(len(design.keys)), len(PAIRS))
    return predictions_table(PAIRS, shares.round(1), design, rounded=True)


@given(st.integers(0, 1000))
def test_mistakes_agree_with_counting_them_one_by_one(seed):
    pairs = classified(PAIRS, answers(seed).sample(frac=1, random_state=seed))
    matrix = metrics.confusion_matrix(pairs["truth"], pairs["predicted"], labels=FOUR_WAY.keys)
    assert confusion_matrix(pairs).to_numpy().tolist() == matrix.tolist()

    rows = list(pairs.itertuples())
    outranks = [
        missed.score > other.score
        for missed in rows
        for other in rows
        if (missed.truth, missed.predicted) == ("exact", "substitute")
        and other.query_id == missed.query_id
        and other.truth in ("complement", "irrelevant")
    ]
    found = mistake_metrics(pairs)
    expected = np.mean(outranks) if outranks else np.nan
    assert found["still_outranks"] == pytest.approx(expected, nan_ok=True)
    assert found["missed_as_substitute"] == matrix[0, 1] / matrix[0, 1:].sum()
    errors = matrix.sum() - matrix.trace()
    assert found["exact_substitute_share_of_errors"] == (matrix[0, 1] + matrix[1, 0]) / errors


def test_labels_are_matched_by_name_and_pair_whatever_their_order():
    backwards = FOUR_WAY.reordered(FOUR_WAY.keys[::-1])
    main = predictions_table(PAIRS[:3], np.array([[0.7, 0.3, 0, 0]] * 3), FOUR_WAY)
    other = predictions_table(
        PAIRS.iloc[[2, 0]], np.array([[0, 0, 0.3, 0.7], [0, 0, 0.6, 0.4]]), backwards
    )
    expected = {"pairs": 2, "changed": 0.5, "total_variation": 0.15}
    assert label_changes(main, other) == pytest.approx(expected)


def test_design_agreement_is_scipys_spearman():
    four_way, yes_no = answers(0), answers(1, YES_NO)
    expected = stats.spearmanr(four_way["p_exact"], yes_no["p_yes"]).statistic
    assert design_agreement(four_way, yes_no[::-1])["spearman"] == pytest.approx(expected)
