"""What a plan says about any live engine. Each kind adds how to ask it and how to read it."""

import json
import re
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import jmespath
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from pydantic_core import to_jsonable_python

from esci_mlops._plumbing.addresses import Url, VariableName
from esci_mlops._plumbing.secrets import is_secret_name
from esci_mlops.core.errors import unknown
from esci_mlops.core.records import Record, split_assignments, split_names
from esci_mlops.retrieval._base import USUAL_SIZE
from esci_mlops.retrieval._templates import NAMES, placeholders, strings


@cache
def _compiled(path: str) -> jmespath.parser.ParsedResult:
    """JMESPath wants quotes around a name such as `größe` or `item-id`."""
    return jmespath.compile(json.dumps(path) if re.fullmatch(r"[\w:-]+", path) else path)


def found_at(path: str, content: Any) -> Any:
    return _compiled(path).search(content)


def _json_path(path: str) -> str:
    try:
        _compiled(path)
    except ValueError:
        raise ValueError(f"{path!r} is not a JMESPath, such as hits[].document") from None
    return path


def _own_paths(names: Any) -> Any:
    names = split_names(split_assignments(names))
    return {name: name for name in map(str, names)} if isinstance(names, list) else names


def _parsed(body: Any) -> Any:
    """YAML reads 2030-01-31 as a date, which JSON does not have."""
    with suppress(ValueError):
        return json.loads(body) if isinstance(body, str) else to_jsonable_python(body)
    raise ValueError('this is not JSON; a placeholder needs quotes around it, as in "{{size}}"')


def _flat(params: dict[str, Any]) -> dict[str, Any]:
    for name, value in params.items():
        if isinstance(value, dict):
            raise ValueError(f"{name} must be text, a number or a list; put quotes around it")
    return params


JsonPath = Annotated[str, AfterValidator(_json_path)]
Body = Annotated[dict[str, Any], BeforeValidator(_parsed)]
Params = Annotated[Body, AfterValidator(_flat)]


class Request(NamedTuple):
    """`route` follows the server's address, and `parts` are httpx's `params` and `json`."""

    method: str
    route: str
    parts: dict[str, Any]


class EngineSettings(Record):
    """
    Attributes:
        hits: The path to the list of hits in a reply. `id` and `fields` are paths into a hit.
        user: With it, the key is sent as this user's password.
        reuse_days: How long the results of a finished search stand in for a new one.
    """

    key_scheme: ClassVar[str] = "Bearer"
    of_access: ClassVar[set[str]] = {
        *("api_key_env", "requests_per_second", "concurrency"),
        *("timeout_seconds", "attempts", "reuse_days"),
    }

    kind: str
    url: Url
    params: Params = {}
    headers: dict[str, str] = {}
    hits: JsonPath
    id: JsonPath = "id"
    fields: Annotated[dict[str, JsonPath], BeforeValidator(_own_paths)] = {}
    size: PositiveInt = USUAL_SIZE
    api_key_env: VariableName | None = None
    user: str | None = None
    requests_per_second: PositiveFloat = 5
    concurrency: int = Field(1, ge=1, le=64)
    timeout_seconds: PositiveFloat = 30
    attempts: int = Field(5, ge=1, le=20)
    reuse_days: NonNegativeFloat = 0

    @property
    def identity(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=self.of_access)

    @property
    def template(self) -> dict[str, Any]:
        return self.model_dump(exclude={*self.of_access, "hits", "id", "fields", "partial"})

    @abstractmethod
    def request(self, values: Mapping[str, Any]) -> Request:
        """The request for a value of each placeholder."""

    @abstractmethod
    def incomplete(self, reply: Any) -> str | None:
        """Why the reply holds only some of the results, if it says so."""

    def document(self, hit: Any) -> Any:
        """What the paths of `id` and `fields` start from."""
        return hit

    @model_validator(mode="after")
    def _check_template(self) -> Self:
        used = placeholders(self.template)
        if strange := sorted(used.difference(NAMES)):
            raise ValueError(unknown("placeholder", strange[0], NAMES).rstrip("."))
        if not used & {"query", "raw_query"}:
            raise ValueError('Write "{{query}}", with the quotes, where the query goes')
        if placeholders(self.headers) - {"key", "locale"}:
            raise ValueError("A header can hold only {{key}} and {{locale}}")
        if (self.user or "key" in used) and not self.api_key_env:
            raise ValueError("Set `api_key_env` to the variable that holds the key or password")
        for path, text in strings(self.headers | self.params):
            if is_secret_name(path[-1]) and "key" not in placeholders(text):
                raise ValueError(
                    f"A plan is logged, so write {{{{key}}}} in place of the key under {path[-1]}, "
                    "and set `api_key_env` to the variable that holds it"
                )
        if not "".join([*self.headers, *self.headers.values()]).isascii():
            raise ValueError("Headers can hold only ASCII characters")
        self.request(dict.fromkeys(NAMES, "1"))
        return self
