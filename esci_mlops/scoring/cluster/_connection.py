"""Joining a Ray cluster, and dividing it among a model's replicas."""

import logging
from dataclasses import dataclass
from importlib.util import find_spec

import esci_mlops
from esci_mlops._plumbing.environment import NO_CALLS_HOME
from esci_mlops.core.errors import UserError

_CPU_REPLICAS_PER_NODE = 8


def connect(address: str) -> None:
    """Workers are sent this package, so they need only its dependencies."""
    if not find_spec("ray"):
        raise UserError(
            "Ray is not installed. Run `python3 run.py install ray` or, under conda, "
            "`mlflow run . -e install -P extra=ray`."
        )
    if address == "local":
        raise UserError("Start the cluster with `ray start --head`, and give its address.")
    import ray

    try:
        ray.init(
            address,
            runtime_env={"py_modules": [esci_mlops], "env_vars": NO_CALLS_HOME},
            logging_level=logging.ERROR,
            log_to_driver=False,
            ignore_reinit_error=True,
        )
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise UserError(
            f"Cannot join the Ray cluster at {address}: {error} Check it with `ray status`."
        ) from None


@dataclass(frozen=True)
class Share:
    """What one replica takes."""

    num_cpus: int = 0
    num_gpus: int = 0

    @classmethod
    def of_gpus_or_cores(cls, gpus: int) -> "Share":
        if gpus and cls(num_gpus=gpus).replicas():
            return cls(num_gpus=gpus)
        cores = min((node["CPU"] for node in _nodes() if node.get("CPU")), default=1)
        return cls(num_cpus=max(1, int(cores) // _CPU_REPLICAS_PER_NODE))

    def replicas(self) -> int:
        """How many fit on the nodes that are alive."""
        name, amount = ("GPU", self.num_gpus) if self.num_gpus else ("CPU", self.num_cpus)
        return sum(int(node.get(name, 0) // amount) for node in _nodes())


def _nodes() -> list[dict[str, float]]:
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
