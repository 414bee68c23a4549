"""What a trial and the final training both write to their run."""

from esci_mlops.core.usage import usage_metrics, usd
from esci_mlops.store import OpenRun
from esci_mlops.systems import Usage
from esci_mlops.training.fitting import Evaluation
from esci_mlops.training.learner import Learner
from esci_mlops.training.objective import Objective


def log_evaluation(run: OpenRun, evaluation: Evaluation, objective: Objective | None) -> None:
    """No `objective` means that the validation queries were learnt from, and show nothing."""
    curves = evaluation._asdict()
    value = curves.pop("validation")
    curves |= {f"validation_{objective.column}": value} if objective else {}
    run.log(step=curves.pop("step"), metrics=curves)


def training_cost(usage: Usage, learner: Learner) -> dict[str, float]:
    hosting = learner.local.hosting
    amounts = usage_metrics(usage, hosting)
    return {
        "seconds": usage.seconds,
        "gpu_seconds": amounts["gpu_seconds"],
        "cpu_seconds": amounts["cpu_seconds"],
        "usd": usd(usage, hosting, learner.recipe.prices),
    }
