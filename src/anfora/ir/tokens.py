"""Splits `.anf` text into tokens, and reports faults at their line and column."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple, NoReturn

_REAL = r"(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf|nan)"
_TOKEN = re.compile(
    rf"""
      (?P<space>[^\S\n]+|\#[^\n]*)
    | (?P<newline>\n)
    | (?P<number>-?{_REAL}[-+]{_REAL}j|-?(?!inf\w|nan\w){_REAL})
    | (?P<word>[^\W\d]\w*)
    | (?P<value>%[\w.]+)
    | (?P<graph>@[\w.]+)
    | (?P<string>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')
    | (?P<mark>->|[-(){{}}\[\]<>,:=?])
    | (?P<stray>.)
    """,
    re.VERBOSE,
)


class ParseError(ValueError):
    """Text is not valid `.anf`. `line` and `column` count from 1."""

    __module__ = "anfora.ir"

    def __init__(self, cause: str, file: str, line: int, column: int, source: str = "") -> None:
        super().__init__(cause, file, line, column, source)
        self.cause, self.file, self.line, self.column = cause, file, line, column

    def __str__(self) -> str:
        source = "".join(c if c.isprintable() else " " for c in self.args[4])
        excerpt = f"\n  {source}\n  {' ' * (self.column - 1)}^" if source.strip() else ""
        return f"{self.file}:{self.line}:{self.column}: {self.cause}{excerpt}"


class Token(NamedTuple):
    kind: str
    """The name of a group in `_TOKEN`, or "end"."""
    text: str
    line: int
    column: int

    def __str__(self) -> str:
        return {"newline": "the end of the line", "end": "the end of the file"}.get(
            self.kind, f"`{self.text}`"
        )


def _stray(character: str) -> str:
    if character in "'\"":
        return "this string never ends"
    if character.isascii() and character.isprintable():
        return f"unexpected `{character}`"
    # It may be invisible, or look like one that is allowed.
    return f"unexpected U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


class Tokens:
    """A cursor over the tokens of a text. Newlines within round or square brackets are dropped."""

    def __init__(self, text: str, file: str) -> None:
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        self.file, self._source = file, text.split("\n")
        self._tokens: list[Token] = []
        line, start, depth = 1, 0, 0
        for match in _TOKEN.finditer(text):
            token = Token(str(match.lastgroup), match[0], line, match.start() - start + 1)
            if token.kind == "stray":
                self.fail(_stray(token.text), token)
            depth += (token.text in ("(", "[")) - (token.text in (")", "]"))
            if token.kind == "newline":
                line, start = line + 1, match.end()
            if token.kind != "space" and not (token.kind == "newline" and depth > 0):
                self._tokens.append(token)
        self._tokens += [Token("end", "", line, len(text) - start + 1)] * 2
        self._place = 0

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[self._place + ahead]

    def next(self) -> Token:
        token = self.peek()
        self._place += token.kind != "end"
        return token

    def accept(self, text: str) -> bool:
        """Consume the next token if it has this text. Says whether it did."""
        return self.peek().text == text and bool(self.next())

    def expect(self, text: str) -> Token:
        """Consume the next token, which must have this text."""
        return self.next() if self.peek().text == text else self.unexpected(f"`{text}`")

    def take(self, kind: str, description: str) -> Token:
        """Consume the next token, which must be of this `kind`. `description` is for the error."""
        return self.next() if self.peek().kind == kind else self.unexpected(description)

    def skip_newlines(self) -> None:
        while self.peek().kind == "newline":
            self.next()

    def unexpected(self, wanted: str) -> NoReturn:
        self.fail(f"expected {wanted}, found {self.peek()}", self.peek())

    def fail(self, cause: str, token: Token) -> NoReturn:
        source = self._source[token.line - 1]
        raise ParseError(cause, self.file, token.line, token.column, source) from None
