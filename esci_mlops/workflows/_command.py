"""What every command does first."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from esci_mlops._plumbing.failures import as_user_errors
from esci_mlops.store import Store
from esci_mlops.workflows.plans import Plan, load_plan

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def command(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Whatever the user must fix leaves it as a `UserError`, with no secret in its text."""

    @wraps(function)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Returned:
        with as_user_errors():
            return function(*arguments, **options)

    return guarded


def plan_and_store(
    options: Mapping[str, Any], default_plan: str | None = None
) -> tuple[Plan, Store]:
    rest = dict(options)
    store = Store(rest.pop("experiment", None), rest.pop("store", None))
    return load_plan(rest.pop("plan", None), rest, default_plan), store
