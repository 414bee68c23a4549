"""From a lineup to its runs, with every system checked before any of them starts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import pandas as pd

from esci_mlops.core.candidates import Candidates
from esci_mlops.core.collection import Collection
from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError, raise_together, unknown, validated
from esci_mlops.core.events import tell
from esci_mlops.core.pairs import among
from esci_mlops.core.predictions import followed_by
from esci_mlops.core.runs import MAIN, POOL, RETRIEVED, Run, RunRecord
from esci_mlops.scoring import CascadeSettings, Job, design_under, stability_subset
from esci_mlops.store import Store, Version
from esci_mlops.systems import Scorer
from esci_mlops.workflows._seen import seen_problems, was_seen
from esci_mlops.workflows.lineup import Lineup, System, covers
from esci_mlops.workflows.scorers import Resolved, resolve


@dataclass(frozen=True, eq=False)
class PlannedRun:
    """
    Attributes:
        queries: The ids of those that it answers, with or without results.
        behind: The first stage's results below its depth.
        defaults: The names of the parameters that nobody set.
    """

    job: Job
    system: System
    queries: pd.Index
    behind: pd.DataFrame
    tags: dict[str, Any]
    defaults: frozenset[str]

    def as_run(self, predictions: pd.DataFrame) -> Run:
        if "place" in self.job.pairs:
            predictions = predictions.assign(place=self.job.pairs["place"].to_numpy())
        record = RunRecord(self.job.key, self.job.params, self.tags)
        return Run(record, followed_by(predictions, self.behind), self.queries)


class Planner:
    """
    Args:
        gains_chosen: The user gave the gains, so trained classes are ranked by them too.

    Attributes:
        runs: Those that could be set up.
        problems: Everything that stands in the way of the lineup, this machine aside.
    """

    def __init__(
        self, lineup: Lineup, collection: Collection, store: Store, gains_chosen: bool = False
    ) -> None:
        self._lineup, self._collection, self._store = lineup, collection, store
        self._gains_chosen = gains_chosen
        self._systems = lineup.systems | lineup.stages
        self._resolved: dict[str, Resolved] = {}
        self._candidates: dict[str, Candidates] = {}
        self._alike: dict[str, Resolved] = {}
        known = list(collection.candidates.by_locale)
        strays = [name for name in lineup.locales if not any(covers((name,), one) for one in known)]
        raise_together((unknown("locale", name, known) for name in strays), "Check the locales:")
        self.runs: list[PlannedRun] = []
        self.problems: list[str] = []
        for name, system in lineup.systems.items():
            try:
                locales = (
                    one
                    for one in known
                    if covers(lineup.locales, one) and covers(system.locales, one)
                )
                self.runs += [run for locale in locales for run in self._plan(name, system, locale)]
            except UserError as error:
                self.problems.append(str(error))
        for resolved in self._resolved.values():
            if resolved.version and not lineup.leave_out_seen:
                used = {run.job.locale for run in self.runs if resolved.scorer in run.job.scorers}
                queries = collection.candidates.queries
                self.problems += seen_problems(
                    resolved.version, queries[queries["locale"].isin(used)]
                )
        results = collection.retrieved
        if results and not self.runs and not (results.table["place"] <= results.depth).any():
            self.problems.append(
                f"{results.first_stage} has no result in its first {results.depth} places. Raise "
                "`depth=`, or give `rank_gaps=close` if its ranks only give an order."
            )
        if not self.runs and not self.problems:
            self.problems.append(
                f"No system runs in {', '.join(known)}. Check `systems` and its `locales`."
            )

    @property
    def versions(self) -> list[Version]:
        return [one.version for one in self._resolved.values() if one.version]

    def machine_problems(self) -> list[str]:
        """What this machine lacks, such as a key or a GPU."""
        return [
            f"{name}: {p}" for name, one in self._resolved.items() for p in one.scorer.problems()
        ]

    def _plan(self, name: str, system: System, locale: str) -> Iterator[PlannedRun]:
        results = self._collection.candidates
        if name == results.first_stage:
            raise UserError(f"{name} is the first stage's name. Give that system another.")
        cascade = (
            validated(CascadeSettings, system.settings, name)
            if system.settings["kind"] == "cascade"
            else None
        )
        names = [cascade.first, cascade.second] if cascade else [name]
        stages = [self._resolve(one) for one in names]
        asked = results.queries[results.queries["locale"] == locale]
        seen = was_seen(self._keeps_off(stages), asked)
        asked, depth = asked[~seen], system.depth or results.depth
        tags = {
            "ranks": RETRIEVED if results.first_stage else POOL,
            "first_stage": results.first_stage,
        }
        tags["left_out_seen"] = str(seen.sum()) if seen.any() else None
        designs = self._designs(names[-1], stages[-1].scorer, system.designs, locale)
        conditions = [MAIN] if cascade else system.conditions or self._lineup.conditions
        for condition, design in product(conditions, designs):
            queries = asked
            if condition != MAIN:
                queries = stability_subset(asked, locale, self._lineup.stability_queries)
            job, behind = self._job(names[-1], design, locale, condition, queries, depth)
            if job is None:
                continue
            if cascade:
                design = self._designs(names[0], stages[0].scorer, (), locale)[0]
                first, _ = self._job(names[0], design, locale, MAIN, queries, depth)
                params = cascade.model_dump() | {
                    f"{stage}.{key}": value
                    for stage, its in {"first": first, "second": job}.items()
                    for key, value in (its.params if its else {}).items()
                }
                job = replace(job, system=name, params=params, first=first, top_k=cascade.top_k)
            job = replace(job, params=job.params | ({"depth": depth} if depth else {}))
            prefixes = ["first.", "second."] if cascade else [""]
            defaults = frozenset(
                prefix + key
                for prefix, stage, one in zip(prefixes, stages, names, strict=True)
                for key in stage.params.keys() - self._systems[one].settings.keys() | {"fields"}
            )
            tags = {key: value for key, value in tags.items() if value}
            yield PlannedRun(job, system, pd.Index(queries["query_id"]), behind, tags, defaults)

    def _keeps_off(self, stages: list[Resolved]) -> list[Version]:
        """The versions whose queries a system leaves out. The others rank every query, so that
        they can be compared on all, unless a vendor would bill for that."""
        if not self._lineup.leave_out_seen:
            return []
        if any(stage.scorer.hosting.tariff for stage in stages):
            stages = [self._resolve(name) for name, one in self._systems.items() if not one.stages]
        return [stage.version for stage in stages if stage.version]

    def _job(
        self,
        name: str,
        design: Design,
        locale: str,
        condition: str,
        queries: pd.DataFrame,
        depth: int,
    ) -> tuple[Job | None, pd.DataFrame]:
        resolved, candidates = self._resolved[name], self._candidates[name]
        pairs = candidates.by_locale[locale]
        if len(queries) < (candidates.queries["locale"] == locale).sum():
            pairs = pairs[among(pairs["query_id"], queries["query_id"])].reset_index(drop=True)
        behind = pairs.iloc[:0]
        if depth:
            pairs = pairs.sort_values(["query_id", "place"])
            pairs, behind = (
                pairs[pairs["place"] <= depth].reset_index(drop=True),
                pairs[pairs["place"] > depth],
            )
        weighed = design.with_gains(self._collection.judgements.gains, self._gains_chosen)
        asked = design_under(condition, weighed, locale)
        if asked is None or pairs.empty:
            return None, behind
        params = resolved.params | {"fields": ",".join(candidates.template.fields)}
        return Job(name, asked, locale, condition, pairs, resolved.scorer, params), behind

    def _resolve(self, name: str) -> Resolved:
        if name not in self._resolved:
            system = self._systems[name]
            if system.stages:
                raise UserError(f"{name} is a cascade, so it cannot be a stage of another one.")
            # Systems that differ only in depth share one loaded model.
            code = filter(callable, system.settings.values())
            # Two callable objects, such as two models, can print alike.
            same = repr([system.settings, system.fields, [*map(id, code)]])
            if same not in self._alike:
                self._alike[same] = resolve(
                    name, system, self._store, bool(self._lineup.ray_address)
                )
            self._candidates[name] = self._read_by(name, self._alike[same])
            self._resolved[name] = self._alike[same]
        return self._resolved[name]

    def _read_by(self, name: str, resolved: Resolved) -> Candidates:
        given = self._collection.candidates
        try:
            candidates = given.read_with(resolved.template)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        if resolved.template and (
            lacking := resolved.template.lacking([*given.fields, *given.template.fields])
        ):
            tell(f"{name} was trained with {', '.join(lacking)}, which this data does not have.")
        return candidates

    def _designs(
        self, name: str, scorer: Scorer, chosen: tuple[str, ...], locale: str
    ) -> list[Design]:
        """A system with one design answers that one, whatever the others are asked."""
        own = chosen or self._systems[name].designs
        if len(scorer.designs) == 1 and not own:
            return list(scorer.designs)
        offered = {design.name: design for design in scorer.designs}
        wanted = own or self._lineup.designs_by_locale.get(locale, self._lineup.designs)
        if refused := [design for design in wanted if design not in offered]:
            raise UserError(
                f"{name} has no design {refused[0]}. Choose from: {', '.join(offered)}."
            )
        return [offered[design] for design in wanted]
