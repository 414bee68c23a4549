"""Models on the workers of a Ray cluster, behind the same interface as models in this process.

Workers only answer. The launch keeps the answers, calls the endpoints and holds the budget, so
nothing needs a shared disk and no limit has to be shared out.
"""

from esci_mlops.scoring.cluster._connection import connect
from esci_mlops.scoring.cluster._scorer import on_cluster

__all__ = ["connect", "on_cluster"]
