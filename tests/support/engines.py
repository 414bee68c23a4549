"""Loopback stand-ins for the search engines that cannot be installed, after their specifications.

Each finds the products whose title shares a word with the text that the real engine would search
for, and notes that text in `searched`.
"""

import base64
import json
import re
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.service import KEY, Handler

PRODUCTS = {
    "007": {"title": "Oak desk", "brand": "Norr", "bullets": ["Solid", "120 cm"], "sku": 7},
    "P2": {"title": "Oak desk lamp", "sku": 8},
    "P3": {"title": "Steel lamp", "brand": "Lumo", "sku": 8},
}


class Engine(ThreadingHTTPServer):
    """`fault(reply)` may change a reply, or return a status and a reply to send in its place."""

    daemon_threads = True

    def __init__(self, answer, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer, self.searched, self.fault = answer, [], lambda reply: None

    def find(self, text, size):
        self.searched.append(text)
        words = set(re.findall(r"\w+", text.lower()))
        shared = {i: len(words & set(p["title"].lower().split())) for i, p in PRODUCTS.items()}
        return sorted(filter(shared.get, shared), key=shared.get, reverse=True)[: int(size)]


class _Handler(Handler):
    def do_POST(self):
        address = urlsplit(self.path)
        self.route = [unquote(part) for part in address.path.strip("/").split("/")]
        self.params = {name: values[0] for name, values in parse_qs(address.query).items()}
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, reply = self.server.answer(self.server, self)
        self.send(*(self.server.fault(reply) or (status, reply)), Connection="close")
        self.close_connection = True

    do_GET = do_POST


@contextmanager
def running(answer, port=0):
    with Engine(answer, port) as engine:
        threading.Thread(target=engine.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield engine
        finally:
            engine.shutdown()


def elasticsearch(engine, request):
    def error(status, kind, reason):
        cause = {"type": kind, "reason": reason}
        return status, {"error": {"root_cause": [cause], **cause}, "status": status}

    if (given := request.headers["Authorization"]) != f"ApiKey {KEY}":
        return error(401, "security_exception", f"unable to authenticate with {given}")
    if request.route != ["products", "_search"]:
        return error(404, "index_not_found_exception", f"no such index [{request.route[0]}]")
    found = engine.find(request.body["query"]["match"]["title"], request.body.get("size", 10))
    hits = [{"_index": "products", "_id": i, "_score": 1.0, "_source": PRODUCTS[i]} for i in found]
    return 200, {
        "took": 1,
        "timed_out": False,
        "_shards": {"total": 2, "successful": 2, "skipped": 0, "failed": 0},
        "hits": {"total": {"value": len(hits), "relation": "eq"}, "hits": hits},
    }


def solr(engine, request):
    """Macros, then local params, then the parser: the order of Solr's RequestUtil and QParser."""
    password = base64.b64encode(f"ann:{KEY}".encode()).decode()
    if request.headers["Authorization"] != f"Basic {password}":
        return 401, "<html><title>Error 401 Bad credentials</title></html>"
    if request.route != ["solr", "products", "select"]:
        return 404, "<p>Searching for Solr?<br/>You must type the correct path.</p>"
    params = {
        name: re.sub(r"(?<!\\)\$\{(\w+)\}", lambda m: request.params.get(m[1], ""), value)
        for name, value in request.params.items()
    }
    parser, text = params.get("defType", "lucene"), params["q"]
    if parser == "lucene" and text.startswith("{!"):
        parser, text = _after_local_params(text, params)
    if parser == "dismax":
        syntax = re.search(r'"|(?<!\S)[+-]', text)
    elif parser in ("lucene", "edismax"):
        syntax = re.search(r'[!():^\[\]"{}~*?\\/]|(?<!\S)[+-]', re.sub(r"\\.", "x", text))
    if parser != "field" and (syntax or {"AND", "OR", "NOT", "&&", "||"} & set(text.split())):
        message = f"org.apache.solr.search.SyntaxError: Cannot parse {text!r}"
        return 400, {"responseHeader": {"status": 400}, "error": {"msg": message, "code": 400}}
    text = text if parser in ("field", "dismax") else re.sub(r"\\(.)", r"\1", text)
    docs = [
        {"id": i, **PRODUCTS[i], "title": [PRODUCTS[i]["title"]]}
        for i in engine.find(text, params.get("rows", 10))
    ]
    response = {"numFound": len(docs), "start": 0, "numFoundExact": True, "docs": docs}
    return 200, {"responseHeader": {"status": 0, "QTime": 1}, "response": response}


def _after_local_params(text, params):
    local, position = {}, 2
    while text[position] != "}":
        found = re.compile(r"""\s*(?:(\w+)=)?('(?:\\.|[^'\\])*'|[^\s}]+)""").match(text, position)
        value, position = found[2], found.end()
        if value.startswith("'"):
            value = re.sub(r"\\(.)", r"\1", value[1:-1])
        elif value.startswith("$"):
            value = params[value[1:]]
        local[found[1] or "type"] = value
    return local.get("type", "lucene"), local.get("v", text[position + 1 :])


def typesense(engine, request):
    if request.headers["X-TYPESENSE-API-KEY"] != KEY:
        return 401, {"message": "Forbidden - a valid `x-typesense-api-key` header must be sent."}
    if request.route != ["collections", "products", "documents", "search"]:
        return 404, {"message": "Not found."}
    found = engine.find(request.params["q"], request.params.get("per_page", 10))
    hits = [{"document": {"id": i, **PRODUCTS[i]}} for i in found]
    return 200, {"found": len(hits), "hits": hits, "search_cutoff": False}


SETTINGS = {
    elasticsearch: {
        "kind": "elasticsearch",
        "index": "products",
        "body": {"query": {"match": {"title": "{{query}}"}}},
    },
    solr: {
        "kind": "solr",
        "collection": "products",
        "params": {"q": "{{query}}", "defType": "edismax", "qf": "title"},
        "user": "ann",
    },
    typesense: {
        "kind": "json",
        "path": "collections/products/documents/search",
        "params": {"q": "{{query}}", "query_by": "title", "per_page": "{{size}}"},
        "headers": {"X-TYPESENSE-API-KEY": "{{key}}"},
        "hits": "hits[].document",
        "partial": "search_cutoff",
    },
}


def first_stage(engine, **changes):
    """What a plan says to reach a stand-in, whose key is in MY_KEY."""
    url = engine.url + "/solr" * (engine.answer is solr)
    access = {"url": url, "api_key_env": "MY_KEY", "requests_per_second": 1000}
    return SETTINGS[engine.answer] | access | changes


AWKWARD_QUERIES = [
    'oak 12" desk',
    "oak \\ desk\\",
    "oak {desk} {{size}} ${qf} %s",
    "{!func}oak",
    "{!lucene df=brand}oak' v='lamp}",
    "oak AND -desk OR (title:lamp^2) && * ? ~ / [a TO b] <3",
    "oak&rows=0#desk+é 机",
]
