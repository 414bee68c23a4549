"""Which pairs people should judge, their sheets, and what has come back. Plain values only."""

from esci_mlops.judging._contest import Contest
from esci_mlops.judging._returns import sample_of
from esci_mlops.judging._round import USUAL_GAIN, Forecast, Round

__all__ = ["USUAL_GAIN", "Contest", "Forecast", "Round", "sample_of"]
