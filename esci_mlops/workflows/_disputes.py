"""Which systems a round of judging is to tell apart."""

from esci_mlops.comparison import Decision, compare_runs
from esci_mlops.core.errors import UserError
from esci_mlops.core.runs import MAIN, Run
from esci_mlops.judging import Dispute
from esci_mlops.workflows._selection import Selection
from esci_mlops.workflows.compare import Criteria


def disputes_of(selection: Selection, settings: Criteria) -> list[Dispute]:
    """One for each locale that has two systems. Where nothing is judged, all are in the running."""
    collection = selection.collection
    real = [run for run in selection.runs if run.key.condition == MAIN and not run.is_chance]
    fields: dict[str, tuple[list[Run], list[Run]]] = {}
    for locale in sorted({run.key.locale for run in real}):
        own = [run for run in real if run.key.locale == locale]
        # The first two are the main rivals: a reranker, and what the shop serves.
        given, others = (
            [run for run in own if run.record.is_given is is_] for is_ in (True, False)
        )
        runs = [*others[:1], *given, *others[1:]]
        fields[locale] = runs, runs
    judged = fields.keys() & collection.judgements.by_locale.keys()
    if any(len(fields[locale][0]) > 1 for locale in judged):
        for decision in compare_runs(collection, selection.runs, *settings).decisions:
            fields[decision.comparison.locale] = _field(decision)
    disputes = [
        Dispute(collection, runs, running, settings.yardstick)
        for runs, running in fields.values()
        if len(runs) > 1
    ]
    if not disputes:
        raise UserError("Labels are drawn where systems disagree. Score two in the same locale.")
    return disputes


def _field(decision: Decision) -> tuple[list[Run], list[Run]]:
    """The runs that a draw must cover, and those in the running, led by the main rivals."""
    comparison, baseline = decision.comparison, decision.baseline
    tested = [
        *comparison.contenders,
        *(r for r in comparison.references if not r.record.ranks_the_pool),
    ]
    rivals = [run for run in decision.in_the_running if run is not baseline]
    if decision.obstacle or not rivals:
        rivals = [run for run in decision.allowed if run is not baseline and not run.is_chance]
    runs = [run.run for run in dict.fromkeys(tested) if not run.is_chance]
    return runs, [run.run for run in [*rivals[:1], baseline, *rivals[1:]] if run.run in runs]
