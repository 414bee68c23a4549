"""`serve`: a rerank endpoint with the system that was evaluated."""

from typing import Unpack

from esci_mlops.core.errors import validated
from esci_mlops.core.events import tell
from esci_mlops.serving import Reranker, ServerSettings
from esci_mlops.serving import Server as Server
from esci_mlops.workflows._command import command
from esci_mlops.workflows._evaluated import Evaluated, SystemOptions


@command
def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    api_key_env: str | None = None,
    no_key: bool = False,
    max_queue: int = 32,
    **options: Unpack[SystemOptions],
) -> Server:
    """Start answering in the background. docs/serving.md describes the routes and options.

    Close the server when it is done with, or use it in a `with` statement.
    """
    given = {"host": host, "port": port, "api_key_env": api_key_env, "no_key": no_key}
    settings = validated(ServerSettings, given | {"max_queue": max_queue}, "Options")
    settings.key()  # Before a model is fetched.
    evaluated = Evaluated(options)

    def latest(current: Reranker) -> Reranker | None:
        return None if evaluated.version() == current.version else evaluated.reranker()

    reranker = evaluated.reranker()
    for stage in filter(None, (reranker.first, reranker)):
        if stage.scorer.hosting.tariff:
            tell(f"The vendor of {stage.name} bills every search, and no budget applies.")
        if stage.scorer.settings.kind == "bi-encoder":
            tell(
                f"{stage.name} will embed every product of every search. Its evaluated latency "
                "was for vectors kept in the search engine, so expect it to be slower here."
            )
    return Server(reranker, settings, latest)
