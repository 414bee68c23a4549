"""Any search API that answers in JSON."""

from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import quote

from esci_mlops.retrieval._settings import Body, EngineSettings, JsonPath, Request, found_at
from esci_mlops.retrieval._templates import filled


class JsonApiSettings(EngineSettings):
    """It is asked by POST if there is a `body`, and else by GET.

    Attributes:
        path: Follows `url`, and can hold placeholders.
        partial: The path to whatever in a reply is true when results are missing.
    """

    kind: Literal["json"]
    path: str = ""
    body: Body | None = None
    partial: JsonPath | None = None

    def request(self, values: Mapping[str, Any]) -> Request:
        if "?" in self.path:
            raise ValueError("Move what follows ? in `path` to `params`")
        # A query of dots alone would climb the path.
        in_url = {k: quote(str(v), safe="").replace(".", "%2E") for k, v in values.items()}
        route = f"/{filled(self.path.lstrip('/'), in_url)}" if self.path else ""
        parts = {"params": filled(self.params, values), "json": filled(self.body, values)}
        return Request("GET" if self.body is None else "POST", route, parts)

    def incomplete(self, reply: Any) -> str | None:
        cut_short = self.partial and found_at(self.partial, reply)
        return f"the reply has {self.partial}" if cut_short else None
