"""Making a recommender: from ratings, or from a file."""

from pathlib import Path
from typing import Any

import numpy as np

from lmmkd.choices import HierarchicalFit
from lmmkd.data import open_source
from lmmkd.errors import ModelError
from lmmkd.progress import Progress, silent
from lmmkd.recommend import storage
from lmmkd.recommend.methods import (
    CAN_SAMPLE,
    SCORERS,
    check_fit,
    convergence_notes,
    find_method,
    obstacle,
)
from lmmkd.recommend.picks import Picks
from lmmkd.recommend.prepare import prepare, time_column
from lmmkd.recommend.recommender import Recommender
from lmmkd.recommend.scorer import ScorerOptions


def train(
    data: Any,
    *,
    method: str = "mixed",
    fit: HierarchicalFit = "approximate",
    like: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Recommender:
    """Learn from anything that `open_source` takes. A like is a rating of `like` or more."""
    method, options = find_method(method), ScorerOptions(fit, seed, progress)
    check_fit(fit, [method])
    source = open_source(data)
    catalog, history, notes = prepare(source, like)
    if reason := obstacle(method, history):
        raise ModelError(f"The method {method} {reason}. Use mixed, which works without.")
    scorer = SCORERS[method].train(history, options)
    picks = Picks.train(history, options)
    summary = {
        "method": method,
        "fit": fit if method in CAN_SAMPLE else None,
        "selection": source.selection_label,
        "users": history.n_users,
        "items": int(np.count_nonzero(history.item_counts)),
        "ratings": len(history.ratings),
        "attributes": list(catalog.levels),
        "item_features": history.features.shape[1],
        "scale": list(history.scale),
        "like": history.like,
        "seed": int(seed),
        "time_column": None if history.times is None else time_column(source),
        "credit": source.credit,
    }
    notes += convergence_notes(method, scorer)
    return Recommender(
        method, source.name, source.simulated, summary, tuple(notes), catalog, scorer, picks
    )


def load(path: str | Path) -> Recommender:
    """Open a saved model. Nothing in the file is run as code."""
    with storage.opened(path) as (about, catalog, scorer, picks):
        model = Recommender(**about, _catalog=catalog, _scorer=scorer, _stored_picks=picks)
        # Arrays that do not belong together fail here, not later.
        model.recommend(top=1, rank_by="rating")
        if picks:
            model.recommend(rated={catalog.item_ids[0]: scorer.history.scale[0]}, top=1)
    return model
