"""How columns relate, judged by their codes: levels numbered from 0, with -1 for a blank."""

import numpy as np
import pandas as pd


def repeats(sizes: np.ndarray) -> bool:
    """Whether groups of these sizes have enough rows in common to add 2% to a mean's variance."""
    return len(sizes) > 1 and (sizes * (sizes - 1.0)).sum() >= 0.02 * sizes.sum()


def codes_of(values: pd.Series) -> np.ndarray:
    return pd.factorize(values)[0]


def level_count(codes: np.ndarray) -> int:
    return int(codes.max(initial=-1)) + 1


def is_same(first: np.ndarray, second: np.ndarray) -> bool:
    return level_count(first) == level_count(second) and is_constant_within(first, second)


def is_constant_within(groups: np.ndarray, codes: np.ndarray) -> bool:
    """But for a few slips, which are counted against the most that there could be."""
    both = (groups >= 0) & (codes >= 0)
    groups, codes = groups[both], codes[both]
    last = np.zeros(level_count(groups), codes.dtype)
    last[groups] = codes
    uncommon = len(codes) - np.bincount(codes).max(initial=0)
    repeated = len(groups) - len(last)
    return bool(np.count_nonzero(last[groups] != codes) <= 0.03 * max(min(uncommon, repeated), 0))


def distinct_pairs(first: np.ndarray, second: np.ndarray) -> tuple[int, int]:
    """The number of distinct pairs of codes, and of rows that have both."""
    both = (first >= 0) & (second >= 0)
    return len(pd.unique(first[both] * level_count(second) + second[both])), int(both.sum())


def share_explained(codes: np.ndarray, values: np.ndarray) -> float:
    """The adjusted R² of the levels' means."""
    both = (codes >= 0) & np.isfinite(values)
    codes, values = codes[both], values[both]
    sizes = np.maximum(np.bincount(codes), 1)
    if len(values) < 20 + len(sizes) or not np.ptp(values):
        return 0.0
    within = values - (np.bincount(codes, values) / sizes)[codes]
    return float(1 - within @ within / (len(values) - len(sizes)) / values.var(ddof=1))
