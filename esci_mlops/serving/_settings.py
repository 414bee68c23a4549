"""Where a server listens, whom it answers and how much it takes on."""

import os

from pydantic import Field, PositiveInt

from esci_mlops._plumbing.environment import LOOPBACK
from esci_mlops._plumbing.secrets import keep_secret
from esci_mlops.core.errors import UserError
from esci_mlops.core.records import Record

MAX_DOCUMENTS = 1000
MAX_BODY_BYTES = 8 * 2**20
MAX_QUERY_CHARACTERS = 1000


class ServerSettings(Record):
    """
    Attributes:
        port: 0 takes any free one.
        api_key_env: The environment variable with the key that callers must send.
        no_key: States that an address other than loopback is to answer anyone.
        max_queue: The most searches held at once, waiting or being scored.
    """

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8080, ge=0, le=65535)
    api_key_env: str | None = None
    no_key: bool = False
    max_queue: PositiveInt = 32

    def key(self) -> str | None:
        if self.api_key_env and self.no_key:
            raise UserError("Give `api_key_env=` or `no_key=True`, not both.")
        if self.api_key_env is not None:
            # The name is not quoted: it may be a key pasted in the wrong place.
            if not (key := os.environ.get(self.api_key_env, "").strip()):
                raise UserError(
                    "The environment variable that `api_key_env=` names is empty or not set. "
                    "Set it to the key that callers must send, and give its name."
                )
            return keep_secret(key)
        if self.host not in LOOPBACK and not self.no_key:
            raise UserError(
                f"Other machines may reach {self.host}. Name an environment variable that holds "
                "a key with `api_key_env=`, or give `no_key=True` to answer anyone."
            )
        return None
