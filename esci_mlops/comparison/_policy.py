"""What a challenger must show to become the champion."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, NonNegativeFloat

from esci_mlops._plumbing.yaml_files import find_yaml, read_yaml
from esci_mlops.comparison._evidence import Pairing
from esci_mlops.core.errors import validated
from esci_mlops.core.records import Record
from esci_mlops.core.wording import counted
from esci_mlops.metrics import ALPHA, effective_queries, paired_tests, queries_to_tell


@dataclass(frozen=True)
class Verdict:
    """
    Attributes:
        queries_needed: How many in all should settle an undecided case, if any number would.
        needs_labels: It is undecided because results are unjudged.
    """

    outcome: Literal["passed", "refused", "undecided"]
    findings: list[str]
    queries_needed: int | None = None
    needs_labels: bool = False


class Policy(Record):
    """registry/policy.yaml describes each setting."""

    alpha: float = Field(ALPHA, ge=0.001, lt=0.5)
    min_gain: float = 0
    max_locale_loss: NonNegativeFloat | None = 0
    first_must_beat_base: bool = True

    def judge(self, pairings: Iterable[Pairing]) -> Verdict:
        """Every condition must hold against every reference, under each treatment of unjudged
        results, so no p needs adjusting."""
        by_case: dict[tuple[str, str | None], list[Verdict]] = {}
        for pairing in pairings:
            by_case.setdefault((pairing.reference, pairing.locale), []).append(self._judge(pairing))
        verdicts = [_agreed(reference, ways) for (reference, _), ways in by_case.items()]
        if losses := [f for one in verdicts if one.outcome == "refused" for f in one.findings]:
            return Verdict("refused", losses)
        findings = list(dict.fromkeys(finding for one in verdicts for finding in one.findings))
        if doubts := [one for one in verdicts if one.outcome == "undecided"]:
            needed = max(filter(None, (one.queries_needed for one in doubts)), default=None)
            return Verdict("undecided", findings, needed, any(one.needs_labels for one in doubts))
        return Verdict("passed", findings)

    def _judge(self, pairing: Pairing) -> Verdict:
        reference, locale, own, other, weights, _ = pairing
        differences = own - other
        allowed = self.min_gain if locale is None else 0 - (self.max_locale_loss or 0)
        test = paired_tests(differences[:, None] - allowed, weights=weights).iloc[0]
        where = f" in {locale}" if locale else ""
        gain = f"Its gain over {reference}{where} is {test['diff'] + allowed:+.4f}"
        bar = f"{allowed:g} (p {test['p']:.4f})"
        significant = test["p"] < self.alpha
        if (
            significant
            and test["diff"] < 0
            and (locale is None or self.max_locale_loss is not None)
        ):
            return Verdict("refused", [f"{gain}, significantly below {bar}."])
        if locale is not None:
            return Verdict("passed", [])
        if significant:
            return Verdict("passed", [f"{gain}, significantly above {bar}."])
        size = queries_to_tell(differences - differences.mean() + test["diff"], 0, self.alpha / 2)
        if size and weights is not None:
            size = math.ceil(size * len(own) / effective_queries(weights))
        needed = size and max(size, len(own) + 1)
        have = counted(len(own), "query", "queries")
        enough = f"About {needed:,} in all would." if size else _no_estimate(len(own))
        return Verdict(
            "undecided", [f"{gain}, which {have} cannot tell from {bar}. {enough}"], needed
        )


def _agreed(reference: str, ways: list[Verdict]) -> Verdict:
    if len({one.outcome for one in ways}) == 1:
        return ways[0]
    finding = f"Against {reference}, the result depends on how unjudged products are counted."
    return Verdict("undecided", [finding], needs_labels=True)


def _no_estimate(queries: int) -> str:
    if queries < 2:
        return "That is too few even to estimate how many would."
    return "At this difference no number of queries would."


def load_policy(name: str | None) -> Policy:
    path = find_yaml(name or "policy", "registry", "policy")
    return validated(Policy, read_yaml(path), str(path))
