"""A scan's gaps: which are clear, and which stand out from the overall one.

A group that rates everything higher has a gap in every slice, and none that stands out.
"""

import numpy as np
import pandas as pd

from lmmkd.inference.multiplicity import benjamini_hochberg
from lmmkd.model.tails import t_p_value, t_quantile
from lmmkd.study.wording import capitalised, in_prose, signed

ROOM_FOR_NAMES = 70  # characters, in one list of a sentence


def overall_gap(slices: pd.DataFrame) -> float:
    """The mean of the slices' contrasts, each counted by its ratings; NaN if none has one."""
    known = slices.dropna(subset="contrast")
    return float(np.average(known["contrast"], weights=known["n_obs"])) if len(known) else np.nan


def with_gap_tests(slices: pd.DataFrame) -> pd.DataFrame:
    """Adds `contrast_q_value`, which tests the contrast against zero; `relative`, the contrast less
    the overall one; and `relative_q_value`, which tests that.

    The last test uses the slice's own standard error. A slice's gap and the overall one err
    together, so their difference is known better than that, and the test is a cautious one.
    """

    def q_values(gaps: pd.Series) -> pd.Series:
        p = pd.Series(t_p_value(gaps / slices["std_error"], slices["df"]), gaps.index).dropna()
        return pd.Series(benjamini_hochberg(p.to_numpy()), p.index).reindex(gaps.index)

    relative = slices["contrast"] - overall_gap(slices)
    # Programs read CSV by position, so `df` follows the columns that 0.1.0 had.
    return slices.drop(columns="df").assign(
        df=slices["df"],
        contrast_q_value=q_values(slices["contrast"]),
        relative=relative,
        relative_q_value=q_values(relative),
    )


def marked_gaps(slices: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """The slices that have a contrast, with intervals that exclude zero exactly where the gap
    `is_clear`: at the level 1 − αR/m, for R clear gaps of m (Benjamini and Yekutieli)."""
    gaps = slices.dropna(subset="contrast_q_value")
    is_clear = gaps["contrast_q_value"] < alpha
    level = 1 - alpha * max(is_clear.sum(), 1) / max(len(gaps), 1)
    reach = t_quantile(level, gaps["df"]) * gaps["std_error"]
    return gaps.assign(
        lower=gaps["contrast"] - reach, upper=gaps["contrast"] + reach, is_clear=is_clear
    )


def gap_sentences(
    slices: pd.DataFrame, alpha: float, by: str, subject: str, others: str, unit: str
) -> tuple[str, ...]:
    """`subject` is such as "men rate", and `others` such as "women"."""
    if np.isnan(overall := overall_gap(slices)):
        return ()
    size = signed(overall, slices["std_error"].median())
    clear = _each_way(slices[slices["contrast_q_value"] < alpha], "contrast", "higher", "lower")
    apart = _each_way(slices[slices["relative_q_value"] < alpha], "relative", "above", "below")
    ways = [f"{way} than {others} for {names}" for way, names in clear.items()]
    if len(ways) == 2:
        ways[1] = f"lower for {clear['lower']}"
    directions = (
        f"{capitalised(subject)} {', and '.join(ways)}."
        if ways
        else f"For no {by} is it clear that {subject} higher or lower than {others}."
    )
    if apart:
        beyond = ", and ".join(f"{way} that for {names}" for way, names in apart.items())
        return directions, f"Overall the gap is {size} {unit}. It is clearly {beyond}."
    if len(clear) == 1 and (way := "higher" if overall > 0 else "lower") in clear:
        level = f"Overall, {subject} {size[1:]} {unit} {way} than {others}"
        return f"{level}, and no {by} stands out from that.", directions
    return directions, f"Overall the gap is {size} {unit}, and no {by} stands out from that."


def _each_way(slices: pd.DataFrame, column: str, up: str, down: str) -> dict[str, str]:
    """The names of the slices above zero and of those below it, the furthest first."""
    slices = slices.sort_values(column, key=abs, ascending=False, kind="stable")
    ways = {up: slices["name"][slices[column] > 0], down: slices["name"][slices[column] < 0]}
    return {
        way: in_prose(list(names), max(1, ((names.map(len) + 2).cumsum() <= ROOM_FOR_NAMES).sum()))
        for way, names in ways.items()
        if len(names)
    }
