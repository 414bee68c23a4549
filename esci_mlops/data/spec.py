"""What to read, and how: the settings that plans and the command line share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, PrivateAttr

from esci_mlops.core.errors import UserError
from esci_mlops.core.records import Names, Record, split_assignments
from esci_mlops.core.study import SEED
from esci_mlops.data.sources import Source, Sources

BUILT_IN = ("demo", "esci")
# These bear on how stored runs are measured, and not on which pairs are read.
_OF_MEASURING = {"gains", "exact_from", "irrelevant_up_to", "labels", "traffic", "traffic_queries"}
_OF_LABELS = {"columns", "merge", "encoding"}


def _headers(text: Any) -> Any:
    if isinstance(text, str) and "=" not in text:
        raise ValueError("write each as our name=your header, such as label=Note")
    return split_assignments(text)


def _encodings(given: str | dict[str, str] | None) -> str | dict[str, str] | None:
    for name in given.values() if isinstance(given, dict) else filter(None, [given]):
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding such as cp1252 or utf-16") from None
    return given


Gains = Annotated[str | dict[str, float] | None, BeforeValidator(split_assignments)]
SampleSize = Annotated[
    PositiveInt | Literal["all"] | dict[str, PositiveInt] | None, BeforeValidator(split_assignments)
]
Headers = Annotated[dict[str, str], BeforeValidator(_headers)]
Encodings = Annotated[
    str | dict[str, str] | None, BeforeValidator(split_assignments), AfterValidator(_encodings)
]
MergeRule = Literal["mean", "majority", "lowest", "highest", "quepid"]


class NoSuchSplitError(UserError):
    """The data has no split of the name that was asked for."""


class DataSpec(Record):
    """Each setting is described by its option, in `cli/_options.py`."""

    data: Sources = Field(default=("demo",), min_length=1)
    catalog: Sources = ()
    query_file: Source | None = None
    labels: Sources = ()
    traffic: Source | None = None
    traffic_queries: PositiveInt | None = None
    split: str | None = None
    columns: Headers = {}
    catalog_columns: Headers = {}
    encoding: Encodings = None
    fields: Names = ()
    uncatalogued: Literal["skip", "refuse"] | None = None
    gains: Gains = None
    exact_from: str | None = None
    irrelevant_up_to: str | None = None
    judges: Names = ()
    merge: MergeRule | None = None
    queries: SampleSize = None
    candidates: PositiveInt | None = None
    seed: int = SEED
    mirror: str | None = None

    _kept_fields: tuple[str, ...] = PrivateAttr(())
    _held_catalogs: dict[Any, Any] | None = PrivateAttr(None)

    @property
    def kept_fields(self) -> tuple[str, ...]:
        return self._kept_fields

    def keeping(self, fields: Iterable[str]) -> Self:
        """These fields are read too, if present, for systems that have their own template."""
        copy = self.model_copy()
        copy._kept_fields = tuple(dict.fromkeys([*self._kept_fields, *fields]))
        return copy

    @property
    def held_catalogs(self) -> dict[Any, Any] | None:
        return self._held_catalogs

    def holding_catalog(self) -> Self:
        """Under these settings and their copies, a catalogue is read whole, and only once."""
        copy = self.model_copy()
        copy._held_catalogs = self._held_catalogs or {}
        return copy

    @property
    def has_no_judged_file(self) -> bool:
        return bool(self.traffic_queries) and "data" not in self.model_fields_set

    def names_data(self, besides: Iterable[str] = ()) -> bool:
        """Otherwise a command takes stored pairs, which can only be measured anew."""
        given = self.model_fields_set - _OF_MEASURING - set(besides)
        given -= _OF_LABELS if self.labels or self.traffic else set()
        if given and "data" not in given and not self.has_no_judged_file:
            raise UserError(f"`{min(given)}=` says how to read `data=`. Give both, or neither.")
        return "data" in given

    @staticmethod
    def anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
        """Settings from a file, with their paths made relative to its folder."""

        def anchor(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(anchor, value))
            is_path = isinstance(value, str) and value not in (*BUILT_IN, "bm25")
            is_path = is_path and not value.startswith("runs:/")
            return str(folder / Path(value).expanduser()) if is_path else value

        paths = ("data", "catalog", "query_file", "labels", "traffic", "mirror", "first_stage")
        return values | {name: anchor(values[name]) for name in paths if name in values}
