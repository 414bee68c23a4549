"""What `train` prints at its end."""

import pandas as pd

from esci_mlops import Runs, Training
from esci_mlops.cli._findings import show_evidence
from esci_mlops.cli._leaderboard import show_runs
from esci_mlops.cli._terminal import say, show_links, show_table
from esci_mlops.core.measures import Measure
from esci_mlops.core.wording import dollars, number
from esci_mlops.metrics import ALPHA

_LEAD = "test_teacher_agreement_over_base"


def show_training(training: Training) -> None:
    if training.estimates is not None:
        if training.estimates.empty:
            say("There is no teacher to ask. Nothing was trained.")
        return show_runs(Runs(training.store, None, estimates=training.estimates))
    if training.model is None:
        return say("No trial is left to start. Another process will register the model.")
    tests, metrics = training.evidence, training.metrics
    if training.folds:
        show_evidence(tests, f"of the recipe, cross-validated in {training.folds} folds")
    elif len(tests):
        show_evidence(tests, "on the test queries, which training and tuning did not see")
    _show_systems(training.systems, Measure.parse(tests["measure"][0]) if len(tests) else None)
    if (lead := metrics.get(f"{_LEAD}.diff")) is not None:
        low, high, p = (metrics[f"{_LEAD}.{name}"] for name in ("ci_low", "ci_high", "p"))
        chance = "" if p < ALPHA else " That could be chance."
        say(f"Agreement minus the base's: {lead:+.3f} [{low:+.3f}, {high:+.3f}].{chance}")
    say()
    if "teaching_pairs" in metrics:
        cost = (
            f" cost US${dollars(metrics['teaching_usd'])}"
            if "teaching_usd" in metrics
            else " have no known price"
        )
        say(
            f"The teacher's answers on {metrics['teaching_pairs']:,} pairs{cost}. This launch "
            f"paid vendors US${dollars(metrics['spent_usd'])}."
        )
    say(f"Training took {metrics['seconds']:,.0f} seconds, or US${dollars(metrics['usd'])}.")
    say(f"Registered {training.model} as @challenger. {_next_step(training)}")
    show_links(training.links)


def _show_systems(systems: pd.DataFrame, measure: Measure | None) -> None:
    columns = {measure.column: measure.title} if measure else {}
    columns |= {"teacher_agreement": "Agreement"} if "teacher_agreement" in systems else {}
    costs = {"usd_per_1k_queries": "US$/1k searches", "usd_per_month": "US$/month"}
    costs = {name: header for name, header in costs.items() if systems[name].notna().any()}
    rows = (
        [
            row["system"],
            *(number(row[name]) for name in columns),
            number(row["latency_p95_ms"], ",.1f"),
            *(dollars(row[name]) for name in costs),
        ]
        for row in systems.to_dict("records")
    )
    headers = ["System", *columns.values(), "p95 ms", *costs.values()]
    show_table("Quality, latency and cost", headers, rows, left=(0,))
    if "teacher_agreement" in systems:
        say(
            "Agreement is the rank correlation with the teacher on unseen queries. It is "
            "model-labelled, and does not show that shoppers are served better."
        )
        if "usd_per_month" not in costs:
            say("Give --searches-per-month for the monthly cost.")
    if broken := systems["over_limits"].iloc[0]:
        say(f"The trained model does not fit the limits: {broken}.")


def _next_step(training: Training) -> str:
    *judge, promote = training.next_steps
    if not judge:
        return f"To make it the champion: {promote}"
    return (
        "Promotion needs people's labels on its test queries. Write a sheet, fill it in, and "
        f"give it back:\n  {judge[0]}\n  {promote}"
    )
