"""What a trial and the final training both write to their run."""

from esci_mlops.core.measures import Measure
from esci_mlops.core.usage import usage_metrics, usd
from esci_mlops.store import OpenRun
from esci_mlops.systems import Usage
from esci_mlops.training.fitting import Evaluation
from esci_mlops.training.learner import Learner


def log_evaluation(run: OpenRun, evaluation: Evaluation, measure: Measure) -> None:
    curves = evaluation._asdict()
    curves[f"validation_{measure.column}"] = curves.pop("validation")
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
