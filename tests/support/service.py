"""A loopback stand-in for a model's server, which can be told to misbehave."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-very/secret+key"


def weights(text, count):
    """Probabilities that depend on the text alone."""
    raw = [byte + 1 for byte in hashlib.sha256(text.encode()).digest()[:count]]
    return [value / sum(raw) for value in raw]


def decide(request, tokens=500):
    ((name, question),) = request["questions"].items()
    criteria = question.get("criteria")
    if question["type"] == "noul":
        answer = {"noul": weights(request["state"], 2)[0]}
    else:
        options = sorted(criteria) if question["type"] == "choice" else ["0", "1", "2", "3"]
        answer = {"probabilities": dict(zip(options, weights(request["state"], 4), strict=True))}
    return {
        "model": request["model"],
        "answers": {name: {"type": question["type"], **answer}},
        "usage": {"input_tokens": tokens, "output_tokens": 54},
    }


def rerank(request, model="", tokens=700):
    """Cohere's shape. Each score depends on the model's name, the query and the document alone."""
    scores = [weights(model + request["query"] + text, 2)[0] for text in request["documents"]]
    return ranked(scores) | {"usage": {"total_tokens": tokens}}


def ranked(scores):
    results = [{"index": n, "relevance_score": score} for n, score in enumerate(scores)]
    return {"results": sorted(results, key=lambda result: -result["relevance_score"])}


class Service(ThreadingHTTPServer):
    """`reply(request, handler)` returns the JSON to send, or answers through the handler."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1/systemone"
        self.requests, self.arrivals, self.keys = [], [], set()
        self.reply = lambda request, handler: decide(request)
        self.lock = threading.Lock()

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""

    def system(self, **settings):
        """The `jev` preset, pointed here."""
        return {"url": self.url, "api_key_env": "MY_KEY", "requests_per_second": None, **settings}

    def reranker(self, **settings):
        self.reply = lambda request, handler: rerank(request)
        return {"kind": "rerank", "url": self.url, "model": "m", **settings}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append(request)
            self.server.arrivals.append(time.monotonic())
            self.server.keys.add(self.headers["Authorization"])
            self.number = len(self.server.requests)
        if (content := self.server.reply(request, self)) is not None:
            self.send(200, content)

    def send(self, status, content, cut=0, **headers):
        body = content.encode() if isinstance(content, str) else json.dumps(content).encode()
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(body[: len(body) - cut])
        self.close_connection = bool(cut)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
