"""Results for other programs: JSON with no NaN, and CSV that a spreadsheet will not run."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

# Text that starts so is a formula to a spreadsheet, unless it is a number.
_FORMULA = r"^(?![-+]?\d+\.?\d*$)(?=[=+\-@\t\r])"


def to_json(result: Any) -> str:
    """DataFrames become lists of records, and what is missing or infinite becomes null."""
    return json.dumps(_plain(result), indent=1, allow_nan=False) + "\n"


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run gets a leading apostrophe, which marks it as text."""

    def as_text(values: Any) -> Any:
        return values.astype("string").str.replace(_FORMULA, "'", regex=True)

    words = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    safe = table.assign(**{name: as_text(table[name]) for name in words})
    return safe.set_axis(as_text(table.columns), axis=1).to_csv(index=False, lineterminator="\n")


def _plain(value: Any) -> Any:
    match value:
        case float():
            return float(value) if math.isfinite(value) else None
        case None | str() | int():
            return value
        case pd.DataFrame():
            return _plain(value.to_dict("records"))
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case np.generic() | np.ndarray():
            return _plain(value.tolist())
    return None if pd.isna(value) else str(value)
