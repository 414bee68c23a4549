from typing import Any

import click

import esci_mlops
from esci_mlops.cli._options import WithHeadings, given
from esci_mlops.cli._served_options import served_options


@click.command("export", cls=WithHeadings)
@served_options
@click.option("--out", required=True, metavar="FOLDER", help="Where the files go.")
def command(**options: Any) -> None:
    """Write a cross-encoder as ONNX with one score, for OpenSearch or Vespa to load."""
    from esci_mlops.cli._terminal import say

    made = esci_mlops.export(**given(options))
    say(
        f"Wrote {', '.join(made.files)} to {made.folder}. On {made.checked_pairs} pairs, their "
        f"scores are within {made.largest_difference:.1g} of those of {made.version}."
    )
