"""Telling which of a collection's labels were drawn."""

from dataclasses import replace

from esci_mlops.core.collection import Collection
from esci_mlops.judging import sample_of
from esci_mlops.store import Store, stored_draws


def with_sample(collection: Collection, store: Store) -> Collection:
    """With the store's draws on its queries. A label from a sheet then has its chance."""
    if not (draws := stored_draws(store)):
        return collection
    sample = sample_of(draws, collection)
    return replace(collection, sample=sample).noting(*sample.notes)
