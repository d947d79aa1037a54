"""Qualtrics' previews and spam are no responses."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmkd

TEAS = (Path(__file__).parents[2] / "docs" / "teas.csv", "--missing", "Never tried it")


def responses(*statuses, **columns):
    rating = np.random.default_rng(0).normal(size=40)
    status = [*statuses[:-1], *[statuses[-1]] * (41 - len(statuses))]
    ids = [f"R_{n}" for n in range(40)]
    table = {"Status": status, "ResponseId": ids, "kind": ["a", "b"] * 20, "rating": rating}
    return pd.DataFrame(table | columns)


def test_they_are_left_out_and_counted_unless_asked_for(command):
    default = command("describe", *TEAS, "--json").json()
    kept = command("describe", *TEAS, "--keep-previews", "--json").json()
    assert [found["groups"][0]["levels"] for found in (default, kept)] == [238, 240]
    assert any(note.startswith("Left out 2 of the responses") for note in default["notes"])
    assert not any("preview" in note.lower() for note in kept["notes"])


@pytest.mark.parametrize(
    "statuses", [("Spam", "Survey Test", None, "IP Address"), (8, 2, None, 0)], ids=str
)
def test_in_words_or_codes_in_a_table_of_any_shape(statuses):
    model = lmmkd.fit("rating ~ kind", responses(*statuses, DistributionChannel="email"))
    assert model.n_obs == len(model.residuals) == 38


def test_another_tables_status_is_only_a_column():
    assert len(lmmkd.read(responses("Spam", "Ham").drop(columns="ResponseId"))) == 40
    assert len(lmmkd.read(responses(0, 1))) == 40


def test_a_survey_of_previews_alone_says_how_to_keep_them():
    with pytest.raises(lmmkd.LmmkdError, match="--keep-previews"):
        lmmkd.fit("rating ~ kind", responses("Survey Preview"))


def test_a_reshaped_survey_is_described_by_its_own_columns_and_blanks(command):
    assert "The battery 'Q3_*' has" in command("describe", TEAS[0]).err
    found = command("describe", *TEAS, "--json").json()
    assert found["columns"][-1]["missing"] == 238 * 8 - found["n_rows"] > 0
