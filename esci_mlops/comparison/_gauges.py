"""Choosing the gauge that suits the labels."""

from collections.abc import Sequence

from esci_mlops.comparison._first_look import FirstLookGauge
from esci_mlops.comparison._gauge import Gauge
from esci_mlops.comparison._sampled import SampledGauge
from esci_mlops.core.collection import Collection
from esci_mlops.core.draws import NEARLY_WHOLE
from esci_mlops.core.measures import Yardstick
from esci_mlops.core.runs import MAIN, Run


def gauges_for(
    collection: Collection, yardstick: Yardstick, runs: Sequence[Run], first_look: bool = False
) -> dict[str, Gauge]:
    """By locale. They estimate if the labels are a sample of what these runs show."""
    if first_look or collection.sample.draws:
        real = [run for run in runs if run.key.condition == MAIN and not run.is_chance]
        kind = FirstLookGauge if first_look else SampledGauge
        gauges = {
            locale: kind(collection, yardstick, [run for run in real if run.key.locale == locale])
            for locale in sorted({run.key.locale for run in real})
        }
        if first_look or any(one.lacking > NEARLY_WHOLE for one in gauges.values()):
            return dict(gauges)
    return Gauge.of_each_locale(collection, yardstick)
