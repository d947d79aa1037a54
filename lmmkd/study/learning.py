"""Training, asking and scoring the recommenders, from the options of any interface."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pandas as pd

from lmmkd import recommend as recommenders
from lmmkd.errors import OptionError
from lmmkd.options import EvaluationOptions, RequestOptions, TrainingOptions
from lmmkd.progress import Progress, silent
from lmmkd.recommend import Evaluation, Recommender
from lmmkd.recommend.methods import check_fit, find_method

if TYPE_CHECKING:
    from lmmkd.study.workspace import Workspace


def check(workspace: Workspace, options: EvaluationOptions | TrainingOptions) -> None:
    workspace.select(options)
    if isinstance(options, TrainingOptions):
        names = [find_method(options.method)]
    else:
        asked = options.methods or recommenders.METHODS
        names = [find_method(name, or_baseline=True) for name in asked]
    check_fit(options.fit, names)


def train(workspace: Workspace, options: TrainingOptions, seed: int) -> Recommender:
    return recommenders.train(
        workspace.select(options),
        method=options.method,
        fit=options.fit,
        like=options.like,
        seed=seed,
        progress=workspace.progress,
    )


def evaluate(workspace: Workspace, options: EvaluationOptions, seed: int) -> Evaluation:
    return recommenders.evaluate(
        workspace.select(options),
        methods=options.methods,
        held_out=options.held_out,
        revealed=options.revealed,
        warm=options.warm,
        order=options.order,
        rank_by=options.rank_by,
        fit=options.fit,
        like=options.like,
        seed=seed,
        progress=workspace.progress,
    )


def recommend(
    recommender: Recommender,
    options: RequestOptions,
    level: float = 0.9,
    progress: Progress = silent,
) -> pd.DataFrame:
    shared = ("top", "genre", "exclude", "rank_by", "why")
    keywords: dict[str, Any] = {"level": level} | {name: getattr(options, name) for name in shared}
    if not (options.users or options.ratings or options.known):
        user = None if options.user is None else recommenders.parse_user(options.user)
        return recommender.recommend(user, recommenders.parse_rated(options.rated), **keywords)
    if options.user or options.rated:
        raise OptionError(
            "Give one user with --user and --rated, or many with --users, --ratings and --known, "
            "not both."
        )
    tables = filter(None, [options.users, options.ratings])
    return recommender.recommend_many(*tables, known=options.known, progress=progress, **keywords)


def evaluation_dict(evaluation: Evaluation) -> dict[str, Any]:
    settings = ("warm", "order", "rank_by")
    names = (*settings, "n_users", "n_ratings", "scores", "calibration", "skipped", "notes")
    gain = {"attribute_gain": asdict(evaluation.attribute_gain)}
    return {name: getattr(evaluation, name) for name in names} | gain
