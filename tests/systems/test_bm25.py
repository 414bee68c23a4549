import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from esci_mlops.core.designs import NONE
from esci_mlops.systems import Pair, _bm25, make_scorer

phrases = st.lists(st.sampled_from(["red", "shoe", "hat", "c", "2"]), max_size=8)


def scores(pairs, **settings):
    scorer = make_scorer("bm25", {"kind": "bm25", **settings})
    return scorer.score([Pair(*pair) for pair in pairs], NONE).values[:, 0].tolist()


@given(st.lists(st.tuples(phrases, phrases), min_size=1, max_size=12))
def test_scores_follow_the_studys_formula(pairs):
    documents = [product for _, product in pairs]
    mean_length = np.mean([len(document) for document in documents])

    def weight(term, document):
        having = sum(term in other for other in documents)
        idf = math.log(1 + (len(documents) - having + 0.5) / (having + 0.5))
        count = document.count(term)
        return idf * count * 2.5 / (count + 1.5 * (0.25 + 0.75 * len(document) / mean_length))

    expected = [sum(weight(term, d) for term in set(query) & set(d)) for query, d in pairs]
    texts = [(" ".join(query).upper(), ", ".join(product)) for query, product in pairs]
    assert scores(texts) == pytest.approx(expected)


def test_counting_in_batches_changes_no_score(monkeypatch):
    pairs = [(f"red shoes {n % 3}", "red " * (n % 4) + f"shoe {n % 5}") for n in range(40)]
    expected = scores(pairs, tokens="language", language="en")
    monkeypatch.setattr(_bm25, "_BATCH", 7)
    assert scores(pairs, tokens="language", language="en") == expected


def test_a_common_term_never_scores_below_zero():
    first, second = scores([("red", "red shoe"), ("red", "blue hat")])
    assert first > second == 0


@pytest.mark.parametrize(
    ("query", "match", "other"),
    [("水筒", "ステンレス水筒500ml", "革の財布"), ("물병", "스테인리스물병", "가죽지갑")],
)
def test_unsegmented_text_matches_only_with_bigrams(query, match, other):
    pairs = [(query, match), (query, other)]
    assert scores(pairs)[0] > scores(pairs)[1]
    assert scores(pairs, tokens="words") == [0, 0]


def test_no_words_is_a_finite_tie():
    assert scores([("!!!", "red shoe"), ("!!!", "")], b=1) == [0, 0]


@pytest.mark.parametrize(
    ("query", "match", "other"),
    [
        ("पानी", "पानी की बोतल", "पेन"),
        ("cafe", "Café molido", "Taza roja"),
        ("istanbul", "İSTANBUL kupa", "Mavi kupa"),
        ("nike", "✔️Nike™ Air", "Puma"),
        ("ขวด", "ขวดน้ำ", "เสื้อ"),
    ],
)
def test_marks_and_accents_do_not_hide_a_match(query, match, other):
    first, second = scores([(query, match), (query, other)])
    assert first > second == 0


def test_japanese_and_the_studys_words_are_not_folded():
    pairs = [("usb cafe", "ＵＳＢ Café 水筒"), ("usb cafe", "財布")]
    assert scores(pairs, language="jp") == scores(pairs, tokens="words") == [0, 0]


def test_stems_follow_the_locale_unless_a_language_is_given():
    pairs = [Pair("camisetas", "Camiseta roja"), Pair("camisetas", "Taza")]

    def first(locale, **settings):
        scorer = make_scorer("bm25", {"kind": "bm25", "tokens": "language", **settings})
        return scorer.in_locale(locale).score(pairs, NONE).values[0, 0]

    assert first("es") == first("zh", language="es") > first("zh") == 0
