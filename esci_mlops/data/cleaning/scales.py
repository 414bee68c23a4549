"""Scales of labels on which the measures would mislead."""

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import QUERY_KEY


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
