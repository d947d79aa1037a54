import numpy as np
import pandas as pd
import pytest

import lmmkd
from benchmarks.calibration import shuffles
from lmmkd.errors import DataError, OptionError
from tests import tables

PAPER = "rating ~ 0 + age + (1 | gender) + (1 | occupation)"
MOVIES = " + (1 + trend(age) | movie) + (1 | movie:age)"


@pytest.mark.parametrize(
    ("options", "formula"),
    [
        ({"genre": "war"}, PAPER + " + (1 | user)" + MOVIES),
        ({"paper": True}, PAPER),
        ({"movie": 1}, PAPER),
        ({"random": "gender", "paper": True}, "rating ~ 0 + age + (1 | gender)"),
        (
            {"factor": "Gender", "genre": "war"},
            "rating ~ 0 + gender + (1 | age) + (1 | occupation)"
            " + (1 | user) + (1 | movie) + (1 | movie:gender)",
        ),
        ({"where": {"gender": "f"}, "paper": True}, "rating ~ 0 + age + (1 | occupation)"),
    ],
)
def test_the_formula_follows_the_options_and_the_rows(demo, options, formula):
    assert lmmkd.fit(demo, **options).formula == formula


def test_users_who_rate_once_get_no_term_but_their_movies_do(demo):
    assert lmmkd.fit(demo.drop_duplicates("user")).formula == PAPER + MOVIES


def test_a_plain_table_needs_no_formula():
    table = tables.crossed().rename(columns={"user": "who", "item": "what", "rating": "how good"})
    model = lmmkd.fit(
        table, user_column="who", item_column="what", rating_column="how good", factor="kind"
    )
    assert (
        model.formula
        == "`how good` ~ 0 + kind + (1 | site) + (1 | who) + (1 | what) + (1 | what:kind)"
    )


def test_separate_tables_give_the_joined_tables_fit():
    table = tables.crossed()
    users = table[["user", "kind", "site"]].drop_duplicates().astype({"user": str})
    apart = lmmkd.fit(table[["user", "item", "rating"]], users=users, factor="kind")
    assert apart.deviance == pytest.approx(lmmkd.fit(table, factor="kind").deviance)


@pytest.fixture
def export(demo):
    """War films as a database would list them: ages in years, coded jobs, names and addresses."""
    rows = demo[demo["genres"].str.contains("War")]
    first_year = np.array([13, 18, 25, 35, 45, 50, 56])[rows["age"].cat.codes]
    table = rows[["user", "movie", "rating", "gender"]].assign(
        age=first_year + rows["user"] % 5,
        occupation=rows["occupation"].cat.codes,
        name="Person " + rows["user"].astype(str),
        height=150 + rows["user"] % 47,
    )
    table.attrs = {}
    return table


@pytest.mark.parametrize("apart", [False, True])
def test_years_and_codes_give_the_fit_of_bands_and_names(demo, export, tmp_path, apart):
    ratings = export[["user", "movie", "rating"]] if apart else export
    ratings.to_csv(tmp_path / "export.csv", index=False)
    users = export.drop(columns=["movie", "rating"]).drop_duplicates() if apart else None
    model = lmmkd.fit(tmp_path / "export.csv", users=users)
    clean = lmmkd.fit(demo, genre="War")
    assert model.formula == clean.formula.replace("age", "age_band(age)")
    pd.testing.assert_frame_equal(
        model.marginal_means("age"), clean.marginal_means("age"), rtol=1e-4
    )
    assert model.predict({"age": 27.5})["prediction"][0] == pytest.approx(
        clean.predict({"age": "25-34"})["prediction"][0]
    )


def test_years_are_banded_in_scans_reports_and_recommenders(demo, export, tmp_path):
    banded = export.assign(age=demo["age"])
    scans = [lmmkd.scan(table, "movie", min_ratings=5).slices for table in (export, banded)]
    pd.testing.assert_frame_equal(*(s.drop(columns="formula") for s in scans), rtol=1e-2, atol=1e-4)
    (study,) = lmmkd.write_report(export, tmp_path / "report", method="wald").studies
    assert study.counts["ratings"].tolist() == banded.groupby("age", observed=True).size().tolist()
    assert lmmkd.train(export).attributes["age"] == list(demo["age"].cat.categories)


def test_an_impossible_age_is_refused(export):
    with pytest.raises(DataError, match="999 is not an age in years"):
        lmmkd.fit(export.assign(age=export["age"].where(export["user"] % 50 > 0, 999)))


def test_the_survey_needs_no_options(real_data):
    model = lmmkd.fit(real_data / "tables" / "food-world-cup.csv")
    assert set(model.random_effects["group"]) == {
        "cuisine:age",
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
    found = []
    for shuffled in shuffles(demo[demo["genres"].str.contains("Drama")], "age", 60):
        models = [lmmkd.fit(shuffled, paper=paper) for paper in (False, True)]
        found.append([model.f_tests["p_value"][0] < 0.05 for model in models])
    default, paper = np.sum(found, axis=0)
    assert default <= 8  # 3 are expected, and more than 8 once in 350 runs
    assert paper >= 25
