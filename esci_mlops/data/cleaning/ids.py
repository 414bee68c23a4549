"""Ids and queries, which are text and are matched between files as text."""

import re
import unicodedata
from collections.abc import Iterable, Set

import pandas as pd

SHORTENED_BY_EXCEL = r"\d[.,]\d+E\+[1-9]\d"
_PADDING = re.compile(r"^0+(?=\d)|\.0+$")
_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")


def composed(ids: pd.Series) -> pd.Series:
    """`é` can be stored as one character or as two. It is the same text, so it must match."""
    if ids.str.isascii().all():
        return ids
    distinct = ids.unique().tolist()
    changed = {one: nfc for one in distinct if (nfc := unicodedata.normalize("NFC", one)) != one}
    return ids.mask(ids.isin(changed), ids.map(changed)) if changed else ids


def one_spelling(ids: pd.Series) -> pd.Series:
    """Ids as they were written, unless one is written both composed and decomposed."""
    keys = composed(ids)
    if keys is ids:
        return ids
    variants = pd.DataFrame({"key": keys, "id": ids}).drop_duplicates()["key"]
    return ids.mask(keys.isin(variants[variants.duplicated()]), keys)


def lookalike(ours: Set[str], theirs: Set[str]) -> tuple[str, str] | None:
    """Two unmatched ids that differ only as a spreadsheet or an export changes them.

    None also if either side has such twins of its own, as then the differences are meant.

    >>> lookalike({"007", "A1"}, {"B2", "7.0"})
    ('007', '7.0')
    """
    unmatched = {_loose(one): one for one in ours - theirs}
    if not unmatched:
        return None
    pairs = [(unmatched[key], one) for one in theirs - ours if (key := _loose(one)) in unmatched]
    if pairs and not twins(ours) and not twins(theirs):
        return min(pairs)
    return None


def twins(ids: Iterable[str]) -> tuple[str, str] | None:
    """Two of some distinct ids that look alike.

    >>> twins(["kid's lamp", "desk", "Kid’s  lamp"])
    ("kid's lamp", 'Kid’s  lamp')
    """
    seen: dict[str, str] = {}
    return next(
        ((one, two) for two in ids if (one := seen.setdefault(_loose(two), two)) != two), None
    )


def _loose(one: str) -> str:
    spaced = " ".join(one.casefold().split())
    return _PADDING.sub("", spaced if spaced.isascii() else spaced.translate(_STRAIGHT))
