"""How a model was chosen, as a table or as notes."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from lmmkd.decisions import Decision
from lmmkd.errors import listing
from lmmkd.report.blocks import (
    Columns,
    Table,
    text,
)

_PLAIN_DECISIONS = (
    "rating",
    "factor",
    "user",
    "item",
    "attribute",
    "weights",
    "left out",
    "own effect",
    "own trend",
    "within users",
    "another battery",
)


def decisions_table(decisions: Sequence[Decision]) -> Table:
    columns: Columns = {
        "column": ("Column", text),
        "decision": ("Choice", text),
        "reason": ("Why", text),
    }
    return Table("How the model was chosen", pd.DataFrame(map(asdict, decisions)), columns)


def decision_notes(decisions: Sequence[Decision]) -> list[str]:
    """In brief: the choices that the printed formula does not explain by itself."""
    found = [each.reason for each in decisions if each.decision not in _PLAIN_DECISIONS]
    if left_out := [each.column for each in decisions if each.decision == "left out"]:
        found.append(f"Left out of the model: {listing(left_out)}. `fit` and `describe` say why.")
    return found
