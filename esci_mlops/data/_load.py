"""The one way from data settings to a collection."""

from dataclasses import replace
from pathlib import Path

from esci_mlops.core.collection import Collection
from esci_mlops.core.draws import no_pairs
from esci_mlops.core.errors import UserError
from esci_mlops.core.judgements import Judgements
from esci_mlops.core.text import TextTemplate
from esci_mlops.data._later_labels import with_labels
from esci_mlops.data._traffic import noting_the_unsearched, with_traffic
from esci_mlops.data.cleaning.columns import judged_schema
from esci_mlops.data.cleaning.labels import grade
from esci_mlops.data.cleaning.scales import notes_on_scale
from esci_mlops.data.cleaning.steps import judged_pairs
from esci_mlops.data.datasets.esci import HUB_MIRROR, STUDY_SAMPLE, mirror_table
from esci_mlops.data.datasets.folders import unpacked
from esci_mlops.data.formats.tables import read_tables
from esci_mlops.data.sources import InMemory, located
from esci_mlops.data.spec import DataSpec

_DEMO = Path(__file__).parent / "datasets" / "demo.csv"
_DEMO_NOTE = (
    "The demo shop is invented and model-labelled: it shows the workflow, not real quality."
)


def load_collection(spec: DataSpec, text_needed: bool = True) -> Collection:
    """Judged pairs with their gains. Only an imported ranking can do without their text."""
    collection = graded(read_collection(spec, text_needed), spec)
    return collection.noting(*notes_on_scale(collection.judgements))


def graded(collection: Collection, spec: DataSpec) -> Collection:
    """With the settings' further labels and traffic, under their gains or else its own."""
    collection = noting_the_unsearched(with_labels(with_traffic(collection, spec), spec), spec)
    if collection.judgements.table.empty:
        return replace(collection, judgements=_with_scale(collection.judgements, spec))
    return replace(collection, judgements=grade(collection.judgements, spec, collection.name))


def read_collection(spec: DataSpec, text_needed: bool = False) -> Collection:
    """Judged pairs before any gains are applied."""
    if spec.has_no_judged_file:
        return _unjudged(spec)
    if "esci" in spec.data:
        if len(spec.data) > 1:
            raise UserError("`data=esci` stands alone. Add more judgements with `labels=`.")
        tables = [mirror_table(spec, spec.split or "test")]
        spec = spec.model_copy(update={"queries": spec.queries or STUDY_SAMPLE, "split": None})
        return judged_pairs(tables, spec, "esci", spec.mirror or HUB_MIRROR, text_needed)
    files, spec = judged_files(spec)
    tables = read_tables(files, judged_schema(spec))
    sources = ["demo" if one == "demo" else located(one) for one in spec.data]
    name = " + ".join(one.resolve().name if isinstance(one, Path) else str(one) for one in sources)
    collection = judged_pairs(tables, spec, name, " + ".join(map(str, sources)), text_needed)
    return collection.noting(_DEMO_NOTE) if "demo" in spec.data else collection


def judged_files(spec: DataSpec) -> tuple[list[Path | InMemory], DataSpec]:
    """The files that `data` stands for, and the settings with any that a folder brings."""
    files: list[Path | InMemory] = []
    for source in spec.data:
        file = _DEMO if source == "demo" else located(source)
        if isinstance(file, Path) and not file.exists():
            raise UserError(f"There is no file {file}. Give a judged file or folder, demo or esci.")
        if isinstance(file, Path) and file.is_dir():
            inside, spec = unpacked(spec, file)
            files += inside
        else:
            files.append(file)
    return files, spec


def _unjudged(spec: DataSpec) -> Collection:
    """It goes by the name of its traffic, which brings its queries."""
    pairs = no_pairs("label", "title", "product_text")
    pairs = pairs.assign(gain=0.0, is_exact=False, is_irrelevant=False)
    log = located(spec.traffic or "")
    return Collection.of_judged(pairs, TextTemplate.of([], False), name=log.name, source=str(log))


def _with_scale(judgements: Judgements, spec: DataSpec) -> Judgements:
    """There is nothing to grade, but the gains say which labels a sheet is to offer."""
    if isinstance(spec.gains, dict):
        gains = sorted(spec.gains.items(), key=lambda item: -item[1])
        return replace(judgements, gains={label.lower(): gain for label, gain in gains})
    return replace(judgements, gain_rule=spec.gains or judgements.gain_rule)
