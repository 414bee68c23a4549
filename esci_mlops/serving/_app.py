"""The HTTP routes."""

import asyncio
import hmac
import time
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from esci_mlops._plumbing.secrets import redacted
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import logger
from esci_mlops.core.failures import UnavailableError
from esci_mlops.serving._lanes import Desk
from esci_mlops.serving._metrics import ServerMetrics
from esci_mlops.serving._protocols import RefusalError, RerankRequest
from esci_mlops.serving._settings import MAX_BODY_BYTES, MAX_DOCUMENTS, MAX_QUERY_CHARACTERS

ROUTES = ("/v1/rerank", "/v2/rerank", "/rerank")
_CALLER_LEFT = 499
_ERROR_TYPES = {429: "overloaded", 500: "backend", 503: "backend"}  # TEI's names.
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def make_app(desk: Desk, metrics: ServerMetrics, key: str | None, max_queue: int) -> FastAPI:
    routes = _Routes(desk, metrics, key, max_queue)
    app = FastAPI(openapi_url=None)
    for path in ROUTES:
        app.add_route(path, routes.rerank, ["POST"])
    app.add_route("/health", routes.health)
    app.add_route("/metrics", routes.metrics)
    app.add_exception_handler(HTTPException, routes.unknown)
    return app


class _Routes:
    def __init__(self, desk: Desk, metrics: ServerMetrics, key: str | None, max_queue: int) -> None:
        self._desk, self._metrics, self._key, self._max_queue = desk, metrics, key, max_queue

    async def rerank(self, request: Request) -> Response:
        try:
            response = await self._scored(request)
        except ClientDisconnect:
            response = Response(status_code=_CALLER_LEFT)
        except RefusalError as error:
            response = _refusal(error.status, str(error))
        except UserError as error:
            response = _refusal(503 if isinstance(error, UnavailableError) else 422, str(error))
        except Exception as error:
            logger.warning("A search failed: %r", error, exc_info=True)
            response = _refusal(500, "The model failed. The server's output says why.")
        self._metrics.requests.labels(response.status_code).inc()
        return response

    async def health(self, request: Request) -> Response:
        reranker = self._desk.current.reranker
        details = {
            "model": reranker.version,
            "fields": list(reranker.template.fields),
            "depth": reranker.depth,
            "max_documents": MAX_DOCUMENTS,
            "max_body_bytes": MAX_BODY_BYTES,
            "max_query_characters": MAX_QUERY_CHARACTERS,
            "max_queue": self._max_queue,
        }
        return JSONResponse({"status": "ok"} | ({} if self._unwelcome(request) else details))

    async def metrics(self, request: Request) -> Response:
        if error := self._unwelcome(request):
            return _refusal(error.status, str(error))
        self._metrics.searches.set(self._desk.searches)
        self._metrics.model.info({"version": self._desk.current.reranker.version})
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def unknown(self, request: Request, error: Any) -> Response:
        return _refusal(error.status_code, f"{error.detail}. POST to {', '.join(ROUTES)}.")

    async def _scored(self, request: Request) -> Response:
        started = time.perf_counter()
        if error := self._unwelcome(request):
            raise error
        body = await _body(request)
        if self._desk.searches >= self._max_queue:
            raise RefusalError(
                429, f"{self._max_queue} searches are ahead. Try again, or keep the given order."
            )
        with self._desk.lanes() as lanes:
            search, reranker = RerankRequest.parse(body), lanes.reranker
            scoring = asyncio.create_task(lanes.scores(search.pairs(reranker)))
            # A caller that has given up must not keep those behind it waiting.
            leaving = asyncio.ensure_future(request.receive())
            await asyncio.wait([scoring, leaving], return_when=asyncio.FIRST_COMPLETED)
            leaving.cancel()
            if scoring.cancel():
                raise ClientDisconnect
        reply = search.reply(reranker, scoring.result())
        self._metrics.documents.inc(len(search.products))
        self._metrics.seconds.observe(time.perf_counter() - started)
        return JSONResponse(reply, headers={"X-Model-Version": quote(reranker.version, ":/@")})

    def _unwelcome(self, request: Request) -> RefusalError | None:
        if self._key is None:
            # Any page that is open in a browser on this machine can post to loopback.
            from_page = "origin" in request.headers
            return RefusalError(403, "A web page may call only with a key.") if from_page else None
        scheme, _, sent = request.headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(sent.strip().encode("latin-1"), self._key.encode())
        if matches and scheme.lower() == "bearer":
            return None
        return RefusalError(401, "Send the server's key in the header Authorization: Bearer KEY.")


async def _body(request: Request) -> bytes:
    too_large = RefusalError(
        413, f"Send at most {MAX_BODY_BYTES // 2**20} MB. Leave out fields that are not read."
    )
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _refusal(status: int, message: str) -> Response:
    """Cohere's clients read `message`, and TEI's read `error`."""
    message, kind = redacted(message), _ERROR_TYPES.get(status, "validation")
    reply = {"message": message, "error": message, "error_type": kind}
    return JSONResponse(reply, status, _ADVICE.get(status))
