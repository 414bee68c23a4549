"""What a kind of table must hold, and which of a file's columns are meant."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.pairs import FIELD_PREFIX, SLICE_PREFIX
from esci_mlops.core.wording import plain

HEADER_ROWS = 50  # How far down a header is looked for.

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
    """What a column is usually called, and vaguer names that count only if those are absent."""

    usual: str
    vague: str = ""

    def tiers(self) -> list[set[str]]:
        return [set(map(plain, names.split())) for names in self]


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
    """

    names: Mapping[str, Spellings]
    required: tuple[tuple[str, ...], ...]
    option: str
    chosen: Mapping[str, str] = field(default_factory=dict)
    hints: Mapping[str, str] = field(default_factory=dict)
    fields: tuple[str, ...] = ()
    ignored: frozenset[str] = frozenset()
    slices: bool = False
    headerless: Headerless | None = None
    encoding: str | Mapping[str, str] | None = None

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

    def select(self, headers: Sequence[str], where: str) -> dict[str, list[int]]:
        """For each of our columns that the file has, the positions that could be it."""
        headers = [header.strip() for header in headers]
        found = self._as_mapped(headers, where)
        fields = {
            FIELD_PREFIX + name: at for name in self.fields if (at := _positions(name, headers))
        }
        taken = {position for at in found.values() for position in at}
        for tier in range(len(Spellings._fields)):
            for name, names in self.names.items():
                spellings = names.tiers()[tier]
                at = [n for n, h in enumerate(headers) if plain(h) in spellings and n not in taken]
                if at and name not in found:
                    found[name] = at
                    taken.update(at)
        if missing := [group[0] for group in self.required if not found.keys() & group]:
            raise self.lacking(missing, headers, where)
        taken.update(position for at in fields.values() for position in at)
        for position, header in enumerate(headers):
            if self.slices and header and position not in taken:
                repeat = f" ({position + 1})" if header in headers[:position] else ""
                found[SLICE_PREFIX + header.removeprefix(SLICE_PREFIX) + repeat] = [position]
        return {name: at for name, at in (found | fields).items() if name not in self.ignored}

    def lacking(self, names: Sequence[str], headers: Iterable[str], where: str) -> UserError:
        listed = ", ".join(repr(header[:60]) for header in headers if header)[:600]
        mapping = ",".join(f"{name}=HEADER" for name in names)
        return UserError(
            f"{where} has no column for {', '.join(names)}; it has {listed}. "
            f"Add a header with that name, or say which it is with `{self.option}={mapping}`."
        )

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
