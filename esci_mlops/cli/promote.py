from typing import Any

import click

import esci_mlops
from esci_mlops.cli._options import (
    WithHeadings,
    data_options,
    first_stage_options,
    given,
    leave_out_seen_option,
)


@click.command("promote", cls=WithHeadings)
@click.option("--name", help="The registered model.  [default: reranker]")
@click.option("--version", type=click.IntRange(min=1), help="[default: the challenger]")
@click.option("--policy", help="A policy's path.  [default: registry/policy.yaml]")
@click.option("--override", metavar="REASON", help="Promote whatever the verdict, and record why.")
@leave_out_seen_option
@first_stage_options
@data_options
def command(**options: Any) -> None:
    """Make a version the champion if it wins on --data, by default on its own test queries."""
    from esci_mlops.cli._findings import show_evidence
    from esci_mlops.cli._terminal import say, show_links

    promotion = esci_mlops.promote(**given(options))
    model, verdict = promotion.model, promotion.verdict
    if verdict is None:
        return say(f"{model} is the champion already.")
    if len(promotion.evidence):
        show_evidence(promotion.evidence, f"of {model}")
    say("\n".join(["", *verdict.findings]))
    show_links(promotion.links)
    if not promotion.promoted:
        remedy = "Give --data more queries" if verdict.outcome == "undecided" else "Train again"
        if judge := promotion.next_step:
            remedy = f"Give --labels the sheet of `{judge}`, filled in"
        raise esci_mlops.UserError(
            f"{model} is not promoted: the verdict is {verdict.outcome}. {remedy}, or "
            'promote it anyway with --override "your reason".'
        )
    say(
        f"\n{model} is now @champion"
        + (f", by override: {promotion.override}" if promotion.override else ".")
    )
