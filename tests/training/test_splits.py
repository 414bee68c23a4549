import pandas as pd
import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.core.queries import normalised
from esci_mlops.store import Store
from esci_mlops.training import load_recipe
from esci_mlops.training.splits import load_for_training
from esci_mlops.training.splitting import split
from esci_mlops.workflows._training_data import training_collection
from esci_mlops.workflows.plans import load_plan
from tests.support.training import first_stage, shop


def splits_of(data, seen=frozenset(), recipe="default", **options):
    recipe = load_recipe(recipe, {"data": data, **options})
    return split(load_for_training(recipe.data), recipe, seen)


def test_spellings_of_one_query_share_a_split_across_ids_and_locales():
    rows = pd.read_csv(shop())
    respelt = rows.assign(query=rows["query"].str.replace("query ", "ＱUERY-") + "!", locale="es")
    pd.concat([rows, respelt]).to_csv("shop.csv", index=False)
    queries = splits_of("shop.csv").queries
    assert queries.groupby(queries["query"].map(normalised))["split"].nunique().max() == 1
    assert queries["split"].value_counts().to_dict() == {"train": 56, "validation": 12, "test": 12}


def test_row_order_plays_no_part_and_the_seed_does():
    first = splits_of(shop()).seen
    pd.read_csv("shop.csv").sample(frac=1, random_state=0).to_csv("shop.csv", index=False)
    assert splits_of("shop.csv").seen == first != splits_of("shop.csv", seed=1).seen


def test_no_test_query_is_one_that_the_base_saw():
    earlier = splits_of(shop(), seed=1).seen
    later = splits_of(shop(queries=range(60)), earlier)
    assert earlier <= later.seen
    assert later["test"]["query"].nunique() == 9


def test_a_teacher_leaves_the_same_queries_alone_whichever_others_there_are():
    everyone = splits_of(shop(queries=range(400)), teacher="jev")
    reserved = set(everyone["test"]["query"])
    assert len(reserved) == pytest.approx(60, abs=15)
    # Even if they are nearly all that a later training has.
    numbers = [int(query.split()[1]) for query in sorted(reserved)]
    later = splits_of(shop(queries={*numbers, *range(400, 420)}), teacher="jev")
    assert len(reserved & set(later["test"]["query"])) > 0.8 * len(reserved)


def test_labels_too_few_to_split_are_all_kept_for_the_test():
    first_stage(shop())
    traffic = pd.read_csv("shop.csv")[["query"]].drop_duplicates().assign(searches=1)
    options = {"data": shop("few.csv", range(2)), "traffic": traffic, "traffic_queries": 40}
    recipe = load_recipe("cpu", options | {"teacher": "jev"})
    plan = load_plan(None, {"first_stage": "results.csv"})
    splits = split(training_collection(recipe, plan, Store(), send=True), recipe)
    assert (splits.labelled, splits.classes) == (False, {})
    assert splits["test"]["gain"].count() == 16
    assert len(splits.pairs) == 320


def test_a_files_own_test_split_is_not_trained_on():
    rows = pd.read_csv(shop())
    rows.assign(split=["train"] * 240 + ["test"] * 80).to_csv("shop.csv", index=False)
    assert set(splits_of("shop.csv").queries["query"]) == set(rows["query"][:240])
    assert len(splits_of("shop.csv", split="all").queries) == 40


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"queries": range(2)}, "has 2 queries, which leaves the train split none"),
        ({"labels": "EE"}, "none whose products differ in gain"),
        ({"labels": range(21), "looks": ["w1"] * 21}, "21 different labels.*Round them"),
    ],
)
def test_data_that_cannot_be_learnt_from_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        splits_of(shop(**settings))


def test_esci_gives_the_studys_training_pairs_but_none_of_a_tested_query(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    (tmp_path / "data").mkdir()
    shards = {}
    for number, name in enumerate(["test-00000", *(f"train-0000{n}" for n in range(4))]):
        ids = pd.Series(range(number * 1000, number * 1000 + 360))
        shards[name] = pd.DataFrame(
            {
                "example_id": ids,
                "query_id": ids // 6,
                "query": ("query " + (ids // 6).astype(str)).replace("query 170", "Query 0!"),
                "product_id": "B" + ids.astype(str),
                "product_locale": (ids // 6 % 4).map({0: "es", 1: "jp", 2: "us", 3: "us"}),
                "esci_label": (ids % 2).map({0: "Exact", 1: "Irrelevant"}),
                "small_version": (ids % 6 > 0).astype(int),
                **{f"product_{name}": "x" for name in ("title", "bullet_point", "brand", "color")},
            }
        )
        shards[name].to_parquet(tmp_path / f"data/{name}-of-00011-a.parquet")

    splits = splits_of("esci", recipe="paper", mirror=str(tmp_path), esci_pairs=200)
    first_two = pd.concat([shards["train-00000"], shards["train-00001"]])
    eligible = first_two.query("small_version == 1 and product_locale == 'us'")
    drawn = eligible.sample(200, random_state=20261010)
    kept = drawn.query("query_id != 170")
    assert set(splits["train"]["pair_id"]) == {f"esci-{n}" for n in kept["example_id"]}
    assert f"Left out {200 - len(kept)} training pairs" in splits.collection.describe()
    assert splits["test"]["query_id"].nunique() == 60
    assert set(splits["validation"]["query_id"].astype(int)) < set(shards["train-00002"].query_id)
