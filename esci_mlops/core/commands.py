"""Options and commands in messages.

A message names an option as the keyword that it is: `` `budget_usd=` `` or `` `merge=mean` ``.
The command line and the report show those as flags.
"""

import re
import shlex
from collections.abc import Mapping
from typing import Any

REPEATABLE = ("data", "catalog", "labels")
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


def shell_command(name: str, /, **options: Any) -> str:
    """A command that can be pasted. An option that is None or empty is left out.

    >>> shell_command("score", data="my shop.csv", labels=["a", "b"], depth=None, fresh=True)
    "esci-mlops score --data 'my shop.csv' --labels a --labels b --fresh"
    """
    words = ["esci-mlops", name]
    for keyword, given in options.items():
        if isinstance(given, Mapping):
            given = ",".join(k if keyword == "systems" else f"{k}={v}" for k, v in given.items())
        elif isinstance(given, list | tuple) and keyword not in REPEATABLE:
            given = ",".join(map(str, given))
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is True:
                words.append(flag(keyword))
            elif value is not None and value is not False and value != "":
                words += [flag(keyword), str(value)]
    return shlex.join(words)
