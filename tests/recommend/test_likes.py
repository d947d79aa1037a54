"""The default like suits the scale."""

import numpy as np
import pandas as pd
import pytest

import lmmkd


def ratings(values):
    user, item = np.indices((30, 20)).reshape(2, -1)
    rating = np.random.default_rng(0).choice(values, len(user))
    return pd.DataFrame({"user": user, "item": item, "rating": rating})


@pytest.mark.parametrize(
    ("values", "like"),
    [
        (np.arange(1, 6), 4),
        (np.arange(2, 6), 4),
        (np.arange(1, 11) / 2, 4),
        (np.arange(3, 11), 8),
        (np.arange(1, 8), 6),
        (np.arange(2), 1),
    ],
)
def test_by_the_scale(values, like):
    model = lmmkd.train(ratings(values), method="item-mean")
    assert model.summary["like"] == like
    assert any(f"taken to be {like} or more" in note for note in model.notes) == (like != 4)


def test_a_declared_scale_or_a_given_like_wins():
    data = ratings(np.arange(1, 8))
    assert lmmkd.train(data, method="item-mean", scale="1..9").summary["like"] == 7
    assert lmmkd.train(data, method="item-mean", like=4).summary["like"] == 4


def test_counts_with_a_long_tail_are_cut_in_half():
    data = ratings(np.rint(np.geomspace(1, 5000, 200)))
    like = lmmkd.train(data, method="item-mean").summary["like"]
    assert (data["rating"] >= like).mean() == pytest.approx(0.5, abs=0.02)
