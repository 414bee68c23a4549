"""The study's released files, sorted by the data that each one ranks."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from esci_mlops.core.collection import Collection
from esci_mlops.core.commands import command_text
from esci_mlops.core.runs import Run
from esci_mlops.core.wording import counted
from esci_mlops.data import load_collection, located
from esci_mlops.paper.files import OTHER_POOLS, RETRIEVAL, ReleasedFile
from esci_mlops.paper.released import released_runs
from esci_mlops.paper.retrieval import retrieval_collection
from esci_mlops.workflows._first_stage import first_stage_runs
from esci_mlops.workflows.plans import Plan


@dataclass(frozen=True)
class Imported:
    """The runs of one launch."""

    collection: Collection
    runs: list[Run]
    notes: list[str]


def released_imports(files: list[ReleasedFile], plan: Plan, source: Path) -> list[Imported]:
    """First the runs on the plan's data. If that is the released folder, its other pools follow."""
    systems = {
        name: one.settings | one.model_dump(exclude={"settings"})
        for name, one in plan.lineup.systems.items()
    }
    read = partial(released_runs, systems=systems, prices=plan.lineup.prices)
    data = located(plan.data.data[0])
    folder = Path() if not isinstance(data, Path) else data.parent if data.is_file() else data
    tasks, left = folder / "data" / "tasks", set(files)
    imports = []

    def add(collection: Collection, wanted: list[ReleasedFile]) -> None:
        notes: list[str] = []
        runs = read(wanted, collection, notes=notes)
        left.difference_update(runs)
        imports.append(Imported(collection, [*first_stage_runs(collection), *runs.values()], notes))

    if folder.name == RETRIEVAL:
        add(retrieval_collection(folder, plan.data), _of_task(files, RETRIEVAL) or files)
        return imports
    own_pools = [task for task in OTHER_POOLS if (tasks / task).is_dir()]
    on_the_data = [file for file in files if file.task not in (RETRIEVAL, *own_pools)]
    if on_the_data or not any(_of_task(files, task) for task in own_pools):
        of_its_task = _of_task(files, folder.name) if folder.name in OTHER_POOLS else []
        add(load_collection(plan.data, text_needed=False), of_its_task or on_the_data or files)
    for task in own_pools:
        if wanted := _of_task(files, task):
            spec = plan.data.model_copy(update={"data": (str(tasks / task),)})
            add(load_collection(spec, text_needed=False), wanted)
    imports[0].notes.extend(_notes_on(sorted(left, key=str), source, tasks))
    return imports


def _of_task(files: list[ReleasedFile], task: str) -> list[ReleasedFile]:
    return [file for file in files if file.task == task]


def _notes_on(left: list[ReleasedFile], source: Path, tasks: Path) -> list[str]:
    notes = []
    if (tasks / RETRIEVAL).is_dir() and (retrieved := _of_task(left, RETRIEVAL)):
        command = command_text(
            "import", predictions=source, data=tasks / RETRIEVAL, experiment="paper-retrieval"
        )
        notes.append(
            f"Left out {counted(len(retrieved), 'file')} of retrieve-then-rerank, whose runs do "
            f"not compare with these. Import them apart: {command}"
        )
        left = [file for file in left if file not in retrieved]
    if left:
        folders = dict.fromkeys(f"{file.path.parent.parent.name}/{file.task}" for file in left)
        notes.append(
            f"Skipped {counted(len(left), 'file')} of other systems, conditions or data, "
            f"in {', '.join(folders)}."
        )
    return notes
