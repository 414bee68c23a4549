"""Files and the hub in, one table of judged pairs out."""

from esci_mlops.core.judgements import NO_LOCALE, SLICE_PREFIX, Fingerprint, Judgements, Thresholds
from esci_mlops.core.text import STUDY_FIELDS, product_text
from esci_mlops.data._load import load_judgements, read_pairs
from esci_mlops.data.cleaning.columns import ID_NAMES
from esci_mlops.data.cleaning.ids import composed, default_pair_ids, lookalike
from esci_mlops.data.cleaning.labels import grade, regrade, regrades
from esci_mlops.data.datasets.esci import esci_training_pairs, esci_validation_pairs
from esci_mlops.data.datasets.folders import STUDY_TASKS, study_files
from esci_mlops.data.formats.numbers import numbers
from esci_mlops.data.formats.schema import Headerless, Schema, Spellings, plain
from esci_mlops.data.formats.tables import Table, read_table
from esci_mlops.data.spec import BUILT_IN, GRADING_SETTINGS, DataSpec, Headers

__all__ = [
    "BUILT_IN",
    "GRADING_SETTINGS",
    "ID_NAMES",
    "NO_LOCALE",
    "SLICE_PREFIX",
    "STUDY_FIELDS",
    "STUDY_TASKS",
    "DataSpec",
    "Fingerprint",
    "Headerless",
    "Headers",
    "Judgements",
    "Schema",
    "Spellings",
    "Table",
    "Thresholds",
    "composed",
    "default_pair_ids",
    "esci_training_pairs",
    "esci_validation_pairs",
    "grade",
    "load_judgements",
    "lookalike",
    "numbers",
    "plain",
    "product_text",
    "read_pairs",
    "read_table",
    "regrade",
    "regrades",
    "study_files",
]
