"""Predictions for new rows, as a table."""

import pandas as pd

from lmmkd.report.blocks import (
    Columns,
    Table,
    count,
    text,
    to_precision_of,
)
from lmmkd.report.category_views import chance_columns


def predictions_table(predictions: pd.DataFrame, level: float) -> Table:
    number = to_precision_of(predictions["std_error"] * 3)
    columns: Columns = {
        "row": ("Row", count),
        "prediction": ("Prediction", number),
        "confidence_lower": ("Mean from", number),
        "confidence_upper": ("to", number),
        "prediction_lower": ("One row from", number),
        "prediction_upper": ("to", number),
        "new_groups": ("New", text),
    }
    whose = ""
    if "averaged" in predictions:
        columns |= chance_columns(predictions) | {"averaged": ("Averaged", number)}
        whose = (
            "The prediction and the chances take a new user or item to be a typical one. The last "
            "column, and the range of one row, are averaged over all that they may be. "
        )
    why_blank = (
        "A row has no prediction if it lacks a predictor, or if the data cannot estimate it."
    )
    return Table(
        f"Predictions, with {100 * level:g}% intervals",
        predictions.assign(row=range(1, len(predictions) + 1)),
        columns,
        (whose + why_blank * predictions["prediction"].hasnans).strip(),
    )
