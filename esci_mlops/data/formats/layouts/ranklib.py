"""RankLib's judgement lines, which Quepid exports for learning to rank."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.cells import Row, batched
from esci_mlops.data.formats.opening import File

_JUDGEMENT = re.compile(r"(-?[\d.]+)\s+qid:([^\s#]+)[^#]*#\s*(?:docid\s*=\s*(\S+).*|(\S+)\s*(.*))")
_QUERY = re.compile(r"#\s*qid:([^\s:]+):\s*(.*?)(?:\*\d+)?")  # A weight may follow the star.
_START = re.compile(r"\s*(#\s*qid:[^\s:]+:|-?[\d.]+\s+qid:)")


def has_line(line: str) -> bool:
    return bool(_START.match(line))


def batches(lines: Iterable[tuple[int, str]], path: File) -> Iterator[pd.DataFrame]:
    rows = _rows(lines, path)
    first = next(rows, (0, [""] * 4))
    header = ["label", "query_id", "product_id", "query"][: 4 if first[1][3] else 3]
    return batched(header, ((n, row[: len(header)]) for n, row in chain([first], rows)), path)


def _rows(lines: Iterable[tuple[int, str]], path: File) -> Iterator[Row]:
    """If comments name the queries, the words after a product's id may be its title instead."""
    queries: dict[str, str] = {}
    for number, line in lines:
        line = line.strip()
        if judged := _JUDGEMENT.fullmatch(line):
            label, query_id, named, product, words = judged.groups("")
            query = queries.get(query_id, "") if queries else words
            yield number, [label, query_id, named or product, query]
        elif query_line := _QUERY.fullmatch(line):
            queries[query_line[1]] = query_line[2]
        elif line and not line.startswith("#"):
            raise UserError(
                f"{path}, line {number} is {line[:80]!r}, which names no product. "
                "Write it as `3 qid:1 # P1 oak desk`."
            )
