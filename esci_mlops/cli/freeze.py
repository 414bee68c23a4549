from typing import Any

import click

import esci_mlops
from esci_mlops.cli._options import (
    WithHeadings,
    data_options,
    first_stage_options,
    given,
    system_options,
)


@click.command("freeze", cls=WithHeadings)
@system_options
@first_stage_options
@data_options
def command(**options: Any) -> None:
    """Record a plan before scoring it, so that later runs show whether they kept to it."""
    from esci_mlops.cli._terminal import say, show_links
    from esci_mlops.core.wording import counted

    frozen = esci_mlops.freeze(**given(options))
    say(
        f"Froze {counted(len(frozen.runs), 'run')}. Later runs in this experiment show if "
        "they match."
    )
    if frozen.scored_before:
        say(
            f"{counted(frozen.scored_before, 'run')} on this data came earlier, and that is "
            "recorded."
        )
    show_links(frozen.links)
