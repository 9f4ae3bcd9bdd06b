"""Widens 8-bit keys and values once, ahead of a grid whose items would each do it again."""

import math

from xdsl.dialects.builtin import f16, f32
from xdsl.ir import Attribute, SSAValue

from attn_dialect.attn.attention import OnlineAttentionOp
from attn_dialect.attn.config import Tuning
from attn_dialect.types import bits_of, element_of, shape_of
from attn_passes.build.tensors import empty, size_of
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Val, cast, ceil_div, minimum
from attn_passes.transforms.tiling.items import unflatten
from attn_passes.transforms.tiling.space import Axes

_ROWS = 32
WIDEST_WIDENED = 256


def widen_keys(op: OnlineAttentionOp) -> None:
    """To the types that the matmuls would widen them to. Two 8-bit operands of QK multiply as they are."""
    axes = Axes(op)
    if op.has_value_in_key() or op.key_rope:  # Parts of one key must keep one type.
        return
    query = axes.operands["query"].value.type
    wanted = {"value": f16} | ({"key": element_of(query)} if bits_of(query) == 16 else {})
    for name, element in wanted.items():
        operand = axes.operands[name]
        has_rows = axes.key in operand.dims[:-1] and shape_of(operand.value.type)[-1] in range(1, WIDEST_WIDENED + 1)
        if bits_of(operand.value.type) == 8 and has_rows:
            op.operands[list(axes.operands).index(name)] = _widened(
                operand.value, operand.dims.index(axes.key), element
            )


def _widened(tensor: SSAValue, rows: int, element: Attribute) -> SSAValue:
    *sizes, width = (size_of(tensor, axis) for axis in range(len(shape_of(tensor.type))))
    counts = dict(enumerate(sizes)) | {rows: ceil_div(sizes[rows], _ROWS)}

    def body(number: Val, destination: SSAValue) -> None:
        at = unflatten(number, counts)
        at[rows] *= _ROWS
        live = minimum(sizes[rows] - at[rows], _ROWS)
        access = Access([*(at[axis] for axis in counts), 0], [rows], columns=[len(sizes)], live=live)
        access.store(cast(access.load(tensor, [_ROWS, shape_of(tensor.type)[-1]]), f32), destination)

    return grid(math.prod(counts.values()), [empty([*sizes, width], element)], Tuning(), body).results[0]  # type: ignore[arg-type]
