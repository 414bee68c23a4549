"""The base of every settings record, and field types that they share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Record(BaseModel):
    """Frozen settings that refuse a misspelt name."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,  # A command uses few of them.
    )


def split_names(text: Any) -> Any:
    """`a, b` as a list. Anything but text is left for validation."""
    if not isinstance(text, str):
        return text
    return list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))


def split_assignments(text: Any) -> Any:
    """`a=1, b=2` as a mapping. Anything else is left for validation."""
    if not isinstance(text, str) or "=" not in text:
        return text
    parts = [part.rpartition("=") for part in split_names(text)]
    mapping = {name.strip(): value.strip() for name, _, value in parts}
    if "" in mapping or len(mapping) < len(parts):
        raise ValueError(f"write {text!r} as name=value,name=value, with each name once")
    return mapping


Names = Annotated[tuple[str, ...], BeforeValidator(split_names)]
