"""What every set of options can do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Number
from pathlib import Path
from types import UnionType
from typing import Any, Self, get_args, get_origin


@dataclass(frozen=True, kw_only=True)
class Options:
    __pydantic_config__ = {"extra": "forbid", "use_attribute_docstrings": True}  # noqa: RUF012

    @classmethod
    def out_of(cls, *wider: Options) -> Self:
        """This class's fields, from options that have them among others."""
        given = {f.name: getattr(each, f.name) for each in wider for f in fields(each)}
        return cls(**{f.name: given[f.name] for f in fields(cls) if f.name in given})

    @classmethod
    def typed(cls, **given: Any) -> Self:
        """From Python's keywords: one value may stand for a list, and a number for its text."""
        kinds = {field.name: field.type for field in fields(cls)}
        return cls(**{n: _as(kinds[n], value) for n, value in given.items() if value is not None})

    def as_keywords(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _as(kind: Any, value: Any) -> Any:
    kind = get_args(kind)[0] if get_origin(kind) is UnionType else kind
    if get_origin(kind) is tuple:
        several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        return tuple(_as(get_args(kind)[0], each) for each in (value if several else [value]))
    if isinstance(value, Mapping) and isinstance(kind, type) and issubclass(kind, Options):
        return kind.typed(**value)
    return str(value) if kind is str and isinstance(value, Number | Path) else value
