"""The level means behind a radar chart, as a table."""

import pandas as pd

from lmmkd.report.blocks import (
    Columns,
    Table,
    text,
    to_precision_of,
)


def means_table(means: pd.DataFrame, level: float) -> Table:
    number = to_precision_of(means["std_error"])
    columns: Columns = {
        "series": ("Selection", text),
        "level": ("Level", text),
        "estimate": ("Mean", number),
        "lower": ("Lower", number),
        "upper": ("Upper", number),
    }
    caption = ""
    if not means["band_lower"].equals(means["lower"]):
        columns |= {"band_lower": ("Band from", number), "band_upper": ("to", number)}
        caption = "Lower and Upper bound each mean. The band is for comparing the levels."
    return Table(f"Level means, with {100 * level:g}% intervals", means, columns, caption)
