import numpy as np
import pandas as pd
import pytest

import lmmkd
from lmmkd.errors import DataError
from tests import tables


@pytest.fixture(scope="module")
def data():
    return tables.slopes()


@pytest.fixture(scope="module")
def model(data):
    return lmmkd.fit("y ~ poly(x, 2) + f + (scale(x) | g)", data)


def test_one_row_uses_the_training_constants(model, data):
    one = model.predict(data.iloc[[17]])
    assert list(one.index) == [17]
    assert one["prediction"][17] == pytest.approx(model.fitted_values["fitted"][17])


@pytest.mark.parametrize("spelling", ["7", 7.0, " 7.0"])
def test_an_id_matches_however_it_is_typed(model, spelling):
    pd.testing.assert_frame_equal(
        *(model.predict({"x": 0.3, "f": "q", "g": g}) for g in (7, spelling))
    )


def test_a_new_group_has_no_effect_and_a_wider_interval(data):
    model = lmmkd.fit("y ~ 1 + (1 | g)", data)
    rows = model.predict(pd.DataFrame({"g": [3, 999, None]}))
    fixed, spread = model.fixed_effects.iloc[0], model.random_effects["std_dev"][0]
    assert list(rows["new_groups"]) == ["", "g", "g"]
    assert rows["prediction"][1] == rows["prediction"][2] == pytest.approx(fixed["estimate"])
    assert (
        rows["std_error"][0]
        < rows["std_error"][1]
        == pytest.approx(np.hypot(fixed["std_error"], spread))
    )


def test_a_new_fixed_level_lists_the_known_ones(model):
    with pytest.raises(DataError, match=r"no level 's'.*p, q, r"):
        model.predict({"x": 0, "f": "s", "g": 1})


def test_a_row_that_lacks_a_predictor_keeps_its_place(model):
    rows = model.predict(pd.DataFrame({"x": [0, np.nan, 1], "f": "p", "g": 1}))
    assert list(rows["prediction"].isna()) == [False, True, False]


def test_prediction_intervals_cover_for_seen_and_new_groups():
    data = tables.crossed(rows=12_000, users=1500, items=200)
    held = (data.index % 4 == 0) | (data["user"] < 400)
    model = lmmkd.fit("rating ~ kind + (1 | user) + (1 | item)", data[~held])
    rows = model.predict(data[held], level=0.9)
    covered = data["rating"][held].between(rows["prediction_lower"], rows["prediction_upper"])
    assert covered.groupby(rows["new_groups"] == "").mean().between(0.88, 0.92).all()
