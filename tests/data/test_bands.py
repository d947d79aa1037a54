import pytest

from lmmkd.data.bands import in_reading_order, in_rising_order


@pytest.mark.parametrize(
    "bands",
    [
        ["Less than $25,000", "$25,000-$99,999", "$100,000-$999,999", "$1,000,000 or more"],
        ["<$25k", "$25k-$50k", "$50,000 to $99,999", "$100k+"],
        ["Under 6 months", "6-12 months", "1-2 years", "3-5 years"],
        ["-2", "-1", "0.5", "2", "10"],
    ],
)
def test_bands_rise(bands):
    levels = sorted([*bands, "Prefer not to say"])
    assert in_rising_order(levels) == bands
    assert in_reading_order(levels) == [*bands, "Prefer not to say"]


def test_words_and_a_chosen_order_are_left_alone():
    assert in_rising_order(["K-12 student", "artist", "doctor"]) == []
    assert in_reading_order(["65+", "18-24", "25-64"]) == ["65+", "18-24", "25-64"]
