"""Comparisons made readable: the answer in words, figures, a page and CSV files."""

from esci_mlops.report._answer import Answer
from esci_mlops.report._out_folder import check_out_folder, replace_comparison
from esci_mlops.report._report import REPORT, Report
from esci_mlops.report._table import Cell, ShownTable

__all__ = [
    "REPORT",
    "Answer",
    "Cell",
    "Report",
    "ShownTable",
    "check_out_folder",
    "replace_comparison",
]
