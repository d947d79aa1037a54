"""What a column's name suggests. Names settle only what the table's structure leaves open."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lmmkd.data.names import find_column, usual_column
from lmmkd.errors import DataError

Hint = Literal[
    "user", "item", "group", "person", "occasion", "amount", "comment", "description", "id", ""
]


def _listed(words: str) -> tuple[str, ...]:
    return tuple(words.split())


# Earlier names win: raters may rate participants, and students may rate subjects.
USER_NAMES = _listed(
    """user respondent rater judge assessor annotator evaluator grader panelist panellist taster
    listener participant reviewer customer consumer student pupil subject subj"""
)
ITEM_NAMES = _listed(
    """item movie product film book sku restaurant hotel course prompt stimulus stim module"""
)
RATING_NAMES = ("rating", "score", "stars", "ratings")

_WORDS: dict[Hint, tuple[str, ...]] = {
    "comment": _listed("comment note remark feedback reason explanation why"),
    "amount": _listed(
        """rating score star price cost amount count total sum avg mean votes vote rt ms sec second
        minute duration latency length height weight size distance percent pct point timestamp"""
    ),
    "person": _listed(
        """gender sex age old birth born race ethnicity nationality occupation job profession
        education degree income marital religion region country state handedness"""
    ),
    "description": _listed("title genre category type tag description colour color"),
    "user": USER_NAMES
    + _listed(
        """person observer viewer reader player worker voter member client patient guest visitor
        employee shopper buyer critic expert scorer coder marker examiner tester pid ppt"""
    ),
    "item": ITEM_NAMES
    + _listed(
        """stimuli sample sentence word question image picture photo face clip video song track
        wine beer dish recipe essay passage document article paper scenario vignette speaker
        utterance game app task teacher lecturer instructor"""
    ),
    "group": _listed(
        """school class classroom site clinic hospital ward store branch team household family
        village centre center lab cohort group arm cluster batch"""
    ),
    "occasion": _listed(
        """trial order position time date day week month year wave round session block visit
        replicate rep repetition"""
    ),
}
_REPEATS = _listed("trial order position block run replicate rep repetition repeat")
_ID_WORDS = ("id", "code", "no", "nr", "num", "number", "key", "name", "uuid")


@dataclass(frozen=True)
class Roles:
    """Column names. A user such as `user:gender` is told apart by several columns."""

    user: str | None = None
    item: str | None = None
    rating: str | None = None


def by_name(given: Roles, columns: Sequence[str]) -> Roles:
    """The roles as given, and the others by their usual names."""
    user = given.user and ":".join(parts_of(columns, given.user))
    named = [user, *(name and find_column(columns, name) for name in (given.item, given.rating))]
    taken = [part for name in named if name for part in parts_of(columns, name)]
    if len(set(taken)) < len(taken):
        raise DataError("The user, the item and the rating must be three different columns.")
    free = [column for column in columns if column not in taken]
    usual = (USER_NAMES, ITEM_NAMES, RATING_NAMES)
    return Roles(
        *(name or usual_column(free, names) for name, names in zip(named, usual, strict=True))
    )


def parts_of(columns: Sequence[str], name: str) -> tuple[str, ...]:
    """The column called `name`, or else those that it joins with colons."""
    try:
        return (find_column(columns, name),)
    except DataError as error:
        try:
            return tuple(find_column(columns, part) for part in name.split(":"))
        except DataError:
            raise error from None


def names_an_id(column: str) -> bool:
    """Such as student_id, school or rater, but not a question about a school, nor wine_3."""
    is_plain = re.fullmatch(r"\D+", column) and len(column.split()) < 3
    is_id = re.search(r"(?i)(id|code|no|number)$", column) or usual_column(
        [column], USER_NAMES + ITEM_NAMES + _WORDS["group"]
    )
    return bool(is_plain and is_id and hint_of(column) in ("user", "item", "id", "group"))


def counts_repeats(column: str) -> bool:
    """Such as trial or rep_no, whose levels are no conditions."""
    words = set(_words_of(column))
    return not words.isdisjoint(_REPEATS) and words <= {*_REPEATS, *_ID_WORDS}


def hint_of(column: str) -> Hint:
    """A name's last word says most: product_price is an amount, and MODULE_CODE an item."""
    words = _words_of(column)
    if len(words) > 1 and words[0] in ("n", "num", "number", "avg", "mean", "total"):
        return "amount"
    is_id = bool(words) and words[-1] in _ID_WORDS
    stems = words[:-1] if is_id else words
    for word in reversed(stems):
        for hint, known in _WORDS.items():
            if {word, word.removesuffix("s"), word.removesuffix("id")}.isdisjoint(known):
                continue
            if hint == "group" and any(other in _WORDS["person"] for other in stems):
                return "person"  # As in age_group.
            is_a_thing = is_id and words[-1] == "id" and hint in ("occasion", "description")
            return "id" if is_a_thing else hint
    return "id" if is_id else ""


def _words_of(column: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)]
