"""Keys and passwords: telling them from other text, and taking them out of it."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from html import escape
from pathlib import Path
from typing import Any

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
    for value in sorted(_known | _in_environment(), key=len, reverse=True):
        text = _spellings(value).sub(HIDDEN, text)
    for shape in _SHAPES:
        text = shape.sub(rf"\g<before>{HIDDEN}", text)
    return text


def holds_secret(text: str) -> bool:
    return redacted(text) != text


def is_secret_name(name: str) -> bool:
    """Whether a setting, header or variable of this name would hold a secret.

    >>> [is_secret_name(name) for name in ("X-Api-Key", "hf_token", "max_tokens", "pad_token")]
    [True, True, False, False]
    """
    return bool(_SECRET_NAME.search(name)) and not _SPECIAL_TOKEN.search(name)


def redacted_values(content: Any) -> Any:
    """Nested settings, with each text redacted and whatever stands under a secret's name hidden."""
    if isinstance(content, str):
        return redacted(content)
    if isinstance(content, Mapping):
        return {
            name: HIDDEN
            if value and isinstance(value, str) and is_secret_name(str(name))
            else redacted_values(value)
            for name, value in content.items()
        }
    return list(map(redacted_values, content)) if isinstance(content, list | tuple) else content


def _in_environment() -> set[str]:
    values = (os.environ[name].strip() for name in os.environ if is_secret_name(name))
    # Some, such as PWD and GOOGLE_APPLICATION_CREDENTIALS, hold a path.
    return {v for v in values if len(v) >= _SHORTEST_INSIDE_WORDS and not Path(v).is_absolute()}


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
