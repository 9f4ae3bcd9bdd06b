"""Branches that only zero some elements of a matmul's first tile.

The tile is converted ahead of such a branch, among the instructions that make it, and the branch clears half-words.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from iree.compiler import ir
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.base import name_of
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import format_of
from attn_passes.backends.gpu.matmuls import MatmulProgram, sole_matmul_of
from attn_passes.backends.gpu.tiles import MatrixOperand, Tile
from attn_passes.build.values import constant_of


class _Zeroing(NamedTuple):
    plain: SSAValue
    shows: SSAValue
    matmul: MatmulOp


class ZeroingProgram(MatmulProgram):
    @cached_property
    def _ahead(self) -> dict[SSAValue, tuple[_Zeroing, Tile]]:
        """For results of branches."""
        return {}

    def emit_branch(self, op: Operation) -> None:
        found = {result: it for result, it in _zeroings(op) if result in self.part}
        self._ahead |= {result: (it, self.converted(it.plain, it.matmul)) for result, it in found.items()}
        super().emit_branch(op)

    def held(self, value: SSAValue, as_: SSAValue, op: Operation) -> Tile:
        if as_ not in self._ahead:
            return super().held(value, as_, op)
        (plain, shows, matmul), tile = self._ahead[as_]
        return tile if value is plain else _zeroed(tile, self.tiles[shows], format_of(matmul).planes)


def _zeroings(branch: Operation) -> Iterator[tuple[SSAValue, _Zeroing]]:
    ends = [region.block.last_op for region in branch.regions if region.blocks]
    for result in branch.results:
        selected, plain = (end.operands[result.index] for end in ends if end)
        select, matmul = selected.owner, sole_matmul_of(result)
        if matmul and isinstance(select, Operation) and name_of(select) == "arith.select":
            shows, kept, filler = select.operands
            if kept is plain and constant_of(filler) == 0 and not branch.is_ancestor(plain.owner):
                yield result, _Zeroing(plain, shows, matmul)


def _zeroed(tile: Tile, shows: Tile, planes: int) -> MatrixOperand:
    """Padding is zero already, whatever flag it meets."""
    pairs, last = tile.shape[1] // planes, shows.shape[1] - 1

    def word(row: int, place: int) -> ir.Value:
        bits = Word(tile.at(row, place))
        for half, other_half in enumerate((-(2**16), 2**16 - 1)):
            flag = Word(shows.at(row, min(place % pairs * 2 + half, last)))
            bits = Word(flag.choose(bits.value, (bits & other_half).value))
        return bits.value

    return MatrixOperand(Tile.build(*tile.shape, word).registers)
