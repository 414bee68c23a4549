"""Reading what a training learns from."""

from contextlib import suppress

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.text import STUDY_FIELDS
from esci_mlops.data import text_fields, with_labelled_products
from esci_mlops.store import CHALLENGER, CHAMPION, Registry, Store
from esci_mlops.training import Recipe
from esci_mlops.training.splits import load_for_training
from esci_mlops.workflows._draws import with_sample
from esci_mlops.workflows._first_stage import with_first_stage
from esci_mlops.workflows.plans import Plan
from esci_mlops.workflows.scorers import own_fields


def training_collection(recipe: Recipe, plan: Plan, store: Store, send: bool) -> Collection:
    """The test queries keep the fields that a champion reads, so that `promote` can give it
    them."""
    fields = [*STUDY_FIELDS, *text_fields(recipe.data), *own_fields(plan.lineup, store)]
    for alias in (CHAMPION, CHALLENGER):
        with suppress(UserError):  # There may be none yet.
            fields += Registry(store).resolve(f"models:/{recipe.name}@{alias}").provenance.fields
    stage = plan.first_stage
    data = stage.reading(recipe.data.keeping(fields))
    collection = load_for_training(data, not stage.is_given)
    collection = with_first_stage(collection, stage, data, store, send=send)
    return with_sample(with_labelled_products(collection, data), store)
