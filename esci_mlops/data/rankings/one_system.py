"""One file of results, as a ranking for each locale that it covers."""

from pathlib import Path

import pandas as pd

from esci_mlops.core.runs import RunKey
from esci_mlops.core.wording import counted
from esci_mlops.data import Judgements
from esci_mlops.data.rankings.matching import matched
from esci_mlops.data.rankings.ranking import Ranking
from esci_mlops.data.rankings.results import design_of, read_results, values_of
from esci_mlops.data.rankings.settings import RankingSpec


def file_rankings(
    path: Path, judgements: Judgements, options: RankingSpec, notes: list[str]
) -> list[Ranking]:
    results = read_results(path, options, notes)
    design = design_of(results, options)
    values = values_of(results, design.with_gains(judgements.gains), options, notes)
    table = matched(results, judgements, notes).join(values)
    if options.judged_only and (unjudged := table["label"].isna()).any():
        notes.append(f"Left out {counted(int(unjudged.sum()), 'result')} outside the judged pairs.")
        table = table[~unjudged]
    if "rank" in table and (count := _queries_ranked_otherwise(table)):
        notes.append(
            f"In {counted(count, 'query', 'queries')} the ranks give another order than the "
            "scores, whose ties fall to the id. The scores count; `order_by=rank` changes that."
        )

    name = options.name or Path(path.name.removesuffix(".gz")).stem.replace(",", " ")
    columns = ["pair_id", "query_id", "product_id", "label", "score"]
    columns += [f"p_{key}" for key in design.keys]
    metrics = options.model_dump(include={"usd_per_1k_queries"}, exclude_none=True)
    params = {"predictions": str(path), "judged_only": options.judged_only}
    rankings = []
    for locale, pairs in judgements.by_locale.items():
        own = table.loc[table["locale"] == locale, columns]
        if own.empty:
            notes.append(f"No run for the locale {locale}: the file has no result in it.")
            continue
        predictions = own.sort_values(["query_id", "pair_id"], ignore_index=True)
        key = RunKey(name, design.name, locale)
        rankings.append(Ranking(key, pairs, predictions, params, metrics=metrics))
    return rankings


def _queries_ranked_otherwise(table: pd.DataFrame) -> int:
    query = ["locale", "query_id"]
    ordered = table.sort_values([*query, "score", "pair_id"], ascending=[True, True, False, True])
    falls = ordered.groupby(query)["rank"].diff() < 0
    return len(ordered.loc[falls, query].drop_duplicates())
