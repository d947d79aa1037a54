"""How columns relate, judged by their codes (rows,): levels numbered from 0, and -1 for a blank."""

import numpy as np
import pandas as pd

SLIPS = 0.03


def repeats(sizes: np.ndarray) -> bool:
    """Whether groups of these sizes have enough rows in common to add 2% to a mean's variance."""
    return len(sizes) > 1 and (sizes * (sizes - 1.0)).sum() >= 0.02 * sizes.sum()


def level_count(codes: np.ndarray) -> int:
    return int(codes.max(initial=-1)) + 1


def sizes_of(codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes + 1)[1:]


def paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Codes for the pairs of levels that occur."""
    both = (first >= 0) & (second >= 0)
    codes = np.full(len(first), -1)
    codes[both] = pd.factorize(first[both] * level_count(second) + second[both])[0]
    return codes


def one_for_each(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The code (groups,) in each group's last row."""
    last = np.full(level_count(groups) + 1, -1)
    last[groups] = codes
    return last[:-1]


def is_constant_within(groups: np.ndarray, codes: np.ndarray) -> bool:
    """But for a few slips, which are counted against the most that there could be."""
    if not (both := (groups >= 0) & (codes >= 0)).all():
        groups, codes = groups[both], codes[both]
    last = one_for_each(groups, codes)
    slips = np.count_nonzero(last[groups] != codes)
    if not slips:
        return True
    repeated = len(groups) - np.count_nonzero(last >= 0)
    if slips > SLIPS * repeated:  # Most columns are settled here, without counting their levels.
        return False
    uncommon = len(codes) - np.bincount(codes).max()
    return bool(slips <= SLIPS * uncommon)


def is_same(first: np.ndarray, second: np.ndarray) -> bool:
    return level_count(first) == level_count(second) and is_constant_within(first, second)


def share_distinct(first: np.ndarray, second: np.ndarray) -> float:
    """Distinct pairs of levels per row. It is 1 if no user rates an item twice."""
    pairs = paired(first, second)
    return level_count(pairs) / max(int((pairs >= 0).sum()), 1)


def is_crossed_by_design(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the levels meet more evenly than chance would have them, as users and items do.

    Let P(x) count the pairs of rows that share a level of x. Shuffling one column gives
    E = P(first) P(second) / P(all rows) pairs that share both, with a variance of about E.
    A measurement comes out near E, and a plan of who rates what falls far below it.
    """
    both = paired(first, second)
    kept = both >= 0
    one, other, shared, rows = (
        float(sizes @ (sizes - 1.0)) / 2
        for sizes in (*(sizes_of(x[kept]) for x in (first, second, both)), np.array([kept.sum()]))
    )
    expected = one * other / max(rows, 1)
    return expected - shared > 3 * expected**0.5


def is_dealt_evenly(groups: np.ndarray, codes: np.ndarray) -> bool:
    """Whether every group has a few levels in more equal shares than chance would deal them.

    It is the lower tail of Pearson's test. A planned condition passes, and an answer does not.
    """
    from scipy.special import chdtr

    both, width = (groups >= 0) & (codes >= 0), level_count(codes)
    table = np.bincount(groups[both] * width + codes[both], minlength=level_count(groups) * width)
    table = table.reshape(-1, width)
    table = table[table.sum(axis=1) > 1]
    if len(table) < 2 or not table.any(axis=0).all():
        return False
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic, df = (np.square(table - expected) / expected).sum(), (len(table) - 1) * (width - 1)
    return bool(statistic < df / 2 and chdtr(df, statistic) < 0.002)


def is_balanced(sizes: np.ndarray) -> bool:
    """Whether many groups are more alike in size than chance would make them."""
    return len(sizes) > 4 and sizes.mean() >= 2 and sizes.var() < 0.05 * sizes.mean()
