"""Designs whose ratings are categories of a latent score, for the ordinal and binomial models."""

from dataclasses import dataclass, field

import numpy as np

import lmmkd
from benchmarks.designs import BOTH_CELLS, CELLS, THREE, Design
from benchmarks.verdicts import verdict

ORDINAL = {"family": "ordinal"}


@dataclass(frozen=True)
class LatentDesign(Design):
    """The gap and the standard deviations are on the latent scale, whose noise is the link's."""

    cuts: tuple[float, ...] = (-2.5, -1.0, 0.5, 2.2)
    options: dict = field(default_factory=dict)
    style_sd: float = 0.0  # users stretch the scale in their own ways, which no model here assumes
    noise_sd: float = 0.0
    user_sd: float = 1.0
    item_sd: float = 0.8
    scale: object = np.asarray

    def table(self, rng, gap=0.0):
        table = super().table(rng, gap)
        draw = rng.normal if self.options.get("link") == "probit" else rng.logistic
        stretch = np.exp(rng.normal(0, self.style_sd, table["user"].max() + 1))[table["user"]]
        score = (table["rating"] + draw(size=len(table))) * stretch
        return table.assign(rating=np.searchsorted(self.cuts, score) + 1)

    def rates(self, runs):
        """False verdicts; then with the gap planted, coverage, power, and the true model's.

        The true model's z test is too bold with few items, so its cut-off is set by the null runs.
        """
        rows = []
        for run in runs:
            null = self.table(np.random.default_rng([0, run]))
            table = self.table(np.random.default_rng([1, run]), self.gap)
            found, lower, upper = verdict(table, **self.options)
            false, is_covered = verdict(null, **self.options)[0], lower < self.gap < upper
            rows.append((false, is_covered, found, self._true_p(null), self._true_p(table)))
        *rates, null_p, planted_p = np.transpose(rows)
        return *np.mean(rates, axis=1), np.mean(planted_p < np.quantile(null_p, 0.05))

    def odds_rejections(self, runs):
        """How often proportional odds is rejected, though every level has the same thresholds."""
        tables = (self.table(np.random.default_rng([0, run]), self.gap) for run in runs)
        models = (lmmkd.fit(table, factor="group", **self.options) for table in tables)
        return np.mean([lmmkd.proportional_odds(model).p_value < 0.05 for model in models])

    def _true_p(self, table):
        options = {"family": "binomial"} | self.options
        model = lmmkd.fit(f"rating ~ group + {self.true_terms}", table, **options)
        return model.f_tests["p_value"][0]


DESIGNS = [
    LatentDesign("Ordinal: five items", CELLS, 1.1, (50, 50), 5, item_cell_sd=0.6, options=ORDINAL),
    LatentDesign(
        "Ordinal, probit: a condition within 12 users and 10 items",
        BOTH_CELLS,
        0.5,
        (12,),
        10,
        "within",
        user_sd=0.6,
        item_sd=0.5,
        user_cell_sd=0.3,
        item_cell_sd=0.3,
        cuts=(-1.5, -0.6, 0.3, 1.3),
        options=ORDINAL | {"link": "probit"},
    ),
    LatentDesign(
        "Ordinal: a ceiling, and users' own styles",
        CELLS,
        0.7,
        (30, 50),
        10,
        item_cell_sd=0.4,
        cuts=(-4.0, -2.8, -1.6, -0.4),
        style_sd=0.3,
        options=ORDINAL,
    ),
    LatentDesign("Binary: six items", CELLS, 1.0, (60, 60), 6, item_cell_sd=0.6, cuts=(0.0,)),
    LatentDesign(
        "Binary: rare likes, 20 items", CELLS, 0.65, (25, 50), 20, item_cell_sd=0.4, cuts=(1.8,)
    ),
]

_ALIKE = {"levels": THREE, "options": ORDINAL}
ODDS_DESIGNS = [
    LatentDesign("Proportional odds: 150 users, 12 items", CELLS, 0.5, (50,) * 3, 12, **_ALIKE),
    LatentDesign("Proportional odds: 45 users, 6 items", CELLS, 0.5, (15,) * 3, 6, **_ALIKE),
    *(
        LatentDesign(
            f"Proportional odds: {3 * users} users with their own styles, {items} items",
            CELLS,
            0.5,
            (users,) * 3,
            items,
            style_sd=0.3,
            **_ALIKE,
        )
        for users, items in ((50, 12), (200, 5))
    ),
]
