"""The type of a NumPy array, whatever it holds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def lies_within(codes: Array, unit: Array) -> bool:
    """Whether all rows with the same code have the same label in `unit` (rows,)."""
    owner = np.empty(int(codes.max()) + 1, unit.dtype)
    owner[codes] = unit
    return np.array_equal(owner[codes], unit)
