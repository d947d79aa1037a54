import numpy as np
import pandas as pd
import pytest

import lmmkd
from lmmkd.errors import DataError, OptionError
from tests import tables

PAPER = "rating ~ 0 + age + (1 | gender) + (1 | occupation)"
CROSSED = " + (1 | user) + (1 | movie)"


@pytest.mark.parametrize(
    ("options", "formula"),
    [
        ({"genre": "war"}, PAPER + CROSSED),
        ({"paper": True}, PAPER),
        ({"movie": 1}, PAPER),
        ({"random": "gender", "paper": True}, "rating ~ 0 + age + (1 | gender)"),
        (
            {"factor": "Gender", "genre": "war"},
            "rating ~ 0 + gender + (1 | age) + (1 | occupation)" + CROSSED,
        ),
        ({"where": {"gender": "f"}, "paper": True}, "rating ~ 0 + age + (1 | occupation)"),
    ],
)
def test_the_formula_follows_the_options_and_the_rows(demo, options, formula):
    assert lmmkd.fit(demo, **options).formula == formula


def test_users_who_rate_once_get_the_papers_model(demo):
    assert lmmkd.fit(demo.drop_duplicates("user")).formula == PAPER


def test_a_plain_table_needs_no_formula():
    table = tables.crossed().rename(columns={"user": "who", "item": "what", "rating": "how good"})
    model = lmmkd.fit(
        table, user_column="who", item_column="what", rating_column="how good", factor="kind"
    )
    assert model.formula == "`how good` ~ 0 + kind + (1 | site) + (1 | who) + (1 | what)"


def test_separate_tables_give_the_joined_tables_fit():
    table = tables.crossed()
    users = table[["user", "kind", "site"]].drop_duplicates().astype({"user": str})
    apart = lmmkd.fit(table[["user", "item", "rating"]], users=users, factor="kind")
    assert apart.deviance == pytest.approx(lmmkd.fit(table, factor="kind").deviance)


def test_the_survey_needs_no_options(real_data):
    model = lmmkd.fit(real_data / "tables" / "food-world-cup.csv")
    assert set(model.random_effects["group"]) == {
        "respondent",
        "cuisine",
        "gender",
        "education",
        "region",
    }


def test_data_with_no_age_say_what_to_do():
    with pytest.raises(DataError, match="--factor: kind, site"):
        lmmkd.fit(tables.crossed())


def test_a_misspelt_option_gets_the_nearest(demo):
    with pytest.raises(OptionError, match="Did you mean 'genre'"):
        lmmkd.fit(demo, gnere="War")


def test_with_ages_shuffled_only_the_papers_model_keeps_finding_an_effect(demo):
    rows, rng = demo[demo["genres"].str.contains("Drama")], np.random.default_rng(0)
    ages = rows.groupby("user")["age"].first()
    found = []
    for _ in range(60):
        shuffled = rows.assign(
            age=pd.Series(ages.sample(frac=1, random_state=rng).array, ages.index)[
                rows["user"]
            ].array
        )
        found.append(
            [
                lmmkd.fit(shuffled, paper=paper).f_tests["p_value"][0] < 0.05
                for paper in (False, True)
            ]
        )
    default, paper = np.sum(found, axis=0)
    assert default <= 8  # 3 are expected, and more than 8 once in 350 runs
    assert paper >= 25
