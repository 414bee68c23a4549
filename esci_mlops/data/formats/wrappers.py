"""Where in a JSON document the rows stand, and in whose layout."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.layouts import JSON_LAYOUTS, Layout
from esci_mlops.data.formats.records import Json, cells_of
from esci_mlops.data.formats.schema import HEADER_ROWS, Schema

_DEPTH = 6
_USUAL_WRAPPERS = {"products", "items", "docs", "hits"}
# From the best reason to read a place to the worst.
_LAYOUT, _USUAL_ROWS, _ROWS, _KEYED, _SOME_LIST, _WRAPPER, _NOTHING = range(7)


class Route(NamedTuple):
    """`keys` lead from each outermost object to those that `layout`, if any, makes rows of."""

    merit: int
    keys: tuple[str, ...] = ()
    layout: Layout | None = None

    def rows(self, records: Iterable[Json], schema: Schema) -> Iterable[Json]:
        for key in self.keys:
            records = _inside(records, key)
        return self.layout.rows(records, schema) if self.layout else records

    def account(self, name: str) -> list[str]:
        what = f"{'.'.join(self.keys)!r} of {name}" if self.keys else name
        if self.layout:
            return [f"Read {what} as {self.layout.name}."]
        return [f"Read {what}."] if self.keys else []


def route_to_rows(top: list[Json], schema: Schema, where: str, is_list: bool) -> Route:
    """By the first few of a file's outermost objects."""
    best, *others = sorted(_routes(top, schema, (), is_list), key=lambda route: route.merit)
    if best.merit >= _SOME_LIST and is_list:
        return Route(_NOTHING)
    for other in others:
        rivals = other.merit == best.merit < _SOME_LIST
        if rivals and other.keys[: len(best.keys)] != best.keys:
            one, two = (".".join(route.keys) for route in (best, other))
            raise UserError(
                f"{where}: {one!r} and {two!r} could each be meant. "
                "Save the one to read as its own file."
            )
    return best


def _routes(
    top: list[Any], schema: Schema, keys: tuple[str, ...], is_list: bool
) -> Iterator[Route]:
    for layout in JSON_LAYOUTS:
        if schema.holds in layout.holds and any(map(layout.recognises, top)):
            yield Route(_KEYED if layout.is_keyed else _LAYOUT, keys, layout)
            if not layout.is_keyed:
                return
    headers = dict.fromkeys(key for record in top for key in islice(cells_of(record), 200))
    if not schema.fits(list(headers)):
        yield Route(_SOME_LIST if is_list else _NOTHING, keys)
        # A product's categories or its brand may have an id and a name too.
        ids = replace(schema, required=schema.required[:1], chosen={})
        if is_list and schema.holds == "products" and ids.fits(list(headers)):
            return
    elif is_list:
        yield Route(_USUAL_ROWS if _USUAL_WRAPPERS.intersection(keys) else _ROWS, keys)
        return
    else:  # A lone object may well have the shop's own id and name, around its products.
        yield Route(_WRAPPER, keys)
    inner = (key for record in top for key, value in record.items() if _holds_objects(value))
    for key in dict.fromkeys(islice(inner, HEADER_ROWS if len(keys) < _DEPTH else 0)):
        objects = (one for one in _inside(top, key) if isinstance(one, dict))
        listed = is_list or any(isinstance(record.get(key), list) for record in top)
        yield from _routes(list(islice(objects, HEADER_ROWS)), schema, (*keys, key), listed)


def _holds_objects(value: Any) -> bool:
    return isinstance(value[0] if value and isinstance(value, list) else value, dict)


def _inside(records: Iterable[Json], key: str) -> Iterator[Any]:
    for record in records:
        value = record.get(key) or []
        yield from value if isinstance(value, list) else [value]
