"""`compare` with its report on 51 runs of the paper's size, beside ranx, as whole processes.

python -m benchmarks.compare_runs    (needs `uv sync --group benchmarks`)

ranx reads the same runs as TREC files and compares each locale's. It tests every pair of runs
both ways, which takes minutes with 10,000 permutations. Its t-test is timed too, to show what it
needs without them. An untimed round first fills its cache of compiled functions.
"""

import json
import logging
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks._timing import environment_in
from esci_mlops._plumbing.environment import silence_libraries
from esci_mlops.cli._terminal import say, show_table
from esci_mlops.store import Store, stored_predictions, stored_records
from tests.support.paper_shape import judged_file, log_experiment

_WITH_RANX = """
import sys
from pathlib import Path
from ranx import Qrels, Run, compare

for folder in Path("trec").iterdir():
    runs = [Run.from_file(str(path), "trec", path.stem) for path in folder.glob("*.run")]
    qrels = Qrels.from_file(str(folder / "qrels"), "trec")
    report = compare(qrels, runs, "ndcg@10", sys.argv[1], n_permutations=int(sys.argv[2]))
    report.save(str(folder / "report.json"))
"""


def main(folder: Path) -> None:
    store = Store(uri=f"sqlite:///{folder}/mlflow.db")
    _write_trec_files(store, folder)
    # Importing ranx fills the folder of ir_datasets.
    environment = environment_in(folder) | {"IR_DATASETS_HOME": str(folder / "ir_datasets")}

    def timed(*arguments: str) -> tuple[float, float]:
        started, cpu_started = time.perf_counter(), sum(os.times()[2:4])
        command = [sys.executable, *arguments]
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started, sum(os.times()[2:4]) - cpu_started

    ours = ["-m", "esci_mlops", "compare", "--out=ours"]
    timed(*ours)
    timed("-c", _WITH_RANX, "fisher", "1")
    seconds = {
        "esci-mlops compare": timed(*ours),
        "ranx, t-test": timed("-c", _WITH_RANX, "student", "1"),
        "ranx, 10,000 permutations": timed("-c", _WITH_RANX, "fisher", "10000"),
    }
    base = seconds["esci-mlops compare"][0]
    show_table(
        "One process each",
        ["", "Seconds", "CPU-seconds", "Ratio"],
        ([n, f"{s:.1f}", f"{cpu:.1f}", f"{s / base:.1f}×"] for n, (s, cpu) in seconds.items()),
    )
    _check_agreement(folder)


def _write_trec_files(store: Store, folder: Path) -> None:
    collection = log_experiment(store, judged_file(folder / "judged.csv"))
    for locale, pairs in collection.judgements.by_locale.items():
        (folder / "trec" / locale).mkdir(parents=True)
        # ranx takes whole gains, and nDCG does not change with their scale.
        qrels = pairs.assign(zero=0, grade=(100 * pairs["gain"]).round().astype(int))
        _write(qrels[["query_id", "zero", "product_id", "grade"]], folder / f"trec/{locale}/qrels")
    for run in stored_records(store):
        system, design, locale, _ = run.key
        results = stored_predictions(store, run).assign(q="Q0", rank=0, name=system)
        columns = ["query_id", "q", "product_id", "rank", "score", "name"]
        _write(results[columns], folder / f"trec/{locale}/{system}_{design}.run")


def _write(table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, sep=" ", header=False, index=False)


def _check_agreement(folder: Path) -> None:
    """Random order is left out: ours is the mean of 20 rankings, and a TREC file holds one."""
    theirs = {
        path.parent.name: json.loads(path.read_text()) for path in folder.glob("trec/*/report.json")
    }
    tests = pd.read_csv(folder / "ours/tests.csv").query("subset == 'all' and system != 'random'")
    diff_gaps, p_gaps = [], []
    for test in tests.itertuples():
        report, other = theirs[test.locale], f"{test.reference}_{test.reference_design}"
        run = report[f"{test.system}_{test.design}"]
        diff = run["scores"]["ndcg@10"] - report[other]["scores"]["ndcg@10"]
        diff_gaps.append(abs(test.diff - diff))
        p_gaps.append(abs(test.p - run["comparisons"][other]["ndcg@10"]))
    agreement = f"{max(diff_gaps):.0e} in nDCG@10 and {max(p_gaps):.3f} in p"
    if max(diff_gaps) > 1e-9 or max(p_gaps) > 0.04:
        sys.exit(f"The answers differ by up to {agreement}.")
    say(f"{len(tests)} comparisons agree within {agreement}.")


if __name__ == "__main__":
    silence_libraries()
    logging.disable(logging.INFO)
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(Path(scratch))
