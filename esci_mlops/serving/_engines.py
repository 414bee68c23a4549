"""The requests that make OpenSearch or Elasticsearch rerank as the run did."""

import json
import re
from importlib.resources import files
from textwrap import wrap
from typing import Any, NamedTuple

from esci_mlops.core.text import MAX_CHARACTERS, STUDY_FIELDS, TextTemplate, product_text
from esci_mlops.serving._reranker import Reranker

FIELD = "rerank_text"
_NAME = "reranker"
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_YOUR_QUERY = {"match": {"title": "oak desk"}}


class _Step(NamedTuple):
    advice: str
    request: str
    body: dict[str, Any] | None = None


def endpoint_setup(reranker: Reranker, url: str, has_key: bool) -> str:
    return _for_console(
        [
            *_ingest(reranker, "Both engines"),
            *_opensearch_connector(url, has_key),
            *_opensearch_search(reranker.depth),
            *_elasticsearch(url, has_key, reranker.depth),
        ]
    )


def model_setup(reranker: Reranker, archive: str, sha256: str) -> str:
    allowed = {
        "plugins.ml_commons.allow_registering_model_via_url": True,
        "plugins.ml_commons.only_run_on_ml_node": False,
    }
    model = {
        "name": reranker.version,
        "version": "1",
        "function_name": "TEXT_SIMILARITY",
        "model_format": "ONNX",
        "model_content_hash_value": sha256,
        "model_config": {
            "model_type": "bert",
            "embedding_dimension": 1,
            "framework_type": "huggingface_transformers",
        },
        "url": f"https://YOUR_HOST/{archive}",
    }
    return _for_console(
        [
            *_ingest(reranker, "OpenSearch"),
            _Step(
                "Leave the second setting out if the cluster has ML nodes.",
                "PUT /_cluster/settings",
                {"persistent": allowed},
            ),
            _Step(
                f"Put {archive} where the cluster can fetch it. The finished task has MODEL_ID.",
                "POST /_plugins/_ml/models/_register?deploy=true",
                model,
            ),
            *_opensearch_search(reranker.depth),
        ]
    )


def _ingest(reranker: Reranker, engines: str) -> list[_Step]:
    fields = _fields(reranker.template)
    for field in fields:
        field["source"] = reranker.sources.get(field["source"], field["source"])
    script = {
        "source": " ".join(files(__package__).joinpath("text.painless").read_text().split()),
        "params": {
            "fields": fields,
            "target": FIELD,
            "characters": MAX_CHARACTERS,
            "spaces": _SPACES,
        },
    }
    return [
        _Step(
            f"{engines}: build the evaluated text as one field. Write your index for INDEX, and "
            "its own name for a field as that field's source.",
            f"PUT /_ingest/pipeline/{FIELD}",
            {"processors": [{"script": script}]},
        ),
        _Step(
            "It is not searchable, so it leaves the first stage as it is.",
            "PUT /INDEX/_mapping",
            {"properties": {FIELD: {"type": "text", "index": False}}},
        ),
        _Step(
            "If the index has a final pipeline already, add the script to that instead.",
            "PUT /INDEX/_settings",
            {"index.final_pipeline": FIELD},
        ),
        _Step("Fill it for the products that are there.", "POST /INDEX/_update_by_query?refresh"),
        _Step(
            f"See that the text holds {', '.join(reranker.template.fields)}. A source that the "
            "index lacks is left out without a word.",
            "POST /INDEX/_search",
            {"size": 3, "_source": [FIELD]},
        ),
    ]


def _fields(template: TextTemplate) -> list[dict[str, Any]]:
    """The study's fields come first. Their wording is read from `product_text`, its one source."""
    fields: list[dict[str, Any]] = []
    for name in filter(template.fields.__contains__, STUDY_FIELDS):
        lead, *cells = product_text(**{"title": "", name: "@\n" * 99}).split("@")
        fields.append({"source": name, "lead": lead})
        if name == "bullets":
            fields[-1]["lines"] = len(cells)
    further = (name for name in template.fields if name not in STUDY_FIELDS)
    return fields + [{"source": name, "lead": template.fields[name]} for name in further]


def _opensearch_connector(url: str, has_key: bool) -> list[_Step]:
    trusted = {
        "plugins.ml_commons.trusted_connector_endpoints_regex": [f"^{re.escape(url)}/.*$"],
        "plugins.ml_commons.connector.private_ip_enabled": True,
        "plugins.ml_commons.only_run_on_ml_node": False,
    }
    action = {
        "action_type": "predict",
        "method": "POST",
        "url": f"{url}/v1/rerank",
        "headers": {"Authorization": "Bearer ${credential.key}"},
        "request_body": '{"query": "${parameters.query}", "documents": ${parameters.documents}}',
        "pre_process_function": "connector.pre_process.cohere.rerank",
        "post_process_function": "connector.post_process.cohere.rerank",
    }
    connector = {"name": _NAME, "version": "1", "protocol": "http"}
    return [
        _Step(
            f"OpenSearch 2.12 or later. Every node must reach {url}. Add the endpoints that the "
            "cluster trusts now to the list, and leave the last setting out if it has ML nodes.",
            "PUT /_cluster/settings",
            {"persistent": trusted},
        ),
        _Step(
            "The reply has CONNECTOR_ID.",
            "POST /_plugins/_ml/connectors/_create",
            connector | {"credential": {"key": _key(has_key)}, "actions": [action]},
        ),
        _Step(
            "The reply has MODEL_ID.",
            "POST /_plugins/_ml/models/_register?deploy=true",
            {"name": _NAME, "function_name": "remote", "connector_id": "CONNECTOR_ID"},
        ),
    ]


def _opensearch_search(depth: int) -> list[_Step]:
    rerank = {"ml_opensearch": {"model_id": "MODEL_ID"}, "context": {"document_fields": [FIELD]}}
    context = {"rerank": {"query_context": {"query_text": "oak desk"}}}
    return [
        _Step("", f"PUT /_search/pipeline/{_NAME}", {"response_processors": [{"rerank": rerank}]}),
        _Step(
            f"Search with your own query. Only the hits returned are re-ordered, so ask for the "
            f"evaluated {depth} even if a page shows fewer, and keep {FIELD} in their _source.",
            f"POST /INDEX/_search?search_pipeline={_NAME}",
            {"size": depth, "query": _YOUR_QUERY, "ext": context},
        ),
    ]


def _elasticsearch(url: str, has_key: bool, depth: int) -> list[_Step]:
    paths = {
        "reranked_index": "$.results[*].index",
        "relevance_score": "$.results[*].relevance_score",
    }
    service = {
        "url": f"{url}/v2/rerank",
        "secret_parameters": {"api_key": _key(has_key)},
        "headers": {"Authorization": "Bearer ${api_key}", "Content-Type": "application/json"},
        "request": '{"query": ${query}, "documents": ${input}}',
        "response": {"json_parser": paths},
    }
    retriever = {
        "retriever": {"standard": {"query": _YOUR_QUERY}},
        "inference_id": _NAME,
        "inference_text": "oak desk",
        "field": FIELD,
        "rank_window_size": depth,
    }
    return [
        _Step(
            f"Elasticsearch 8.19 or later, with an Enterprise or trial licence. Every node must "
            f"reach {url}.",
            f"PUT /_inference/rerank/{_NAME}",
            {"service": "custom", "service_settings": service},
        ),
        _Step(
            "Search with your own query.",
            "POST /INDEX/_search",
            {"retriever": {"text_similarity_reranker": retriever}},
        ),
    ]


def _key(has_key: bool) -> str:
    """Both engines insist on a credential."""
    return "YOUR_KEY" if has_key else "none"


def _for_console(steps: list[_Step]) -> str:
    blocks = []
    for advice, request, body in steps:
        lines = [*(f"# {line}" for line in wrap(advice, 98)), request]
        blocks.append("\n".join([*lines, json.dumps(body)] if body else lines))
    return "\n\n".join(blocks) + "\n"
