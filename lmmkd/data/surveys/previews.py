"""The previews, tests and spam that Qualtrics exports among a survey's real responses."""

import re
from typing import NamedTuple

from lmmkd.data.dataset import Dataset
from lmmkd.data.readers.kinds import label
from lmmkd.data.selection.conditions import Among
from lmmkd.errors import listing

STATUS = "Status"
_WORDS = re.compile(r"(?i).*\b(preview|spam)|survey test")
_CODES = ("1", "2", "8", "9", "12", "17", "40")  # The same kinds, in a numeric export.


class Previews(NamedTuple):
    without: Among  # It keeps the other rows.
    note: str


def find_previews(data: Dataset) -> Previews | None:
    """Any table may have a column called Status, so it takes Qualtrics' other columns too."""
    ids = [name for name in ("ResponseId", "ResponseID") if name in data.columns]
    if STATUS not in data.columns or not ids:
        return None
    is_export = STATUS in data.columns.texts or "DistributionChannel" in data.columns
    rows = data.frame([STATUS, ids[0]], data.query(frozenset([STATUS, ids[0]])))
    sizes = rows.groupby(STATUS, observed=True)[ids[0]].nunique().rename(label)
    found = [
        text for text in sizes.index if _WORDS.fullmatch(text) or (is_export and text in _CODES)
    ]
    if not found:
        return None
    note = (
        f"Left out {sizes[found].sum():,} of the responses as previews, tests or spam: their "
        f"{STATUS} is {listing(map(repr, found))}. To keep them, give --keep-previews."
    )
    return Previews(Among(STATUS, tuple(found), negated=True, keeps_blanks=True), note)
