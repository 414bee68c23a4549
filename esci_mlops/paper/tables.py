"""The rows of the paper's tables. Shares run from 0 to 1, and nothing is rounded."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import pandas as pd

from esci_mlops.comparison import (
    ALL,
    HARD,
    TEST_COLUMNS,
    Comparison,
    Decision,
    LocaleComparison,
    MeasuredRun,
    Row,
    only,
)
from esci_mlops.core.designs import FOUR_WAY, YES_NO
from esci_mlops.core.runs import MAIN, POOL
from esci_mlops.metrics import (
    confusion_matrix,
    design_agreement,
    label_changes,
    label_metrics,
    mistake_metrics,
)

_MOST_LABELS = 8  # Averaged ratings have too many values for a column each.


def numbered_tables(comparison: Comparison) -> dict[str, list[Row]]:
    """Rows by the table's name. A table whose runs are absent has none."""
    locales = comparison.locales
    main = [run for locale in locales for run in locale.runs]
    choosers = [run for run in main if run.chooses_a_label]
    labels = {run: classification(run, run.labelled) for run in main if run.labelled is not None}
    by_name = (sorted(locale.runs, key=lambda run: run.run.key) for locale in locales)
    by_design = [labels[run] for run in chain(*by_name) if run in labels]
    measure = str(comparison.yardstick.deciding)
    tables: dict[str, Iterable[Row]] = {
        "table_1_data": map(data, locales),
        "table_2_ranking": ranking(locales[0]),
        "table_3_other_locales": chain(*map(ranking, locales[1:])),
        "table_4_designs": only(
            (
                row
                for row in comparison.tests
                if row["between_designs"] and row["measure"] == measure
            ),
            ["locale", "system", "design", "reference_design", *TEST_COLUMNS],
        ),
        "table_5_classification": (labels[run] for run in choosers),
        "table_6_cost": chain(*map(costs, comparison.decisions)),
        "table_7_stability": stability(comparison.runs),
        "table_8_deployments": chain(*map(deployments, locales)),
        "table_a1_classification_by_design": only(
            by_design if len(by_design) > len(choosers) else [],
            ["locale", "system", "design", "accuracy", "macro_f1", "ece"],
        ),
        "spearman": chain(*map(spearman, locales)),
        "confusion": confusions(choosers),
        "mistakes": mistakes(choosers),
    }
    return {name: list(rows) for name, rows in tables.items()}


def data(locale: LocaleComparison) -> Row:
    gauge = locale.gauge
    pairs, queries, judgements = gauge.judged.pairs, gauge.queries, gauge.collection.judgements
    if len(judgements.gains) <= _MOST_LABELS:
        shares = {label: (pairs["label"] == label).mean() for label in judgements.gains}
    else:
        shares = {name: pairs[f"is_{name}"].mean() for name in ("exact", "irrelevant")}
    return {
        "locale": locale.locale,
        "queries": len(queries),
        "pairs": len(pairs),
        **{f"candidates_{how}": queries["pairs"].agg(how) for how in ("mean", "min", "max")},
        **{f"share_{label}": share for label, share in shares.items()},
        "hard_queries": queries["hard"].sum(),
        "queries_without_gain": (pairs.groupby("query_id")["gain"].max() == 0).sum(),
        "data_sha256": gauge.collection.data_sha256[locale.locale],
    }


def ranking(locale: LocaleComparison) -> Iterator[Row]:
    """The deciding measure is by traffic, if there is any. The other columns are not."""
    deciding, *others = (measure.column for measure in locale.gauge.measures)
    for run, (low, high) in locale.intervals.items():
        row: Row = {**run.key, deciding: run.score, "ci_low": low, "ci_high": high}
        if locale.gauge.weights is not None:
            row[f"{deciding}_unweighted"] = run.metrics[deciding]
        for name in (f"{deciding}_hard", *others, "ndcg_at_10_tie_averaged"):
            row[name] = run.metrics[name]
        for reference in locale.references:
            for subset, suffix in ((ALL, ""), (HARD, "_hard")):
                if test := locale.against(run, reference, subset):
                    for name in ("diff", "ci_low", "ci_high", "p_holm", "significant"):
                        row[f"{name}{suffix} vs {reference.name}"] = test[name]
        yield row | {"ranks": run.record.tags.get("ranks", POOL), "caveats": "; ".join(run.caveats)}


def classification(run: MeasuredRun, labelled: pd.DataFrame) -> Row:
    metrics = label_metrics(labelled)
    overall = {name: metrics[name] for name in ("accuracy", "macro_f1", "ece")}
    return {**run.key, "pairs": len(labelled), **overall, **metrics}


def confusions(runs: Sequence[MeasuredRun]) -> Iterator[Row]:
    for run in runs:
        if run.labelled is not None:
            matrix = confusion_matrix(run.labelled)
            for truth, counts in zip(matrix.index, matrix.to_numpy(), strict=True):
                for predicted, count in zip(matrix.columns, counts, strict=True):
                    yield {**run.key, "truth": truth, "predicted": predicted, "pairs": count}


def mistakes(runs: Sequence[MeasuredRun]) -> Iterator[Row]:
    for run in runs:
        pairs = run.labelled
        if pairs is not None and set(pairs["truth"].cat.categories) == set(FOUR_WAY.keys):
            yield {**run.key, **mistake_metrics(pairs)}


def costs(decision: Decision) -> Iterator[Row]:
    for run in decision.comparison.runs:
        timings = ("seconds_per_pair", "latency_p50_ms", "latency_p95_ms")
        yield {
            **run.key,
            "basis": run.cost_basis,
            "usd_per_1k_queries": run.cost,
            "usd_per_million_searches": run.cost * 1000,
            "usd_per_month": decision.limits.usd_per_month(run.record),
            **{name: run.record.metrics.get(name, float("nan")) for name in timings},
            run.gauge.measure.column: run.score,
            "frontier": run in decision.comparison.frontier,
            "ranks": run.record.tags.get("ranks", POOL),
            "device": run.record.tags.get("device", ""),
        }


def stability(runs: Sequence[MeasuredRun]) -> Iterator[Row]:
    by_key = {run.run.key: run for run in runs}
    for key, run in sorted(by_key.items()):
        if key.condition != MAIN and (main := by_key.get(key._replace(condition=MAIN))):
            changes = label_changes(main.predictions, run.predictions)
            if changes["changed"] >= 0:
                yield {**run.key, "condition": key.condition, **changes}


def deployments(locale: LocaleComparison) -> Iterator[Row]:
    by_key = {run.run.key: run for run in locale.runs}
    for key, hosted in sorted(by_key.items()):
        named = hosted.record.tags.get("deployment_of", "")
        if local := by_key.get(key._replace(system=named)):
            changes = label_changes(local.predictions, hosted.predictions)
            yield {
                **hosted.key,
                "deployment_of": named,
                "agreement": 1 - changes["changed"],
                f"{locale.gauge.measure.column}_local": local.score,
                f"{locale.gauge.measure.column}_hosted": hosted.score,
                "diff": hosted.score - local.score,
            }


def spearman(locale: LocaleComparison) -> Iterator[Row]:
    by_key = {run.run.key: run for run in locale.runs}
    for key, four_way in by_key.items():
        yes_no = by_key.get(key._replace(design=YES_NO.name))
        if key.design != FOUR_WAY.name or yes_no is None:
            continue
        if "p_exact" in four_way.predictions and "p_yes" in yes_no.predictions:
            agreement = design_agreement(four_way.predictions, yes_no.predictions)
            yield {"locale": key.locale, "system": key.system, **agreement}
