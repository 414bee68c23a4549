"""The `import` command. Every file is read and checked before the first run is created."""

from pathlib import Path
from typing import Any

from esci_mlops.cli._leaderboard import show_leaderboard
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.core.runs import ADDED_AFTERWARDS
from esci_mlops.core.wording import counted
from esci_mlops.data import Judgements, study_files
from esci_mlops.data.rankings.one_system import file_rankings
from esci_mlops.data.rankings.ranking import Ranking
from esci_mlops.data.rankings.settings import RankingSpec
from esci_mlops.paper.released import released_files, study_rankings
from esci_mlops.store import (
    OpenRun,
    ScoredRun,
    Store,
    log_judgements,
    log_predictions,
    scored_run,
    show_links,
)
from esci_mlops.workflows._planning import judgements_of
from esci_mlops.workflows.freeze import freeze_in_force
from esci_mlops.workflows.plans import Plan, load_plan


def import_predictions(
    store: Store, options: RankingSpec, plan_name: str | None, data: dict[str, Any]
) -> None:
    path = Path(options.predictions).expanduser().absolute()
    if not plan_name and "data" not in data and path.is_dir() and study_files(path):
        data = data | {"data": str(path)}
    plan = load_plan(plan_name, data)
    judgements = judgements_of(plan, text_needed=False)
    notes: list[str] = []
    rankings = _rankings(path, judgements, plan, options, notes)
    notes.extend(f"{ranking.key}: {gap}" for ranking in rankings for gap in _gaps(ranking))
    if (judgements.table["product_text"] == "").all():
        notes.append(
            "The judgements have no product text, so these runs pair only with other imports. "
            "To compare with scored systems, import with the `catalog=` that `score` was given."
        )
    tell("\n  ".join([f"Predictions {path.name}", *notes]))

    tags: dict[str, Any] = {"references": list(plan.references) or None}
    if freeze := freeze_in_force(store, judgements):
        tags |= {"freeze": freeze.id, "freeze_status": ADDED_AFTERWARDS}
    with store.launch("import", {"data": plan.data, "predictions": str(path)}) as launch:
        log_judgements(launch, judgements)
        launch.log_json("imported.json", {"options": options.model_dump(), "notes": notes})
        runs = [_log(ranking, store, launch, judgements, tags) for ranking in rankings]
    show_leaderboard(runs)
    show_links(store, launch.id, [run.id for run in runs])


def _rankings(
    path: Path, judgements: Judgements, plan: Plan, options: RankingSpec, notes: list[str]
) -> list[Ranking]:
    if files := released_files(path):
        if given := sorted(options.model_dump(exclude_defaults=True).keys() - {"predictions"}):
            option = given[0].replace("_", "-")
            raise UserError(f"The study's files settle what --{option} would. Leave it out.")
        return study_rankings(files, judgements, plan, notes)
    if path.is_dir():
        raise UserError(
            f"{path} is a folder without results/main/raw/<model>/esci_<locale>/<condition>.jsonl. "
            "Give the study's released folder, or one file of results."
        )
    if plan.candidates:  # Otherwise, judged products outside the sample would count as irrelevant.
        options = options.model_copy(update={"judged_only": True})
    return file_rankings(path, judgements, options, notes)


def _gaps(ranking: Ranking) -> list[str]:
    gaps = []
    if missing := ranking.missing_queries:
        some = ", ".join(map(repr, missing[:5])) + (", ..." if len(missing) > 5 else "")
        queries = counted(len(missing), "judged query", "judged queries")
        gaps.append(f"{queries} missing from the ranking, scored as 0: {some}.")
    if ranking.missing_pairs:
        gaps.append(
            f"{ranking.missing_pairs:,} of {counted(len(ranking.pairs), 'judged pair')} not "
            "retrieved; they still count in the ideal ranking."
        )
    if share := ranking.predictions["label"].isna().mean():
        gaps.append(
            f"{share:.1%} of the results are unjudged and count as irrelevant; "
            "`judged_only=` leaves them out instead."
        )
    return gaps


def _log(
    ranking: Ranking, store: Store, launch: OpenRun, judgements: Judgements, tags: dict[str, Any]
) -> ScoredRun:
    missing = {
        "queries_missing": len(ranking.missing_queries),
        "pairs_missing": ranking.missing_pairs,
    }
    with scored_run(store, launch, ranking.key, judgements) as run:
        run.log(
            params={"kind": "imported", **ranking.params},
            tags=tags | ranking.tags,
            metrics=ranking.metrics | missing,
        )
        log_predictions(run, ranking.pairs, ranking.predictions)
    return ScoredRun.of(store.client.get_run(run.id))
