"""Options and commands in messages.

A message names an option as the keyword that it is: `` `budget_usd=` `` or `` `merge=mean` ``.
The command line and the report show those as flags.
"""

import re
import shlex
from collections.abc import Mapping
from typing import Any

REPEATABLE = ("data", "catalog", "labels")
IN_MEMORY = "DataFrame"  # How a table that has no file stands among recorded options.
_NO_FLAG = ("store", "conditions", "prices", "references")
_SYSTEMS = ("system", "systems")
_KEYWORD = re.compile(r"`([a-z][a-z0-9_]*)=([^`\n]*)`")


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def with_flags(message: str) -> str:
    """A message for someone at a terminal.

    >>> with_flags("Raise `budget_usd=`, or give `merge=mean` and `fresh=True`.")
    'Raise --budget-usd, or give --merge mean and --fresh.'
    """
    return _KEYWORD.sub(
        lambda named: flag(named[1]) + ("" if named[2] in ("", "True") else f" {named[2]}"), message
    )


def command_text(name: str, /, **options: Any) -> str:
    """A command that can be pasted, or a call of the API if only Python can give its options.
    An option that is None or empty is left out.

    >>> command_text("score", data="my shop.csv", labels=["a", "b"], depth=None, fresh=True)
    "esci-mlops score --data 'my shop.csv' --labels a --labels b --fresh"
    >>> command_text("score", data=IN_MEMORY, systems={"bm25": {}, "mine": "by_length"})
    "esci_mlops.score(data=DATA, systems={'bm25': {}, 'mine': by_length})"
    >>> command_text("compare", labels=[IN_MEMORY, IN_MEMORY])
    'esci_mlops.compare(labels=[LABELS_1, LABELS_2])'
    """
    options = {k: v for k, v in options.items() if v is not False and v not in (None, "", [])}
    if any(_needs_python(*option) for option in options.items()):
        keywords = (f"{keyword}={_as_python(keyword, given)}" for keyword, given in options.items())
        return f"esci_mlops.{name}{'_' * (name == 'import')}({', '.join(keywords)})"
    words = ["esci-mlops", name]
    for keyword, given in options.items():
        if isinstance(given, Mapping):
            given = ",".join(k if keyword in _SYSTEMS else f"{k}={v}" for k, v in given.items())
        elif isinstance(given, list | tuple) and keyword not in REPEATABLE:
            given = ",".join(map(str, given))
        for value in values_of_option(given):
            if value is True:
                words.append(flag(keyword))
            elif value != "":
                words += [flag(keyword), str(value)]
    return shlex.join(words)


def values_of_option(given: Any) -> list[Any]:
    """An option that can be repeated is given as one value or as several."""
    return list(given) if isinstance(given, list | tuple) else [given]


def _needs_python(keyword: str, given: Any) -> bool:
    if isinstance(given, Mapping) and keyword in _SYSTEMS:
        return any(given.values())
    if keyword in _NO_FLAG or (keyword == "first_stage" and isinstance(given, Mapping)):
        return True
    return IN_MEMORY in values_of_option(given)


def _as_python(keyword: str, given: Any) -> str:
    """A DataFrame, and a function without a name, stand as the keyword in capitals."""
    if isinstance(given, Mapping):
        entries = (
            f"{key!r}: {_as_python('function' if keyword in _SYSTEMS else key, value)}"
            for key, value in given.items()
        )
        return f"{{{', '.join(entries)}}}"
    if isinstance(given, list | tuple):
        numbered = list(given).count(IN_MEMORY) > 1
        names = (f"{keyword}_{n}" if numbered else keyword for n in range(1, len(given) + 1))
        return f"[{', '.join(map(_as_python, names, given))}]"
    if keyword == "function" and isinstance(given, str):
        return given if given.isidentifier() else keyword.upper()
    return keyword.upper() if given == IN_MEMORY else repr(given)
