"""Which pairs people should judge, their sheets, and what has come back. Plain values only."""

from esci_mlops.judging._dispute import Dispute
from esci_mlops.judging._returns import sample_of
from esci_mlops.judging._round import USUAL_GAIN, Forecast, Round
from esci_mlops.judging._sheets import Tool, scale_of, sheet_of, writer_of

__all__ = [
    "USUAL_GAIN",
    "Dispute",
    "Forecast",
    "Round",
    "Tool",
    "sample_of",
    "scale_of",
    "sheet_of",
    "writer_of",
]
