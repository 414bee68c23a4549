import csv
from pathlib import Path

import pandas as pd

from esci_mlops._plumbing.spreadsheets import write_csv


def test_no_cell_starts_a_formula_and_numbers_stay_numbers():
    formulas = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "＝1+1"]
    plain = ["a\r=1", 'b\n"=1"', "水筒, 500ml"]
    write_csv(pd.DataFrame({"=query": formulas + plain, "diff": -0.5}), Path("table.csv"))
    with Path("table.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=query", "diff"]
    assert rows == [[text, "-0.5"] for text in [f"'{text}" for text in formulas] + plain]
    assert Path("table.csv").read_bytes().startswith(b"\xef\xbb\xbf")
