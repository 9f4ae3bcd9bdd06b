"""Tiles of flags that compare the column number with a value for each row, kept as one bit for each element.

On NVIDIA a flag then costs a seventh of an instruction, since ptxas moves bits to predicates several at a time. On AMD
it keeps a tile's flags from filling the scalar registers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import BroadcastOp, IotaOp
from attn_dialect.base import name_of
from attn_dialect.types import shape_of
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.layouts import Layout
from attn_passes.backends.gpu.tiles import Tile
from attn_passes.build.values import INT_PREDICATES

_BITS = 32


@dataclass(frozen=True)
class Flags(Tile):
    """Its `registers` are, for each column, the word that holds that column's bit."""

    @staticmethod
    def of(words: Sequence[Sequence[Word]], columns: int) -> "Flags":
        return Flags([[row[column // _BITS].value for column in range(columns)] for row in words])

    def at(self, row: int, column: int = 0) -> ir.Value:
        """Tests the bit only now, because ptxas sees the pattern only where each test stands next to its use."""
        return (Word(super().at(row, column)) & (Word(1) << column % _BITS)).compare("ne", 0).value

    def words(self, row: int) -> list[Word]:
        return [Word(Tile.at(self, row, column)) for column in range(0, self.shape[1], _BITS)]


def as_flags(op: Operation, operands: Sequence[Tile], layout: Layout) -> Flags | None:
    """The op's result, if it is such a comparison or the conjunction of two."""
    if name_of(op) == "arith.andi" and isinstance(a := operands[0], Flags) and isinstance(b := operands[1], Flags):
        rows = range(max(a.shape[0], b.shape[0]))
        return Flags.of([list(map(Word.__and__, a.words(row), b.words(row))) for row in rows], a.shape[1])
    predicate = op.properties.get("predicate")
    if name_of(op) != "arith.cmpi" or not isinstance(predicate, IntegerAttr) or operands[1].shape[1] > 1:
        return None
    is_below, width = predicate.value.data == INT_PREDICATES["lt"], _width_of_column_numbers(op.operands[0])
    if width is None or not (is_below or predicate.value.data == INT_PREDICATES["ge"]):
        return None
    columns, period = operands[0].shape[1], layout.lanes.period
    words = []
    for limit in operands[1].flat():
        reach = (Word(limit).apply("maxsi", 0) - layout.first_column()).apply("maxsi", 0)
        below = reach // period * layout.lanes.run + (reach % period).apply("minsi", layout.lanes.run)
        shifts = [(below - first).apply("maxsi", 0) for first in range(0, columns, _BITS)]
        above = map(layout.isa.ones_from, shifts)
        words.append([word ^ -1 if is_below else word for word in above])
    return Flags.of(words, columns)


def _width_of_column_numbers(value: SSAValue) -> int | None:
    source = value.owner.source if isinstance(value.owner, BroadcastOp) else value
    shape = shape_of(source.type)
    return shape[1] if isinstance(source.owner, IotaOp) and shape[1:] == shape_of(value.type)[1:] != () else None
