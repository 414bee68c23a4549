"""From a plan to its runs, with every system checked before any of them starts."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError, raise_together, unknown, validated
from esci_mlops.core.events import tell
from esci_mlops.core.runs import MAIN
from esci_mlops.data import Judgements, load_judgements
from esci_mlops.scoring import CascadeSettings, Job, design_under, stability_subset
from esci_mlops.systems import Scorer
from esci_mlops.workflows._scorers import Resolved, resolve
from esci_mlops.workflows._seen import seen_problems, without_seen
from esci_mlops.workflows.plans import Plan, System, covers, stages_of


def judgements_of(plan: Plan, text_needed: bool = True) -> Judgements:
    """Read the plan's data, and say what was read."""
    judgements = load_judgements(plan, text_needed)
    if plan.leave_out_seen:
        judgements = without_seen(plan, judgements)
    tell(judgements.describe())
    return judgements


def plan_jobs(
    plan: Plan, judgements: Judgements, check_machine: bool = True
) -> tuple[list[Job], list[str]]:
    """The jobs that could be set up, and every problem that stands in the way of the plan."""
    known = list(judgements.by_locale)
    strays = [name for name in plan.locales if not any(covers((name,), one) for one in known)]
    raise_together((unknown("locale", name, known) for name in strays), "Check the locales:")
    planner = _Planner(plan, judgements)
    jobs: list[Job] = []
    problems = []
    for name, system in plan.systems.items():
        try:
            jobs.extend(planner.jobs(name, system))
        except UserError as error:
            problems.append(str(error))
    for name, resolved in planner.resolved.items():
        if check_machine:
            problems.extend(f"{name}: {problem}" for problem in resolved.scorer.problems())
        if resolved.version:
            locales = {job.locale for job in jobs if resolved.scorer in job.scorers}
            pairs = judgements.table[judgements.table["locale"].isin(locales)]
            problems.extend(seen_problems(resolved.version, pairs))
    if not jobs and not problems:
        problems.append(f"No system of the plan runs in {', '.join(known)}. Check its `locales`.")
    return jobs, problems


class _Planner:
    def __init__(self, plan: Plan, judgements: Judgements) -> None:
        self._plan = plan
        self._judgements = judgements
        self.resolved: dict[str, Resolved] = {}

    def jobs(self, name: str, system: System) -> Iterator[Job]:
        cascade = None
        if system.settings["kind"] == "cascade":
            cascade = validated(CascadeSettings, system.settings, name)
        for locale in self._judgements.by_locale:
            if not covers(self._plan.locales, locale) or not covers(system.locales, locale):
                continue
            if cascade is None:
                yield from self._jobs_in(locale, name, system)
                continue
            first = next(self._jobs_in(locale, cascade.first, System(settings={}), [MAIN]), None)
            for second in self._jobs_in(locale, cascade.second, system, [MAIN]):
                stages = {"first": first, "second": second}
                params = cascade.model_dump() | {
                    f"{stage}.{key}": value
                    for stage, job in stages.items()
                    for key, value in (job.params if job else {}).items()
                }
                yield replace(second, system=name, params=params, first=first, top_k=cascade.top_k)

    def _jobs_in(
        self, locale: str, name: str, system: System, conditions: list[str] | None = None
    ) -> Iterator[Job]:
        resolved = self._resolve(name)
        designs = self._designs(name, resolved.scorer, system, locale)
        for condition, design in product(
            conditions or system.conditions or self._plan.conditions, designs
        ):
            pairs = self._judgements.by_locale[locale]
            if condition != MAIN:
                pairs = stability_subset(pairs, locale, self._plan.stability_queries)
            weighed = design.with_gains(self._judgements.gains, self._plan.gains is not None)
            if asked := design_under(condition, weighed, locale):
                yield Job(name, asked, locale, condition, pairs, resolved.scorer, resolved.params)

    def _resolve(self, name: str) -> Resolved:
        if name not in self.resolved:
            system = (self._plan.systems | self._plan.stages)[name]
            if stages_of(system):
                raise UserError(f"{name} is a cascade, so it cannot be a stage of another one.")
            self.resolved[name] = resolve(name, system.settings, bool(self._plan.ray_address))
        return self.resolved[name]

    def _designs(self, name: str, scorer: Scorer, system: System, locale: str) -> list[Design]:
        """A system with one design answers that one, whatever the others are asked."""
        if len(scorer.designs) == 1 and not system.designs:
            return list(scorer.designs)
        offered = {design.name: design for design in scorer.designs}
        wanted = system.designs or self._plan.designs_by_locale.get(locale, self._plan.designs)
        if refused := [design for design in wanted if design not in offered]:
            raise UserError(
                f"{name} has no design {refused[0]}. Choose from: {', '.join(offered)}."
            )
        return [offered[design] for design in wanted]
