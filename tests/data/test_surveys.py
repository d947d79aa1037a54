"""Surveys as their tools export them."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from lmmkd.data import Roles, open_source, read
from lmmkd.errors import DataError
from lmmkd.options import SelectionOptions

TEAS = ["Green", "Earl Grey", "Mint"]
WORDS = np.array(["Very dissatisfied", "Dissatisfied", "Neutral", "Satisfied", "Very satisfied"])
RNG = np.random.default_rng(0)
ANSWERS, GENDER = RNG.integers(1, 6, (40, 3)), RNG.choice(["Female", "Male"], 40)


def as_ratings(data, **options):
    return open_source(data, **options).narrowed(SelectionOptions())


def assert_is_the_survey(source, gender="Gender"):
    frame = source.frame([source.roles.user, gender, "item", "rating"])
    assert frame["rating"].tolist() == ANSWERS.ravel().tolist()
    assert frame["item"].tolist() == TEAS * 40
    assert frame[gender].tolist() == GENDER.repeat(3).tolist()
    assert frame[source.roles.user].nunique() == 40
    assert len(source.attributes) == 1


def write(path, headers, first_columns, answers, **options):
    rows = pd.DataFrame(np.column_stack([*first_columns, GENDER, answers]))
    table = pd.concat([pd.DataFrame(headers), rows])
    save = table.to_excel if path.suffix == ".xlsx" else table.to_csv
    save(path, header=False, index=False, **options)
    return path


@pytest.mark.parametrize("answers", [ANSWERS, WORDS[ANSWERS - 1]])
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
def test_qualtrics(tmp_path, name, answers):
    codes = ["StartDate", "Status", "Progress", "ResponseId", "Q1", "Q2_1", "Q2_2", "Q2_3"]
    texts = ["Start Date", "Response Type", "Progress", "Response ID", "What is your gender?"]
    texts += [f"Rate each,\nplease. - {tea}" for tea in TEAS]
    imports = [f'{{"ImportId":"{code}","timeZone":"Z"}}' for code in codes]
    status = ["Survey Preview"] * 2 + ["IP Address"] * 38
    first = [["2024-01-31 10:00:00"] * 40, status, [100, 90] * 20, [f"R_{n}x" for n in range(40)]]
    options = {"sep": "\t", "encoding": "utf-16"} if name == "a.tsv" else {}
    headers = [codes, texts] if name == "a.xlsx" else [codes, texts, imports]
    path = write(tmp_path / name, headers, first, answers, **options)
    for wide in (
        [],
        ["Q2_*"],
        ["q2_1..Q2_3"],
        ["Rate each, please.: *"],
        ["*Green..*Grey", "Q2_3"],
    ):
        assert_is_the_survey(as_ratings(path, wide=wide), "what is your gender?")
    assert len(read(path, wide="Q2_*")) == 114
    assert len(read(path, wide="Q2_*", keep_previews=True)) == 120
    assert len(read(path, wide="Q2_*", where="Status!=Survey Preview")) == 114


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_surveymonkey(tmp_path, name):
    questions = ["Respondent ID", "Collector ID", "Start Date", "Gender", "Rate each:", "", ""]
    first = [np.arange(40) + 114_000_000_000, [7, 8] * 20, ["01/31/2024 10:00:00 AM"] * 40]
    headers = [questions, ["", "", "", "Response", *TEAS]]
    assert_is_the_survey(as_ratings(write(tmp_path / name, headers, first, WORDS[ANSWERS - 1])))


def test_google_forms_which_has_no_ids(tmp_path):
    header = ["Timestamp", "Gender", *(f"How good is it? [{tea}]" for tea in TEAS)]
    times = [f"2024/01/31 10:{n:02}:00 AM GMT+1" for n in range(40)]
    labelled = np.array(["1 - Poor", "2", "3", "4", "5 - Excellent"])[ANSWERS - 1]
    path = write(tmp_path / "a.csv", [header], [times], labelled)
    assert_is_the_survey(as_ratings(path))
    assert_is_the_survey(as_ratings(path, wide=["How good is it? [*]"]))
    assert len(read(path, where="Timestamp<2024-01-31 10:05")) == 5


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_spss_and_stata(tmp_path, suffix):
    import pyreadstat

    frame = pd.DataFrame(ANSWERS.astype(float), columns=["v1_a", "v1_b", "v1_c"])
    frame = frame.assign(Gender=np.where(GENDER == "Male", 1.0, 2.0))
    frame.loc[40] = [9, 9, 9, 1]
    labels = {name: dict(enumerate(WORDS.tolist(), 1)) for name in frame.columns[:3]}
    options = {
        "column_labels": [*(f"Tea: {tea}" for tea in TEAS), None],
        "variable_value_labels": labels | {"Gender": {1: "Male", 2: "Female"}},
    }
    if suffix == "sav":
        options["missing_ranges"] = {name: [9] for name in labels}
    else:
        frame = frame.astype(dict.fromkeys(labels, object)).replace(9, "a")
        options["missing_user_values"] = {name: ["a"] for name in labels}
    getattr(pyreadstat, f"write_{suffix}")(frame, path := tmp_path / f"a.{suffix}", **options)
    assert_is_the_survey(source := as_ratings(path))
    assert source.scale.words == tuple(WORDS)
    assert list(read(path)["Gender"].cat.categories) == ["Male", "Female"]


def test_several_batteries_are_listed_as_options_that_work(tmp_path):
    frame = pd.DataFrame(ANSWERS, columns=[f"Like: {tea}" for tea in TEAS]).assign(Gender=GENDER)
    frame[[f"Buy_{n}" for n in range(3)]] = np.where(ANSWERS > 2, "Yes", "No")
    frame["Overall, how was your visit?"] = RNG.choice(["Fine", "Meh"], 40)
    with pytest.raises(DataError, match="2 batteries") as refused:
        as_ratings(frame)
    first, second = (shlex.split(x)[0] for x in re.findall(r"--wide (.*?)  \(", str(refused.value)))
    assert_is_the_survey(as_ratings(frame, wide=[first]))
    assert as_ratings(frame, wide=[second]).scale.words == ("No", "Yes")
    with pytest.raises(DataError, match=r"'Biy_2' names no column\. Did you mean 'Buy_2'"):
        read(frame, wide="Buy_0..Biy_2")


@pytest.mark.parametrize(
    ("names", "items"),
    [
        (["tea_rating", "cola_rating", "milk_rating"], ["tea", "cola", "milk"]),
        (["Q_1", "Q_2", "Q_3"], ["1", "2", "3"]),
        (["Heat", "Star Wars: A New Hope", "One Flew Over the Nest"], None),
    ],
)
def test_a_battery_ends_where_facts_on_the_same_scale_begin(names, items):
    frame = pd.DataFrame(ANSWERS, columns=names)
    frame["What is your age group?"] = ANSWERS[::-1, 0]
    source = as_ratings(frame)
    assert source.frame(["item"])["item"][:4].tolist() == ((items or names) * 2)[:4]
    assert source.attributes == ("What is your age group?",)


def test_a_person_with_several_rows_stays_one_person():
    frame = pd.DataFrame(ANSWERS, columns=TEAS).assign(
        taster=np.arange(40) // 2, cup=["a", "b"] * 20
    )
    source = as_ratings(frame)
    assert source.roles == Roles("taster", "item", "rating")
    assert source.frame(["taster"])["taster"].nunique() == 20


def test_a_stray_answer_is_located_by_line_and_column(tmp_path):
    answers = ANSWERS.astype(str).astype(object)
    answers[3, 2] = "fore"
    path = write(tmp_path / "a.csv", [["id", "Gender", *TEAS]], [range(40)], answers)
    with pytest.raises(DataError, match=r"'fore' on line 5 of 'a.csv', under 'Mint'"):
        as_ratings(path).frame(["rating"])


def test_a_recbole_folder_is_joined(saved, tmp_path):
    saved("user_id:token\titem_id:token\trating:float\n1\ta\t3\n2\ta\t4\n", "shop.inter")
    saved("user_id:token\ttags:token_seq\n1\tx y\n2\tz\n", "shop.user")
    assert read(tmp_path).iloc[0].tolist() == [1, "a", 3, "x y"]


def test_the_food_survey_as_published_is_the_reshaped_one(real_data):
    raw = as_ratings(real_data / "tables" / "food-world-cup-raw.csv")
    assert raw.attributes == (
        "Gender",
        "Age",
        "Household Income",
        "Education",
        "Location (Census Region)",
    )
    ours = raw.frame(["RespondentID", "item", "Age", "rating"]).astype(str)
    theirs = read(real_data / "tables" / "food-world-cup.csv")
    theirs = theirs[["respondent", "cuisine", "age", "rating"]].astype(str)
    assert sorted(map(str, ours.to_numpy())) == sorted(map(str, theirs.to_numpy()))
