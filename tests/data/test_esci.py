import pandas as pd
import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.data import DataSpec, load_collection

QUERIES = {"us": 8956, "es": 250, "jp": 250}


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    """Shards in the hub mirror's layout, with repeated rows and rows of the large version."""
    ids = [
        (locale, n * 7 + 100_000 * i)
        for i, locale in enumerate(QUERIES)
        for n in range(QUERIES[locale])
    ]
    rows = pd.DataFrame(ids * 3, columns=["product_locale", "query_id"])
    part = rows.index // len(ids)
    rows = rows.assign(
        example_id=rows.index,
        query="query " + rows["query_id"].astype(str),
        product_id="B" + part.astype(str),
        esci_label=part.map({0: "Exact", 1: "Complement", 2: "Substitute"}),
        small_version=(part < 2).astype(int),
        product_title="Desk",
        product_description="Not needed",
        product_bullet_point="one\ntwo",
        product_brand="None",
        product_color=pd.array([None] * len(rows), "str"),
    ).sample(frac=1, random_state=0)
    folder = tmp_path_factory.mktemp("mirror") / "data"
    folder.mkdir()
    rows[:9000].to_parquet(folder / "test-00000-of-00002-a.parquet", index=False)
    repeats = rows[:3000].assign(product_title="A later copy")
    pd.concat([rows[9000:], repeats]).to_parquet(
        folder / "test-00001-of-00002-b.parquet", index=False
    )
    (folder / "train-00000-of-00001-c.parquet").write_text("Reading this shard would fail.")
    return str(folder.parent)


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path_factory.getbasetemp() / "hf")


def sizes(judgements):
    return judgements.judged.groupby("locale")["query_id"].nunique().to_dict()


def test_the_default_is_the_studys_sample(mirror):
    sample = load_collection(DataSpec(data="esci", mirror=mirror))
    assert sizes(sample) == {"us": 1000, "es": 200, "jp": 200}
    positions = sorted(sample.judgements.by_locale["us"]["query_id"].astype(int).unique() // 7)
    assert positions[:6] == [0, 2, 22, 51, 62, 64]
    assert len(sample.judged) == 2 * 1400
    assert set(sample.judged["product_text"]) == {"Desk Features: one | two"}
    assert sample.judgements.by_locale["us"].loc[0, "pair_id"] == "esci-0"


@pytest.mark.parametrize(
    ("queries", "expected"),
    [("all", QUERIES), ("30", dict.fromkeys(QUERIES, 30)), ("us=5,jp=999", {"us": 5, "jp": 250})],
)
def test_any_other_size(mirror, queries, expected):
    assert sizes(load_collection(DataSpec(data="esci", mirror=mirror, queries=queries))) == expected


def test_a_mirror_without_shards_says_what_it_should_hold(tmp_path):
    with pytest.raises(UserError, match=r"data/test-\*\.parquet"):
        load_collection(DataSpec(data="esci", mirror=str(tmp_path)))
