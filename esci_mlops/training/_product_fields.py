"""Which fields made the product text, so that a served version builds the same text."""

from esci_mlops.core.errors import UserError
from esci_mlops.core.text import STUDY_FIELDS
from esci_mlops.data import DataSpec, Judgements
from esci_mlops.data.cleaning.columns import TEXT_NAMES, text_fields
from esci_mlops.data.datasets.folders import unpacked
from esci_mlops.data.spec import absolute


def product_fields(spec: DataSpec, judgements: Judgements) -> dict[str, str]:
    """Each field, and the words that stand before it if it is one of the shop's own."""
    if (path := absolute(judgements.source)).is_dir() and path == absolute(spec.data):
        _, spec = unpacked(spec, path)
    described = "description" in spec.columns | spec.catalog_columns
    names = text_fields(spec) or [*STUDY_FIELDS, *["description"] * described]
    fields = {name: "" if name in TEXT_NAMES else f"{name}: " for name in names}
    for name, lead in fields.items():
        if not judgements.table["product_text"].str.contains(lead, regex=False).any():
            raise UserError(
                f"No product text has {lead!r}. In `fields=`, spell {name} exactly as its header "
                "is spelt, since a served model goes by that name; or leave it out."
            )
    return fields
