"""Scales of labels on which the measures would mislead."""

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.judgements import Judgements
from esci_mlops.core.pairs import QUERY_KEY

_STEEPEST_GAIN = 2**10
_FEW_LABELS = 12


def notes_on_scale(judgements: Judgements) -> list[str]:
    """On gains that a rule gave. Those that the user listed are meant as they are."""
    gains, rule = judgements.gains, judgements.gain_rule
    if rule is None or len(gains) < 2:
        return []
    worst = min(gains, key=gains.__getitem__)
    notes = []
    # An average of a few ratings may well never reach 0.
    if float(worst) >= 1:
        remedy = f"subtract {worst} from the ratings"
        if len(gains) <= _FEW_LABELS:
            lowered = (f"{label}={gain - gains[worst]:g}" for label, gain in gains.items())
            remedy = f"give `gains={','.join(lowered)}`"
        notes.append(
            f"The worst label, {worst}, still gains {gains[worst]:g}, so even random order scores "
            f"high. If {worst} means irrelevant, {remedy}."
        )
    if rule == "exponential" and judgements.top_gain > _STEEPEST_GAIN:
        notes.append(
            f"Exponential gains reach {judgements.top_gain:.2g} on these ratings, so only a "
            "query's top product counts. They suit a few grades; here, give `gains=linear`."
        )
    return notes


def require_rankable_pool(collection: Collection) -> None:
    """For commands whose systems would rank the judged products and nothing else."""
    judged = collection.judgements.table
    if collection.retrieved or (judged.groupby(QUERY_KEY)["gain"].nunique() > 1).any():
        return
    raise UserError(
        f"{collection.name} gives all the products of a query the same gain, as lists of relevant "
        "products do, so every order of them scores 1. Rank retrieved products instead: give your "
        "search's results with `first_stage=`, or search the `catalog=` with `first_stage=bm25`."
    )
