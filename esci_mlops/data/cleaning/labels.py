"""What labels are worth, and which of them stand for Exact and for Irrelevant."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import replace

import pandas as pd

from esci_mlops.core.draws import UNRATABLE
from esci_mlops.core.errors import UserError
from esci_mlops.core.judgements import Judgements, Thresholds
from esci_mlops.core.study import ESCI_GAINS, ESCI_SPELLINGS
from esci_mlops.data.cleaning.ends import default_ends
from esci_mlops.data.formats.numbers import decimal
from esci_mlops.data.spec import DataSpec

Gains = str | Mapping[str, float] | None

_RULES: dict[str, Callable[[float], float]] = {
    "linear": lambda rating: rating,
    "exponential": lambda rating: 2**rating - 1 if rating < 1000 else math.inf,
}
_NUMBER = re.compile(decimal())


def rating_of(label: str) -> float | None:
    return float(label) if _NUMBER.fullmatch(label) and math.isfinite(float(label)) else None


def spelled(rating: float) -> str:
    return f"{rating:z.12g}"


def _spelling(label: str, esci: bool) -> str:
    name = unicodedata.normalize("NFKC", label).lower()
    if (rating := rating_of(name)) is not None:
        return spelled(rating)
    return ESCI_SPELLINGS.get(name, name) if esci else name


def standard_labels(labels: pd.Series) -> pd.Series:
    """One spelling for each label: `E` and `Exact` are `exact`, and `3.0` is `3`."""
    distinct = labels.unique().tolist()
    esci = all(_spelling(label, False) in (*ESCI_SPELLINGS, UNRATABLE) for label in distinct)
    return labels.map({label: _spelling(label, esci) for label in distinct})


def grade(judgements: Judgements, spec: DataSpec, name: str) -> Judgements:
    """Add each pair's gain, and whether it stands for Exact or for Irrelevant. What the settings
    leave unsaid stays as the judgements had it."""
    gains = spec.gains or judgements.gain_rule or judgements.gains or None
    thresholds = Thresholds(
        spec.exact_from or judgements.thresholds.exact_from,
        spec.irrelevant_up_to or judgements.thresholds.irrelevant_up_to,
    )
    labels = judgements.table["label"]
    places = {label: judgements.places.get(label, name) for label in labels.unique()}
    worth = gain_of_labels(places, gains)
    present = {label: worth[label] for label in sorted(places)}
    if not any(present.values()):
        raise UserError(
            f"{name}: every label gains 0, so no order is better than another. "
            "Add relevant products, or change `gains=`."
        )
    exact, irrelevant = _ends(present, worth, thresholds, judgements.table)
    table = judgements.table.assign(
        gain=labels.map(present).astype(float),
        is_exact=labels.isin(exact),
        is_irrelevant=labels.isin(irrelevant),
    )
    best_first = dict(sorted(worth.items(), key=lambda item: -item[1]))
    rule = gains if isinstance(gains, str) else None
    if gains is None and worth != ESCI_GAINS:
        rule = "linear"
    return replace(judgements, table=table, gains=best_first, gain_rule=rule, thresholds=thresholds)


def gain_of_labels(places: Mapping[str, str], gains: Gains) -> dict[str, float]:
    """The gains of the labels in `places`, which says where each first stands."""
    worth = _worth(places, gains)
    if bad := [label for label, gain in worth.items() if not 0 <= gain < math.inf]:
        raise UserError(
            f"{places.get(bad[0], '`gains=`')}: the label {bad[0]!r} would gain {worth[bad[0]]:g}. "
            "Give it a gain of zero or more with `gains=`, or remove its rows."
        )
    return worth


def _worth(places: Mapping[str, str], gains: Gains) -> dict[str, float]:
    labels = sorted(places)
    esci = set(labels) <= set(ESCI_GAINS)
    if isinstance(gains, Mapping):
        worth = {_spelling(label, esci): gain for label, gain in gains.items()}
        if missing := [label for label in labels if label not in worth]:
            raise UserError(
                f"{places[missing[0]]}: `gains=` has no gain for {', '.join(missing[:10])}. "
                "Add each, or correct the label."
            )
        return ESCI_GAINS | worth if esci else worth
    if gains is not None and gains not in _RULES:
        raise UserError(
            f"Unknown gains {gains!r}. Use linear, exponential or a map such as Good=1,Bad=0."
        )
    if esci and gains is None:
        return dict(ESCI_GAINS)
    ratings = {label: rating for label in labels if (rating := rating_of(label)) is not None}
    if len(ratings) < len(labels):
        # The odd one out is more likely the mistake than the first in the alphabet.
        letters = [label for label in labels if label in ESCI_SPELLINGS]
        usual = letters if len(ratings) < len(letters) < len(labels) else ratings
        odd = next(label for label in places if label not in usual)
        example = ",".join(f"{label[:40]}=..." for label in labels[:6])
        raise UserError(
            f"{places[odd]}: the label {odd[:80]!r} has no gain. "
            f"Correct it, or give every label's gain: `gains=` {example!r}"
        )
    return {label: _RULES[gains or "linear"](rating) for label, rating in ratings.items()}


def _ends(
    present: dict[str, float], worth: dict[str, float], thresholds: Thresholds, table: pd.DataFrame
) -> tuple[set[str], set[str]]:
    """The labels that stand for Exact, and those that stand for Irrelevant."""
    ratings = {label: rating for label in present if (rating := rating_of(label)) is not None}
    numeric, esci = len(ratings) == len(present), set(present) <= set(ESCI_GAINS)
    levels = ratings if numeric else present

    def level(label: str, option: str) -> float:
        name = _spelling(label, esci)
        if (found := rating_of(name) if numeric else worth.get(name)) is None:
            choices = "a rating" if numeric else f"one of {', '.join(worth)}"
            raise UserError(f"`{option}={label!r}` is not a label of this data. Give {choices}.")
        return found

    exact, irrelevant = (
        ({"exact"}, {"irrelevant"}) if esci else default_ends(present, ratings, table)
    )
    if thresholds.exact_from is not None:
        least = level(thresholds.exact_from, "exact_from")
        exact = {label for label in levels if levels[label] >= least}
    if thresholds.irrelevant_up_to is not None:
        most = level(thresholds.irrelevant_up_to, "irrelevant_up_to")
        irrelevant = {label for label in levels if levels[label] <= most}
        if None not in thresholds and least <= most:
            raise UserError("`irrelevant_up_to=` must be below `exact_from=`. Change one of them.")
        return exact - irrelevant, irrelevant
    return exact, irrelevant - exact
