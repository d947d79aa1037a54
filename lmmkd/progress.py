"""How long jobs report progress without knowing who is watching."""

from collections.abc import Callable

# Called with the task's label, the steps done and the steps in all.
type Progress = Callable[[str, int, int], None]


def silent(label: str, done: int, total: int) -> None:
    """The default: report to nobody."""
