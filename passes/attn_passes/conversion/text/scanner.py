"""Finds the parts of MLIR text by its brackets alone, so that it needs to know no dialect."""

import re
from collections.abc import Callable
from typing import NamedTuple, NoReturn

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
STRING_OR_COMMENT = rf"{STRING}|//[^\n]*+"
VALUE = re.compile(r"%[\w$.-]+(?:#\d+)?")

_SPACE = re.compile(r"(?:\s++|//[^\n]*+)*+", re.ASCII)
_BRACKET = re.compile(rf"{STRING_OR_COMMENT}|->|[][(){{}}<>]")
_STRUCTURE = re.compile(f"{_BRACKET.pattern}|,")
_TYPE_NAME = re.compile(r"![\w$.-]+|[a-z]\w*")
_OPENER_OF = {")": "(", "]": "[", "}": "{", ">": "<"}


class Span(NamedTuple):
    start: int
    end: int

    def inner(self) -> "Span":
        """Without the brackets at both ends."""
        return Span(self.start + 1, self.end - 1)


class ScanError(Exception):
    def __init__(self, offset: int, message: str) -> None:
        super().__init__(message)
        self.offset = offset


def check_nesting(text: str, most: int) -> None:
    """MLIR's parser recurses until its stack overflows. Brackets that do not balance are left for it to report."""
    opened: list[str] = []
    for found in _BRACKET.finditer(text):
        mark = text[found.start()]
        if mark in "([{<":
            opened.append(mark)
            if len(opened) > most:
                raise ScanError(found.start(), f"brackets are nested too deeply: the limit is {most}")
        elif mark in ")]}":
            while opened and opened.pop() == "<":
                pass
        elif mark == ">" and opened[-1:] == ["<"]:
            opened.pop()


class Scanner:
    """A position in a text. Each method first skips spaces and comments, and `taken` is where the last part ended."""

    def __init__(self, text: str, position: int = 0) -> None:
        self.text, self.taken = text, position

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.end]

    @property
    def position(self) -> int:
        return _SPACE.match(self.text, self.taken).end()  # type: ignore[union-attr]

    def fail(self, message: str) -> NoReturn:
        raise ScanError(self.position, message)

    def at(self, literal: str) -> bool:
        return self.text.startswith(literal, self.position)

    def take(self, literal: str) -> bool:
        position = self.position
        if found := self.text.startswith(literal, position):
            self.taken = position + len(literal)
        return found

    def expect(self, literal: str) -> None:
        if not self.take(literal):
            self.fail(f"expected '{literal}'")

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.position):
            self.taken = found.end()
        return found

    def token(self, pattern: re.Pattern[str], what: str) -> Span:
        return Span(*(self.match(pattern) or self.fail(f"expected {what}")).span())

    def separated(self, element: Callable[[], Span]) -> list[Span]:
        spans = [element()]
        while self.take(","):
            spans.append(element())
        return spans

    def items(self, opener: str) -> tuple[Span, list[Span]]:
        """A bracketed group, and its parts between commas."""
        self.expect(opener)
        start, opened = self.taken - 1, [opener]
        cuts = [start]
        for found in _STRUCTURE.finditer(self.text, self.taken):
            mark = self.text[found.start()]
            if mark in "([{<":
                opened.append(mark)
            elif mark == "," and len(opened) == 1:
                cuts.append(found.start())
            elif mark in ")]}" or (mark == ">" and opened[-1] == "<"):
                # `<` and `>` are also comparisons, which nothing closes.
                while mark != ">" and opened[-1] == "<" and len(opened) > 1:
                    opened.pop()
                if opened.pop() != _OPENER_OF[mark]:
                    raise ScanError(found.start(), f"unbalanced '{mark}'")
                if not opened:
                    self.taken = found.end()
                    ends = [*cuts[1:], found.start()]
                    parts = [
                        Span(Scanner(self.text, cut + 1).position, end) for cut, end in zip(cuts, ends, strict=True)
                    ]
                    return Span(start, self.taken), [part for part in parts if part.start < part.end]
        raise ScanError(start, f"this '{opener}' is never closed")

    def group(self, opener: str) -> Span:
        return self.items(opener)[0]

    def texts(self, opener: str) -> list[str]:
        return [self[span] for span in self.items(opener)[1]]

    def type(self) -> Span:
        start = self.position
        if self.at("("):
            self.signature()
        else:
            self.token(_TYPE_NAME, "a type")
            if self.at("<"):
                self.group("<")
        return Span(start, self.taken)

    def signature(self) -> tuple[list[str], list[str]]:
        """The input and result types of `(types) -> types`."""
        inputs = self.texts("(")
        self.expect("->")
        return inputs, self.texts("(") if self.at("(") else [self[self.type()]]
