"""Choose a product-search reranker on judged queries, with every run tracked in MLflow.

docs/python.md describes these names. Each is imported when it is first used, since the libraries
behind them take seconds to load.
"""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from esci_mlops.core.errors import IncompleteError as IncompleteError
    from esci_mlops.core.errors import UserError as UserError
    from esci_mlops.core.measures import Measure as Measure
    from esci_mlops.systems import Scorer as Scorer
    from esci_mlops.workflows.compare import Findings as Findings
    from esci_mlops.workflows.compare import compare as compare
    from esci_mlops.workflows.export import Export as Export
    from esci_mlops.workflows.export import export as export
    from esci_mlops.workflows.freeze import Frozen as Frozen
    from esci_mlops.workflows.freeze import freeze as freeze
    from esci_mlops.workflows.import_ import import_ as import_
    from esci_mlops.workflows.judge import Judging as Judging
    from esci_mlops.workflows.judge import judge as judge
    from esci_mlops.workflows.promote import Promotion as Promotion
    from esci_mlops.workflows.promote import promote as promote
    from esci_mlops.workflows.promote import rollback as rollback
    from esci_mlops.workflows.results import Runs as Runs
    from esci_mlops.workflows.score import score as score
    from esci_mlops.workflows.serve import Server as Server
    from esci_mlops.workflows.serve import serve as serve
    from esci_mlops.workflows.train import Training as Training
    from esci_mlops.workflows.train import train as train
    from esci_mlops.workflows.ui import ui as ui

_MODULES = {
    "core.errors": ("IncompleteError", "UserError"),
    "core.measures": ("Measure",),
    "systems": ("Scorer",),
    "workflows.compare": ("Findings", "compare"),
    "workflows.export": ("Export", "export"),
    "workflows.freeze": ("Frozen", "freeze"),
    "workflows.import_": ("import_",),
    "workflows.judge": ("Judging", "judge"),
    "workflows.promote": ("Promotion", "promote", "rollback"),
    "workflows.results": ("Runs",),
    "workflows.score": ("score",),
    "workflows.serve": ("Server", "serve"),
    "workflows.train": ("Training", "train"),
    "workflows.ui": ("ui",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_module(f"{__name__}._plumbing.environment").silence_libraries()
    # In a notebook without widgets, importing any library that has progress bars says this.
    warnings.filterwarnings("ignore", "IProgress not found")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
