"""Why an item is in a list: what the model would say without each thing that it knows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lmmkd.recommend.catalog import Catalog
from lmmkd.recommend.history import UNKNOWN, Person

MOST_REASONS = 3
NO_REASON = "The same for anyone"

type Reason = dict[str, Any]  # kind ("rating" or "attribute"), name, value, change


def find_reasons(
    catalog: Catalog, person: Person, criterion: Callable[[Person], np.ndarray]
) -> list[list[Reason]]:
    """For each listed item, the facts that move it most, up or down.

    `criterion` gives the figure that the list is ranked by, for each of its items. A fact's
    `change` is that figure less the figure for the same user without the fact. That is exact for
    every method, and costs one prediction for each fact.
    """
    whole = criterion(person)
    facts, changes = [], []
    for fact, without in _each_fact_removed(catalog, person):
        facts.append(fact)
        changes.append(whole - criterion(without))
    by_item = np.reshape(changes, (len(facts), len(whole))).T
    return [
        [
            facts[fact] | {"change": float(moved[fact])}
            for fact in np.argsort(-np.abs(moved), kind="stable")[:MOST_REASONS]
            if moved[fact] != 0
        ]
        for moved in by_item
    ]


def in_words(reasons: list[Reason], change_format: str) -> str:
    """Such as "rated Heat (1995) 5 (+3.1%); age 25-34 (-0.8%)"."""
    wordings = {"rating": "rated {name} {value:g}", "attribute": "{name} {value}"}
    parts = (
        f"{wordings[each['kind']].format_map(each)} ({each['change']:{change_format}})"
        for each in reasons
    )
    return "; ".join(parts) or NO_REASON


def _each_fact_removed(catalog: Catalog, person: Person) -> Iterator[tuple[Reason, Person]]:
    for position, (name, levels) in enumerate(catalog.levels.items()):
        if (level := person.attributes[position]) != UNKNOWN:
            attributes = person.attributes.copy()
            attributes[position] = UNKNOWN
            fact = {"kind": "attribute", "name": name, "value": levels[level]}
            yield fact, replace(person, attributes=attributes)
    for item, rating in zip(person.items, person.ratings, strict=True):
        # Through text, so that a single-precision 4.1 is 4.1 again.
        rated = {"kind": "rating", "name": catalog.titles[item], "value": float(str(rating))}
        yield rated | {"item": catalog.item_ids[item]}, person.taking(person.items != item)
