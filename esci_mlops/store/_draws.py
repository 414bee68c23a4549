"""The stored form of a draw. It lies with its `judge` launch."""

import json
from pathlib import Path

import pandas as pd

from esci_mlops.core.draws import Assistant, Draw
from esci_mlops.core.errors import UserError
from esci_mlops.store._run import OpenRun
from esci_mlops.store._store import Store

FORMAT = 1
_FORMAT_TAG = "draw_format"
_PLAIN = ("sheet", "sheet_sha256", "runs", "follows", "in_order")


def log_draw(launch: OpenRun, draw: Draw) -> None:
    about = {name: getattr(draw, name) for name in _PLAIN}
    tables = {"pairs": draw.table}
    if assistant := draw.assistant:
        about["assistant"] = {"name": assistant.name, "model": assistant.model}
        tables["guesses"] = assistant.guesses
    with launch.artifacts() as folder:
        (folder / "draw").mkdir()
        for name, table in tables.items():
            table.to_parquet(folder / "draw" / f"{name}.parquet", index=False, compression="zstd")
    launch.log_json("draw.json", {"format": FORMAT, **about})
    launch.log(tags={_FORMAT_TAG: FORMAT})


def stored_draws(store: Store) -> list[Draw]:
    """Oldest first, and of every experiment: a sheet is a sample wherever its labels are used."""
    if not store.exists:
        return []
    experiments = [experiment.experiment_id for experiment in store.client.search_experiments()]
    condition = f"tags.{_FORMAT_TAG} != '' and attributes.status = 'FINISHED'"
    return [_draw(store, run.info.run_id) for run in store.search(condition, experiments)[::-1]]


def _draw(store: Store, launch_id: str) -> Draw:
    with store.download(launch_id, "draw.json") as path:
        about = json.loads(path.read_bytes())
    if about["format"] > FORMAT:
        raise UserError(f"The draw {launch_id} is from a later esci-mlops. Upgrade to read it.")
    with store.download(launch_id, "draw") as folder:
        tables = {file.stem: pd.read_parquet(file) for file in Path(folder).iterdir()}
    assistant = None
    if "assistant" in about:
        assistant = Assistant(**about["assistant"], guesses=tables["guesses"])
    plain = {name: about[name] for name in _PLAIN}
    return Draw(tables["pairs"], **plain, assistant=assistant, id=launch_id)
