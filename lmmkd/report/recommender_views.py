"""The recommenders' results as blocks. Kept apart, so that `recommend` starts quickly."""

import pandas as pd

from lmmkd.recommend import Evaluation, Recommender
from lmmkd.report.blocks import (
    Block,
    Columns,
    Paragraph,
    Table,
    count,
    decimals,
    notes,
    percent,
    text,
)

RATING_SCORES = {
    "rmse": "RMSE",
    "brier": "Brier score",
    "accuracy": "Accuracy",
    "ndcg": "Rated NDCG@10",
}
LIST_SCORES = {"catalogue_ndcg": "Catalogue NDCG@10", "catalogue_precision": "Precision@10"}

_whole_percent = "{:.0%}".format


def training_view(recommender: Recommender) -> list[Block]:
    summary = recommender.summary
    size = "{ratings:,} ratings of {items:,} items by {users:,} users".format_map(summary)
    attributes = ", ".join(summary["attributes"]) or "none"
    trained = f"Trained {recommender.method} on {size}. Attributes: {attributes}."
    if time_column := summary.get("time_column"):
        trained += f" Order of the ratings: {time_column}."
    blocks: list[Block] = [Paragraph(trained)]
    if diagnostics := recommender.diagnostics:
        figures = (
            f"{name.replace('_', ' ')} {value:,.4g}"
            for name, value in diagnostics.items()
            if isinstance(value, int | float)
        )
        blocks.append(Paragraph(f"MCMC: {', '.join(figures)}."))
    return blocks + notes(recommender.notes)


def recommendations_view(
    recommender: Recommender, items: pd.DataFrame, title: str, level: float = 0.9
) -> list[Block]:
    """The list, its reasons if they were asked for, and its notes."""
    if items.empty:
        return [Paragraph(note) for note in items.attrs["notes"]]
    blocks: list[Block] = [recommendations_table(recommender, items, title, level)]
    if "why" in items:
        figure = "relevance, in percentage points," if "relevance" in items else "rating"
        caption = f"In brackets is what each fact adds to the {figure} given all the others."
        blocks.append(
            Table("Why", items, _naming(items) | {"why": ("Moved most by", text)}, caption)
        )
    return blocks + notes(items.attrs["notes"])


def recommendations_table(
    recommender: Recommender, items: pd.DataFrame, title: str, level: float = 0.9
) -> Table:
    columns = _naming(items) | {
        "predicted_rating": ("Rating", decimals(2)),
        "lower": (f"{100 * level:g}% from", decimals(1)),
        "upper": ("to", decimals(1)),
        "like_probability": ("Like", _whole_percent),
    }
    caption = f"Like is the chance of a rating of {recommender.summary['like']:g} or more."
    if "relevance" in items:
        # In a large catalogue even the best items are seldom picked.
        columns["relevance"] = (
            "Relevance",
            percent if items["relevance"].min() < 0.1 else _whole_percent,
        )
        caption += " Relevance is the chance that the user picks the item and likes it."
    return Table(title, items, columns, caption)


def _naming(items: pd.DataFrame) -> Columns:
    columns: Columns = {"user": ("User", text)} if "user" in items else {}
    return columns | {"rank": ("#", count), "title": ("Title", text)}


def evaluation_view(evaluation: Evaluation) -> list[Block]:
    scores, in_time = evaluation.scores, evaluation.order == "time"
    if evaluation.warm:
        held_out = (
            "the latest tenth of each user's ratings" if in_time else "a tenth of all ratings"
        )
    else:
        held_out = f"{evaluation.n_users:,} users"
        held_out += ", revealed their ratings in time order" if in_time else ""
    blocks: list[Block] = [
        Paragraph(f"Held out {held_out}, and scored {evaluation.n_ratings:,} ratings.")
    ]
    shown = scores.copy()
    for name in RATING_SCORES | LIST_SCORES:
        shown[name] = list(map(_with_error, scores[name], scores[f"{name}_se"], strict=True))
    of_ratings, of_lists = _score_columns(RATING_SCORES), _score_columns(LIST_SCORES)
    of_lists["catalogue_coverage"] = "Items listed", percent
    for revealed, rows in shown.groupby("revealed", dropna=False):
        title = "Known users" if pd.isna(revealed) else f"With {revealed:.0f} ratings revealed"
        blocks.append(Table(f"{title}: ratings", rows.dropna(subset="rmse"), of_ratings))
        blocks.append(Table(f"{title}: lists", rows, of_lists))
    blocks += [
        Paragraph("± is a standard error over users. Lower RMSE and Brier score are better."),
        Paragraph(
            "Rated NDCG@10 ranks only the items that a user went on to rate, by predicted rating."
        ),
        Paragraph(
            f"Catalogue NDCG@10 and precision rank every item not yet revealed, by "
            f"{evaluation.rank_by}, as recommend does. A hit is an item that the user rated and "
            "liked. Items listed is the share of the catalogue that is in anyone's top ten."
        ),
    ]
    covered = scores.loc[scores["method"] == "mixed", "coverage"].dropna()
    if len(covered):
        shares = " to ".join(dict.fromkeys(map(percent, (covered.min(), covered.max()))))
        blocks.append(Paragraph(f"The 90% intervals of mixed cover {shares} of the ratings."))
    skipped = [f"Skipped {method}: it {reason}." for method, reason in evaluation.skipped.items()]
    return [
        *blocks,
        Paragraph(evaluation.attribute_gain.sentence, "strong"),
        *notes([*skipped, *evaluation.notes]),
    ]


def _score_columns(headings: dict[str, str]) -> Columns:
    columns: Columns = {"method": ("Method", text)}
    return columns | {name: (heading, str) for name, heading in headings.items()}


def _with_error(value: float, error: float) -> str | None:
    """Short enough for four of them to fit in 80 columns."""
    return None if pd.isna(value) else f"{value:.4f} ± {error:.4f}".replace("± 0", "±")
