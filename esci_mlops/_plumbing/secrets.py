"""Keys and passwords: telling them from other text, and taking them out of it."""

import logging
import os
import re
import sys
from collections.abc import Mapping
from functools import lru_cache
from html import escape
from pathlib import Path
from typing import Any, TextIO

from esci_mlops.core.events import logger

HIDDEN = "***"

# A shorter value, such as vLLM's placeholder EMPTY, is likelier to occur as a word than as a key.
_SHORTEST = 6
_SHORTEST_INSIDE_WORDS = 12
_NAME = r"(?:api|access|secret|private|subscription)[_-]?key|token|pass(?:word|wd)|pwd|secret"
_SECRET_NAME = re.compile(rf"(?:{_NAME}|authorization|credentials?|^key|^auth)$", re.I)
_SPECIAL_TOKEN = re.compile(
    r"(?:^|_)(?:pad|eos|bos|sep|cls|unk|mask|stop|yes|no|true|false)_token$"
)
_SHAPES = [
    re.compile(shape)
    for shape in (
        # A password is often pasted into an address with its / or @ unescaped.
        r"(?P<before>\w://[^\s:/@]*:)(?!\d+(?:[/\s,;]|$)|[/\\])\S+(?=@[\w\[/])",
        r"(?P<before>\bhttps?://)[^\s:/@]+(?=@)",
        rf"(?i)(?P<before>(?:[?&;]|%3B)(?:[\w-]*(?:{_NAME})|key|sig)(?:=|%3D))[^\s&;'\"]+",
        r"(?P<before>\b(?:Bearer|Basic) )(?=\S*\d)[\w.~+/=-]{16,}",
        r"(?P<before>\b)(?:sk-(?=[\w-]*\d)[\w-]{32,}|hf_[A-Za-z]{34}|gh[pous]_\w{36})",
    )
]
_known: set[str] = set()


def keep_secret(value: str) -> str:
    """From now on, take this value out of all that is printed or stored. Returns it."""
    if len(value) >= _SHORTEST:
        _known.add(value)
    return value


def redacted(text: str) -> str:
    """The text without the values that are kept secret, or anything shaped like a secret.

    >>> redacted("Cannot reach postgresql://ann:p@ss/word@db:5432/runs")
    'Cannot reach postgresql://ann:***@db:5432/runs'
    """
    return _without(_values(), text)


def holds_secret(text: str) -> bool:
    return redacted(text) != text


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a setting, header or variable of this name would hold a secret.

    >>> [is_secret_name(name) for name in ("X-Api-Key", "hf_token", "max_tokens", "pad_token")]
    [True, True, False, False]
    """
    return bool(_SECRET_NAME.search(name)) and not _SPECIAL_TOKEN.search(name)


def redacted_values(content: Any) -> Any:
    """Nested settings, with each text redacted and whatever stands under a secret's name hidden."""
    values = _values()

    def hide(inner: Any, name: str = "") -> Any:
        if isinstance(inner, str):
            # On its own, "key" is as often a record's identifier.
            named = inner and name != "key" and is_secret_name(name)
            return HIDDEN if named else _without(values, inner)
        if isinstance(inner, Mapping):
            return {name: hide(value, str(name)) for name, value in inner.items()}
        return list(map(hide, inner)) if isinstance(inner, list | tuple) else inner

    return hide(content)


def redact_terminal() -> None:
    """From now on, redact all that this process prints, libraries' logs and tracebacks included."""
    for name in ("stdout", "stderr"):
        if not isinstance(stream := getattr(sys, name), _Redacting | None):
            setattr(sys, name, _Redacting(stream))


class _Redacting:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redacted(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _redact_record(record: logging.LogRecord) -> bool:
    if not hasattr(record, "progress"):
        record.msg, record.args = redacted(record.getMessage()), ()
    return True


# A program that calls the library listens here, and may write what it hears to a file.
logger.addFilter(_redact_record)


def _values() -> list[str]:
    """Those that are kept and those of the environment, longest first."""
    named = (os.environ[name].strip() for name in os.environ if is_secret_name(name))
    # Some, such as PWD and GOOGLE_APPLICATION_CREDENTIALS, hold a path.
    found = {v for v in named if len(v) >= _SHORTEST_INSIDE_WORDS and not Path(v).is_absolute()}
    return sorted(_known | found, key=len, reverse=True)


def _without(values: list[str], text: str) -> str:
    for value in values:
        text = _spellings(value).sub(HIDDEN, text)
    for shape in _SHAPES:
        text = shape.sub(rf"\g<before>{HIDDEN}", text)
    return text


@lru_cache(maxsize=256)
def _spellings(value: str) -> re.Pattern[str]:
    """A server may echo a key escaped for a URL, JSON or HTML, once or twice over."""
    pattern = "".join(map(_character, value))
    whole_word = rf"(?<![^\W_]){pattern}(?![^\W_])"
    return re.compile(pattern if len(value) >= _SHORTEST_INSIDE_WORDS else whole_word)


def _character(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    escaped = [in_url, rf"\\{{1,4}}u{code:04x}", f"&#x0*{code:x};", f"&#0*{code};"]
    plain = {character, escape(character), "+" if character == " " else character}
    alternatives = [rf"\\{{0,3}}{re.escape(text)}" for text in sorted(plain, key=len, reverse=True)]
    return f"(?:(?i:{'|'.join(escaped)})|{'|'.join(alternatives)})"
