"""Asks for an order of instructions in which tensor cores that have no asynchronous matmul never wait."""

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation

from attn_dialect.base import OpError

INTERLEAVE = "attn_gpu.interleave"
"""On an attn_gpu.mma. The ops before it, back to a branch, a barrier or a store, go between its instructions.

It reads its second tile in groups of so many registers, each one group ahead. Only AMD's targets heed it.
"""


def registers_read_ahead(op: Operation) -> int | None:
    count = op.attributes.get(INTERLEAVE)
    if count is not None and not (isinstance(count, IntegerAttr) and count.value.data > 0):
        raise OpError(op, f"has {INTERLEAVE} = {count}, expected a positive number of registers")
    return None if count is None else count.value.data
