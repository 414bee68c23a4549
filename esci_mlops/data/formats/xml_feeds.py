"""Product feeds in XML: Google Merchant's RSS and Atom, and others with an element a product."""

from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import iterparse

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.cells import Cells
from esci_mlops.data.formats.limits import MAX_LINE_CHARACTERS
from esci_mlops.data.formats.opening import File, open_bytes
from esci_mlops.data.formats.records import Json, batched_records
from esci_mlops.data.formats.schema import Schema

_PRODUCTS = ("item", "entry", "product", "offer")
_GOOGLE = "base.google.com/"


class _Metered:
    """The parser holds everything since the last product in memory."""

    def __init__(self, file: IO[bytes], path: File) -> None:
        self.file, self.path, self.held = file, path, 0

    def read(self, size: int) -> bytes:
        self.held += size
        if self.held > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{self.path} is past the limit of {MAX_LINE_CHARACTERS:,} bytes for one product. "
                f"Give each its own element, called {' or '.join(_PRODUCTS)}."
            )
        return self.file.read(size)


def read_feed(path: File, schema: Schema) -> Cells:
    return Cells(batched_records(enumerate(_products(path), 1), schema, path, "item"))


def _products(path: File) -> Iterator[Json]:
    around: list[Element] = []
    product = last = None
    try:
        with open_bytes(path) as file:
            metered = _Metered(file, path)
            for event, element in iterparse(metered, ("start", "end")):
                if event == "start":
                    if product is None and around and _name(element.tag).lower() in _PRODUCTS:
                        product = element
                    around.append(element)
                elif around.pop() is product:
                    yield _fields(element)
                    around[-1].clear()
                    metered.held = 0
                    last, product = product, None
    except (ParseError, ValueError, LookupError) as error:  # Entities and encodings too.
        raise UserError(
            f"{path} is not readable XML ({error}). Export it again, or save it as CSV."
        ) from None
    if last is None:
        raise UserError(
            f"{path} has no element called {' or '.join(_PRODUCTS)}. Give a product feed."
        )


def _fields(product: Element) -> Json:
    """A repeated element is a list. Google's `g:id` stands above the feed's own `id`."""
    own: dict[str, list[str]] = {}
    googles: dict[str, list[str]] = {}
    for child in product:
        text = " ".join(filter(None, map(str.strip, child.itertext())))
        (googles if _GOOGLE in child.tag else own).setdefault(_name(child.tag), []).append(text)
    return {**product.attrib, **own, **googles}


def _name(tag: str) -> str:
    return tag.rpartition("}")[2]
