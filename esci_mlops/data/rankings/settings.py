"""The settings of `import`."""

from typing import Annotated, Literal

from pydantic import NonNegativeFloat, StringConstraints

from esci_mlops.core.records import Record
from esci_mlops.data.sources import Source
from esci_mlops.data.spec import Encodings, Headers

OrderBy = Literal["score", "rank", "row"]
RankGaps = Literal["keep", "close"]
# Other commands take lists of names with commas.
_Name = Annotated[str, StringConstraints(strip_whitespace=True, pattern="^[^,]+$", max_length=200)]


class RankingSpec(Record):
    """Each is described by its option, in `cli/import_.py`."""

    predictions: Source
    name: _Name | None = None
    prediction_columns: Headers = {}
    order_by: OrderBy | None = None
    rank_gaps: RankGaps = "keep"
    encoding: Encodings = None
    design: Literal["four-way", "ordinal", "yes-no", "none"] | None = None
    judged_only: bool = False
    usd_per_1k_queries: NonNegativeFloat | None = None
