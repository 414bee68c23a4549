"""Moving the `champion` alias, forwards and back.

MLflow has no transactions. So each move is recorded before it is made, and the same command
finishes one that was killed.
"""

from esci_mlops._plumbing.secrets import redacted
from esci_mlops.core.commands import command_text
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.store._run import OpenRun
from esci_mlops.store._store import Store
from esci_mlops.store._versions import CHALLENGER, CHAMPION, Registry, Version

# On the registered model: the numbers of the champions that were replaced, oldest first.
_HISTORY_TAG = "earlier_champions"


def already_promoted(store: Store, name: str, number: int | None) -> Version | None:
    """The champion, if it is the version asked for: that of this number, or else the challenger."""
    registry = Registry(store)
    aliases = {alias: str(version) for alias, version in registry.model(name).aliases.items()}
    asked_for = str(number) if number else aliases.get(CHALLENGER)
    champion = registry.aliased(name, CHAMPION)
    if not champion or asked_for not in (None, champion.number):
        return None
    _retire_challenger(store, champion)
    run_id = champion.tags.get("promotion_run")
    # Its last steps are to drop the alias `challenger`, and to end its run.
    cut_short = run_id and store.finish(run_id)
    return champion if asked_for or cut_short else None


def record_verdict(launch: OpenRun, version: Version, verdict: str, reason: str | None) -> None:
    """Point a version at the run that judged it. This comes before `crown`."""
    links = {"verdict": verdict, "reason": redacted(reason or "")[:5000], "run": launch.id}
    for key, value in links.items():
        launch.client.set_model_version_tag(version.name, version.number, f"promotion_{key}", value)


def crown(store: Store, version: Version, replacing: Version | None) -> None:
    model = Registry(store).model(version.name)
    if str(model.aliases.get(CHAMPION)) != str(replacing and replacing.number):
        raise UserError(f"The champion of {version.name} changed meanwhile. Promote again.")
    history = _history(store, version.name)
    if replacing and history[-1:] != [replacing.number]:
        _set_history(store, version.name, [*history, replacing.number])
    store.client.set_registered_model_alias(version.name, CHAMPION, version.number)
    _retire_challenger(store, version)


def roll_back(store: Store, name: str, reason: str | None) -> None:
    """Undo the last promotion that has not been undone. Deleted versions are passed over."""
    registry = Registry(store)
    champion = registry.resolve(f"models:/{name}@{CHAMPION}")
    history = _history(store, name)
    if killed := _killed_rollback(store, champion):
        if history[-1:] == [champion.number]:
            _set_history(store, name, history[:-1])
        store.finish(killed)
        return tell(f"{champion.uri} is the champion again; that rollback was cut short.")
    earlier = None
    while history and not earlier:
        if (number := history.pop()) != champion.number:
            earlier = registry.numbered(name, number)
    if not earlier:
        raise UserError(
            f"{champion.uri} replaced no champion that is still registered, so there is nothing "
            "to roll back to. Choose another with: "
            + command_text("promote", name=name, version="NUMBER")
        )
    with store.launch("rollback", {"name": name}) as launch:
        launch.log(tags={"model": earlier.uri, "replaced": champion.uri, "reason": reason})
        store.client.set_model_version_tag(name, champion.number, "rollback_run", launch.id)
        store.client.set_registered_model_alias(name, CHAMPION, earlier.number)
        _set_history(store, name, history)
    tell(f"{earlier.uri} is the champion again, in place of version {champion.number}.")


def _killed_rollback(store: Store, champion: Version) -> str | None:
    """The run that made this the champion and did not end. Repeating it would go back twice."""
    for run in store.search("tags.command = 'rollback'"):
        if run.data.tags.get("model", "").startswith(f"models:/{champion.name}/"):
            killed = run.info.status != "FINISHED" and run.data.tags["model"] == champion.uri
            return run.info.run_id if killed else None
    return None


def _retire_challenger(store: Store, version: Version) -> None:
    if str(Registry(store).model(version.name).aliases.get(CHALLENGER)) == version.number:
        store.client.delete_registered_model_alias(version.name, CHALLENGER)


def _history(store: Store, name: str) -> list[str]:
    return str(Registry(store).model(name).tags.get(_HISTORY_TAG, "")).split()


def _set_history(store: Store, name: str, numbers: list[str]) -> None:
    store.client.set_registered_model_tag(name, _HISTORY_TAG, " ".join(numbers))
