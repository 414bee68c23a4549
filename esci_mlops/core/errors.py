"""The errors that reach a user as one message, without a traceback."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")


class UserError(Exception):
    """Something the user must fix. The message names the cause and the remedy."""


class IncompleteError(UserError):
    """A command did only a part of what was asked. `done` is what it would have returned."""

    def __init__(self, message: str, done: Any = None) -> None:
        super().__init__(message)
        self.done = done


def raise_together(problems: Iterable[str], heading: str, done: Any = None) -> None:
    """Report every problem at once, so that one round of fixes is enough."""
    if distinct := list(dict.fromkeys(problems)):
        listed = "\n".join([heading, *(f"  - {problem}" for problem in distinct)])
        message = distinct[0] if len(distinct) == 1 else listed
        raise UserError(message) if done is None else IncompleteError(message, done)


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """A message for a name that is not among the known ones."""
    choices = list(known)
    guess = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, choices, 1))
    return f"Unknown {what} {name!r}.{guess} Choose from: {', '.join(choices)}."


def shared_out(
    values: Mapping[str, Any], models: Iterable[type["BaseModel"]], where: str
) -> list[dict[str, Any]]:
    """Flat settings, divided among the records that have them."""
    fields = [model.model_fields for model in models]
    known = [name for names in fields for name in names]
    strays = [unknown("setting", str(name), known) for name in values if name not in known]
    raise_together((f"{where}: {stray}" for stray in strays), "Check the settings:")
    return [{name: values[name] for name in names if name in values} for names in fields]


def validated(model: type[Model], values: Mapping[str, Any], where: str) -> Model:
    """Build a settings record, turning pydantic's report into a user's message."""
    from pydantic import ValidationError  # At the top, it would double the time of `--help`.

    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            name = ".".join(map(str, fault["loc"]))
            reason = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
                faults.append(unknown("setting", name, model.model_fields))
            elif fault["type"] == "missing":
                faults.append(f"The setting {name!r} is required.")
            else:
                # The value is not quoted: it may be a key pasted in the wrong place.
                faults.append(f"{name}: {reason}." if name else f"{reason}.")
        raise UserError(f"{where}: {' '.join(faults)}") from None
