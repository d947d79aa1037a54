"""Which ratings count as likes, where the user has not said."""

import numpy as np

USUAL = 4.0  # On a scale of five stars.
SHARE_OF_SCALE = 0.7  # Like 4 of 5, this makes it 6 of 7 and 8 of 10.
MOST_STEPS = 21  # Ratings with more values may be counts or times, with a long tail.


def default_like(
    ratings: np.ndarray, declared: tuple[float, float] | None
) -> tuple[float, list[str]]:
    """The least rating that is a like, and a note unless it is the usual one.

    `declared` holds the scale's ends, if more than the ratings says what they are.
    """
    least, most = float(ratings.min()), float(ratings.max())
    low, high = declared or (least, most)
    if least == most or (low >= 0 and high <= 5 and least < USUAL <= most):
        return USUAL, []
    values = np.unique(ratings)
    if declared or len(values) <= MOST_STEPS:
        bar = np.float32(low + SHARE_OF_SCALE * (high - low))
        why = f"the top {1 - SHARE_OF_SCALE:.0%} of a scale of {low:g} to {high:g}"
    else:
        bar, why = np.median(ratings), "the upper half of these ratings"
    place = np.clip(np.searchsorted(values, bar), 1, len(values) - 1)  # Both kinds must occur.
    like = float(str(values[place]))  # With no digits that only float32 adds.
    return like, [f"A like is taken to be {like:g} or more, for {why}. To choose, give --like."]
