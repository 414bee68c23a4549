"""Dealing queries out to training, validation and test, once or in folds."""

import hashlib
import math
from collections.abc import Set
from dataclasses import replace

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import PAIR_KEY, in_order, rows_in
from esci_mlops.core.queries import query_hashes
from esci_mlops.core.wording import counted
from esci_mlops.data import (
    esci_training_pairs,
    esci_validation_pairs,
)
from esci_mlops.training.recipe import Recipe
from esci_mlops.training.splits import PARTS, Splits

_MOST_VALIDATION_QUERIES = 1000  # They are scored at every evaluation of every trial.
_MOST_CLASSES = 20


class _TooFewLabelsError(UserError):
    """A teacher can make up for it."""


def split(collection: Collection, recipe: Recipe, seen_before: Set[str] = frozenset()) -> Splits:
    """No test query is among those `seen_before`."""
    _require_few_classes(collection)
    if recipe.data.data == ("esci",):
        return _usable(_as_in_the_study(collection, recipe, seen_before), recipe)
    pairs = _learnable(collection, recipe)
    test = _first_unseen(_measurable(pairs), recipe, seen_before)
    try:
        return _usable(_around(test, collection, pairs, recipe, seen_before), recipe)
    except _TooFewLabelsError:
        if not recipe.teacher:
            raise
    test = _first_unseen(pairs, recipe, seen_before)
    test |= set(query_hashes(pairs.loc[pairs["measured"], "query"])) - set(seen_before)
    splits = _around(test, collection, pairs, recipe, seen_before, labelled=False)
    if splits.parts.nunique() < len(PARTS):
        raise UserError(
            f"{collection.name} has {counted(len(splits.queries), 'query', 'queries')}, too few to "
            "teach, validate and test on. Give `traffic=` with more, and `first_stage=` their "
            "results."
        )
    return splits


def split_in_folds(
    collection: Collection, recipe: Recipe, seen_before: Set[str] = frozenset()
) -> tuple[Splits, list[Splits]]:
    """The splits of the last training, which tests on no judged query, and those of each fold.

    A fold's validation queries are among the others, so no choice sees the fold it is tested on.
    """
    if recipe.data.data == ("esci",):
        raise UserError("ESCI has a test split of its own. Leave out `folds=`.")
    _require_few_classes(collection)
    pairs, folds = _learnable(collection, recipe), recipe.folds or 0
    order = _unseen(_in_drawing_order(_measurable(pairs), recipe.seed), recipe, seen_before)
    if len(order) < folds:
        raise UserError(
            f"{folds} folds need as many queries with a relevant product, and {collection.name} "
            f"has {len(order)} to test on. Lower `folds=` or leave it out, or judge more."
        )

    def around(test: list[str]) -> Splits:
        return _around(set(test), collection, pairs, recipe, seen_before)

    return around([]), [_usable(around(order[fold::folds]), recipe) for fold in range(folds)]


def _learnable(collection: Collection, recipe: Recipe) -> pd.DataFrame:
    """A label without a product in the pool is only measured."""
    pairs, results = collection.judged, collection.retrieved
    pairs = pairs[rows_in(collection.pool.table, pairs, PAIR_KEY) >= 0].reset_index(drop=True)
    whole = collection.without_sampled_labels().judgements.table
    pairs["measured"] = rows_in(whole, pairs, PAIR_KEY) >= 0
    if not (recipe.teacher and results):
        return pairs
    top = results.table[results.table["place"] <= results.depth]
    unjudged = top[(rows_in(pairs, top, PAIR_KEY) < 0) & (top["product_text"] != "")]
    unjudged = unjudged.assign(
        label="", gain=math.nan, is_exact=False, is_irrelevant=False, measured=False
    )
    both = [one.filter([*unjudged.columns.drop("place")]) for one in (pairs, unjudged) if len(one)]
    return in_order(pd.concat(both or [pairs]))


def _measurable(pairs: pd.DataFrame) -> pd.DataFrame:
    """Those that make their query count in nDCG."""
    return pairs[pairs["measured"] & (pairs["gain"] > 0)]


def _first_unseen(pairs: pd.DataFrame, recipe: Recipe, seen_before: Set[str]) -> set[str]:
    order = _in_drawing_order(pairs, recipe.seed)
    return set(_unseen(order, recipe, seen_before)[: max(1, round(recipe.test_share * len(order)))])


def _unseen(order: list[str], recipe: Recipe, seen_before: Set[str]) -> list[str]:
    unseen = [query for query in order if query not in seen_before]
    if order and not unseen:
        who = f"{recipe.base} or the teacher" if recipe.teacher else recipe.base
        raise UserError(
            f"{who} has seen every query of the data, so none is left to test on. Add newly "
            "judged queries, or start from another base."
        )
    return unseen


def _around(
    test: set[str],
    collection: Collection,
    pairs: pd.DataFrame,
    recipe: Recipe,
    seen_before: Set[str],
    labelled: bool = True,
) -> Splits:
    """The splits with these test queries. A teacher could use up the whole traffic, so then
    every query with a low lot is reserved too, unless folds measure it."""
    hashes = query_hashes(pairs["query"])
    parts = dict.fromkeys(test, "test")
    if recipe.teacher:
        exempt = {*seen_before, *(hashes[pairs["measured"]] if recipe.folds else ())}
        low = (query for query in set(hashes) if _lot(query, recipe.seed) < recipe.test_share)
        parts |= {query: "test" for query in low if query not in exempt}
    order = _in_drawing_order(_measurable(pairs) if labelled else pairs, recipe.seed)
    size = min(max(1, round(recipe.validation_share * len(order))), _MOST_VALIDATION_QUERIES)
    parts |= dict.fromkeys([query for query in order if query not in parts][:size], "validation")
    return Splits(collection, pairs, hashes.map(lambda query: parts.get(query, "train")), labelled)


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
    return Splits(replace(test.with_pool(pairs), notes=notes), pairs.assign(measured=True), parts)


def _require_few_classes(collection: Collection) -> None:
    if (classes := len(collection.judgements.gains)) > _MOST_CLASSES:
        raise UserError(
            f"{collection.name} has {classes:,} different labels, and each would be "
            f"a class. Round them to at most {_MOST_CLASSES} grades, or, if they are judges' "
            "means, use `merge=majority`."
        )


def _usable(splits: Splits, recipe: Recipe) -> Splits:
    queries = counted(len(splits.queries), "query", "queries")
    for part in PARTS:
        pairs = splits[part] if part == "train" else splits[part].query("measured")
        if not (pairs.groupby(["locale", "query_id"])["gain"].nunique() > 1).any():
            raise _TooFewLabelsError(
                f"{splits.collection.name} has {queries}, which leaves the {part} split none whose "
                "products differ in gain. Judge more queries, each with better and worse products, "
                "or give a `teacher=`."
            )
        if not (pairs["is_exact"].any() or recipe.measure[0].kind.endswith("dcg")):
            raise UserError(
                f"The {part} split has no Exact product, so {recipe.measure[0]} says "
                "nothing there. Lower `exact_from=`, or choose another `measure=`."
            )
    return splits


def _lot(query_hash: str, seed: int) -> float:
    """From 0 to 1, and the same whatever other queries there are."""
    return int(hashlib.sha256(f"{seed}{query_hash}".encode()).hexdigest(), 16) / 2**256


def _in_drawing_order(pairs: pd.DataFrame, seed: int) -> list[str]:
    """The hashes of their queries, with the locales mixed in their shares. They are drawn by lot,
    so that most keep their split when more are judged, and one version's test queries stay unseen
    by the next."""
    queries = pairs.assign(hash=query_hashes(pairs["query"])).drop_duplicates("hash")
    lot = [_lot(query, seed) for query in queries["hash"]]
    by_locale = queries.assign(lot=lot).sort_values("lot").groupby("locale")["hash"]
    place = (by_locale.cumcount() + 0.5) / by_locale.transform("size")
    return list(queries.loc[place.sort_values(kind="stable").index, "hash"])
