"""Settings that say where a service is, and where its key is, without holding a secret."""

import re
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator

from esci_mlops._plumbing.secrets import keep_secret

# Parts of a path that look like a token rather than a name.
_TOKEN = re.compile(
    r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{12}|[a-f\d]{8}(-[a-f\d]{4}){3}|^(sk|tok|key)[-_].{8}"
    r"|secret.{4}|.{4}secret",
    re.IGNORECASE,
)


def _plain_url(text: str) -> str:
    import httpx

    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        if url.userinfo or url.query:
            raise ValueError("it is logged, so leave out ? and @; use `api_key_env` for a key")
        if url.scheme in ("http", "https") and url.host:
            for part in filter(_TOKEN.search, text.split("/")[3:]):
                keep_secret(part)
            return text
    raise ValueError("give a whole address, starting with http:// or https://")


def _variable_name(text: str) -> str:
    if not (text.isidentifier() and text.isupper()):
        raise ValueError("give the name of an environment variable, such as MY_KEY, not its value")
    return text


Url = Annotated[str, AfterValidator(_plain_url)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
