"""Where a table comes from: a path, or a DataFrame that stands in for a file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator, PlainSerializer, PlainValidator

from esci_mlops.core.commands import IN_MEMORY


@dataclass(frozen=True, eq=False)
class InMemory:
    frame: pd.DataFrame
    name = IN_MEMORY

    def __str__(self) -> str:
        return self.name


def _source(given: Any) -> str | InMemory:
    if isinstance(given, pd.DataFrame):
        return InMemory(given)
    if isinstance(given, InMemory):
        return given
    if isinstance(given, str | os.PathLike):
        return str(given)
    raise ValueError("give the path of a file, or a DataFrame")


def _several(given: Any) -> Any:
    several = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return list(dict.fromkeys(map(_source, several)))


Source = Annotated[str | InMemory, PlainValidator(_source), PlainSerializer(str)]
Sources = Annotated[tuple[Source, ...], BeforeValidator(_several)]


def absolute(path: str) -> Path:
    return Path(path).expanduser().absolute()


def located(source: str | InMemory) -> Path | InMemory:
    return source if isinstance(source, InMemory) else absolute(source)
