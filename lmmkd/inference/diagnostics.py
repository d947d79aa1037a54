"""Checks of a fit's assumptions, summed up so that a million rows make a few hundred points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.model.result import Model

QUANTILES = 199
BINS = 20
MOST_ROWS = 2_000_000  # beyond this, evenly spaced rows say all that there is to say
FEWEST_LEVELS = 10  # for a grouping's effects to have a shape


@dataclass(frozen=True, eq=False)
class Diagnostics:
    quantiles: pd.DataFrame  # source ("Residual" or a grouping), normal, observed; in SDs
    bins: pd.DataFrame  # fitted, mean, std_dev of the residuals, in bins of equal count
    skewness: float
    excess_kurtosis: float
    residuals: str = "residuals"  # which kind

    def as_dict(self) -> dict[str, Any]:
        return {
            "residuals": self.residuals,
            "skewness": self.skewness,
            "excess_kurtosis": self.excess_kurtosis,
            "bins": self.bins,
        }


def diagnose(model: Model) -> Diagnostics:
    rows = model.residuals.iloc[:: 1 + model.n_obs // MOST_ROWS]
    fitted = rows["fitted"].to_numpy()
    residuals = rows["residual"].to_numpy() * np.sqrt(rows["weight"].to_numpy())
    if "quantile_residual" in rows:  # plain ones would only show the categories, as stripes
        residuals = rows["quantile_residual"].to_numpy()
    standard = (residuals - residuals.mean()) / residuals.std()

    count = int(np.clip(len(rows) // 25, 2, BINS))
    edges = np.unique(np.quantile(fitted, np.linspace(0, 1, count + 1)[1:-1]))
    bin_of = np.searchsorted(edges, fitted)
    sizes = np.bincount(bin_of)
    centre, mean, square = (
        np.bincount(bin_of, x)[sizes > 0] / sizes[sizes > 0]
        for x in (fitted, residuals, residuals**2)
    )
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    bins = pd.DataFrame({"fitted": centre, "mean": mean, "std_dev": spread})

    quantiles = [_quantiles("Residual", standard)]
    for grouping in model.specification.groupings:
        first = _first_effects(model.effects.means(grouping) @ grouping.transform.T)
        if len(first) >= FEWEST_LEVELS and first.std() > 0:
            quantiles.append(_quantiles(grouping.name, (first - first.mean()) / first.std()))
    squares = standard**2
    skewness, kurtosis = float(np.mean(squares * standard)), float(np.mean(squares**2))
    kind = "quantile residuals" if "quantile_residual" in rows else "residuals"
    return Diagnostics(pd.concat(quantiles), bins, skewness, kurtosis - 3, kind)


def _first_effects(effects: Array) -> Array:
    """Of `effects` (levels, width), the first that each level has, in units of that effect's own
    spread. Under `(0 + age || user)` a user has only the effect of their own age."""
    has = np.abs(effects) > 1e-12 * np.abs(effects).max(axis=0)
    spreads = np.sqrt(np.square(effects).sum(axis=0) / np.maximum(has.sum(axis=0), 1))
    levels = np.flatnonzero(has.any(axis=1))
    first = has[levels].argmax(axis=1)
    return effects[levels, first] / spreads[first]


def _quantiles(source: str, values: Array) -> pd.DataFrame:
    from scipy.special import ndtri

    count = min(len(values), QUANTILES)
    shares = (np.arange(count) + 0.5) / count
    observed = np.sort(values)[(shares * len(values)).astype(int)]
    return pd.DataFrame({"source": source, "normal": ndtri(shares), "observed": observed})
