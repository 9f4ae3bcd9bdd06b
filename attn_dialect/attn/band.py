"""Causal masks and sliding windows, as data."""

from dataclasses import dataclass

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

MAX_REACH = 2**30
"""Positions are 32-bit, so a position plus a reach must fit."""


@dataclass(frozen=True)
class Band:
    """A query at position p sees the keys from p - left to p + right. None leaves that side open."""

    left: int | None = None
    right: int | None = None
    align_end: bool = False
    """The last live query is at the last live key's position, instead of the first at the first's."""

    @property
    def width(self) -> int | None:
        """How many keys a query sees beside its own, if both sides are bounded."""
        return None if self.left is None or self.right is None else self.left + self.right


@irdl_attr_definition
class BandAttr(Data[Band]):
    """`#attn.band<left = 127, right = 0, align = end>`; each field is optional, and `align` defaults to `start`."""

    name = "attn.band"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Band:
        reach: dict[str, int] = {}
        aligns: list[str] = []

        def field() -> None:
            key = parser.parse_identifier()
            parser.parse_punctuation("=")
            if key == "align" and not aligns:
                aligns.append(parser.parse_identifier())
                if aligns[0] not in ("start", "end"):
                    parser.raise_error(f"a band's align is 'start' or 'end', got '{aligns[0]}'")
            elif key in ("left", "right") and key not in reach:
                reach[key] = parser.parse_integer(allow_boolean=False)
                if not 0 <= reach[key] < MAX_REACH:
                    parser.raise_error(f"a band's {key} is from 0 to {MAX_REACH - 1}, got {reach[key]}")
            else:
                parser.raise_error(f"a band has left, right and align, each at most once; got '{key}'")

        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, field)
        return Band(reach.get("left"), reach.get("right"), aligns == ["end"])

    def print_parameter(self, printer: Printer) -> None:
        band = self.data
        fields = {"left": band.left, "right": band.right, "align": "end" if band.align_end else "start"}
        printer.print_string("<" + ", ".join(f"{k} = {v}" for k, v in fields.items() if v is not None) + ">")
