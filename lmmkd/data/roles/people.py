"""Which columns may tell who a person is. Reports get shared, so they list no level of those."""

from lmmkd.data.dataset import Dataset
from lmmkd.data.roles.hints import parts_of


def may_name_people(data: Dataset, factor: str | None, name: str) -> bool:
    """Any column may, unless its role, its name or the table's structure shows otherwise."""
    assignment = data.assignment(factor)
    roles = assignment.roles
    if name == roles.item:
        return False
    if roles.user and name == parts_of(data.columns, roles.user)[0]:
        return True
    column = data.summary(name)
    if column.holds_people:
        return True
    user = data.summary(roles.user) if roles.user else None
    if user and column.describes(user):  # It pools the users, or else is their second name.
        return 2 * column.count > user.count
    if column.hint not in ("", "id"):
        return False
    describes_items = roles.item and column.describes(data.summary(roles.item))
    return not (describes_items or name in assignment.attributes)
