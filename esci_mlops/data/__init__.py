"""Files, DataFrames and the hub in; collections and rankings out."""

from esci_mlops.core.text import STUDY_FIELDS, product_text
from esci_mlops.data._later_labels import with_labelled_products
from esci_mlops.data._load import graded, judged_files, load_collection, read_collection
from esci_mlops.data.cleaning.catalogs import read_catalog
from esci_mlops.data.cleaning.columns import text_fields
from esci_mlops.data.cleaning.scales import require_rankable_pool
from esci_mlops.data.datasets.esci import esci_training_pairs, esci_validation_pairs
from esci_mlops.data.datasets.folders import STUDY_TASKS, study_files
from esci_mlops.data.rankings.one_system import RankingFile, read_ranking
from esci_mlops.data.rankings.retrieved import with_results
from esci_mlops.data.rankings.searched import searchable_products, under_judged_ids
from esci_mlops.data.rankings.settings import OrderBy, RankGaps, RankingSpec
from esci_mlops.data.sources import Source, located
from esci_mlops.data.spec import BUILT_IN, DataSpec, Headers, NoSuchSplitError

# Registered models of format 1 import `STUDY_FIELDS` and `product_text` from here.
__all__ = [
    "BUILT_IN",
    "STUDY_FIELDS",
    "STUDY_TASKS",
    "DataSpec",
    "Headers",
    "NoSuchSplitError",
    "OrderBy",
    "RankGaps",
    "RankingFile",
    "RankingSpec",
    "Source",
    "esci_training_pairs",
    "esci_validation_pairs",
    "graded",
    "judged_files",
    "load_collection",
    "located",
    "product_text",
    "read_catalog",
    "read_collection",
    "read_ranking",
    "require_rankable_pool",
    "searchable_products",
    "study_files",
    "text_fields",
    "under_judged_ids",
    "with_labelled_products",
    "with_results",
]
