"""The stored form of a collection. It lies with its launch, so the store alone is enough to
compare."""

import json
from dataclasses import replace
from typing import Any

import pandas as pd

from esci_mlops.core.candidates import Candidates
from esci_mlops.core.collection import Collection
from esci_mlops.core.judgements import Thresholds
from esci_mlops.core.pairs import (
    FIELD_PREFIX,
    PAIR_KEY,
    QUERY_COLUMNS,
    QUERY_KEY,
    looked_up,
    rows_in,
)
from esci_mlops.core.text import FINISHED_TEXT, TextTemplate
from esci_mlops.core.traffic import Traffic
from esci_mlops.store._run import OpenRun
from esci_mlops.store._store import Store


def log_collection(launch: OpenRun, collection: Collection, with_fields: bool = False) -> None:
    """`with_fields` keeps the products' fields too, for versions that will read them later."""
    judgements, retrieved, traffic = collection.judgements, collection.retrieved, collection.traffic
    about: dict[str, Any] = {
        **{
            name: getattr(collection, name)
            for name in ("name", "source", "notes", "account", "not_slices")
        },
        **{name: getattr(judgements, name) for name in ("gains", "gain_rule", "thresholds")},
        "template": _as_json(collection.pool.template),
    }
    tables = {"judged": _with_slices(collection)}
    if retrieved:
        template = _as_json(retrieved.template)
        about["results"] = {
            "first_stage": retrieved.first_stage,
            "depth": retrieved.depth,
            "origin": retrieved.origin,
            "template": template,
        }
        tables |= {"results": retrieved.table, "queries": retrieved.queries}
    if traffic:
        about["traffic"], tables["traffic"] = traffic.name, traffic.table
    with launch.artifacts() as folder:
        for name, table in tables.items():
            kept = [c for c in table.columns if with_fields or not c.startswith(FIELD_PREFIX)]
            table[kept].to_parquet(folder / f"{name}.parquet", index=False, compression="zstd")
    launch.log_json("judged.json", about)


def stored_collection(store: Store, launch_id: str) -> Collection:
    def table(name: str) -> pd.DataFrame:
        with store.download(launch_id, f"{name}.parquet") as path:
            return pd.read_parquet(path)

    with store.download(launch_id, "judged.json") as path:
        about = json.loads(path.read_bytes())
    collection = Collection.of_judged(
        table("judged"),
        _template(about),
        name=about["name"],
        source=about["source"],
        notes=tuple(about["notes"]),
        account=tuple(about["account"]),
        not_slices=about["not_slices"],
        traffic=Traffic(table("traffic"), about["traffic"]) if "traffic" in about else None,
    )
    judgements = replace(
        collection.judgements,
        gains=about["gains"],
        gain_rule=about.get("gain_rule", _rule_of(about["gains"])),
        thresholds=Thresholds(*about["thresholds"]),
    )
    retrieved = None
    if results := about.get("results"):
        stage = results["first_stage"], results["depth"], results["origin"]
        retrieved = Candidates(table("queries"), table("results"), _template(results), *stage)
    return replace(collection, judgements=judgements, retrieved=retrieved)


def _with_slices(collection: Collection) -> pd.DataFrame:
    judged, pool = collection.judged, collection.pool
    if len(slices := pool.queries.columns.drop(QUERY_COLUMNS)):
        rows = rows_in(pool.queries, judged, QUERY_KEY)
        judged = judged.assign(**{name: looked_up(pool.queries[name], rows) for name in slices})
    if len(judged) > len(pool.table):
        judged = judged.assign(in_pool=rows_in(pool.table, judged, PAIR_KEY) >= 0)
    return judged


def _as_json(template: TextTemplate) -> dict[str, Any]:
    return {"fields": list(template.fields.items()), "required": template.required}


def _template(about: dict[str, Any]) -> TextTemplate:
    """Format 1 kept only the finished text."""
    stored = about.get("template", {"fields": [(FINISHED_TEXT, "")], "required": False})
    return TextTemplate(dict(stored["fields"]), stored["required"])


def _rule_of(gains: dict[str, float]) -> str | None:
    """Format 1 kept only the gains, which show the rule that gave them."""
    ratings = pd.to_numeric(pd.Series(list(gains)), errors="coerce")
    rules = {"linear": ratings, "exponential": 2 ** ratings.clip(upper=1000).astype(float) - 1}
    return next(
        (name for name, worth in rules.items() if worth.tolist() == list(gains.values())), None
    )
