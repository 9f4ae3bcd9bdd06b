"""TMA's tensor maps.

A tensor map here describes no tensor, only the shape of a tile and the strides of its rows:

    columns, (heads of a pack), rows, low address, high address

The last two axes step by 16 bytes and by 16 GiB, so coordinates reach any address, and one map serves every tensor with
those strides. They count from an origin in mapped memory, because a copy that is wholly out of bounds touches it.

The row axis is as long as the tile. Starting n rows into it, and n rows earlier in memory, leaves the tile's last n
rows out of bounds, which the hardware fills with zeros without reading them.

The column axis is as long as the tensor's. Where that is dynamic, whoever fills in the map looks it up.
"""

from typing import Any

from attn_dialect.gpu.copies import TensorMapOp
from attn_dialect.gpu.encodings import ceil_div, encoding_as
from attn_dialect.gpu.kernel import kernel_of
from attn_dialect.gpu.shared import PANEL, Swizzled
from attn_dialect.types import bytes_of, shape_of

LOW_SHIFT, HIGH_SHIFT = 4, 34
ADDRESS_STEPS = 2**30


def row_positions(op: TensorMapOp) -> int:
    """The length of the row axis."""
    return ceil_div(shape_of(op.tile)[0], op.pack_size)


def box_positions(op: TensorMapOp) -> int:
    """How far along the row axis one CTA's copy reaches."""
    copiers = kernel_of(op).number("cluster", 1) if op.multicast else 1
    return ceil_div(encoding_as(Swizzled, op.tile).rows // copiers, op.pack_size)


def describe(op: TensorMapOp) -> dict[str, Any]:
    """Each axis's size and box, innermost first. Strides are those of the tensor's `row_axes`, then fixed ones."""
    pack = [op.pack_size] if len(op.row_axes) == 2 else []
    return {
        "element_bytes": bytes_of(op.tile),
        "sizes": [shape_of(op.source.type)[-1], *pack, row_positions(op), ADDRESS_STEPS, ADDRESS_STEPS],
        "box": [PANEL // bytes_of(op.tile), *pack, box_positions(op), 1, 1],
        "row_axes": list(reversed(op.row_axes)),
        "address_strides": [1 << LOW_SHIFT, 1 << HIGH_SHIFT],
    }
