"""Gains with the luck taken out. Of many equal systems, one always scores highest."""

from statistics import NormalDist

import numpy as np

from esci_mlops.core.study import SEED
from esci_mlops.metrics._choice import Floats, lead_of

# How often luck alone may carry some rival past the margin.
LUCKY_SWITCHES = 0.16
_DRAWS = 4000


def shrunken_gains(differences: Floats, margin: float, weights: Floats | None = None) -> Floats:
    """Each rival's gain over one system, from a queries × rivals matrix of differences.

    A gain g becomes g − c/g, and stops at zero, so that a clear gain keeps nearly all its size.
    c is the square of its standard error, or more if that is what it takes to hold the luckiest
    of so many equal rivals within the margin.
    """
    from scipy.special import stdtrit  # Scoring imports this package, and needs no SciPy.

    gain, variance, _, queries = np.array([lead_of(one, weights) for one in differences.T]).T
    error = np.sqrt(variance / queries)
    level = NormalDist().cdf(_luckiest(differences, weights))
    lucky = stdtrit((queries - 1).clip(1), level) * error
    cut = np.maximum(error**2, lucky * (lucky - margin))
    return np.asarray(gain * (1 - cut / (gain**2).clip(1e-24)).clip(0))


def _luckiest(differences: Floats, weights: Floats | None) -> float:
    """In standard errors. Rivals that rank alike are lucky together, and count as fewer."""
    known = ~np.isnan(differences)
    means = np.nansum(differences, axis=0) / known.sum(axis=0).clip(1)
    centred = np.where(known, differences - means, 0) * (1 if weights is None else weights[:, None])
    centred /= np.linalg.norm(centred, axis=0).clip(1e-12)
    draws = np.random.default_rng(SEED).multivariate_normal(
        np.zeros(len(means)), centred.T @ centred, _DRAWS, method="eigh", check_valid="ignore"
    )
    return float(np.quantile(draws.max(axis=1), 1 - LUCKY_SWITCHES))
