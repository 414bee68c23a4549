import pytest

import esci_mlops
from esci_mlops.core.errors import UserError
from esci_mlops.data import DataSpec, graded
from tests.support.tables import HEADER, fingerprints, load, read, write


def labelled(labels, **settings):
    return read(
        HEADER + "".join(f"q,P{n},{x},x\n" for n, x in enumerate(labels.split())), **settings
    )


def ends(judgements):
    rows = judgements.judged.itertuples()
    return "".join("E" * row.is_exact + "I" * row.is_irrelevant or "-" for row in rows)


@pytest.mark.parametrize(
    ("labels", "settings", "expected"),
    [
        ("3 2 1 0", {}, "E--I"),
        ("3 2.67 2.5 2.33 0.5 0.33 0", {}, "EEE--II"),
        ("3 2.67 2.5 2.33 0.5 0.33 0", {"gains": "exponential"}, "EEE--II"),
        ("2.67 2.5 2 0.33", {}, "EE-I"),
        ("5 4 2 1", {}, "E--I"),
        ("100 10 1 0", {}, "E--I"),
        ("1 0.1 0.01 0", {}, "E--I"),
        ("1 0.9 0.7 0.3 0.1 0", {}, "EE--II"),
        ("1 1", {}, "EE"),
        ("3 2 1 0", {"exact_from": "2", "irrelevant_up_to": "1"}, "EEII"),
        ("3 1", {"irrelevant_up_to": "0"}, "E-"),
        ("E S C I", {"irrelevant_up_to": "C"}, "E-II"),
        ("Good Fair Bad", {"gains": "Good=2,Fair=1,Bad=0"}, "E-I"),
        ("Good Fair Bad", {"gains": "Good=2,Fair=1,Bad=0", "exact_from": "FAIR"}, "EEI"),
    ],
)
def test_what_stands_for_exact_and_for_irrelevant(labels, settings, expected):
    judgements = labelled(labels, **settings)
    assert ends(judgements) == expected
    assert fingerprints(graded(judgements, DataSpec())) == fingerprints(judgements)


@pytest.mark.parametrize("clicks", [[4.2, 3.9, 4.4], [0.61, 0.58, 0.63], [12, 12, 12]])
def test_one_outlier_does_not_move_what_counts_as_relevant(clicks):
    def relevant(*bests):
        rows = (f"q{n},A,{b},x\nq{n},B,{b / 3:.3f},x\nq{n},C,0,x\n" for n, b in enumerate(bests))
        return ends(read(HEADER + "".join(rows)))[:9]

    assert relevant(*clicks) == relevant(*clicks, 37.7) == relevant(*clicks, 950) == "E-I" * 3


def test_the_top_grade_stays_exact_however_few_queries_have_it():
    assert ends(read(HEADER + "a,P,3,x\nb,P,2,x\nc,P,1.67,x\nc,Q,0,x\n")) == "E--I"


@pytest.mark.parametrize(
    ("labels", "gains", "advice", "expected"),
    [
        ("3 2 1", None, "3=2,2=1,1=0", [2, 1, 0]),
        ("100 10 0", "exponential", "linear", [100, 10, 0]),
    ],
)
def test_an_odd_scale_gets_a_note_whose_advice_ends_it(labels, gains, advice, expected):
    (note,) = labelled(labels, gains=gains).notes
    assert f"`gains={advice}`" in note
    advised = labelled(labels, gains=advice)
    assert (advised.judged["gain"].tolist(), advised.notes) == (expected, ())


def test_positives_alone_are_refused_only_where_the_pool_would_be_ranked():
    data = write("query,sku,label\noak desk,P1,1\noak desk,P2,1\nrug,P3,2\n")
    files = {"data": data, "catalog": write("id,name\nP1,Desk\nP2,Table\nP3,Rug\nP4,Oak", "c.csv")}
    with pytest.raises(UserError, match="`first_stage=bm25`"):
        esci_mlops.score(**files, systems="bm25", dry_run=True)
    runs = esci_mlops.score(**files, systems="bm25", dry_run=True, first_stage="bm25")
    assert runs.estimates["pairs"].tolist() == [3]


def test_thresholds_that_make_no_sense():
    with pytest.raises(UserError, match="must be below"):
        labelled("3 0", exact_from="1", irrelevant_up_to="2")
    with pytest.raises(UserError, match="exact_from='Good'` is not a label"):
        labelled("3 0", exact_from="Good")


def test_class_measures_appear_only_for_classes_that_the_data_has():
    from tests.support.tables import classification_metrics, predicted

    pairs = labelled("3 0").judged
    four_way = predicted(pairs, p_exact=0.7, p_substitute=0.1, p_complement=0.1, p_irrelevant=0.1)
    assert classification_metrics(pairs, four_way) == {}
    assert classification_metrics(pairs, predicted(pairs, p_yes=0.7, p_no=0.3))["accuracy"] == 0.5


BOOK = "query,docid,a@example.com,B,C,D\nq,P1,3,2,2,0\nq,P2,1,2,,\nq,P3,,,,\nq,P4,,,0,\n"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (None, [1.75, 1.5, 0]),
        ("majority", [2, 1, 0]),
        ("lowest", [0, 1, 0]),
        ("highest", [3, 2, 0]),
        ("quepid", [2, 2, 0]),
    ],
)
def test_the_judges_of_a_book_merge_by_a_stated_rule(rule, expected):
    catalog = write("id,title\nP1,a\nP2,b\nP4,c\n", "catalog.csv")
    judgements = read(BOOK, merge=rule, catalog=catalog)
    assert judgements.judged["gain"].tolist() == expected
    said = judgements.describe()
    assert "2 pairs had differing labels: took the " in said
    assert (rule or "mean") in said.lower()
    assert "Skipped 1 row without a label" in said
    assert "@" not in said + judgements.judged.to_csv()


def test_named_labels_merge_by_majority_in_rows_or_in_columns():
    rows = "query,sku,title,label,judge\nq,1,x,E,a\nq,1,x,S,b\nq,1,x,E,c\nq,2,x,E,a\nq,2,x,I,b\n"
    columns = write("query,sku,title,A,B,C\nq,1,x,E,S,E\nq,2,x,E,I,\n", "wide.csv")
    assert read(rows).judged["label"].tolist() == ["exact", "irrelevant"]
    assert fingerprints(load(columns, judges="a,b,c")) == fingerprints(read(rows))
    with pytest.raises(UserError, match="merge=mean` needs numbers"):
        read(rows, merge="mean")
    with pytest.raises(UserError, match="judges="):
        load(columns)
