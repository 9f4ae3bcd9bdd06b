"""The blocks that an attention's mask is made of: those of `index_block`, or those that `q_idx // 128` shows."""

from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.regions import IndexOp
from attn_dialect.base import name_of
from attn_dialect.types import bits_of
from attn_passes.build.values import INT_PREDICATES, Int, Val, cast, constant_of, value_of
from attn_passes.transforms.tiling.cuts import Cut

SMALLEST_BLOCK = 16
"""No target gains from a narrower tile."""
_SHARE_USED_ACROSS_BLOCKS = 0.8
"""An estimate for tiles that straddle a formula's blocks. Its runs of blocks then start and end in partial tiles."""
_SMALLEST_PATCH = 64
"""Of an image or a video, that is worth a tile of its own. On an H200, sliding tiles of 64 run three times faster."""
_MOST_SHIFT = 2**29
"""Added to a position, it overflows no i32."""
_CASTS = ("arith.index_cast", "arith.extsi", "arith.trunci")


class Blocks(NamedTuple):
    size: int
    lead: int = 0
    """How many positions the first one lacks."""
    are_picked: bool = False
    """They are kept or hidden one by one: by a table, or by their places in an image or a video.

    Any other formula tends to keep long runs of them.
    """

    def fill(self, tile: int) -> float:
        """The part of their tiles that the blocks fill, if each block starts a new tile."""
        return self.size / (Cut(tile, self.size).tiles_per_block * tile)

    def share_used(self, tile: int) -> float:
        """About what part of the work goes into scores that are kept."""
        if self.are_picked or self.are_followed_by(tile):
            return self.fill(tile)
        return 1 if tile % self.size == 0 else _SHARE_USED_ACROSS_BLOCKS

    def are_followed_by(self, tile: int) -> bool:
        return self.fill(tile) >= (0.5 if self.are_picked else 0.9)


class Quotient(NamedTuple):
    """floor((the index along `dim` + shift) / size)"""

    dim: int
    shift: int
    size: int = 1

    def is_uniform(self, cut: Cut) -> bool:
        """Whether it has one value in each tile."""
        return isinstance(cut.lead, int) and self.size % cut.block == (self.shift - cut.lead) % cut.block == 0

    def at(self, position: Int) -> Val:
        whole_blocks, lead = divmod(self.shift, self.size)
        return value_of((position + lead) // self.size + whole_blocks)


class MaskBlocks:
    """What the `visible` region does with the positions of queries and keys. An `index_block` overrules it."""

    def __init__(self, op: BaseAttentionOp) -> None:
        self.quotients: dict[SSAValue, Quotient] = {}
        self.tables: list[Operation] = []
        """The reads of arrays at a quotient."""
        self._shifted: dict[SSAValue, Quotient] = {}
        self._remainders: list[Quotient] = []
        self._patches: set[Quotient] = set()
        """The quotients that are divided again, into coordinates."""
        self._behind: dict[SSAValue, set[Quotient]] = {}
        """The indices and the quotients that each value is made from."""
        positions = op.position_dims()
        self._indices = op.indexed().get("key_indices")
        self._index_blocks = dict(zip(positions, op.get_index_block(), strict=True))
        for inner in () if self._indices else op.regions[1].walk():
            if len(inner.results) == 1:
                self._note(inner, positions)

    def along(self, dim: int | None) -> Blocks | None:
        """The finest blocks, of a table if there is one."""
        if self._indices:
            return Blocks(self._index_blocks[dim], are_picked=True)
        in_tables = {part for table in self.tables for part in self._behind[table.results[0]]}
        for candidates in (in_tables, [*self.quotients.values(), *self._remainders]):
            if found := [part for part in candidates if part.dim == dim and part.size >= SMALLEST_BLOCK]:
                finest = min(found, key=lambda part: (part.size, part.shift))
                are_picked = bool(self.tables) or (finest in self._patches and finest.size >= _SMALLEST_PATCH)
                return Blocks(finest.size, finest.shift % finest.size, are_picked)
        return None

    def cut(self, dim: int | None, tile: int) -> Cut:
        blocks = self.along(dim)
        if blocks and (self._indices or blocks.are_followed_by(tile)):
            return Cut.along(tile, blocks.size, blocks.lead)
        return Cut(tile, tile, blocks.lead if blocks and tile % blocks.size == 0 else 0)

    def table_dims(self) -> set[int]:
        """The dimensions along which the tables differ."""
        if self._indices:
            return set(self._indices.dims)
        return {part.dim for table in self.tables for part in self._behind[table.results[0]]}

    def axes_of_maps(self, dim: int | None) -> list[tuple[SSAValue, int]]:
        """The array and the axis, wherever one axis follows the blocks of `dim` and another those of the other side."""
        found = []
        for table in self.tables:
            array, *indices = table.operands
            sides: list[set[int | None]] = [
                {part.dim for part in self._behind.get(index, ()) if part.size > 1} for index in indices
            ]
            if {dim} in sides and any(side and dim not in side for side in sides):
                found.append((array, sides.index({dim})))
        return found

    def multiples_of(self, dim: int | None, blocks: Blocks) -> set[SSAValue]:
        """The quotients that have one value in each of these blocks."""
        cut = Cut(blocks.size, blocks.size, blocks.lead)
        return {value for value, quotient in self.quotients.items() if quotient.dim == dim and quotient.is_uniform(cut)}

    def uniform(self, dim: int | None, cut: Cut, first: Int) -> dict[SSAValue, Val]:
        """The quotients that have one value in the tile that starts at `first`, as scalars."""
        return {
            value: cast(quotient.at(first), value.type)
            for value, quotient in self.quotients.items()
            if quotient.dim == dim and quotient.is_uniform(cut)
        }

    def _note(self, op: Operation, positions: tuple[int | None, int | None]) -> None:
        result, name = op.results[0], name_of(op)
        behind = self._behind[result] = set().union(*(self._behind.get(operand, ()) for operand in op.operands))
        if isinstance(op, IndexOp):
            behind.add(index := Quotient(op.dim.value.data, 0))
            if index.dim in positions:
                self._shifted[result] = index
        elif shifted := self._as_shifted(op):
            self._shifted[result] = shifted
        elif quotient := self._as_quotient(op):
            self.quotients[result] = quotient
            self._behind[result] = {quotient}
        elif name == "arith.remui" and (period := self._divided(op)):
            self._remainders.append(period)
        elif name in ("arith.remui", "arith.remsi"):
            self._patches |= behind
        elif name == "tensor.extract" and any(part.size >= SMALLEST_BLOCK for part in behind):
            self.tables.append(op)

    def _as_shifted(self, op: Operation) -> Quotient | None:
        name = name_of(op)
        if name in _CASTS and bits_of(op.results[0].type) >= 32:
            return self._shifted.get(op.operands[0])
        if name not in ("arith.addi", "arith.subi"):
            return None
        index, other = op.operands
        if name == "arith.addi" and other in self._shifted:
            index, other = other, index
        if index not in self._shifted or (number := _integer(other)) is None:
            return None
        shift = self._shifted[index].shift + (number if name == "arith.addi" else -number)
        return self._shifted[index]._replace(shift=shift) if abs(shift) < _MOST_SHIFT else None

    def _divided(self, op: Operation) -> Quotient | None:
        """What the op's operands would give if they were divided."""
        index, number = self._shifted.get(op.operands[0]), _integer(op.operands[1])
        if index is None or number is None or not 0 < number < (30 if "shr" in name_of(op) else _MOST_SHIFT):
            return None
        return index._replace(size=2**number if "shr" in name_of(op) else number)

    def _as_quotient(self, op: Operation) -> Quotient | None:
        name = name_of(op)
        if name in ("arith.floordivsi", "arith.shrsi"):
            return self._divided(op)
        if name in ("arith.divui", "arith.divsi", "arith.shrui"):
            quotient = self._divided(op)
            return quotient if quotient and quotient.shift >= 0 else None
        return self._as_floor_division(op) if name == "arith.select" else None

    def _as_floor_division(self, select: Operation) -> Quotient | None:
        """Matches `a < 0 ? (a + 1) / b - 1 : a / b`, which is Python's `a // b` where a may be negative."""
        test, if_negative, if_not = select.operands
        below = _made_by("arith.subi", if_negative, 1)
        comparison = _made_by("arith.cmpi", test, 0)
        if not (below and comparison) or comparison.properties["predicate"].value.data != INT_PREDICATES["lt"]:  # type: ignore[attr-defined]
            return None
        divisions = [_made_by("arith.divsi", value) for value in (if_not, below.operands[0])]
        plain, of_next = (division and self._divided(division) for division in divisions)
        if not plain or of_next != plain._replace(shift=plain.shift + 1):
            return None
        return plain if self._shifted.get(comparison.operands[0]) == plain._replace(size=1) else None


def _made_by(name: str, value: SSAValue, second_operand: int | None = None) -> Operation | None:
    op = value.owner
    if not isinstance(op, Operation) or name_of(op) != name:
        return None
    return op if second_operand in (None, _integer(op.operands[1])) else None


def _integer(value: SSAValue) -> int | None:
    op = value.owner
    if isinstance(op, Operation) and name_of(op) == "arith.extsi":
        return _integer(op.operands[0])
    number = constant_of(value)
    return number if isinstance(number, int) else None
