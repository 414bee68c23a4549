"""Moving the `champion` alias, forwards and back."""

from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.store._store import Store
from esci_mlops.store._versions import CHALLENGER, CHAMPION, Registry, Version

# On the registered model: the numbers of the champions that were replaced, oldest first.
_HISTORY_TAG = "earlier_champions"


def crown(store: Store, version: Version, replacing: Version | None) -> None:
    model = Registry(store).model(version.name)
    if str(model.aliases.get(CHAMPION)) != str(replacing and replacing.number):
        raise UserError(f"The champion of {version.name} changed meanwhile. Promote again.")
    if replacing:
        _set_history(store, version.name, [*_history(store, version.name), replacing.number])
    store.client.set_registered_model_alias(version.name, CHAMPION, version.number)
    if str(model.aliases.get(CHALLENGER)) == version.number:
        store.client.delete_registered_model_alias(version.name, CHALLENGER)


def roll_back(store: Store, name: str, reason: str | None) -> None:
    """Undo the last promotion that has not been undone. Deleted versions are passed over."""
    registry = Registry(store)
    champion = registry.resolve(f"models:/{name}@{CHAMPION}")
    history, earlier = _history(store, name), None
    while history and not earlier:
        if (number := history.pop()) != champion.number:
            earlier = registry.numbered(name, number)
    if not earlier:
        raise UserError(
            f"{champion.uri} replaced no champion that is still registered, so there is nothing "
            "to roll back to. Choose another with `promote --version`."
        )
    with store.launch("rollback", {"name": name}) as launch:
        launch.log(tags={"model": earlier.uri, "replaced": champion.uri, "reason": reason})
        store.client.set_registered_model_alias(name, CHAMPION, earlier.number)
        _set_history(store, name, history)
        store.client.set_model_version_tag(name, champion.number, "rollback_run", launch.id)
    tell(f"{earlier.uri} is the champion again, in place of version {champion.number}.")


def _history(store: Store, name: str) -> list[str]:
    return str(Registry(store).model(name).tags.get(_HISTORY_TAG, "")).split()


def _set_history(store: Store, name: str, numbers: list[str]) -> None:
    store.client.set_registered_model_tag(name, _HISTORY_TAG, " ".join(numbers))
