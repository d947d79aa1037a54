"""Spreading groups of options into the flat signature that Typer reads."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, get_args

from typer import Option


@dataclass(frozen=True)
class Group:
    """A function whose parameters are options, or other groups."""

    build: Callable[..., Any]
    without: tuple[str, ...] = ()  # options that the command declares in its own way

    @property
    def parameters(self) -> list[inspect.Parameter]:
        return [
            parameter
            for declared, inner in self._members()
            for parameter in (inner.parameters if inner else [declared])
        ]

    def take_from(self, given: dict[str, Any]) -> Any:
        return self.build(
            **{
                declared.name: inner.take_from(given) if inner else given.pop(declared.name)
                for declared, inner in self._members()
            }
        )

    def _members(self) -> list[tuple[inspect.Parameter, Group | None]]:
        members: list[tuple[inspect.Parameter, Group | None]] = []
        for name, parameter in inspect.signature(self.build).parameters.items():
            match get_args(parameter.annotation):
                case (_, Group() as inner):
                    members.append(
                        (parameter, replace(inner, without=inner.without + self.without))
                    )
                case _ if name not in self.without:
                    members.append((parameter, None))
        return members


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    group = Group(command)

    @wraps(command)
    def spread(**given: Any) -> None:
        group.take_from(given)

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in group.parameters]
    spread.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return spread


def text_option(help_text: str, metavar: str, *names: str) -> Any:
    return Option(*names, help=help_text, metavar=metavar, show_default=False)


def split_list(text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(part.strip() for part in text.split(",") if part.strip())
