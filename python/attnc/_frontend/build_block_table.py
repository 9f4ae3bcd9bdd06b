"""Builds the kernel that turns a BlockMask's lists into a table with the kind of each block."""

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty, size_of
from attn_passes.build.tiles import Access, clamped_i32, grid
from attn_passes.build.values import Val, cast, compare, constant, product_of, select


def block_table(row: Val, *lists: Val) -> list[Val]:
    """`row` is as long as one of the table's, and `lists` are the counts and the indices of each kind in turn.

    A block gets the number of the last kind that lists it, from 1, or else 0.
    """
    sizes = [*(size_of(lists[0].ssa, axis) for axis in range(len(lists[0].shape))), size_of(row.ssa, 0)]

    def classify(item: Val, table: SSAValue) -> None:
        at: list[Val] = []
        for size in reversed(sizes):
            at.insert(0, item % size)
            item //= size
        kind = constant(0, i32)
        for number, (counts, indices) in enumerate(zip(lists[::2], lists[1::2], strict=True), 1):
            kind = _if_listed(counts, indices, at, number, kind)
        Access(at).store(kind, table)

    return list(map(Val, grid(product_of(sizes), [empty(sizes, i32)], Tuning(), classify).results))


def _if_listed(counts: Val, indices: Val, at: list[Val], kind: int, otherwise: Val) -> Val:
    *owner, block = at

    def look_at(entry: Val, found: Val) -> list[Val]:
        listed = Access([*owner, entry]).load(indices.ssa)
        return [select(compare("eq", listed, cast(block, listed.element)), kind, found)]

    count = clamped_i32(Access(owner).load(counts.ssa), size_of(indices.ssa, len(owner)))
    return loop(0, count, [otherwise], look_at)[0]
