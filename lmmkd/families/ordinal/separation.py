"""Refusing data in which a predictor gives the category away, so that an estimate is infinite.

That is so exactly when some change of (β, τ) makes no rating less likely and one more likely: a
linear program (Albert and Anderson, 1984). It depends on the fixed effects alone.
"""

import numpy as np

from lmmkd.arrays import Array
from lmmkd.errors import ModelError, listing
from lmmkd.model.hypotheses import fixed_factors
from lmmkd.model.specification import CodedCells

ROUND = 1000  # constraints that join the program at a time
_ADVICE = "Merge or leave out such levels, or use --family gaussian."


def refuse_separation(coded: CodedCells, category: Array, names: tuple[str, ...]) -> None:
    specification, top = coded.specification, len(names) - 1
    response, cells = specification.formula.response, coded.cells
    for grouping, own in coded.memberships.items():
        if own.lies_within(category):
            raise ModelError(
                f"The response {response} is constant within each level of {grouping.name}, so "
                f"that variance would be infinite. Keep one row for each {grouping.name}, and "
                "leave out that term."
            )
    direction = _separating(coded.patterns, *_ranges(coded.pattern, category, top), top)
    if direction is None:
        return
    for name, factor in fixed_factors(specification).items():
        lowest, highest = _ranges(factor.codes(cells.columns), category, top)
        for end, levels in ((0, highest == 0), (top, lowest == top)):
            if levels.any():
                which = listing(np.array(factor.suffixes)[levels])
                raise ModelError(
                    f"Separation: {response} is always {names[end]} where {name} is {which}, so "
                    f"the estimate for it is infinite. {_ADVICE}"
                )
    moved = np.abs(specification.basis.transform @ direction)
    terms = [
        ":".join(map(str, term))
        for term, span in specification.fixed.spans.items()
        if (moved[span] > 1e-6 * np.abs(specification.basis.transform[span]).max(initial=0)).any()
    ]
    raise ModelError(
        f"Separation: {response} is predicted perfectly in some rows by {listing(terms)}, so an "
        "estimate is infinite. Simplify those terms, or use --family gaussian."
    )


def _ranges(codes: Array, category: Array, top: int) -> tuple[Array, Array]:
    """Each code's lowest and highest category."""
    seen = np.zeros((int(codes.max()) + 1, top + 1), bool)
    seen[codes, category] = True
    return seen.argmax(axis=1), top - seen[:, ::-1].argmax(axis=1)


def _separating(x: Array, lowest: Array, highest: Array, top: int) -> Array | None:
    """β's part of such a change, if there is one. The first threshold stays where it is."""
    cuts = np.eye(top)[:, 1:]
    pattern, cut = np.nonzero(
        (np.arange(top) >= lowest[:, None]) & (np.arange(top) < highest[:, None])
    )
    # A cut that has a pattern's ratings on both sides must move with it. That usually settles it.
    tied = np.hstack([-x[pattern], cuts[cut]])
    values, axes = np.linalg.eigh(tied.T @ tied)
    free = axes[:, values <= 1e-10 * values.max(initial=0)]
    if not free.size:
        return None
    from scipy.optimize import linprog

    below, above = lowest < top, highest > 0
    gains = np.vstack(
        [
            np.hstack([-x[below], cuts[lowest[below]]]) @ free,
            np.hstack([x[above], -cuts[highest[above] - 1]]) @ free,
            np.diff(cuts, axis=0) @ free[x.shape[1] :],
        ]
    )
    chosen = np.arange(0, len(gains), 1 + len(gains) // ROUND)
    while True:
        best = linprog(-gains.mean(axis=0), -gains[chosen], np.zeros(len(chosen)), bounds=(-1, 1))
        gained = np.zeros(1) if best.x is None else gains @ best.x
        if gained.max() < 1e-5:
            return None
        broken = np.setdiff1d(np.flatnonzero(gained < -1e-7), chosen)
        if not len(broken):
            return free[: x.shape[1]] @ best.x
        chosen = np.concatenate([chosen, broken[np.argsort(gained[broken])[:ROUND]]])
