"""What a challenger must show to become the champion."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, NonNegativeFloat

from esci_mlops._plumbing.yaml_files import find_yaml, read_yaml
from esci_mlops.core.errors import validated
from esci_mlops.core.records import Record
from esci_mlops.core.wording import counted
from esci_mlops.metrics import ALPHA, paired_tests, queries_to_tell
from esci_mlops.workflows._evidence import Pairing


@dataclass(frozen=True)
class Verdict:
    """
    Attributes:
        queries_needed: How many in all should settle an undecided case, if any number would.
    """

    outcome: Literal["passed", "refused", "undecided"]
    findings: list[str]
    queries_needed: int | None = None


class Policy(Record):
    """registry/policy.yaml describes each setting."""

    alpha: float = Field(ALPHA, ge=0.001, lt=0.5)
    min_gain: float = 0
    max_locale_loss: NonNegativeFloat | None = 0
    first_must_beat_base: bool = True

    def judge(self, pairings: Iterable[Pairing]) -> Verdict:
        """Every condition must hold against every reference, so no p needs adjusting."""
        wins, losses, doubts, needed = [], [], [], []
        for reference, locale, own, other in pairings:
            differences = (own - other).to_numpy()
            allowed = self.min_gain if locale is None else 0 - (self.max_locale_loss or 0)
            test = paired_tests(differences[:, None] - allowed).iloc[0]
            where = f" in {locale}" if locale else ""
            gain = f"Its gain over {reference}{where} is {differences.mean():+.4f}"
            bar = f"{allowed:g} (p {test['p']:.4f})"
            if test["p"] < self.alpha and test["diff"] < 0:
                if locale is None or self.max_locale_loss is not None:
                    losses.append(f"{gain}, significantly below {bar}.")
            elif locale is None and test["p"] < self.alpha:
                wins.append(f"{gain}, significantly above {bar}.")
            elif locale is None:
                size = queries_to_tell(differences, allowed, self.alpha / 2)
                needed.append(size and max(size, len(own) + 1))
                have = counted(len(own), "query", "queries")
                enough = f"About {needed[-1]:,} in all would." if size else _no_estimate(len(own))
                doubts.append(f"{gain}, which {have} cannot tell from {bar}. {enough}")
        if losses:
            return Verdict("refused", losses)
        if doubts:
            return Verdict("undecided", wins + doubts, max(filter(None, needed), default=None))
        return Verdict("passed", wins)


def _no_estimate(queries: int) -> str:
    if queries < 2:
        return "That is too few even to estimate how many would."
    return "At this difference no number of queries would."


def load_policy(name: str | None) -> Policy:
    path = find_yaml(name or "policy", "registry", "policy")
    return validated(Policy, read_yaml(path), str(path))
