"""What `judge` prints."""

import math

from esci_mlops.cli._findings import show_findings
from esci_mlops.cli._leaderboard import show_runs
from esci_mlops.cli._terminal import say, show_links
from esci_mlops.core.pairs import NO_LOCALE
from esci_mlops.core.wording import counted, dollars
from esci_mlops.judging import USUAL_GAIN, Forecast
from esci_mlops.workflows.judge import Judging
from esci_mlops.workflows.results import Runs


def show_judging(judging: Judging, pairs: int, tool: str | None) -> None:
    if judging.spent.get("spent_usd"):
        say(f"The assistant cost US${dollars(judging.spent['spent_usd'])}.")
    if judging.first_look:
        show_findings(judging.first_look)
        return show_links(judging.first_look.links)
    if judging.estimates is not None:
        show_runs(Runs(judging.store, None, estimates=judging.estimates))
    if not judging.unjudged:
        return say(
            "Everything that these systems show is judged, so there is no sheet. To be surer, rank "
            "more queries: score with a first stage, `traffic=` and `traffic_queries=`."
        )
    count = len(judging.sheet) if judging.launch_id else min(pairs, judging.unjudged)
    if judging.launch_id and not count:
        return say("The systems rank every unjudged pair alike, so no label could tell them apart.")
    if count == judging.unjudged:
        say(f"All {counted(count, 'unjudged pair')} that matter fit on the sheet.")
    elif count:
        say(
            f"{count:,} of the {counted(judging.unjudged, 'unjudged pair')} that the systems show "
            "are drawn, most often where they disagree most."
        )
    for forecast in judging.forecasts:
        say(_in_words(forecast, len(judging.forecasts) > 1))
    if judging.path:
        say(f"\nSheet: {judging.path.absolute()}")
        if tool == "label-studio":
            say(f"Its labelling interface: {judging.path.absolute()}.xml")
        for label, meaning in judging.labels.items():
            say(f"  {label}: {meaning}")
        say(
            "Label it from the top down, without sorting; you may stop anywhere. Mark a pair "
            f"unratable if you cannot tell.\nNext{', with its export' if tool else ''}: "
            f"{judging.next_step}"
        )
    show_links(judging.links)


def _in_words(forecast: Forecast, several: bool) -> str:
    where = f"{forecast.locale.upper()}: " if several and forecast.locale != NO_LOCALE else ""
    gain = (
        f"a gap of {USUAL_GAIN}"
        if math.isnan(forecast.gain)
        else f"a gap of {forecast.gain:.3f}, which the labels so far suggest,"
    )
    settling = (
        f"No number of labels would settle {gain} on these queries: all of them give "
        f"±{forecast.best_precision:.3f}. To rank more, score with `traffic_queries=`."
        if forecast.pairs_to_settle is None
        else f"To settle {gain} takes about {forecast.pairs_to_settle:,} labels."
    )
    return (
        f"{where}Their labels should measure {forecast.system} against {forecast.reference} to "
        f"±{forecast.precision:.3f} {forecast.measure}, with 95% confidence. {settling}"
    )
