"""What a kind of table must hold, and which of a file's columns are meant."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.pairs import FIELD_PREFIX, SLICE_PREFIX
from esci_mlops.core.wording import plain

HEADER_ROWS = 50  # How far down a header is looked for.
ID_PREFIX = "id."

Content = Literal["judgements", "results", "products", "queries"]

# Quepid follows these with the shop's own fields, which may well be called `name` or `rating`.
_QUEPID_MARK = {"Case ID", "Query Text", "Doc ID"}
_QUEPID = {
    "query": "Query Text",
    "product_id": "Doc ID",
    "title": "Title",
    "label": "Rating",
    "rank": "Doc Position",
}


def is_quepid_detail(headers: Iterable[str]) -> bool:
    return _QUEPID_MARK.issubset(headers)


class Spellings(NamedTuple):
    """What a column is usually called, and vaguer names that count only if those are absent.

    Attributes:
        doubtful: Those of the names that often mean something else.
        kin: A pattern for headers, made plain, that are as likely as a doubtful one.
    """

    usual: str
    vague: str = ""
    doubtful: str = ""
    kin: str = ""

    def tiers(self) -> list[set[str]]:
        return [set(map(plain, names.split())) for names in (self.usual, self.vague)]

    def is_kin(self, key: str) -> bool:
        return bool(key and re.fullmatch(self.kin, key))


class Headerless(NamedTuple):
    """A TREC-style file: the pattern of a line, with a group for each of the columns."""

    line: str
    columns: tuple[str, ...]
    example: str


@dataclass(frozen=True)
class Schema:
    """
    Attributes:
        names: Our columns, and what files call them.
        required: Of each group, at least one column must be there.
        option: The option that maps columns, for messages.
        chosen: The user's header for some of our columns.
        hints: The same, but meant for whichever of several files has that header.
        fields: Further headers to read where present, as `field.<header>`.
        ignored: Columns that are recognised but not read.
        slices: Read every other column too, as `query.<header>`.
        headerless: The forms that such a file may have without a header.
        holds: Which tools' layouts it may come in.
        open_ids: Read each column that could be the product id, as `id.<header>`, so that the
            judged ids can choose.
    """

    names: Mapping[str, Spellings]
    required: tuple[tuple[str, ...], ...]
    option: str
    chosen: Mapping[str, str] = field(default_factory=dict)
    hints: Mapping[str, str] = field(default_factory=dict)
    fields: tuple[str, ...] = ()
    ignored: frozenset[str] = frozenset()
    slices: bool = False
    headerless: tuple[Headerless, ...] = ()
    encoding: str | Mapping[str, str] | None = None
    holds: Content | None = None
    open_ids: bool = False

    def __post_init__(self) -> None:
        if strays := [name for name in self.chosen if name not in self.names]:
            raise UserError(f"`{self.option}=`: {unknown('column', strays[0], self.names)}")

    @cached_property
    def _known(self) -> set[str]:
        spellings = (tier for names in self.names.values() for tier in names.tiers())
        users = [*self.chosen.values(), *self.hints.values(), *self.fields]
        return set(map(plain, users)).union(*spellings) - {""}

    def likeness(self, row: Iterable[str]) -> int:
        """How many of a row's cells are names of columns that we know."""
        return len(self._known.intersection(plain(cell) for cell in row if len(cell) < 200))

    def knows(self, header: str) -> bool:
        key = plain(header)
        return key in self._known or any(names.is_kin(key) for names in self.names.values())

    def fits(self, headers: Sequence[str]) -> bool:
        try:
            return bool(self.select(headers, ""))
        except UserError:
            return False

    def of_several_files(self) -> Self:
        """A header that the user names need not be in each of them."""
        return replace(self, chosen={}, hints={**self.hints, **self.chosen})

    def select(self, headers: Sequence[str], where: str) -> dict[str, list[int]]:
        """For each of our columns that the file has, the positions that could be it."""
        headers = [header.strip() for header in headers]
        mapped = self._as_mapped(headers, where)
        fields = {
            FIELD_PREFIX + name: at for name in self.fields if (at := _positions(name, headers))
        }
        found = mapped | self._by_name(headers, mapped)
        if missing := [group[0] for group in self.required if not found.keys() & group]:
            raise self.lacking(missing, headers, where)
        taken = {position for at in (found | fields).values() for position in at}
        for position, header in enumerate(headers):
            if self.slices and header and position not in taken:
                repeat = f" ({position + 1})" if header in headers[:position] else ""
                found[SLICE_PREFIX + header.removeprefix(SLICE_PREFIX) + repeat] = [position]
        for position in found.pop("product_id", []) if self.open_ids else []:
            found.setdefault(ID_PREFIX + headers[position], []).append(position)
        return {name: at for name, at in (found | fields).items() if name not in self.ignored}

    def lacking(self, names: Sequence[str], headers: Iterable[str], where: str) -> UserError:
        listed = ", ".join(repr(header[:60]) for header in dict.fromkeys(headers) if header)[:600]
        mapping = ",".join(f"{name}=HEADER" for name in names)
        return UserError(
            f"{where} has no column for {', '.join(names)}; it has {listed or 'none'}. "
            f"Add a header with that name, or say which it is with `{self.option}={mapping}`."
        )

    def ambiguous(self, name: str, headers: Sequence[str], where: str) -> UserError:
        name = "product_id" if name.startswith(ID_PREFIX) else name
        ways = [f"`{self.option}={f'{name}={header}'!r}`" for header in dict.fromkeys(headers)]
        return UserError(
            f"{where}: {' and '.join(map(repr, headers))} could each be the {name}. "
            + (f"Choose with {' or '.join(ways)}." if ways[1:] else "Rename one, or remove it.")
        )

    def _by_name(self, headers: list[str], mapped: dict[str, list[int]]) -> dict[str, list[int]]:
        taken = {position for at in mapped.values() for position in at}
        keys = {n: plain(header) for n, header in enumerate(headers) if n not in taken}
        unmapped = {name: names for name, names in self.names.items() if name not in mapped}
        found: dict[str, list[int]] = {}
        for tier in (0, 1):
            for name, names in unmapped.items():
                spellings = names.tiers()[tier]
                if name not in found and (at := [n for n in keys if keys[n] in spellings]):
                    found[name] = at
                    keys = {n: key for n, key in keys.items() if n not in at}
        for name, names in unmapped.items():
            at, is_open = found.get(name, []), self.open_ids and name == "product_id"
            if is_open or any(plain(headers[n]) in names.doubtful.split() for n in at):
                vague = names.tiers()[1]
                if rivals := [n for n, key in keys.items() if key in vague or names.is_kin(key)]:
                    found[name] = at + rivals
        return found

    def _as_mapped(self, headers: list[str], where: str) -> dict[str, list[int]]:
        built_in = _QUEPID if is_quepid_detail(headers) else {}
        found = {}
        for name, header in {**built_in, **self.hints, **self.chosen}.items():
            if name in self.names and (at := _positions(header, headers)):
                found[name] = at
            elif name in self.chosen:
                message = unknown("header", header, filter(None, headers))
                raise UserError(f"{where}, `{self.option}={name}`: {message}")
        return found


def _positions(header: str, headers: Sequence[str]) -> list[int]:
    exact = [n for n, other in enumerate(headers) if other == header]
    return exact or [n for n, other in enumerate(headers) if plain(other) == plain(header) != ""]
