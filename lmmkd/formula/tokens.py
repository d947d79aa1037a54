"""A formula's text as a stream of tokens that know where they stand."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lmmkd.errors import FormulaError
from lmmkd.formula.terms import PLAIN_NAME

MAX_LENGTH = 20_000
MAX_DEPTH = 50

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    rf"|(?P<name>{PLAIN_NAME})"
    r"|`(?P<quoted>(?:[^`\\]|\\.)+)`"
    r"|(?P<sign>\|\||\*\*|[-+*/:^~|(),=])"
    r"|(?P<other>\S)"
)


@dataclass(frozen=True)
class Token:
    kind: str  # "number", "name", "end", or the sign itself
    text: str
    position: int


class Tokens:
    def __init__(self, text: str) -> None:
        self.text, self.depth = text, 0
        if len(text) > MAX_LENGTH:
            raise FormulaError(f"A formula may have {MAX_LENGTH:,} characters", text[:60], 0)
        self._ahead = [Token("end", "", len(text))]
        self._ahead += reversed([self._token(match) for match in _TOKEN.finditer(text)])

    @property
    def next(self) -> Token:
        return self._ahead[-1]

    def accept(self, *kinds: str) -> Token | None:
        return self._ahead.pop() if self.next.kind in kinds else None

    def expect(self, kind: str, wanted: str) -> Token:
        if token := self.accept(kind):
            return token
        raise self.unexpected(wanted)

    def unexpected(self, wanted: str) -> FormulaError:
        found = "the end of the formula" if self.next.kind == "end" else repr(self.next.text)
        return self.error(f"Expected {wanted}, but found {found}", self.next)

    def error(self, reason: str, token: Token) -> FormulaError:
        return FormulaError(reason, self.text, token.position)

    def deepen(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"A formula may be nested {MAX_DEPTH} deep", self.next)

    @contextmanager
    def nested(self) -> Iterator[None]:
        depth = self.depth
        self.deepen()
        yield
        self.depth = depth

    def _token(self, match: re.Match[str]) -> Token:
        kind, text, position = match.lastgroup, match.group(), match.start()
        if kind == "other":
            reason = (
                "This back-quote is not closed"
                if text == "`"
                else f"{text!r} has no meaning in a formula. Put an unusual name in `back-quotes`"
            )
            raise FormulaError(reason, self.text, position)
        if kind == "quoted":
            return Token("name", re.sub(r"\\(.)", r"\1", text[1:-1]), position)
        if kind == "sign":
            return Token("^" if text == "**" else text, text, position)
        return Token(str(kind), text, position)
