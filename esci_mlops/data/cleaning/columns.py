"""The columns of judged files, catalogues and query files, under the names that people use."""

from typing import Any

from esci_mlops.core.text import STUDY_FIELDS
from esci_mlops.core.wording import plain
from esci_mlops.data.formats.schema import Headerless, Schema, Spellings
from esci_mlops.data.spec import DataSpec

ID_NAMES = {
    "query": Spellings(
        "query query_text search_term search_query keyword keywords", "search term q"
    ),
    "query_id": Spellings("query_id qid topic_id", "topic"),
    "product_id": Spellings(
        "product_id doc_id document_id sku item_id asin corpus_id product_uid article_id docno",
        "id pid ean gtin upc object_id handle variant_sku",
        doubtful="id",
        kin="(product|item|article|doc|document|variant|listing|offer)(id|code|number|no|nr|key)"
        "|urlhandle|(variant)?barcode|mpn",
    ),
    "pair_id": Spellings("pair_id example_id"),
    "locale": Spellings("locale product_locale query_locale"),
}
TEXT_NAMES = {
    "title": Spellings("title name product_title product_name item_name item_title"),
    "brand": Spellings("brand product_brand brand_name"),
    "color": Spellings("color colour product_color product_colour product_color_name"),
    "bullets": Spellings("bullets bullet_points product_bullet_point product_bullet_points"),
    "description": Spellings("description product_description", "text"),
    "product_text": Spellings("product_text"),
}
DESCRIBING = ("title", "product_text")
_JUDGED_NAMES = {
    "label": Spellings(
        "label esci_label rating relevance grade judgement judgment relevance_label",
        "score rel gain relevance_score",
        doubtful="rating grade score",  # Stars, a product's quality, an engine's score.
        kin=r".*relevan(ce|cy|t)(score|grade|rating|level|label|\d*)"
        "|(human|manual|gold|expert|final|judge)(label|grade|rating|score|judge?ment)",
    ),
    "judge": Spellings("judge judge_id annotator annotator_id rater rater_id assessor user_email"),
    "split": Spellings("split"),
    "small_version": Spellings("small_version"),
    "rank": Spellings("doc_position position rank"),
}
_GRADE = r"(-?\d+(?:\.\d+)?)"
_QRELS = tuple(
    Headerless(line, ("query_id", "product_id", "label"), example)
    for example, line in {
        "q1 0 P1 2": rf"(\S+)\s+Q?\d(?:\.\d)?\s+(\S+)\s+{_GRADE}",
        "q1<tab>P1<tab>2": rf"(\S+)\t(\S+)\t{_GRADE}",
    }.items()
)
_TOPICS = Headerless(r"(\S+(?=\t)|[^\s,;]+)\s+([^\t]+)", ("query_id", "query"), "q1<tab>oak desk")


def text_fields(spec: DataSpec) -> list[str]:
    """The fields that the user chose, under our names where we have one."""
    ours = {plain(h): name for name, names in TEXT_NAMES.items() for h in names.usual.split()}
    mapped = spec.columns | spec.catalog_columns
    ours |= {plain(header): name for name, header in mapped.items() if name in TEXT_NAMES}
    return list(dict.fromkeys(ours.get(plain(field), field) for field in spec.fields))


def judged_schema(spec: DataSpec) -> Schema:
    names = ID_NAMES | TEXT_NAMES | _JUDGED_NAMES
    if spec.judges:
        del names["label"]
    # One `columns=` serves every file, so a header that is not here may be meant for another.
    elsewhere = {
        *(TEXT_NAMES if spec.catalog else ()),
        *(("query", "query_id") if spec.query_file else ()),
        *(("query", "locale", "searches") if spec.traffic else ()),
        *(names if spec.labels else ()),
    }
    return Schema(
        names,
        required=(("query", "query_id"), ("product_id",)),
        option="columns",
        chosen={name: header for name, header in spec.columns.items() if name not in elsewhere},
        hints=spec.columns,
        fields=(*spec.judges, *_further_fields(spec)),
        ignored=_unused_text(spec) | {"rank"},
        slices=True,
        headerless=_QRELS,
        encoding=spec.encoding,
        holds="judgements",
    )


def product_columns(spec: DataSpec) -> dict[str, Any]:
    """The parts of a schema that read products' fields beside other columns."""
    return {"fields": _further_fields(spec), "ignored": _unused_text(spec)}


def catalog_schema(spec: DataSpec) -> Schema:
    return Schema(
        {name: ID_NAMES[name] for name in ("product_id", "locale")} | TEXT_NAMES,
        required=(("product_id",), *([] if spec.fields else [DESCRIBING])),
        option="catalog_columns",
        chosen=spec.catalog_columns,
        hints=spec.columns,
        encoding=spec.encoding,
        holds="products",
        open_ids=True,
        **product_columns(spec),
    )


def query_schema(spec: DataSpec) -> Schema:
    names = {
        "query_id": ID_NAMES["query_id"]._replace(vague="id topic"),
        "query": ID_NAMES["query"]._replace(vague="text title"),
    }
    return Schema(
        names,
        required=(("query_id",), ("query",)),
        option="columns",
        hints=spec.columns,
        slices=True,
        headerless=(_TOPICS,),
        encoding=spec.encoding,
        holds="queries",
    )


def _further_fields(spec: DataSpec) -> tuple[str, ...]:
    wanted = dict.fromkeys([*text_fields(spec), *spec.kept_fields])
    return tuple(field for field in wanted if field not in TEXT_NAMES)


def _unused_text(spec: DataSpec) -> frozenset[str]:
    """A description is most of a catalogue's bulk, so it is read only when it is wanted."""
    wanted = text_fields(spec) or [*STUDY_FIELDS, "product_text", *spec.columns]
    return frozenset(
        TEXT_NAMES.keys() - {"title", *wanted, *spec.catalog_columns, *spec.kept_fields}
    )
