import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import lmmkd
from benchmarks import discovery as measured
from lmmkd.data import DEMO_TRUTH
from lmmkd.study.discovery.shrinking import given_selection

CASES = Path(__file__).parents[1] / "cases"


def test_finds_the_planted_genres_and_not_those_that_differ_only_in_choice(demo):
    genres = lmmkd.discover(demo).findings.query("scope == 'genre'")
    assert set(genres["slice"]) == set(DEMO_TRUTH["planted"])
    assert set(genres["attribute"]) == {"age"}


def test_leniency_is_found_and_no_product():
    (finding,) = lmmkd.discover(CASES / "leniency.csv").findings.itertuples()
    assert finding.sentence == "Overall, men rate 0.51 points lower than women."
    model = lmmkd.fit(CASES / "leniency.csv", factor="gender")
    full = lmmkd.merge_tests(model).contrast
    assert finding.raw_estimate == pytest.approx(full.estimate, abs=0.01)
    assert finding.std_error == pytest.approx(full.std_error, rel=0.1)


def shop(seed=0, users=400, items=36):
    return measured.survey(np.random.default_rng(seed), users, items)


def is_woman(table):
    return table["gender"] == "F"


def test_genre_gaps_are_the_full_models(demo):
    apart, ratios = measured.against_full_fits(demo, ["Musical", "Drama"])
    assert len(apart) == 2 and max(apart) < 0.25
    np.testing.assert_allclose(ratios, 1, atol=0.15)


@pytest.mark.parametrize("shuffled", [measured.shuffled_attributes, measured.shuffled_genres])
def test_shuffles_seldom_find_anything(demo, shuffled):
    panel = measured.panel_of(demo[demo["user"] <= 400], "age")
    assert shuffled(panel, range(40)) <= 0.1


def test_whole_schools_are_the_replicates_of_what_they_share():
    design = measured.SMALL_DESIGNS["16 schools, each of one gender"]
    assert measured.found_by_chance(design, 20) <= 0.1
    tables = (measured.survey(np.random.default_rng(run), **design) for run in range(20))
    unaware = [len(lmmkd.discover(table.drop(columns="school")).findings) for table in tables]
    assert np.count_nonzero(unaware) > 5


def test_one_odd_item_is_not_its_category_and_leaves_the_others_alone():
    table = shop()
    table["rating"] += is_woman(table) * (0.4 + (table["item"] == 7))
    found = lmmkd.discover(table).findings
    assert list(zip(found["scope"], found["slice"].fillna(""), strict=True)) == [
        ("item", "7"),
        ("all", ""),
    ]
    assert found["lower"][0] < -1 < found["upper"][0]


def test_a_category_is_found_once_and_its_command_runs(command):
    table = shop()
    table["rating"] += 0.5 * (is_woman(table) & (table["category"] == "games"))
    # A second attribute that nearly repeats the first.
    table["team"] = np.where(is_woman(table) ^ (table["user"] % 10 == 0), "red", "blue")
    Path("in").mkdir()
    table.to_csv("in/Sam's shop.csv", index=False)
    findings = command("discover", "in/Sam's shop.csv", "-o", "out", "--json").json()["findings"]
    (taste,) = (each for each in findings if each["scope"] != "all")
    assert (taste["attribute"], taste["column"], taste["slice"]) == ("gender", "category", "games")
    assert taste["lower"] < -0.5 < taste["upper"] < 0
    assert "team “red” rate items with category “games” higher" in taste["related"]
    study = command(*shlex.split(taste["command"])[1:], "--method", "wald", "--json").json()
    assert study["selection"] == "category = games"
    assert study["studies"][0]["steps"][-1]["contrast"]["upper"] < 0


def test_estimates_of_picked_items_are_nearer_the_truth_than_raw_ones():
    rng, table = np.random.default_rng(1), shop(users=200, items=600).drop(columns="category")
    truth = rng.normal(0, 0.2, 600)
    table["rating"] += ~is_woman(table) * truth[table["item"]]
    found = lmmkd.discover(table).findings.query("scope == 'item'")
    true = truth[found["slice"].astype(int)]
    raw, shrunk = (((found[c] - true) * np.sign(true)).mean() for c in ("raw_estimate", "estimate"))
    assert len(found) > 30 and raw > 0.08 and abs(shrunk) < 0.04
    assert ((found["lower"] < true) & (true < found["upper"])).mean() > 0.9
    assert found["estimate"].abs().is_monotonic_decreasing


@pytest.mark.parametrize("statistic", [2.6, -3.2, 6.0])
def test_the_estimate_given_selection_maximises_its_likelihood(statistic):
    def loss(mean):
        chance = stats.norm.cdf(mean - 2.5) + stats.norm.cdf(-mean - 2.5)
        return np.log(chance) - stats.norm.logpdf(statistic - mean)

    best = optimize.minimize_scalar(loss, bounds=(-8, 8), options={"xatol": 1e-9}).x
    assert given_selection(np.array([statistic]), np.array([2.5])) == pytest.approx(best, abs=1e-5)


def test_repeats_units_and_order_change_nothing():
    table = shop(users=60, items=12)
    other = pd.concat([table, table[::3]]).sample(frac=1, random_state=0)
    plain = lmmkd.discover(table).tests
    again = lmmkd.discover(other.assign(rating=other["rating"] * 10.5 + 1e6)).tests
    np.testing.assert_allclose(again["p_value"], plain["p_value"], atol=0.01)
    np.testing.assert_allclose(again["std_error"], 10.5 * plain["std_error"], rtol=0.01)


def test_one_row_a_person_is_a_t_test_and_years_are_put_in_bands():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 70, 600), "gender": ["F", "M"] * 300})
    table["rating"] = rng.normal(size=600) + (table["age"] >= 45)
    table.loc[:9, "age"] = np.nan
    tests = lmmkd.discover(table).tests.set_index("attribute")
    expected = stats.ttest_ind(table["rating"][1::2], table["rating"][::2])
    assert tests["p_value"]["gender"] == pytest.approx(expected.pvalue, abs=0.02)
    assert tests["comparison"]["age"] == "45+ vs under 35"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.drop(columns="gender"), "no facts about its users"),
        (lambda table: table.assign(rating=3), "does not vary"),
        (lambda table: table[table["user"] % 40 == 0], "too little data"),
    ],
)
def test_what_cannot_be_searched_says_why(change, cause):
    with pytest.raises(lmmkd.LmmkdError, match=cause):
        lmmkd.discover(change(shop(users=200, items=6)))


def test_a_config_searches_and_its_page_has_the_sentences_the_map_and_the_table(command):
    Path("c.yaml").write_text("{data: demo, discover: {alpha: 0.01, where: user<=700}}")
    results = lmmkd.run("c.yaml")
    found, page = results.discovery.findings, results.page.read_text()
    assert results.discovery.n_users == 700 and found["q_value"].max() < 0.01
    assert found.query("scope == 'genre'")["sentence"].iloc[0] in page
    assert all(name in page for name in found["slice"].dropna())
    assert 'alt="A map of findings, in stars.' in page and "Horror, age 45+: −0." in page


def test_a_search_that_finds_nothing_says_so_everywhere(command):
    shop(users=40, items=12).to_csv("t.csv", index=False)
    assert "Nothing stands out from chance" in command("discover", "t.csv", "-o", "out").out
    assert "Nothing stands out from chance" in Path("out/report.html").read_text()
    assert command("discover", "t.csv", "--csv").out.startswith("attribute,scope,slice,")
    assert command("discover", "t.csv", "--json").json()["findings"] == []


@pytest.mark.parametrize("column", ["genres", "shelf"])
def test_a_findings_command_studies_only_the_rows_that_were_searched(command, column):
    user, item = np.indices((200, 40)).reshape(2, -1)
    kinds = ["A|B", "A|C", "A|D", "B|D"] if column == "genres" else list("BCDE")
    rating = np.random.default_rng(0).normal(size=len(user)) + (item % 4 == 0) * (user % 2)
    table = {"user": user, "item": item, "gender": np.where(user % 2, "F", "M"), "rating": rating}
    pd.DataFrame(table | {column: np.array(kinds)[item % 4]}).to_csv("t.csv", index=False)
    chosen = ["--genre=A"] if column == "genres" else [f"--where=shelf={x}" for x in "BCD"]
    findings = command("discover", "t.csv", *chosen, "--json").json()["findings"]
    typed = next(each["command"] for each in findings if each["slice"] == "B")
    assert command("fit", *shlex.split(typed)[2:], "--json").json()["n_obs"] == 2000
