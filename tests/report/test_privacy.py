"""Reports get shared, so they name no person."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def ratings():
    """Twelve people each rate eight items twice in each of two lights, with gaps of their own."""
    rng = np.random.default_rng(0)
    who, what, light, _ = np.indices((12, 8, 2, 2)).reshape(4, -1)
    score = sum(rng.normal(size=(12, 2))[unit, light] for unit in (who, what))
    return pd.DataFrame(
        {
            "participant": [f"secret{n}" for n in who],
            "item": [f"thing{n}" for n in what],
            "light": np.where(light, "dim", "bright"),
            "gender": np.where(who % 2, "F", "M"),
            "score": score + rng.normal(size=len(who)),
        }
    )


def written(command, data, *arguments):
    data.to_csv("data.csv", index=False)
    outcome = command(arguments[0], "data.csv", *arguments[1:], "-o", "out")
    assert outcome.code == 0, outcome.err
    files = (Path("out", name).read_text() for name in ("report.html", "results.json"))
    return " ".join([" ".join(outcome.out.split()), *files])


REPORT = ("report", "--factor", "light", "--method", "wald")


def test_a_report_says_how_much_users_gaps_vary_and_names_only_items(command):
    text = written(command, ratings(), *REPORT)
    assert "varies from participant to participant, with a standard deviation of" in text
    assert "it is highest for thing" in text
    assert "secret" not in text


@pytest.mark.parametrize(
    ("change", "arguments"),
    [
        (lambda d: d.drop(columns="gender").rename(columns={"participant": "a", "item": "b"}), ()),
        (lambda d: d.assign(alias=d["participant"]), ("--formula", "score ~ light + (1 | alias)")),
        (lambda d: d.assign(judge=[f"secret{n % 7}" for n in range(len(d))]), ()),
        (lambda d: d.assign(by=["secret@a.org", "secret@b.org"] * (len(d) // 2)), ()),
    ],
    ids=["unknown roles", "a second name", "a second kind of person", "a few addresses"],
)
def test_nor_does_it_name_groups_that_may_be_people(command, change, arguments):
    assert "secret" not in written(command, change(ratings()), *REPORT, *arguments)


@pytest.mark.parametrize(
    "arguments", [("discover",), ("scan", "--by", "item", "--factor", "light")]
)
def test_other_pages_name_no_user(command, arguments):
    data = ratings()
    data = pd.concat(data.assign(participant=data["participant"] + each) for each in "abcd")
    assert "secret" not in written(command, data, *arguments)
