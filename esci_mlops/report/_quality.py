"""Quality as the figures draw it."""

import math

from esci_mlops.comparison import ALL, SKIPPING, MeasuredRun
from esci_mlops.report._amounts import figure, signed
from esci_mlops.report._drawing import CHOSEN, FAINT, INK, PLAIN
from esci_mlops.report._standings import Standings


class Quality:
    """Each system's own score where all ranked the same, as in the paper. Otherwise it is the gain
    over the anchor, because scores on other queries or products do not compare."""

    def __init__(self, standings: Standings) -> None:
        self._standings = standings
        comparison, anchor = standings.comparison, standings.anchor
        self.is_gain = (
            standings.decision.incumbent is not None
            or SKIPPING in standings.subsets
            or any(standings.fewer_queries(run) for run in standings.runs)
            or any(comparison.paired(run, anchor) != (run, anchor) for run in standings.runs)
        )
        title = standings.measure.title
        self.title = f"{title} against {anchor.name}" if self.is_gain else title
        self.runs = [run for run in standings.runs if not math.isnan(self.of(run))]

    def of(self, run: MeasuredRun, subset: str = ALL) -> float:
        return self._standings.gain(run, subset) if self.is_gain else run.score

    def interval(self, run: MeasuredRun, subset: str) -> tuple[float, ...]:
        """Empty if it has none."""
        standings = self._standings
        test = standings.tests(run, standings.anchor).get(subset)
        ends = (test["ci_low"], test["ci_high"]) if test else ()
        ends = ends if self.is_gain else standings.comparison.intervals[run]
        return tuple(end for end in ends if not math.isnan(end))

    def written(self, value: float) -> str:
        return signed(value) if self.is_gain else figure(value)

    def tick(self, value: float) -> str:
        return f"{value:+g}" if self.is_gain and value else f"{value:g}"

    def colour(self, run: MeasuredRun) -> str:
        decision = self._standings.decision
        if run is decision.choice:
            return CHOSEN
        if run in decision.ruled_out or run.is_chance:
            return FAINT
        return INK if run is self._standings.anchor else PLAIN

    @property
    def key(self) -> str:
        """What the colours and shapes mean, for a caption."""
        standings = self._standings
        parts = ["Green is the choice."] * bool(standings.decision.choice)
        parts += ["Grey is ruled out by your limits."] * bool(standings.decision.ruled_out)
        if SKIPPING in standings.subsets:
            parts.append("A full dot counts unjudged results as irrelevant; a ring skips them.")
        return " ".join(parts)
