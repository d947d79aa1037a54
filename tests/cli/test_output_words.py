"""What the commands print keeps its released order, and claims no more than the data show."""

from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
SUMMARIES = (DOCS / "summaries.csv", "--factor", "system")


@pytest.mark.parametrize(
    ("arguments", "released"),
    [
        (
            ("scan", DOCS / "recall.csv", "--factor", "noise", "--by", "task"),
            "name,n_obs,p_value,q_value,contrast,std_error,lower,upper,formula,",
        ),
        (
            ("compare", "demo", "--genre", "Western", "--paper"),
            "formula,n_obs,n_params,log_likelihood,aic,bic,singular,",
        ),
    ],
)
def test_new_columns_follow_the_released_ones(command, arguments, released):
    assert command(*arguments, "--csv").out.startswith(released)


def test_a_negligible_variation_is_not_said_to_vary(command):
    said = " ".join(command("report", *SUMMARIES, "--method", "wald").out.split())
    assert "seems much the same from rater to rater" in said
    assert "varies from prompt to prompt" in said


def test_an_interval_beside_an_adjusted_p_is_marked(command):
    said = " ".join(command("means", *SUMMARIES, "--table", "t.md").out.split())
    assert "First Second Difference" in said
    assert "unadjusted 95% CI" in said


def test_two_levels_have_no_stepwise_rule(command):
    outcome = command("merge", DOCS / "recall.csv", "--factor", "task")
    assert outcome.code == 0 and "stepwise" not in outcome.out
