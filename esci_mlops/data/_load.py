"""The one way from a data setting to judgements."""

from dataclasses import replace
from pathlib import Path

from esci_mlops.core.errors import UserError
from esci_mlops.core.judgements import Judgements
from esci_mlops.data.cleaning.columns import judged_schema
from esci_mlops.data.cleaning.labels import grade
from esci_mlops.data.cleaning.steps import judged_pairs
from esci_mlops.data.datasets.esci import HUB_MIRROR, STUDY_SAMPLE, mirror_table
from esci_mlops.data.datasets.folders import unpacked
from esci_mlops.data.formats.tables import read_table
from esci_mlops.data.spec import DataSpec, absolute

_DEMO = Path(__file__).parent / "datasets" / "demo.csv"
_DEMO_NOTE = (
    "The demo shop is invented and model-labelled: it shows the workflow, not real quality."
)


def load_judgements(spec: DataSpec, text_needed: bool = True) -> Judgements:
    """Judged pairs with their gains. Only an imported ranking can do without their text."""
    return grade(read_pairs(spec, text_needed), spec.gains)


def read_pairs(spec: DataSpec, text_needed: bool = False) -> Judgements:
    """Judged pairs before any gains are applied, which is enough to recognise the data."""
    if spec.data == "esci":
        tables = [mirror_table(spec, spec.split or "test")]
        spec = spec.model_copy(update={"queries": spec.queries or STUDY_SAMPLE, "split": None})
        return judged_pairs(tables, spec, "esci", spec.mirror or HUB_MIRROR, text_needed)
    if spec.data == "demo":
        demo = judged_pairs([read_table(_DEMO, judged_schema(spec))], spec, "demo", "demo")
        return replace(demo, notes=(*demo.notes, _DEMO_NOTE))
    path = absolute(spec.data)
    if not path.exists():
        raise UserError(f"There is no file {path}. Give a judged file or folder, demo or esci.")
    files, spec = unpacked(spec, path) if path.is_dir() else ([path], spec)
    tables = [read_table(file, judged_schema(spec)) for file in files]
    return judged_pairs(tables, spec, path.resolve().name, str(path), text_needed)
