"""Filling a request's template, so that a query stays text whatever language it lands in.

A template is parsed JSON, and only its strings are filled, so JSON and URLs need no escaping here.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Escape = Callable[[str], str]
Path = tuple[str, ...]
EscapeAt = Callable[[Path, str], Escape]
"""Given the keys that lead to a string, and its text before `{{query}}`: how to escape there."""

NAMES = ("query", "raw_query", "size", "locale", "key")
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_LUCENE_SYNTAX = re.compile(r"""[-+=&|!(){}\[\]^"~*?:\\/]|(?<!\S)(?=(?:AND|OR|NOT)(?!\S))""")


def strings(template: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Each string of a template, with the keys that lead to it."""
    if isinstance(template, str):
        yield path, template
    elif isinstance(template, Mapping):
        for key, value in template.items():
            yield from strings(value, (*path, str(key)))
    elif isinstance(template, list | tuple):
        for value in template:
            yield from strings(value, path)


def placeholders(template: Any) -> set[str]:
    return {name for _, text in strings(template) for name in PLACEHOLDER.findall(text)}


def filled(
    template: Any,
    values: Mapping[str, Any],
    escape_at: EscapeAt = lambda path, before: str,
    path: Path = (),
) -> Any:
    """A string that is only `{{size}}` becomes a number. What is filled in is not read again.

    >>> filled({"q": "({{query}})", "n": "{{size}}"}, {"query": "{{size}}", "size": 30})
    {'q': '({{size}})', 'n': 30}
    """
    if isinstance(template, Mapping):
        return {k: filled(v, values, escape_at, (*path, str(k))) for k, v in template.items()}
    if isinstance(template, list | tuple):
        return [filled(value, values, escape_at, path) for value in template]
    if not isinstance(template, str):
        return template
    if (whole := PLACEHOLDER.fullmatch(template)) and whole[1] == "size":
        return values["size"]

    def value_of(found: re.Match[str]) -> str:
        text = str(values[found[1]])
        return escape_at(path, template[: found.start()])(text) if found[1] == "query" else text

    return PLACEHOLDER.sub(value_of, template)


def lucene_text(query: str) -> str:
    r"""A query without its meaning in Lucene's syntax.

    >>> print(lucene_text('usb-c AND 12" {!x}'))
    usb\-c \AND 12\" \{\!x\}
    """
    return _LUCENE_SYNTAX.sub(r"\\\g<0>", query)
