"""Where score code reads a tensor, and what a tile adds to the gradient there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.regions import DimensionOp, IndexOp
from attn_dialect.base import name_of
from attn_passes.build.control import branch
from attn_passes.build.tiles import reduce_rows, row_numbers
from attn_passes.build.values import Val, constant_of, select, value_of
from attn_passes.transforms.decompose.backward.scores import ScoreTile, reads_in

_CASTS = ("arith.index_cast", "arith.extsi", "arith.trunci")


@dataclass(frozen=True, eq=False)
class Read:
    tensor: SSAValue
    axes: list[frozenset[int]]
    """For each of the tensor's axes, the dimensions that the position follows."""
    is_diagonal: bool
    """It stays the same when the query and the key both move on by one, as `table[q_idx - kv_idx]` does."""
    key_dims: frozenset[int]

    @property
    def dims(self) -> frozenset[int]:
        return frozenset().union(*self.axes)

    @property
    def follows_keys(self) -> bool:
        return bool(self.dims & self.key_dims)


class _Motion(NamedTuple):
    dims: frozenset[int] = frozenset()
    slope: int | None = 0
    """How much the value grows with each step down a diagonal, or None if that is not known."""


def reads_of(op: AttentionBackwardOp, tensors: Sequence[SSAValue]) -> list[Read]:
    """In the order of a tile's score code, which reads the mask last."""
    motions: dict[SSAValue, _Motion] = {op.score.block.args[0]: _Motion(frozenset(range(op.rank)), None)}
    for inner in list(op.score.block.ops)[:-1]:
        operands = [motions.get(operand, _Motion()) for operand in inner.operands]
        motions |= dict.fromkeys(inner.results, _motion_of(inner, operands, op))

    found = [
        _read_at(op, read.operands[0], [motions.get(position, _Motion()) for position in read.operands[1:]])
        for read in reads_in(op.score, tensors)
    ]
    if (mask := op.indexed().get("mask")) and mask.value in tensors:
        found.append(mask_read(op))
    return found


def mask_read(op: AttentionBackwardOp) -> Read:
    mask = op.indexed()["mask"]
    return _read_at(op, mask.value, [_index_motion(dim, op) for dim in mask.dims])


def _read_at(op: AttentionBackwardOp, tensor: SSAValue, positions: list[_Motion]) -> Read:
    is_diagonal = all(position.slope == 0 for position in positions)
    return Read(tensor, [position.dims for position in positions], is_diagonal, frozenset(op.roles().k2))


def terms_of(tile: ScoreTile, reads: Sequence[Read]) -> list[Val]:
    """What the tile adds at each read's positions."""
    space = tile.item.space
    gradients = zip(reads, tile.read_gradients({read.tensor for read in reads}), strict=True)
    terms = [gradient if read.follows_keys else reduce_rows("add", gradient) for read, gradient in gradients]
    live_rows = value_of(tile.item.item.live_queries * space.pack)

    def without_dead_rows() -> list[Val]:
        return [select(row_numbers(space.block_m) < live_rows, term, 0.0) for term in terms]

    return branch(live_rows < space.block_m, without_dead_rows, terms)


def _index_motion(dim: int, attention: AttentionBackwardOp) -> _Motion:
    return _Motion(frozenset([dim]), int(dim in attention.position_dims()))


def _motion_of(op: Operation, operands: list[_Motion], attention: AttentionBackwardOp) -> _Motion:
    if isinstance(op, IndexOp):
        return _index_motion(op.dim.value.data, attention)
    if isinstance(op, DimensionOp):
        lengths = [operand for name, operand in attention.indexed().items() if name.endswith(("_lengths", "_offsets"))]
        return _Motion(frozenset(dim for operand in lengths for dim in operand.dims))
    dims = frozenset().union(*(operand.dims for operand in operands))
    slopes = [operand.slope for operand in operands if operand.slope is not None]
    return _Motion(dims, _slope_of(op, slopes) if len(slopes) == len(operands) else None)


def _slope_of(op: Operation, slopes: list[int]) -> int | None:
    name = name_of(op)
    if not any(slopes):
        return 0
    if name in _CASTS and str(op.result_types[0]) in ("i32", "i64", "index"):
        return slopes[0]
    if name in ("arith.addi", "arith.subi"):
        return slopes[0] + slopes[1] if name == "arith.addi" else slopes[0] - slopes[1]
    if name == "arith.muli":
        for slope, factor in zip(slopes, map(constant_of, reversed(op.operands)), strict=True):
            if factor is not None:
                return slope * int(factor)
    return None
