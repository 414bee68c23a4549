"""One locale's systems side by side on its queries, and the tests between them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from esci_mlops.comparison._families import Family, families, incumbent_of
from esci_mlops.comparison._gauge import Floats, Gauge
from esci_mlops.comparison._measured import MeasuredRun
from esci_mlops.core.measures import Measure, Unjudged
from esci_mlops.core.runs import PREVIOUS
from esci_mlops.metrics import (
    ALPHA,
    effective_queries,
    holm,
    on_frontier,
    paired_tests,
    wins_and_losses,
)

Row = dict[str, Any]
ALL, HARD, UNWEIGHTED, SKIPPING = "all", "hard", "unweighted", "unjudged-skipped"


class View(NamedTuple):
    """One way of looking at the per-query values. Its name is a test's `subset`."""

    name: str
    way: Unjudged
    weights: Floats | None


class LocaleComparison:
    """
    Attributes:
        runs: Those of the main condition, best first.
        incumbent: What the shop serves today, if that is known.
        test: The name of the paired test.
    """

    def __init__(
        self, gauge: Gauge, runs: Sequence[MeasuredRun], references: Sequence[str], test: str
    ) -> None:
        self.gauge, self.locale, self.test = gauge, gauge.locale, test
        self.runs = sorted(runs, key=lambda run: (-np.nan_to_num(run.score), run.name))
        self._by_key = {run.run.key: run for run in runs}
        records = [run.record for run in runs]
        self.families = families(records, references)
        incumbent = incumbent_of(records, references)
        self.incumbent = self._by_key[incumbent.key] if incumbent else None
        self._paired: dict[tuple[MeasuredRun, MeasuredRun], tuple[MeasuredRun, MeasuredRun]] = {}

    @cached_property
    def query_count(self) -> int:
        """How many queries the deciding measure counts in some test."""
        return int(self.counted.sum())

    @cached_property
    def counted(self) -> Any:
        measured = np.sum([~np.isnan(run.values()) for run in self.runs], axis=0)
        return measured >= min(len(self.runs), 2)

    @cached_property
    def references(self) -> list[MeasuredRun]:
        return [self._by_key[family.reference.key] for family in self.families if family.reference]

    @cached_property
    def contenders(self) -> list[MeasuredRun]:
        """The runs that could be served in each other's place, best first."""
        current = [run for run in self.runs if not run.run.key.system.endswith(PREVIOUS)]
        return [run for run in current if not run.record.ranks_the_pool] or current

    @cached_property
    def frontier(self) -> list[MeasuredRun]:
        """The systems that no other beats on both cost and quality, cheapest first."""
        real = [run for run in self.contenders if not run.is_chance]
        costs, quality = np.array([r.cost for r in real]), np.array([r.score for r in real])
        return [real[at] for at in np.flatnonzero(on_frontier(costs, quality))[::-1]]

    @cached_property
    def views(self) -> dict[str, View]:
        weights, (way, *others) = self.gauge.weights, self.gauge.ways
        if self.gauge.is_estimate:
            return {ALL: View(ALL, way, weights)}
        hard = self.gauge.queries["hard"].to_numpy(float)
        views = [
            View(ALL, way, weights),
            View(HARD, way, hard if weights is None else hard * weights),
        ]
        if weights is not None:
            views.append(View(UNWEIGHTED, way, None))
        for other in others:
            pairs = ((run.values(), run.values(way=other)) for run in self.runs)
            if not all(np.array_equal(*pair, equal_nan=True) for pair in pairs):
                views.append(View(SKIPPING, other, weights))
        return {view.name: view for view in views}

    def paired(self, run: MeasuredRun, other: MeasuredRun) -> tuple[MeasuredRun, MeasuredRun]:
        if (run, other) not in self._paired:
            self._paired[run, other] = run.beside(other), other.beside(run)
        return self._paired[run, other]

    def differences(
        self,
        run: MeasuredRun,
        other: MeasuredRun,
        measure: Measure | None = None,
        way: Unjudged | None = None,
    ) -> Floats:
        """By query, like for like. NaN where either has no value."""
        ours, theirs = self.paired(run, other)
        return ours.values(measure, way) - theirs.values(measure, way)

    def unproven(self, run: MeasuredRun, other: MeasuredRun) -> str | None:
        ours, theirs = self.paired(run, other)
        return None if run is other else self.gauge.unproven(ours.run, theirs.run)

    @property
    def intervals(self) -> dict[MeasuredRun, tuple[float, float]]:
        """The 95% interval of each system's own score."""
        own = self._outcomes[ALL][-len(self.runs) :]
        return {
            run: (one["ci_low"], one["ci_high"]) for run, one in zip(self.runs, own, strict=True)
        }

    @cached_property
    def tests(self) -> list[Row]:
        """A row for each comparison of each family, under each measure and view."""
        outcomes = {name: iter(rows) for name, rows in self._outcomes.items()}
        rows = []
        for family, measure, view in self._to_test():
            tested = [
                self.gauge.qualified(
                    self._row(family, measure, view, run, other) | next(outcomes[view.name]),
                    self.paired(run, other)[0].run,
                    self.paired(run, other)[1].run,
                    measure,
                )
                for run, other in self._pairs(family)
            ]
            rows += adjusted([row for row in tested if row["queries"]])
        return rows

    def against(self, run: MeasuredRun, reference: MeasuredRun, subset: str = ALL) -> Row | None:
        """The deciding test of a system in a reference's family, if it is a member."""
        return self._by_runs.get((*run.run.key[:2], *reference.run.key[:2], subset))

    def outcome(self, run: MeasuredRun, reference: MeasuredRun) -> str:
        """`better`, `worse`, `unclear`, or `depends` on how unjudged results are treated."""
        tests = [t for name in (ALL, SKIPPING) if (t := self.against(run, reference, name))]
        return outcome_of(tests)

    @cached_property
    def _by_runs(self) -> dict[tuple[str, ...], Row]:
        names = ("system", "design", "reference", "reference_design", "subset")
        deciding = (row for row in self.tests if row["measure"] == str(self.gauge.measure))
        return {tuple(row[n] for n in names): row for row in deciding if not row["between_designs"]}

    @cached_property
    def _outcomes(self) -> dict[str, list[Any]]:
        """Drawing the resamples is the slow part, so all columns of a view are tested together."""
        columns: dict[str, list[Floats]] = {ALL: []}
        for family, measure, view in self._to_test():
            differences = (
                self.differences(*pair, measure, view.way) for pair in self._pairs(family)
            )
            columns.setdefault(view.name, []).extend(differences)
        columns[ALL] += [run.values() for run in self.runs]
        outcomes = {}
        for name, its in columns.items():
            values, weights = self.gauge.for_testing(np.column_stack(its), self.views[name].weights)
            outcomes[name] = paired_tests(values, self.test, weights=weights).to_dict("records")
        return outcomes

    def _to_test(self) -> Iterator[tuple[Family, Measure, View]]:
        for measure in dict.fromkeys(self.gauge.yardstick.measure):
            for family in self.families:
                views = self.views.values() if family.reference else [self.views[ALL]]
                yield from ((family, measure, view) for view in views)

    def _pairs(self, family: Family) -> list[tuple[MeasuredRun, MeasuredRun]]:
        return [
            (self._by_key[run.key], self._by_key[other.key]) for run, other in family.comparisons
        ]

    def _row(
        self, family: Family, measure: Measure, view: View, run: MeasuredRun, other: MeasuredRun
    ) -> Row:
        differences = self.differences(run, other, measure, view.way)
        weights = np.ones(len(differences)) if view.weights is None else view.weights
        used = ~np.isnan(differences) & (weights > 0)
        against = f"against {other.run.key.system} {other.run.key.design}".removesuffix(" none")
        queries = {UNWEIGHTED: "all queries unweighted", SKIPPING: "unjudged results skipped"}
        name = [self.locale, queries.get(view.name, f"{view.name} queries")]
        name += [against if family.reference else "between designs"]
        name += [str(measure)] if len(self.gauge.yardstick.measure) > 1 else []
        row: Row = {
            "family": ", ".join(name),
            "subset": view.name,
            "reference": other.run.key.system,
            "reference_design": other.run.key.design,
            **run.key,
            "measure": str(measure),
            "queries": int(used.sum()),
            "effective_queries": effective_queries(weights[used]),
            "traffic_share": self.gauge.traffic_share(used),
            "cut_to_shared_pairs": self.paired(run, other) != (run, other),
            "between_designs": family.reference is None,
            **wins_and_losses(differences[used]),
        }
        for side, sign in (("wins", 1), ("losses", -1)):
            if row[side] and not self.gauge.is_estimate:
                at = np.where(used, sign * differences, 0).argmax()
                row[f"{side}_most_on"] = self.gauge.queries["query"].iloc[at]
                row[f"{side}_most_by"] = abs(differences[at])
        return row


# The two treatments of unjudged results differ in sign by more than rounding.
_SIGNS_MATTER = 0.005


def outcome_of(tests: Sequence[Row]) -> str:
    """Of one comparison, from its test under each treatment of unjudged results."""
    words = {
        ("better" if t["diff"] > 0 else "worse") if t["significant"] else "unclear" for t in tests
    }
    gains = [test["diff"] for test in tests] or [0]
    opposed = min(gains) < 0 < max(gains) and max(gains) - min(gains) > _SIGNS_MATTER
    return "depends" if len(words) > 1 or opposed else next(iter(words), "unclear")


def adjusted(family: Sequence[Row]) -> list[Row]:
    """A family's rows with `p_holm` and `significant` added."""
    p_holm = holm([row["p"] for row in family])
    return [
        row | {"p_holm": p, "significant": p < ALPHA} for row, p in zip(family, p_holm, strict=True)
    ]
