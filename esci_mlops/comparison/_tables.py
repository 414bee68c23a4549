"""The rows of the paper's tables. Shares run from 0 to 1, and nothing is rounded."""

from collections.abc import Iterator, Sequence

import pandas as pd

from esci_mlops.comparison._contest import Contest, Row
from esci_mlops.comparison._recommendation import Recommendation
from esci_mlops.comparison._results import Result
from esci_mlops.core.designs import FOUR_WAY, YES_NO
from esci_mlops.core.runs import MAIN
from esci_mlops.data import Judgements
from esci_mlops.metrics import (
    confusion_matrix,
    design_agreement,
    label_changes,
    label_metrics,
    mistake_metrics,
)

_MOST_LABELS = 8  # Averaged ratings have too many values for a column each.


def data(contest: Contest, judgements: Judgements) -> Row:
    pairs, queries = contest.pairs, contest.results[0].queries
    if len(judgements.gains) <= _MOST_LABELS:
        shares = {label: (pairs["label"] == label).mean() for label in judgements.gains}
    else:
        shares = {name: pairs[f"is_{name}"].mean() for name in ("exact", "irrelevant")}
    return {
        "locale": contest.locale,
        "queries": len(queries),
        "pairs": len(pairs),
        **{f"candidates_{how}": queries["pairs"].agg(how) for how in ("mean", "min", "max")},
        **{f"share_{label}": share for label, share in shares.items()},
        "hard_queries": queries["hard"].sum(),
        "queries_without_gain": len(queries) - len(contest.queries),
        "data_sha256": judgements.data_sha256[contest.locale],
    }


def ranking(contest: Contest) -> Iterator[Row]:
    for result, (low, high) in contest.intervals.items():
        row: Row = {**result.key, "ndcg_at_10": result.ndcg, "ci_low": low, "ci_high": high}
        for name in ("ndcg_at_10_hard", "mrr", "ndcg_at_10_tie_averaged"):
            row[name] = result.metrics[name]
        for reference in contest.references:
            for subset, suffix in (("all", ""), ("hard", "_hard")):
                if test := contest.against(result, reference, subset):
                    for name in ("diff", "ci_low", "ci_high", "p_holm", "significant"):
                        row[f"{name}{suffix} vs {reference.name}"] = test[name]
        yield row | {"caveats": "; ".join(result.caveats)}


def classification(result: Result, labelled: pd.DataFrame) -> Row:
    metrics = label_metrics(labelled)
    overall = {name: metrics[name] for name in ("accuracy", "macro_f1", "ece")}
    return {**result.key, "pairs": len(labelled), **overall, **metrics}


def confusions(results: Sequence[Result]) -> Iterator[Row]:
    for result in results:
        if result.labelled is not None:
            matrix = confusion_matrix(result.labelled)
            for truth, counts in zip(matrix.index, matrix.to_numpy(), strict=True):
                for predicted, count in zip(matrix.columns, counts, strict=True):
                    yield {**result.key, "truth": truth, "predicted": predicted, "pairs": count}


def mistakes(results: Sequence[Result]) -> Iterator[Row]:
    for result in results:
        pairs = result.labelled
        if pairs is not None and set(pairs["truth"].cat.categories) == set(FOUR_WAY.keys):
            yield {**result.key, **mistake_metrics(pairs)}


def costs(contest: Contest) -> Iterator[Row]:
    for result in contest.results:
        yield {
            **result.key,
            "basis": result.cost_basis,
            "usd_per_1k_queries": result.cost,
            "usd_per_million_searches": result.cost * 1000,
            "seconds_per_pair": result.run.metrics.get("seconds_per_pair", float("nan")),
            "ndcg_at_10": result.ndcg,
            "frontier": result in contest.frontier,
            "device": result.run.tags.get("device", ""),
        }


def standings(advice: Recommendation) -> Iterator[Row]:
    for result, verdict in advice.verdicts.items():
        yield {
            **result.key,
            "recommended": result is advice.choice,
            "ndcg_at_10": result.ndcg,
            "usd_per_1k_queries": result.cost,
            "usd_per_million_searches": result.cost * 1000,
            "margin": advice.margin,
            **verdict._asdict(),
        }


def stability(results: Sequence[Result]) -> Iterator[Row]:
    by_key = {result.run.key: result for result in results}
    for key, result in sorted(by_key.items()):
        if key.condition != MAIN and (main := by_key.get(key._replace(condition=MAIN))):
            changes = label_changes(main.predictions, result.predictions)
            if changes["changed"] >= 0:
                yield {**result.key, "condition": key.condition, **changes}


def deployments(contest: Contest) -> Iterator[Row]:
    by_key = {result.run.key: result for result in contest.results}
    for key, hosted in sorted(by_key.items()):
        named = hosted.run.tags.get("deployment_of", "")
        if local := by_key.get(key._replace(system=named)):
            changes = label_changes(local.predictions, hosted.predictions)
            yield {
                **hosted.key,
                "deployment_of": named,
                "agreement": 1 - changes["changed"],
                "ndcg_at_10_local": local.ndcg,
                "ndcg_at_10_hosted": hosted.ndcg,
                "diff": hosted.ndcg - local.ndcg,
            }


def spearman(contest: Contest) -> Iterator[Row]:
    by_key = {result.run.key: result for result in contest.results}
    for key, four_way in by_key.items():
        yes_no = by_key.get(key._replace(design=YES_NO.name))
        if key.design != FOUR_WAY.name or yes_no is None:
            continue
        if "p_exact" in four_way.predictions and "p_yes" in yes_no.predictions:
            agreement = design_agreement(four_way.predictions, yes_no.predictions)
            yield {"locale": key.locale, "system": key.system, **agreement}
