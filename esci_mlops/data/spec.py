"""What to read, and how: the settings that plans and the command line share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveInt

from esci_mlops.core.errors import UserError
from esci_mlops.core.records import Names, Record, split_assignments
from esci_mlops.core.study import SEED

BUILT_IN = ("demo", "esci")
# These change what labels are worth, and not which pairs are read.
GRADING_SETTINGS = {"gains", "exact_from", "irrelevant_up_to"}


def _headers(text: Any) -> Any:
    if isinstance(text, str) and "=" not in text:
        raise ValueError("write each as our name=your header, such as label=Note")
    return split_assignments(text)


Gains = Annotated[str | dict[str, float] | None, BeforeValidator(split_assignments)]
SampleSize = Annotated[
    PositiveInt | Literal["all"] | dict[str, PositiveInt] | None, BeforeValidator(split_assignments)
]
Headers = Annotated[dict[str, str], BeforeValidator(_headers)]
MergeRule = Literal["mean", "majority", "lowest", "highest", "quepid"]


class DataSpec(Record):
    """Each setting is described by its option, in `cli/_options.py`."""

    data: str = "demo"
    catalog: str | None = None
    query_file: str | None = None
    split: str | None = None
    columns: Headers = {}
    catalog_columns: Headers = {}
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

    def names_data(self) -> bool:
        """Otherwise a command takes stored pairs, which can only be graded anew."""
        given = self.model_fields_set
        if "data" not in given and (strays := sorted(given - GRADING_SETTINGS)):
            raise UserError(f"`{strays[0]}=` says how to read `data=`. Give both, or neither.")
        return "data" in given

    @staticmethod
    def anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
        """Settings from a file, with their paths made relative to its folder."""
        paths = {
            name: str(folder / Path(value).expanduser())
            for name in ("data", "catalog", "query_file", "mirror")
            if isinstance(value := values.get(name), str) and value not in BUILT_IN
        }
        return values | paths


def absolute(path: str) -> Path:
    return Path(path).expanduser().absolute()
