from contextlib import suppress
from typing import Any

import click

import esci_mlops
from esci_mlops.cli._options import WithHeadings, given, switch
from esci_mlops.cli._served_options import served_options


@click.command("serve", cls=WithHeadings)
@served_options
@click.option("--port", metavar="N", help="[default: 8080]")
@click.option("--host", metavar="ADDRESS", help="[default: 127.0.0.1]")
@click.option("--api-key-env", metavar="NAME", help="The variable with the key that callers send.")
@switch("--no-key", "Answer anyone, on an address other than loopback.")
@click.option("--max-queue", metavar="N", help="Searches held before a 429.  [default: 32]")
def command(**options: Any) -> None:
    """Answer rerank requests from a search engine, and print how to connect one."""
    from esci_mlops.cli._terminal import say

    with esci_mlops.serve(**given(options)) as server, suppress(KeyboardInterrupt):
        click.echo(f"\n{server.setup}")
        say(f"{server.version} answers at {server.url}/v1/rerank. Ctrl+C stops it.")
        server.wait()
