"""Writers of the same judgements in each format. Each returns the settings that read them back.

They take a table of `query_id`, `query`, `product_id`, `label` (a rating) and `title`.
"""

import gzip
import json
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pandas as pd

from tests.support.tables import write


def json_lines(table):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in table.to_dict("records"))


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row):
            if isinstance(cell.value, str):
                cell.data_type = "s"
    book.save(name)
    return name


def document(content, name="a.json", lines=False):
    return write(
        "\n".join(map(json.dumps, content)) if lines else json.dumps(content, indent=1), name
    )


def zipped(name, files):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in files.items():
            archive.writestr(member, content)
    return name


def open_document(rows, repeat=1):
    """A LibreOffice sheet, whose last row stands so many times."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    counts = [1] * (len(rows) - 1) + [repeat]
    body = "".join(
        f'<table:table-row table:number-rows-repeated="{count}">'
        f"{''.join(cell.format(escape(str(value))) for value in row)}</table:table-row>"
        for row, count in zip(rows, counts, strict=True)
    )
    blank = '<table:table-cell table:number-columns-repeated="1024"/>'
    body += f'<table:table-row table:number-rows-repeated="1048000">{blank}</table:table-row>'
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    files = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="Sheet">{body}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>",
    }
    return zipped("a.ods", files)


def _catalog(rows):
    products = rows[["product_id", "title"]].drop_duplicates().set_axis(["id", "name"], axis=1)
    return write(products.to_csv(index=False), "catalog.csv")


def _queries(rows):
    return rows[["query_id", "query"]].drop_duplicates()


def csv(rows):
    return {"data": write(rows.to_csv(index=False))}


def tsv(rows):
    return {"data": write(rows.to_csv(index=False, sep="\t"), "judged.tsv")}


def jsonl(rows):
    return {"data": write(json_lines(rows), "judged.jsonl")}


def json_array(rows):
    return {"data": write(rows.to_json(orient="records", indent=1), "judged.json")}


def parquet(rows):
    rows.to_parquet("judged.parquet")
    return {"data": "judged.parquet"}


def xlsx(rows):
    return {"data": workbook("judged.xlsx", Judged=[list(rows), *rows.to_numpy().tolist()])}


def quepid_basic(rows):
    guarded = rows["query"].str.replace(r"^([-=+@])", r" \1", regex=True)
    table = pd.DataFrame(
        {"query": guarded, "docid": rows["product_id"], "rating": rows["label"] * 1.0}
    )
    return {"data": write(table.to_csv(index=False) + "unrated,,"), "catalog": _catalog(rows)}


def quepid_detailed(rows):
    def cell(text):
        doubled = str(text).replace('"', '""')
        return f'"{doubled}"' if "," in doubled or "\n" in doubled else doubled

    lines = ["Team Name,Case Name,Case ID,Query Text,Doc ID,Doc Position,Title,Rating,name,rating"]
    for n, row in enumerate(rows.itertuples()):
        cells = ["Search", "Shop", 7, row.query, row.product_id, n, row.title, row.label, "x", 4.5]
        lines.append(",".join(map(cell, cells)))
    return {"data": write("\r\n".join(lines))}


def quepid_book(rows):
    table = rows[["query", "product_id", "label", "label"]].assign(absent="")
    header = ["query", "docid", "Anonymous", "Anonymous", "Judge 3"]
    return {"data": write(table.to_csv(index=False, header=header)), "catalog": _catalog(rows)}


def quepid_book_json(rows):
    pairs = [
        {
            "query_text": row.query,
            "doc_id": row.product_id,
            "document_fields": {"title": row.title, "id": "other"},
            "judgements": [{"rating": row.label, "user_email": "a@example.com"}, {"rating": None}],
        }
        for row in rows.itertuples()
    ]
    return {"data": write(json.dumps({"name": "Book", "query_doc_pairs": pairs}), "book.json")}


def quepid_ratings_json(rows):
    queries = [
        {"query": query, "ratings": dict(zip(own["product_id"], own["label"] * 1.0, strict=True))}
        for query, own in rows.groupby("query")
    ]
    return {"data": write(json.dumps({"queries": queries}), "r.json"), "catalog": _catalog(rows)}


def opensearch(rows):
    entries = [
        {
            "query": query,
            "ratings": [
                {"docId": r.product_id, "rating": f"{r.label:.3f}"} for r in own.itertuples()
            ],
        }
        for query, own in rows.groupby("query")
    ]
    document = {"name": "Shop", "type": "IMPORT_JUDGMENT", "judgmentRatings": entries}
    return {"data": write(json.dumps(document, indent=2), "list.json"), "catalog": _catalog(rows)}


def trec(rows):
    qrels = "".join(f"{r.query_id} 0 {r.product_id} {r.label}\n" for r in rows.itertuples())
    Path("qrels.txt.gz").write_bytes(gzip.compress(qrels.encode()))
    topics = "".join(f"{r.query_id}\t{r.query}\n" for r in _queries(rows).itertuples())
    return {"data": "qrels.txt.gz", "query_file": write(topics, "q.tsv"), "catalog": _catalog(rows)}


def wands(rows):
    products = rows[["product_id", "title"]].drop_duplicates()
    files = {
        "label": rows[["query_id", "product_id", "label"]].assign(id=range(len(rows))),
        "query": _queries(rows).assign(query_class="Desks"),
        "product": products.rename(columns={"title": "product_name"}).assign(
            product_description="", average_rating=4.5, **{"category hierarchy": "A / B"}
        ),
    }
    for name, table in files.items():
        write(table.to_csv(index=False, sep="\t"), f"wands/dataset/{name}.csv")
    return {"data": "wands"}


def beir(rows):
    products = rows[["product_id", "title"]].drop_duplicates().assign(text="")
    write(json_lines(products.rename(columns={"product_id": "_id"})), "beir/corpus.jsonl")
    write(json_lines(_queries(rows).set_axis(["_id", "text"], axis=1)), "beir/queries.jsonl")
    qrels, header = rows[["query_id", "product_id", "label"]], ["query-id", "corpus-id", "score"]
    write(qrels.to_csv(index=False, sep="\t", header=header), "beir/qrels/test.tsv")
    write("not to be read", "beir/qrels/train.tsv")
    return {"data": "beir"}


WRITERS = [
    *[csv, tsv, jsonl, json_array, parquet, xlsx, opensearch, trec, wands, beir],
    *[quepid_basic, quepid_detailed, quepid_book, quepid_book_json, quepid_ratings_json],
]
