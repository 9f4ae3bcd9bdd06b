"""From f32 to what the matrix instructions multiply."""

from collections.abc import Sequence

from iree.compiler import ir

from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.nvidia import ptx
from attn_passes.backends.nvidia.streams import Format


def to_planes(values: Sequence[ir.Value], format_: Format) -> list[list[ir.Value]]:
    """For each plane, a word for each pair of values."""
    planes = []
    for plane in range(format_.planes):
        # Cutting rather than rounding leaves an exact remainder, and cannot overflow.
        parts = values if plane == format_.planes - 1 else list(map(_leading_bits, values))
        planes.append([ptx.pack_halves(*parts[i : i + 2], format_.name) for i in range(0, len(parts), 2)])
        if plane < format_.planes - 1:
            values = [
                emit.create("arith.subf", pair, [pair[0].type]).result for pair in zip(values, parts, strict=True)
            ]
    return planes


def _leading_bits(value: ir.Value) -> ir.Value:
    return emit.bitcast((Word(emit.bitcast(value, emit.integer(32))) & -(2**16)).value, value.type)


def plane_pairs(planes: int) -> list[tuple[int, int]]:
    """The products that matter to an f32, smallest first."""
    return [(left, order - left) for order in reversed(range(planes)) for left in range(order + 1)]
