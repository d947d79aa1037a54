"""Commands for new users: train, recommend and evaluate."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from lmmkd.cli import groups
from lmmkd.cli.session import about, emit, progress_shown, workspace_for
from lmmkd.options import EvaluationOptions, RequestOptions, TrainingOptions
from lmmkd.options.learning import RankBy, RevealOrder

_METHODS = (
    "mixed, item-mean, group-mean, correlation, agreement, bayes-grand, bayes-group, bhm, bhmc"
)
_Ranking = Annotated[
    RankBy,
    Option(help="The chance that the user picks the item and likes it, or the predicted rating."),
]


def train(
    data: groups.Data,
    selection: groups.Selection,
    output: groups.JsonOutput,
    path: Annotated[
        str,
        Option("-o", "--output", metavar="MODEL", help="The file to write.", show_default=False),
    ],
    method: Annotated[str, Option(metavar="NAME", help=f"One of {_METHODS}.")] = "mixed",
    fit: groups.Fit = "approximate",
    like: groups.Like = None,
    seed: groups.Seed = 0,
) -> None:
    """Train a recommender, and save it as one file.

    \b
    Example:
      lmmkd train ml-1m -o movies.lmmkd
    """
    from lmmkd.recommend.storage import check_target
    from lmmkd.report.blocks import Paragraph
    from lmmkd.report.recommender_views import training_view
    from lmmkd.study import learning

    check_target(path)
    with workspace_for(data) as workspace:
        options = replace(TrainingOptions.out_of(selection), method=method, fit=fit, like=like)
        recommender = learning.train(workspace, options, seed)
    recommender.save(path)
    result = recommender.summary | {
        "diagnostics": recommender.diagnostics,
        "file": path,
        "notes": recommender.notes,
    }
    blocks = [*training_view(recommender), Paragraph(f"Wrote {path}")]
    emit(output, about(workspace.select(selection)), result, blocks)


def recommend(
    path: Annotated[str, Argument(metavar="MODEL", help="A file that train wrote.")],
    output: groups.Output,
    user: Annotated[
        str | None,
        Option(
            metavar="ATTRIBUTES|ID",
            help="Such as age=25,gender=F,occupation=programmer, or a known user's id.",
        ),
    ] = None,
    rated: Annotated[
        list[str] | None, Option(metavar="TITLE=RATING", help="A first rating. Repeatable.")
    ] = None,
    users: Annotated[
        str | None,
        Option(metavar="TABLE", help="Many users: a row for each, or for each of their ratings."),
    ] = None,
    ratings: Annotated[
        str | None,
        Option(metavar="TABLE", help="Those users' first ratings, if in a table of their own."),
    ] = None,
    known: Annotated[
        bool,
        Option("--known", help="Look up those users' ids. With no table, every known user."),
    ] = False,
    top: Annotated[int, Option(help="How many to list.")] = 10,
    genre: Annotated[str | None, Option(metavar="NAME", help="List only this genre.")] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="TITLE|ID", help="Leave this item out. Repeatable.")
    ] = None,
    rank_by: _Ranking = "relevance",
    why: Annotated[
        bool, Option("--why", help="Name the ratings and attributes that moved each item most.")
    ] = False,
    level: Annotated[float, Option(help="The level of the ratings' intervals.")] = 0.9,
) -> None:
    """List what a new or known user is likely to enjoy.

    \b
    Examples:
      lmmkd recommend movies.lmmkd --user age=50,occupation=teacher --rated "Casablanca=5"
      lmmkd recommend movies.lmmkd --users ids.csv --known --csv
    """
    from lmmkd.recommend import load
    from lmmkd.report.recommender_views import recommendations_view
    from lmmkd.study import learning

    request = RequestOptions(
        user=user,
        rated=tuple(rated or ()),
        users=users,
        ratings=ratings,
        known=known,
        top=top,
        genre=genre,
        exclude=tuple(exclude or ()),
        rank_by=rank_by,
        why=why,
    )
    recommender = load(path)
    with progress_shown() as progress:
        items = learning.recommend(recommender, request, level, progress)
    origin = {"data": recommender.source, "selection": "", "simulated": recommender.simulated}
    settings = {"method": recommender.method, "rank_by": rank_by, "level": level}
    result = settings | {"recommendations": items} | items.attrs
    blocks = recommendations_view(recommender, items, f"Recommended by {recommender.method}", level)
    items.attrs = {}  # pandas would copy them with every column
    emit(output, origin, result, blocks, items.drop(columns="reasons", errors="ignore"))


def evaluate(
    data: groups.Data,
    selection: groups.Selection,
    output: groups.Output,
    methods: Annotated[
        list[str] | None,
        Option("--method", "--methods", metavar="NAMES", help=f"Any of {_METHODS}. [default: all]"),
    ] = None,
    warm: Annotated[
        bool, Option("--warm", help="Hold out a tenth of the ratings, not whole users.")
    ] = False,
    order: Annotated[
        RevealOrder, Option(help="Reveal ratings shuffled, or in the order of their timestamps.")
    ] = "random",
    rank_by: _Ranking = "relevance",
    held_out: Annotated[int, Option(help="How many users to hold out.")] = 1000,
    fit: groups.Fit = "approximate",
    like: groups.Like = None,
    seed: groups.Seed = 0,
    plot: Annotated[
        str | None,
        Option(
            "--plot",
            "-o",
            metavar="FILE",
            help="Draw learning curves and calibration: .png, .svg or .pdf.",
        ),
    ] = None,
) -> None:
    """Score the recommenders on users that they have not seen.

    Their lists are scored over the whole catalogue, beside the baselines popular and ease.

    \b
    Examples:
      lmmkd evaluate ml-1m --plot curves.png
      lmmkd evaluate ml-100k --methods mixed,correlation --warm
      lmmkd evaluate ml-100k --methods mixed --order time
    """
    from lmmkd.report import pictures
    from lmmkd.report.recommender_views import evaluation_view
    from lmmkd.study import learning

    pictures.check_format(plot)
    names = groups.split_list(",".join(methods)) if methods else None
    options = replace(
        EvaluationOptions.out_of(selection),
        methods=names,
        warm=warm,
        order=order,
        rank_by=rank_by,
        held_out=held_out,
        fit=fit,
        like=like,
    )
    with workspace_for(data) as workspace:
        evaluation = learning.evaluate(workspace, options, seed)
    if plot:
        pictures.save_evaluation(evaluation, plot)
    origin, result = about(workspace.select(selection)), learning.evaluation_dict(evaluation)
    emit(output, origin, result, evaluation_view(evaluation), evaluation.scores)
