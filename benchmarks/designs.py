"""Study designs with a known truth, as tables that a user might bring."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

CELLS = "(1 | user) + (1 | item) + (1 | item:group)"
BOTH_CELLS = f"{CELLS} + (1 | user:group)"
AGES = ("18-24", "25-34", "35-44", "45-54", "55-64")


def stars(score):
    return np.clip(np.rint(3 + score), 1, 5)


def ceiling(score):
    return np.clip(np.rint(4.6 + score), 1, 5)


def skewed(score):
    return np.rint(10 * np.exp(0.7 * score))


@dataclass(frozen=True)
class Design:
    """Standard deviations are one for all levels, or one for each."""

    name: str
    true_terms: str  # the random terms of the model that made the data
    gap: float  # planted in the last level, for a power of about a half
    sizes: tuple[int, ...]  # users in each level; items, if the factor is theirs
    others: int  # items; users, if the factor is the items'
    varies: Literal["between", "within", "items"] = "between"
    user_sd: float | tuple[float, ...] = 0.5
    item_sd: float = 0.4
    user_cell_sd: float = 0.0
    item_cell_sd: float | tuple[float, ...] = 0.0
    trend_sd: float = 0.0
    noise_sd: float | tuple[float, ...] = 0.9
    rated: float = 1.0  # the share of pairs of a user and an item that have a rating
    schools: int = 0  # in each level
    restarts_ids: bool = False
    levels: tuple[str, ...] = ("control", "treated")
    scale: Callable = stars
    true_options: dict = field(default_factory=dict)

    def table(self, rng, gap=0.0):
        k, own = len(self.levels), np.repeat(np.arange(len(self.sizes)), self.sizes)
        grid = np.indices((len(own), self.others, k if self.varies == "within" else 1))
        first, second, level = grid.reshape(3, -1)[:, rng.random(grid[0].size) < self.rated]
        level = level if self.varies == "within" else own[first]
        user, item = (second, first) if self.varies == "items" else (first, second)

        def effect(codes, sd, by_level=False):
            draws = rng.normal(size=(codes.max() + 1, k))[codes, level * by_level]
            return draws * np.broadcast_to(sd, k)[level]

        rise = np.linspace(0, 1, k) if self.trend_sd else np.arange(k) == k - 1
        score = gap * rise[level] + effect(np.arange(len(user)), self.noise_sd)
        score += effect(user, self.user_sd) + effect(user, self.user_cell_sd, True)
        score += effect(item, self.item_sd) + effect(item, self.item_cell_sd, True)
        score += effect(item, self.trend_sd) * (level - (k - 1) / 2)
        columns = {"user": user + 1, "item": [f"i{each}" for each in item]}
        if self.restarts_ids:
            columns["user"] -= np.cumsum([0, *self.sizes])[level]
        if self.schools:
            school = level * self.schools + user % self.schools
            score += effect(school, 0.3)
            columns["school"] = [f"s{each}" for each in school]
        if self.others == 1:
            del columns["item"]
        group = pd.Categorical.from_codes(level, self.levels)
        return pd.DataFrame(columns | {"group": group, "rating": self.scale(score)})


def _one_row_each(name, gap, sizes, **options):
    """People who answer once, in groups whose spreads differ."""
    alone = {"user_sd": 0, "item_sd": 0, "true_options": {"spread": "group"}}
    return Design(f"One row each: {name}", "", gap, sizes, 1, **alone, **options)


OWN_SPREADS = "(0 + group || user) + (1 | item)"
THREE = ("blue", "green", "red")
DESIGNS = [
    Design("600 users, 12 items with their own gaps", CELLS, 0.2, (300, 300), 12, item_cell_sd=0.2),
    Design(
        "A condition within 30 users and 24 items",
        BOTH_CELLS,
        0.27,
        (30,),
        24,
        "within",
        user_cell_sd=0.3,
        item_cell_sd=0.3,
    ),
    Design(
        "Two systems, 100 prompts, 5 raters",
        BOTH_CELLS,
        0.25,
        (5,),
        100,
        "within",
        user_cell_sd=0.1,
        item_cell_sd=0.5,
    ),
    Design(
        "20 varied users against 180 alike", OWN_SPREADS, 0.5, (180, 20), 10, user_sd=(0.5, 1.0)
    ),
    _one_row_each("60 varied against 540", 0.45, (540, 60), noise_sd=(1.0, 1.6)),
    Design(
        "Ids that start again in each group",
        "(1 | user:group) + (1 | item)",
        0.35,
        (20, 20),
        6,
        restarts_ids=True,
    ),
    Design(
        "Five age bands, 20 items with their own trends",
        "(1 | user) + (1 + trend(group) | item) + (1 | item:group)",
        0.35,
        (40,) * 5,
        20,
        item_cell_sd=0.1,
        trend_sd=0.12,
        rated=0.5,
        levels=AGES,
    ),
    Design("No item has its own gap", "(1 | user) + (1 | item)", 0.25, (50, 50), 20),
    Design(
        "Items' own gaps are 0.1 and 0.5 in SD",
        "(1 | user) + (0 + group | item)",
        0.35,
        (60, 60),
        15,
        item_cell_sd=(0.1, 0.5),
    ),
    Design(
        "Three groups, and items vary in only one",
        "(1 | user) + (0 + group | item)",
        0.35,
        (60,) * 3,
        24,
        user_sd=0.3,
        item_cell_sd=(0.05, 0.05, 0.6),
        levels=THREE,
    ),
    Design("Skewed ratings", CELLS, 0.35, (30, 50), 10, item_cell_sd=0.2, scale=skewed),
    Design("Ratings at the ceiling", CELLS, 0.35, (30, 50), 10, item_cell_sd=0.2, scale=ceiling),
    Design("Five items", CELLS, 0.55, (100, 100), 5, item_cell_sd=0.3),
    Design("Eight users", CELLS, 0.95, (4, 4), 20, item_cell_sd=0.2),
    Design(
        "A condition within eight users",
        BOTH_CELLS,
        0.4,
        (8,),
        16,
        "within",
        user_cell_sd=0.2,
        item_cell_sd=0.2,
    ),
    Design(
        "10 users against 290, who rate few items",
        CELLS,
        0.5,
        (290, 10),
        30,
        item_cell_sd=0.2,
        rated=0.25,
    ),
    Design(
        "12 slightly more varied users against 60",
        OWN_SPREADS,
        0.5,
        (60, 12),
        8,
        user_sd=(0.5, 0.7),
    ),
    Design(
        "A factor of the items",
        "(1 | user) + (1 | item) + (1 | user:group)",
        0.45,
        (8, 12),
        40,
        "items",
        user_cell_sd=0.3,
    ),
    Design(
        "Users in 12 schools", "(1 | user) + (1 | item) + (1 | school)", 0.5, (60, 60), 6, schools=6
    ),
    _one_row_each(
        "three unequal groups", 0.7, (150, 60, 20), noise_sd=(0.7, 1.0, 1.4), levels=THREE
    ),
    _one_row_each("5 varied against 80", 1.9, (80, 5), noise_sd=(0.8, 1.6), scale=np.rint),
]
