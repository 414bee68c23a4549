"""Where the findings go: a run of their own, a folder, and the terminal."""

import shutil
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.cli._terminal import show_table
from esci_mlops.comparison import Findings
from esci_mlops.core.events import tell
from esci_mlops.core.wording import counted
from esci_mlops.report._answer import answer
from esci_mlops.report._figures import figures
from esci_mlops.report._page import page
from esci_mlops.store import Store, show_links

REPORT = "report.html"


def publish(store: Store, findings: Findings, out: Path | None = None) -> None:
    _show(findings)
    judgements, tests = findings.judgements, findings.tables["tests"]
    params = findings.options.model_dump(include={"test", "margin"})
    params |= {"data": judgements.name, "gains": judgements.gains_summary}
    chosen = {one.contest.locale: one.choice.name for one in findings.advice if one.choice}
    with store.launch("compare", params) as run:
        run.log(
            metrics={"tests": len(tests), "significant": sum(row["significant"] for row in tests)},
            tags={"recommended": chosen or None},
        )
        compared = {result.run.id: str(result.run.key) for result in findings.results}
        run.log_json("runs.json", {"compared": compared, "left_out": findings.left_out})
        with run.artifacts() as folder:
            absent = _write(findings, folder)
            if out:
                _copy(folder, out, absent)
                tell(f"\nReport: {(out / REPORT).absolute()}")
    show_links(store, run.id)


def _write(findings: Findings, folder: Path) -> list[Path]:
    """Write every file that applies, and return the relative paths of those that do not."""
    drawn = figures(findings)
    (folder / REPORT).write_text(page(findings, drawn), "utf-8")
    absent = []
    for name in ("tables", "figures"):
        (folder / name).mkdir()
    for name, rows in findings.tables.items():
        path = Path("" if name == "tests" else "tables", f"{name}.csv")
        if rows:
            write_csv(pd.DataFrame(rows), folder / path)
        else:
            absent.append(path)
    for name, svg in drawn.items():
        path = Path("figures", f"{name}.svg")
        if svg:
            (folder / path).write_text(svg, "utf-8")
        else:
            absent.append(path)
    return absent


def _copy(folder: Path, out: Path, absent: list[Path]) -> None:
    # What an earlier comparison left there would pass for part of this one.
    for path in absent if (out / REPORT).exists() else []:
        (out / path).unlink(missing_ok=True)
    for path in folder.rglob("*.*"):
        copy = out / path.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def _show(findings: Findings) -> None:
    tell(findings.judgements.describe())
    for line in findings.left_out:
        tell(f"Left out {line}")
    for note in findings.freeze_notes:
        tell(note)
    on_all_queries = (row for row in findings.tables["tests"] if row["subset"] == "all")
    for (family, queries), rows in groupby(on_all_queries, lambda r: (r["family"], r["queries"])):
        show_table(
            f"{family} ({counted(queries, 'query', 'queries')})",
            ["System", "Design", "Δ nDCG@10", "95% interval", "p (Holm)", "Verdict"],
            map(_cells, sorted(rows, key=lambda row: -row["diff"])),
            left=(0, 1, 5),
        )
    for advice in findings.advice:
        headline, sentences, caveats = answer(advice)
        where = f"{advice.contest.locale}: " if len(findings.advice) > 1 else ""
        tell("\n  ".join([f"\n{where}{headline}", *sentences, *caveats]))


def _cells(test: dict[str, Any]) -> list[str]:
    same_system = test["system"] == test["reference"]
    return [
        test["system"],
        f"{test['design']} - {test['reference_design']}" if same_system else test["design"],
        f"{test['diff']:+.4f}",
        f"[{test['ci_low']:+.4f}, {test['ci_high']:+.4f}]",
        f"{test['p_holm']:.4f}",
        ("better" if test["diff"] > 0 else "worse") if test["significant"] else "cannot tell",
    ]
