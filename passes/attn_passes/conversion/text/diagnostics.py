"""Errors that point into the user's file."""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import Operation

from attn_dialect.base import OpError


class Place(NamedTuple):
    """Lines and columns count from 1, and columns count bytes. Zero is unknown."""

    file: str = "<unknown>"
    line: int = 0
    column: int = 0

    @staticmethod
    def of(op: Operation | None) -> "Place":
        """Where the op came from, or else the nearest op around it."""
        if op is None:
            return Place()
        if isinstance(location := op.location, FileLineColLoc):
            return Place(location.filename.data, location.line.data, location.column.data)
        return Place.of(op.parent_op())

    def __str__(self) -> str:
        return ":".join([self.file, *(str(number) for number in (self.line, self.column) if number)])


@dataclass(frozen=True)
class Diagnostic:
    place: Place
    message: str
    severity: str = "error"

    @staticmethod
    def of(error: OpError) -> "Diagnostic":
        return Diagnostic(Place.of(error.op), str(error))

    def __str__(self) -> str:
        return f"{self.place}: {self.severity}: {self.message}"


class InvalidIR(ValueError):
    """IR does not parse or verify. Its arguments are the diagnostics, and its text has a line for each."""

    args: tuple[Diagnostic, ...]

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


def describe(error: OpError) -> str:
    """`file:line:col: error: ...` for an error that a pass raised."""
    return str(Diagnostic.of(error))
