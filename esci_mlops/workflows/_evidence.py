"""One model beside its rivals on the same queries."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from esci_mlops.cli._terminal import show_table
from esci_mlops.core.errors import UserError
from esci_mlops.core.wording import number
from esci_mlops.metrics import paired_tests
from esci_mlops.workflows.plans import Plan, System, load_plan

# The per-query table of each system and locale.
PerQuery = Mapping[tuple[str, str], pd.DataFrame]


class Pairing(NamedTuple):
    """Each query's nDCG@10 under the model and under a reference. No `locale` means all."""

    reference: str
    locale: str | None
    own: pd.Series
    other: pd.Series


def plan_against(models: Mapping[str, dict[str, Any]], bm25: bool) -> Plan:
    """A plan for cross-encoders with these settings."""
    plan = load_plan(overrides={"systems": "bm25"})
    systems = {
        name: System(settings={"kind": "cross-encoder"} | settings)
        for name, settings in models.items()
    }
    return plan.model_copy(update={"systems": systems | (plan.systems if bm25 else {})})


def base_settings(base: Mapping[str, Any]) -> dict[str, Any]:
    """The scorer's settings for the `base` of a provenance."""
    return {"model": base["model"], "revision": base["revision"]}


def pairings(queries: PerQuery, model: str) -> Iterator[Pairing]:
    """For each reference, all locales together and then, if there are several, each alone."""
    columns = {key: table.set_index("query_id")["ndcg_at_10"] for key, table in queries.items()}
    ndcg = pd.concat(columns).dropna().sort_index()
    if ndcg.empty:
        raise UserError("No query has a relevant product. Give `data=` other judged queries.")
    locales = list(ndcg.index.unique(1))
    for reference in dict.fromkeys(system for system, _ in queries if system != model):
        own, other = ndcg.loc[model], ndcg.loc[reference]
        yield Pairing(reference, None, own, other)
        for locale in locales if len(locales) > 1 else ():
            yield Pairing(reference, locale, own.loc[locale], other.loc[locale])


def evidence(queries: PerQuery, model: str) -> pd.DataFrame:
    """A row for each pairing, with its difference, 95% interval and p."""
    return pd.DataFrame(
        {
            "reference": reference,
            "locale": locale or "all",
            "queries": len(own),
            "ndcg_at_10": own.mean(),
            "reference_ndcg_at_10": other.mean(),
            **paired_tests((own - other).to_numpy()[:, None]).iloc[0].to_dict(),
        }
        for reference, locale, own, other in pairings(queries, model)
    )


def show_evidence(tests: pd.DataFrame, title: str) -> None:
    rows = (
        [
            row["reference"],
            row["locale"],
            f"{row['queries']:,}",
            number(row["ndcg_at_10"]),
            number(row["reference_ndcg_at_10"]),
            f"{row['diff']:+.4f} [{row['ci_low']:+.4f}, {row['ci_high']:+.4f}]",
            number(row["p"]),
        ]
        for row in tests.to_dict("records")
    )
    headers = ["Against", "Locale", "Queries", "This model", "That one", "Gain [95%]", "p"]
    show_table(title, headers, rows, left=(0, 1))
