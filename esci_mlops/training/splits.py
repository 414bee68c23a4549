"""Training, validation and test queries, which share no query text."""

import hashlib
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import PAIR_KEY, rows_in
from esci_mlops.core.queries import query_hashes
from esci_mlops.core.wording import counted
from esci_mlops.data import (
    BUILT_IN,
    DataSpec,
    NoSuchSplitError,
    esci_training_pairs,
    esci_validation_pairs,
    load_collection,
)
from esci_mlops.training.recipe import Recipe

PARTS = ("train", "validation", "test")
_MOST_VALIDATION_QUERIES = 1000  # They are scored at every evaluation of every trial.
_MOST_CLASSES = 20


@dataclass(frozen=True)
class Splits:
    """Judged pairs, and for each of them `train`, `validation` or `test`."""

    collection: Collection
    pairs: pd.DataFrame
    parts: pd.Series

    def __getitem__(self, part: str) -> pd.DataFrame:
        return self.pairs[self.parts == part].reset_index(drop=True)

    @property
    def held_out(self) -> Collection:
        name = f"{self.collection.name} (test queries)"
        return replace(self.collection.of_queries(self["test"]), name=name)

    @property
    def seen(self) -> set[str]:
        return set(query_hashes(self.pairs.loc[self.parts != "test", "query"]))

    def describe(self) -> str:
        queries, pairs = self.queries["split"].value_counts(), self.parts.value_counts()
        sizes = (f"{part} {queries[part]:,} ({counted(pairs[part], 'pair')})" for part in PARTS)
        return f"Queries: {', '.join(sizes)}"

    @property
    def queries(self) -> pd.DataFrame:
        table = self.pairs.assign(split=self.parts)
        return table[["locale", "query_id", "query", "split"]].drop_duplicates()


def load_for_training(spec: DataSpec, text_needed: bool = True) -> Collection:
    """Data that has a `train` split of its own is read there, so that its `test` stays unseen."""
    if spec.split is None and not set(spec.data) & set(BUILT_IN):
        with suppress(NoSuchSplitError):
            return load_collection(spec.model_copy(update={"split": "train"}), text_needed)
    return load_collection(spec, text_needed)


def split(collection: Collection, recipe: Recipe, seen_before: Set[str] = frozenset()) -> Splits:
    """No test query is among those `seen_before`."""
    if (classes := len(collection.judgements.gains)) > _MOST_CLASSES:
        raise UserError(
            f"{collection.name} has {classes:,} different labels, and each would be "
            f"a class. Round them to at most {_MOST_CLASSES} grades, or, if they are judges' "
            "means, use `merge=majority`."
        )
    splitter = _as_in_the_study if recipe.data.data == ("esci",) else _by_query
    return _usable(splitter(collection, recipe, seen_before), recipe)


def _by_query(collection: Collection, recipe: Recipe, seen_before: Set[str]) -> Splits:
    """The locales keep their shares. A label without a product in the pool is only measured."""
    pairs = collection.judged
    pairs = pairs[rows_in(collection.pool.table, pairs, PAIR_KEY) >= 0].reset_index(drop=True)
    hashes = query_hashes(pairs["query"])
    order = _in_drawing_order(pairs.assign(hash=hashes), recipe.seed)
    unseen = [query for query in order if query not in seen_before]
    if order and not unseen:
        raise UserError(
            f"{recipe.base} has seen every query of {collection.name}, so none is left to test "
            "on. Add newly judged queries, or start from another base."
        )
    test = unseen[: max(1, round(recipe.test_share * len(order)))]
    parts = dict.fromkeys(test, "test")
    size = min(max(1, round(recipe.validation_share * len(order))), _MOST_VALIDATION_QUERIES)
    parts |= dict.fromkeys([query for query in order if query not in parts][:size], "validation")
    return Splits(collection, pairs, hashes.map(lambda query: parts.get(query, "train")))


def _as_in_the_study(test: Collection, recipe: Recipe, seen_before: Set[str]) -> Splits:
    """ESCI's own splits. They are by id, so a text that is in two stays only in the first below."""
    tables = {
        "test": test.judged[~query_hashes(test.judged["query"]).isin(seen_before)],
        "train": esci_training_pairs(recipe.data, recipe.esci_pairs).judged,
        "validation": esci_validation_pairs(recipe.data).judged,
    }
    pairs = pd.concat(
        [table.assign(part=part) for part, table in tables.items()], ignore_index=True
    )
    first_part = pairs["part"].groupby(query_hashes(pairs["query"])).transform("first")
    notes = test.notes
    if dropped := int(((pairs["part"] == "train") & (first_part == "test")).sum()):
        notes += (f"Left out {counted(dropped, 'training pair')} whose query is also tested.",)
    pairs = pairs[pairs["part"] == first_part]
    pairs = pairs.sort_values(["locale", "query_id", "pair_id"], ignore_index=True)
    parts = pairs.pop("part")
    return Splits(replace(test.with_pool(pairs), notes=notes), pairs, parts)


def _usable(splits: Splits, recipe: Recipe) -> Splits:
    queries = counted(len(splits.queries), "query", "queries")
    for part in PARTS:
        if not (splits[part].groupby(["locale", "query_id"])["gain"].nunique() > 1).any():
            raise UserError(
                f"{splits.collection.name} has {queries}, which leaves the {part} split none whose "
                "products differ in gain. Judge more queries, each with better and worse products."
            )
        if not (splits[part]["is_exact"].any() or recipe.measure[0].kind.endswith("dcg")):
            raise UserError(
                f"The {part} split has no Exact product, so {recipe.measure[0]} says "
                "nothing there. "
                "Lower `exact_from=`, or choose another `measure=`."
            )
    return splits


def _in_drawing_order(pairs: pd.DataFrame, seed: int) -> list[str]:
    """The queries that nDCG counts. They are drawn by hash, so that most keep their split when
    more are judged, and one version's test queries stay unseen by the next."""
    queries = pairs[pairs["gain"] > 0].drop_duplicates("hash")
    lot = queries["hash"].map(lambda query: hashlib.sha256(f"{seed}{query}".encode()).hexdigest())
    by_locale = queries.assign(lot=lot).sort_values("lot").groupby("locale")["hash"]
    place = (by_locale.cumcount() + 0.5) / by_locale.transform("size")
    return list(queries.loc[place.sort_values(kind="stable").index, "hash"])
