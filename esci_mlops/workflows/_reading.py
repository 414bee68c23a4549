"""Reading what a plan's systems are to rank."""

from esci_mlops.core.collection import Collection
from esci_mlops.data import load_collection, require_rankable_pool
from esci_mlops.store import Store
from esci_mlops.workflows._first_stage import with_first_stage
from esci_mlops.workflows.plans import Plan
from esci_mlops.workflows.scorers import own_fields


def collection_for(plan: Plan, store: Store, fresh: bool = False, send: bool = True) -> Collection:
    """With a first stage, only its results need product text."""
    stage = plan.first_stage
    data = stage.reading(plan.data.keeping(own_fields(plan.lineup, store)))
    collection = load_collection(data, text_needed=not stage.is_given)
    collection = with_first_stage(collection, stage, data, store, plan.lineup, fresh, send)
    require_rankable_pool(collection)
    return collection
